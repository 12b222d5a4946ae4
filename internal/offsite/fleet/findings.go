package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/offsite/remote"
)

// A Result is the verdict on one log.
type Result string

// The results. All but OK and Excused fail a check.
const (
	OK         Result = "ok"
	Broken     Result = "broken"       // its copy fails verification
	Incomplete Result = "incomplete"   // it has a gap, which fails a strict check
	Missing    Result = "missing"      // it was seen before or is on the roster, and is not there
	Extra      Result = "extra"        // it is not on the roster
	Rekeyed    Result = "re-keyed"     // a known machine, under a key that is not its own
	Drifting   Result = "drifting"     // it has a drift that the check does not allow
	Excused    Result = "acknowledged" // it is broken or missing, and a team's admin has accounted for that
)

// Fails reports whether the result fails a check.
func (r Result) Fails() bool { return r != OK && r != Excused }

// damage says what is wrong with the copy itself, if anything is.
func (l *Log) damage() (Result, string) {
	switch fault, unsigned := l.Fault(), l.State.Report.BadSignatures; {
	case fault != nil && l.Broken == nil && fault.Intact == 0:
		return Missing, fault.Error()
	case fault != nil:
		return Broken, fault.Error()
	case len(unsigned) > 0:
		bad := unsigned[0]
		return Broken, fmt.Sprintf("event %d (%s) has no good signature of the approver: %s", bad.Seq, bad.Type, bad.Reason)
	}
	return OK, ""
}

// A Finding is the verdict on a log that is there, or should be.
type Finding struct {
	Result  Result `json:"result"`
	Problem string `json:"problem,omitzero"`
	Summary
}

// Findings judges each log: by the roster if there is one, else by the team's
// membership, and else by the keys that were pinned on first sight.
func (a *Audit) Findings(demands Demands, now time.Time) (findings []Finding) {
	roster, identify := demands.Roster, a.byFirstSight()
	switch {
	case roster != nil:
		identify = a.byRoster(roster)
	case a.Membership != nil:
		identify = a.byMembership
	}
	// A roster's entry is answered by the log with its key, or by one in its place.
	present, rekeyed := map[string]bool{}, map[string]bool{}
	for i, summary := range a.summaries(demands.MaxSilence, now) {
		log := a.Logs[i]
		present[log.Key] = true
		finding := Finding{Summary: summary}
		switch finding.Result, finding.Problem = log.damage(); {
		case slices.ContainsFunc(summary.Drift, func(d Drift) bool { return d.Kind == Damaged && d.Acknowledged != nil }):
			finding.Result = Excused
		case finding.Result != OK:
		case demands.Strict && summary.Gaps > 0:
			finding.Result = Incomplete
			finding.Problem = fmt.Sprintf("event %d is a gap, and --strict allows none", log.State.Report.Gaps[0].Seq)
		default:
			finding.Result, finding.Problem = identify(log)
		}
		if problem := demands.unmet(summary.Drift); !finding.Result.Fails() && problem != "" {
			finding.Result, finding.Problem = Drifting, problem
		}
		if finding.Result == Rekeyed {
			rekeyed[log.Origin], rekeyed[strings.ToLower(log.Name())] = true, true
		}
		findings = append(findings, finding)
	}
	for _, entry := range roster {
		if origin := remote.OriginOf(entry.Key); !present[entry.Key] && !rekeyed[origin] && !rekeyed[strings.ToLower(entry.Name)] {
			present[entry.Key] = true
			summary := Summary{Name: cmp.Or(entry.Name, origin), Origin: origin, Key: entry.Key}
			findings = append(findings, Finding{Missing, "it is on the roster, and the cluster holds no log with its key", summary})
		}
	}
	if roster == nil && a.Membership != nil {
		findings = append(findings, a.absentMembers()...)
	}
	return findings
}

// byFirstSight ties a machine to the first key that it sent. A name that the
// cluster does not vouch for is only a host name, which many machines may share.
func (a *Audit) byFirstSight() func(*Log) (Result, string) {
	first := map[string]*Log{}
	for _, log := range a.Logs {
		if earliest := first[log.Sender]; log.Key != "" && (earliest == nil || log.First < earliest.First) {
			first[log.Sender] = log
		}
	}
	return func(log *Log) (Result, string) {
		pinned := first[log.Sender]
		if log.Sender == remote.Self || pinned == nil || log == pinned || log.succeeds(pinned.Key) || pinned.succeeds(log.Key) {
			return OK, ""
		}
		return Rekeyed, fmt.Sprintf("this machine was first seen with the log %s, under another private key; to accept both, list them in a roster", pinned.Origin)
	}
}

// byRoster accepts the listed logs and those that they carry on from. It does
// not accept a successor unasked, since a thief of the log key can begin one.
func (a *Audit) byRoster(roster Roster) func(*Log) (Result, string) {
	listed, accepted := map[string]bool{}, map[string]bool{}
	keyOf := map[string]string{} // by origin, and by name
	nameOf := map[string]string{}
	for _, entry := range roster {
		nameOf[entry.Key] = entry.Name
		listed[entry.Key], accepted[entry.Key] = true, true
		keyOf[remote.OriginOf(entry.Key)], keyOf[strings.ToLower(entry.Name)] = entry.Key, entry.Key
	}
	for _, log := range a.Logs {
		if listed[log.Key] {
			for _, key := range log.predecessors() {
				accepted[key] = true
			}
		}
	}
	return func(log *Log) (Result, string) {
		// Where the cluster vouches for a name, the key must be one that the roster gives it.
		if owner := nameOf[log.Key]; log.Sender != remote.Self && keyOf[strings.ToLower(log.Sender)] != "" && owner != "" && !strings.EqualFold(owner, log.Sender) {
			return Rekeyed, fmt.Sprintf("the roster gives its key to %s", owner)
		}
		if accepted[log.Key] {
			return OK, ""
		}
		for _, key := range log.predecessors() {
			if listed[key] && log.succeeds(key) {
				return Extra, fmt.Sprintf("it is the successor of %s; once you know why that log ended, put this key on the roster: %s", remote.OriginOf(key), log.Key)
			}
		}
		if key := cmp.Or(keyOf[log.Origin], keyOf[strings.ToLower(log.Name())]); key != "" {
			return Rekeyed, fmt.Sprintf("the roster gives it the key %s, and it has %s", key, log.Key)
		}
		return Extra, "it is not on the roster; its key is " + log.Key
	}
}
