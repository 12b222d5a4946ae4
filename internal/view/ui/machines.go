package ui

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/internal/view/query"
)

// A machineLine is how one log of a fleet stands, or one that should be there.
type machineLine struct {
	fleet.Finding
	// ID is that of its [machine], and URL its page. One that has no log has no page.
	ID, URL string
	// Quiet is set if it has been silent for too long, and no admin has acknowledged that.
	Quiet bool
	// Alerts name its other drift that stands, and Notes what else there is to know.
	Alerts, Notes []string
}

// lonelySilence is when a machine is shown as silent if it has no team, and so no
// heartbeat, and no limit is demanded.
const lonelySilence = 24 * time.Hour

// driftLabels are for kinds whose own name says too little in a list.
var driftLabels = map[fleet.DriftKind]string{
	fleet.NewLog: "new log", fleet.Stale: "old policy", fleet.Shadowed: "shadow mode", fleet.Unhooked: "hooks off",
	fleet.ApproverReset: "approver reset", fleet.Left: "left the team",
}

func newMachineLine(f fleet.Finding, demands fleet.Demands) machineLine {
	line := machineLine{Finding: f, ID: logID(f.Name, f.Origin)}
	if f.Mode != "" { // Only a log has one.
		line.URL = link("/record", "log", line.ID)
	}
	line.Quiet = demands.MaxSilence == 0 && f.Role == "" && len(f.Successors) == 0 && time.Duration(f.Silent)*time.Second > lonelySilence
	for _, drift := range f.Drift {
		switch label := cmp.Or(driftLabels[drift.Kind], string(drift.Kind)); {
		case drift.Acknowledged != nil:
			line.Notes = append(line.Notes, label+", acknowledged")
		case drift.Kind == fleet.Silent:
			line.Quiet = true
		default:
			line.Alerts = append(line.Alerts, label)
		}
	}
	add := func(list *[]string, applies bool, text string) {
		if applies {
			*list = append(*list, text)
		}
	}
	add(&line.Alerts, f.Left && f.Role == "", "removed the remote")
	add(&line.Notes, f.Gaps > 0, term.Count(f.Gaps, "gap"))
	add(&line.Notes, f.Erasures > 0, term.Count(f.Erasures, "erasure"))
	add(&line.Notes, f.Stops > 0, term.Count(f.Stops, "stop")+" in force")
	add(&line.Notes, f.Waiting > 0, term.Number(f.Waiting)+" for review")
	add(&line.Notes, f.Retired, "retired")
	add(&line.Notes, f.Job != "", term.Truncate("job "+f.Job, 40))
	add(&line.Notes, f.Predecessor != "", "a successor")
	add(&line.Notes, len(f.Successors) > 0, "succeeded")
	add(&line.Notes, f.Withheld > 0, "details withheld")
	return line
}

// Failing reports whether its log is broken, missing or not the one that it should be.
func (l machineLine) Failing() bool {
	return l.Result != fleet.OK && (l.Result != fleet.Drifting || l.Fault != "")
}

// Drifting reports whether it has drift, other than silence, that no admin has acknowledged.
func (l machineLine) Drifting() bool { return len(l.Alerts) > 0 }

// Acknowledge returns the command by which an admin accepts its drift, if there is any.
func (l machineLine) Acknowledge() string {
	if l.Role == "" || !l.Quiet && !l.Drifting() {
		return ""
	}
	return query.Command("", "team", "acknowledge", l.Origin, "--reason", "WHY")
}

// Urgency orders a list, and is 0 for a machine that needs no attention.
func (l machineLine) Urgency() int {
	switch {
	case l.Failing():
		return 3
	case l.Drifting():
		return 2
	case l.Quiet:
		return 1
	}
	return 0
}

// ShortOrigin is as much of the log's id as `fwlog fleet list` shows.
func (l machineLine) ShortOrigin() string { return fleet.ShortOrigin(l.Origin) }

// fleetStanding is how all the logs of a fleet stand.
type fleetStanding struct {
	// Lines has the most urgent first, and is otherwise in order of name.
	Lines                    []machineLine
	Failing, Drifting, Quiet int
	// Trouble is that of [fleet.Observer].
	Trouble error
	// Requests wait for a reviewer, and Desk reads and answers them. Without a team
	// there are none, and the desk has no Seat.
	Requests []team.Waiting
	Desk     team.Desk

	// heard is when the cluster had last been read to its end, by the wall clock.
	heard time.Time
	byID  map[string]*machineLine
	// digest changes when any verdict does.
	digest uint32
}

func (f Fleet) judge(a *fleet.Audit, now time.Time) *fleetStanding {
	s := &fleetStanding{Requests: a.Waiting(), Desk: a.Desk(f.Mirror.Conn), heard: now.Round(0), byID: make(map[string]*machineLine)}
	for _, finding := range a.Findings(f.Demands, now) {
		s.Lines = append(s.Lines, newMachineLine(finding, f.Demands))
	}
	slices.SortStableFunc(s.Lines, func(a, b machineLine) int { return cmp.Or(b.Urgency()-a.Urgency(), cmp.Compare(a.Name, b.Name)) })
	for i, line := range s.Lines {
		s.byID[line.ID] = &s.Lines[i]
		s.digest = crc32.Update(s.digest, crc32.IEEETable, fmt.Append(nil, line.ID, line.Result, line.Quiet, line.Alerts, line.Notes))
	}
	count := func(has func(machineLine) bool) int { return len(pickLines(s.Lines, has)) }
	s.Failing, s.Drifting, s.Quiet = count(machineStates["failing"]), count(machineStates["drifting"]), count(machineStates["silent"])
	return s
}

// machineStates are what the list of machines can be narrowed to.
var machineStates = map[string]func(machineLine) bool{
	"":         func(machineLine) bool { return true },
	"failing":  machineLine.Failing,
	"drifting": machineLine.Drifting,
	"silent":   func(l machineLine) bool { return l.Quiet },
}

func pickLines(lines []machineLine, pick func(machineLine) bool) []machineLine {
	return slices.DeleteFunc(slices.Clone(lines), func(l machineLine) bool { return !pick(l) })
}

// verdict returns what is wrong with a log, if anything is.
func (s *fleetStanding) verdict(id string) error {
	if line := s.byID[id]; line != nil && line.Failing() {
		return fmt.Errorf("%s is %s: %s", line.Name, line.Result, line.Problem)
	}
	return nil
}

// Urgent returns the first few machines that need attention.
func (s *fleetStanding) Urgent() []machineLine {
	const most = 5
	return pickLines(s.Lines[:min(len(s.Lines), most)], func(l machineLine) bool { return l.Urgency() > 0 })
}

// Lossy reports whether the trouble is that the stream is set to drop messages.
func (s *fleetStanding) Lossy() bool { return errors.Is(s.Trouble, remote.ErrLossy) }

func (s *fleetStanding) unread() string {
	switch {
	case s.Lossy():
		return "the cluster may have dropped events"
	case s.Trouble != nil:
		return "the cluster cannot be followed"
	}
	return ""
}

type machinesView struct {
	Text, State string
	Lines       []machineLine
	// More counts the lines that are left out.
	More int
}

func (s *Server) machines(r *http.Request, f *frame) (view, error) {
	const most = 500
	if f.Fleet == nil {
		return nil, errNoPage
	}
	v := &machinesView{Text: r.URL.Query().Get("q"), State: r.URL.Query().Get("state")}
	inState := machineStates[v.State]
	if inState == nil {
		return nil, badRequest(fmt.Errorf("%q is no state; choose from failing, drifting and silent", v.State))
	}
	text := strings.ToLower(strings.TrimSpace(v.Text))
	v.Lines = pickLines(f.Fleet.Lines, func(l machineLine) bool {
		return inState(l) && strings.Contains(strings.ToLower(l.Name+" "+l.Machine+" "+l.Origin+" "+l.Job), text)
	})
	v.More = max(len(v.Lines)-most, 0)
	v.Lines = v.Lines[:len(v.Lines)-v.More]
	return v, nil
}
