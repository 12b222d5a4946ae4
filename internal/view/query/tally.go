package query

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/verify"
)

// Verdicts are all the verdicts, the most lenient first.
var Verdicts = [...]events.Verdict{events.Allow, events.Ask, events.Hold, events.Deny}

// Counts counts calls by verdict, whether or not that was enforced.
type Counts struct {
	Allow int `json:"allow"`
	Ask   int `json:"ask"`
	Hold  int `json:"hold"`
	Deny  int `json:"deny"`
}

// Calls returns the number of calls.
func (c Counts) Calls() int { return c.Allow + c.Stops() }

// Stops returns the number of calls that were not simply allowed.
func (c Counts) Stops() int { return c.Ask + c.Hold + c.Deny }

// StopRate returns the share of calls that were not simply allowed: "0.7%".
func (c Counts) StopRate() string {
	return fmt.Sprintf("%.1f%%", 100*float64(c.Stops())/float64(max(c.Calls(), 1)))
}

// DescribeStops lists the verdicts other than allow: "3 asked, 1 denied".
func (c Counts) DescribeStops() string {
	var parts []string
	for i, calls := range [...]int{c.Ask, c.Hold, c.Deny} {
		if calls > 0 {
			parts = append(parts, term.Number(calls)+[...]string{" asked", " held", " denied"}[i])
		}
	}
	return strings.Join(parts, ", ")
}

// Plus returns the sum of c and d.
func (c Counts) Plus(d Counts) Counts {
	return Counts{c.Allow + d.Allow, c.Ask + d.Ask, c.Hold + d.Hold, c.Deny + d.Deny}
}

func countOf(verdict events.Verdict) Counts {
	switch verdict {
	case events.Allow:
		return Counts{Allow: 1}
	case events.Ask:
		return Counts{Ask: 1}
	case events.Hold:
		return Counts{Hold: 1}
	}
	return Counts{Deny: 1}
}

// Grain is the step in which a [Tally] keeps time. Every zone's offset is a
// multiple of it.
const Grain = 15 * time.Minute

// A Tally sums up calls. Its zero value is ready to use.
type Tally struct {
	Fates Fates
	// FirstCall is the time of the earliest call.
	FirstCall time.Time

	stops    []stop
	grains   map[int64]Counts     // by the Unix time of their start
	lastCall map[string]time.Time // by session
}

type stop struct {
	seq           uint64
	time          time.Time
	session, tool string
	verdict       events.Verdict
	enforced      bool
	rules         []string
	// decision is nil where its details are withheld.
	decision *events.Decision
}

func (s *stop) event() events.Event {
	leaf := events.Leaf{Seq: s.seq, Time: s.time, Type: events.TypeDecision, Session: s.session, Tool: s.tool, Rules: s.rules}
	if s.decision == nil {
		return events.Event{Leaf: leaf}
	}
	return events.Event{Leaf: leaf, Detail: s.decision}
}

// Add takes in the next event.
func (t *Tally) Add(e events.Event) {
	t.Fates.Note(e)
	if e.Type != events.TypeDecision {
		return
	}
	if t.grains == nil {
		t.grains, t.lastCall = make(map[int64]Counts), make(map[string]time.Time)
	}
	if len(t.grains) == 0 || e.Time.Before(t.FirstCall) {
		t.FirstCall = e.Time
	}
	grain := e.Time.Truncate(Grain).Unix()
	t.grains[grain] = t.grains[grain].Plus(countOf(e.Verdict))
	if e.Time.After(t.lastCall[e.Session]) {
		t.lastCall[e.Session] = e.Time
	}
	if e.Verdict != events.Allow {
		s := stop{seq: e.Seq, time: e.Time, session: e.Session, tool: e.Tool, verdict: e.Verdict, enforced: e.Enforced, rules: e.Rules}
		s.decision, _ = e.Detail.(*events.Decision)
		t.stops = append(t.stops, s)
	}
}

// LatestStops returns the seqs and times of the last n calls that were not simply
// allowed, the latest first.
func (t *Tally) LatestStops(n int) []verify.Mark {
	var marks []verify.Mark
	for _, s := range slices.Backward(t.stops[max(len(t.stops)-n, 0):]) {
		marks = append(marks, verify.Mark{Seq: s.seq, Time: s.time})
	}
	return marks
}

// Chart counts the calls from each of edges to the next.
func (t *Tally) Chart(edges []time.Time) []Bar {
	bars := make([]Bar, len(edges)-1)
	for i := range bars {
		bars[i].Start = edges[i]
	}
	for grain, counts := range t.grains {
		i, exact := slices.BinarySearchFunc(edges, time.Unix(grain, 0), time.Time.Compare)
		if !exact {
			i--
		}
		if 0 <= i && i < len(bars) {
			bars[i].Counts = bars[i].Plus(counts)
		}
	}
	return bars
}

// A Summary says how much agents did in a period, and what interrupted them.
type Summary struct {
	Sessions int    `json:"sessions"`
	Verdicts Counts `json:"verdicts"`
	// Shadowed counts the stops that were recorded but not enforced.
	Shadowed int `json:"shadowed"`
	// Rules are those that fired, the most frequent first.
	Rules []RuleSummary `json:"rules"`
}

// A RuleSummary says how often one rule interrupted, and on what.
type RuleSummary struct {
	Rule     string `json:"rule"`
	Verdicts Counts `json:"verdicts"`
	Sessions int    `json:"sessions"`
	// Logs counts those in which it fired.
	Logs int `json:"-"`
	// Yeses counts the questions after which the call ran.
	Yeses int `json:"yeses"`
	// Subjects are what it fired on most often.
	Subjects []Subject `json:"subjects"`
	Last     uint64    `json:"last"`
	// Meaning ends the sentence "this call ...". A person's own rule has none.
	Meaning string `json:"meaning,omitzero"`
	// Offers are the allowances that would have spared the most of its questions.
	Offers []policy.Offer `json:"offers,omitempty"`
	// Settled is set when its latest calls would all be let through by now.
	Settled bool `json:"settled,omitzero"`
	// Quiet is what policy.toml would need to let the first subject through, and Reach
	// says how much that lets through besides. They are empty when no such line exists,
	// or an offer does the same without turning the rule off.
	Quiet string `json:"quiet,omitzero"`
	Reach string `json:"quiet_reach,omitzero"`
}

// Describe says how the rule's interruptions went.
func (r RuleSummary) Describe() string {
	text := r.Verdicts.DescribeStops() + " in " + term.Count(r.Sessions, "session")
	if r.Yeses > 0 {
		text += "; you said yes to " + term.Number(r.Yeses)
	}
	return text
}

// Unquiet says why the rule has no Quiet line.
func (r RuleSummary) Unquiet() string {
	if r.Settled {
		return "such calls are allowed by now"
	}
	if r.Meaning == "" {
		return "the rule is the policy's own, so change it there"
	}
	return "no added line of policy.toml quiets this rule"
}

// A Subject is a host, path or program that a rule fired on.
type Subject struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// Summary sums up the calls from since on, which is rounded down to a [Grain].
func (t *Tally) Summary(since time.Time) Summary {
	sum := NewSum(since)
	sum.Add(t)
	return sum.Summary()
}

func (t *Tally) stopsByRule(since time.Time) map[string][]*stop {
	byRule := make(map[string][]*stop)
	for i, s := range t.stops {
		for _, rule := range s.rules {
			if !s.time.Before(since) {
				byRule[rule] = append(byRule[rule], &t.stops[i])
			}
		}
	}
	return byRule
}
