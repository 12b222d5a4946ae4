package transcript

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
)

// Friction sums up how often calls would have been interrupted.
type Friction struct {
	All, CleanShell Rate
	Denied          int
	Offers          policy.Offers

	untrusted map[string]bool // by session
	rules     map[string]*RuleCount
}

// A Rate counts calls, and those of them that were not simply allowed.
type Rate struct{ Calls, Interrupted int }

// Percent returns the share of calls that were interrupted.
func (r Rate) Percent() float64 { return 100 * float64(r.Interrupted) / float64(max(r.Calls, 1)) }

func (r *Rate) add(interrupted bool) {
	r.Calls++
	if interrupted {
		r.Interrupted++
	}
}

// A RuleCount says how often a rule was a call's strictest.
type RuleCount struct {
	Rule          string
	Asked, Denied int
	Latest        Judged
}

// Add counts one call.
func (f *Friction) Add(call Judged) {
	if f.rules == nil {
		f.rules, f.untrusted = map[string]*RuleCount{}, map[string]bool{}
	}
	f.untrusted[call.Session] = f.untrusted[call.Session] || call.Untrusted
	interrupted := call.Verdict != events.Allow
	f.All.add(interrupted)
	if call.Shell && !call.Untrusted {
		f.CleanShell.add(interrupted)
	}
	if !interrupted {
		return
	}
	if len(call.Grants) > 0 {
		f.Offers.Add(&events.AllowAdd{Workspace: call.Workspace, Grants: call.Grants})
	}
	count := f.rules[call.Rules[0]]
	if count == nil {
		count = &RuleCount{Rule: call.Rules[0]}
		f.rules[count.Rule] = count
	}
	if call.Verdict == events.Deny {
		f.Denied++
		count.Denied++
	} else {
		count.Asked++
	}
	if !call.Time.Before(count.Latest.Time) {
		count.Latest = call
	}
}

// Sessions counts the sessions with a call, and those that became untrusted.
func (f *Friction) Sessions() (all, untrusted int) {
	for _, became := range f.untrusted {
		if became {
			untrusted++
		}
	}
	return len(f.untrusted), untrusted
}

// Rules returns the rules that interrupted, the most frequent first.
func (f *Friction) Rules() []*RuleCount {
	return slices.SortedFunc(maps.Values(f.rules), func(a, b *RuleCount) int {
		return cmp.Or(b.Asked+b.Denied-a.Asked-a.Denied, cmp.Compare(a.Rule, b.Rule))
	})
}
