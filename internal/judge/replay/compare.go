package replay

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
)

// A Comparison says what another policy would have changed.
type Comparison struct {
	Decisions int `json:"decisions"`
	Changed   int `json:"changed"`
	// Withheld could not be judged, for want of their details.
	Withheld int `json:"withheld"`
	// Shifts sum the changes up by rule, the most frequent first.
	Shifts []Shift `json:"by_rule"`
}

// A Shift counts the calls that one rule moved from one verdict to another.
type Shift struct {
	Rule  string `json:"rule"`
	From  string `json:"from"`
	To    string `json:"to"`
	Calls int    `json:"calls"`
	// Seq and Example are those of the first such call.
	Seq     uint64 `json:"seq"`
	Example string `json:"example"`
}

// Compare plays the log as if p had always been in force, and passes each call
// whose verdict changes to found. Changes carry on: a fetch that p refuses taints
// nothing, and a call that ran counts as answered yes. With a session, it
// reports only on that one.
func Compare(log Log, p *policy.Policy, session string, found func(Difference) error) (Comparison, error) {
	return playUnder(log, policy.Trial{Own: p}, session, found)
}

// CompareTeam is [Compare] for a team's policy, beside the machine's own of each time.
func CompareTeam(log Log, team *policy.Team, found func(Difference) error) (Comparison, error) {
	return playUnder(log, policy.Trial{Team: team}, "", found)
}

func playUnder(log Log, trial policy.Trial, session string, found func(Difference) error) (Comparison, error) {
	var c Comparison
	f := newFold()
	refused := map[uint64]bool{} // calls that were let through, and now are not
	for ev, err := range f.begin(log) {
		if err != nil {
			return c, err
		}
		counts := ev.Type == events.TypeDecision && (session == "" || ev.Session == session)
		switch detail := ev.Detail.(type) {
		case nil:
			if counts {
				c.Withheld++
			}
		case *events.Result:
			if refused[detail.Decision] {
				ev.Detail = &events.Result{}
			}
		case *events.Decision:
			if ev.Erased {
				if counts {
					c.Withheld++
				}
				break
			}
			ruling, err := f.decide(trial, ev, detail.Facts)
			if err != nil {
				return c, fmt.Errorf("event %d: %w", ev.Seq, err)
			}
			d := differenceOf(ev, detail, ruling)
			if d.Replayed.refuses() && !d.Recorded.refuses() {
				refused[ev.Seq] = true
			}
			if counts && c.add(d) {
				if err := found(d); err != nil {
					return c, err
				}
			}
			ev.Verdict, ev.Enforced, ev.Rules = ruling.Verdict, ruling.Enforced, ruling.Rules
			ev.Detail = &events.Decision{Facts: detail.Facts, Outcome: ruling.Outcome}
		}
		f.apply(ev)
	}
	c.sort()
	return c, nil
}

// Add counts in the comparison of another log.
func (c *Comparison) Add(other Comparison) {
	c.Decisions, c.Changed, c.Withheld = c.Decisions+other.Decisions, c.Changed+other.Changed, c.Withheld+other.Withheld
	for _, shift := range other.Shifts {
		c.addShift(shift)
	}
	c.sort()
}

func (c *Comparison) sort() {
	slices.SortStableFunc(c.Shifts, func(a, b Shift) int { return cmp.Compare(b.Calls, a.Calls) })
}

func (a Answer) refuses() bool { return a.Enforced && a.Verdict.Stricter(events.Ask) }

// add counts a call, and reports whether its verdict changed.
func (c *Comparison) add(d Difference) bool {
	c.Decisions++
	from, to := d.Recorded.String(), d.Replayed.String()
	if from == to {
		return false
	}
	c.Changed++
	// The strictest rule of the stricter answer is the one that made the change.
	rules := d.Replayed.Rules
	if d.Recorded.Verdict.Stricter(d.Replayed.Verdict) {
		rules = d.Recorded.Rules
	}
	shift := Shift{From: from, To: to, Calls: 1, Seq: d.Seq, Example: cmp.Or(d.Command, d.Tool)}
	if len(rules) > 0 {
		shift.Rule = rules[0]
	}
	c.addShift(shift)
	return true
}

func (c *Comparison) addShift(shift Shift) {
	if i := slices.IndexFunc(c.Shifts, func(s Shift) bool { return s.Rule == shift.Rule && s.From == shift.From && s.To == shift.To }); i >= 0 {
		c.Shifts[i].Calls += shift.Calls
	} else {
		c.Shifts = append(c.Shifts, shift)
	}
}
