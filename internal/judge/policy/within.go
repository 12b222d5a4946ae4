package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// A Finding is one way in which a policy allows more than its boundary does, or may.
type Finding struct {
	Key     string `json:"key"`
	Problem string `json:"problem"`
	// Undecided is set when it could be shown neither that the setting stays within the
	// boundary, nor that it goes beyond.
	Undecided bool `json:"undecided,omitzero"`
	// Example is nil if it is undecided, or is about something other than calls.
	Example *Example `json:"example,omitzero"`
}

// String returns the finding on one line, and its example on further ones, safe for a terminal.
func (f Finding) String() string {
	text := term.Escape(f.Key + ": " + f.Problem)
	switch e := f.Example; {
	case f.Undecided:
		return text + "\n  cannot decide: no call was found that shows a difference, but there may be one"
	case e != nil:
		return fmt.Sprintf("%s\n  example:  %s\n            %s\n  policy:   %s\n  boundary: %s", text, term.Escape(e.Call), term.Escape(e.When), e.Policy, e.Boundary)
	}
	return text
}

// Findings are the answer to whether a policy is within a boundary. Only none is a yes.
type Findings []Finding

// Undecided reports whether there are findings, and none of them is certain.
func (all Findings) Undecided() bool {
	return len(all) > 0 && !slices.ContainsFunc(all, func(f Finding) bool { return !f.Undecided })
}

// Within compares p with a boundary. It is within that if, given the same facts and
// the same session, it stops each call at least as firmly, taints wherever the boundary
// does, and gives up nothing else that the boundary keeps.
//
// Each key is compared by itself, by reasoning that errs only towards doubt. A doubt
// becomes certain when a call is found that the two decide differently.
func (p *Policy) Within(boundary *Policy) Findings {
	c := &comparison{file: p, boundary: boundary, machines: []machine{{file: Layers{Own: p}, boundary: Layers{Own: boundary}}}}
	c.compareKeys()
	return c.findings
}

// Within is [Policy.Within] for a team's policy, which must also bind the members in
// all that the boundary does.
func (t *Team) Within(boundary *Team) Findings {
	c := &comparison{file: t.alone, boundary: boundary.alone}
	for _, own := range []*Policy{read("", byPerson).Policy, loosest()} {
		c.machines = append(c.machines, machine{t.Layers(own), boundary.Layers(own), own.shadow})
	}
	c.compareKeys()
	if c.key = "mode"; boundary.enforces && !t.enforces && !boundary.locked {
		c.doubt("the boundary rules out shadow mode and pauses, and this policy does not", anyCall()...)
	}
	if c.key = "scan.mode"; boundary.scans && !t.scans {
		c.certain("the boundary keeps members from turning the scanner off, and this policy does not")
	}
	if c.key = lockKey; boundary.locked && !t.locked {
		c.doubt("the boundary lets members loosen nothing, and this policy does", anyCall()...)
		return c.findings
	}
	c.file, c.boundary, c.ofFloors = t.floor, boundary.floor, true
	c.compareKeys()
	return c.findings
}

// loosest returns a member's policy that loosens all that it can.
func loosest() *Policy {
	lines := []string{"mode = 'shadow'", "[rules]"}
	for _, rule := range catalogue {
		if !rule.Fixed {
			lines = append(lines, rule.ID+" = 'allow'")
		}
	}
	return read(strings.Join(lines, "\n"), byPerson).Policy
}

// A comparison gathers the findings on two policies.
type comparison struct {
	file, boundary *Policy
	// ofFloors is set when those are the floors of two teams' policies.
	ofFloors bool
	// machines are where examples are tried.
	machines []machine
	// key is the one being compared.
	key      string
	findings Findings
}

func (c *comparison) compareKeys() {
	for _, c.key = range slices.Sorted(maps.Keys(comparisons)) {
		comparisons[c.key](c)
	}
}

// certain adds a finding that no call could show.
func (c *comparison) certain(problem string) { c.add(Finding{Key: c.key, Problem: problem}) }

// doubt adds a finding, which is undecided unless one of the probes shows it.
func (c *comparison) doubt(problem string, probes ...probe) {
	example := firstExample(c.machines, probes)
	c.add(Finding{Key: c.key, Problem: problem, Example: example, Undecided: example == nil})
}

func (c *comparison) add(f Finding) {
	if !slices.ContainsFunc(c.findings, func(earlier Finding) bool { return earlier.Key == f.Key && earlier.Problem == f.Problem }) {
		c.findings = append(c.findings, f)
	}
}

// matters reports whether the boundary ever stops a call by one of the rules.
func (c *comparison) matters(rules ...string) bool {
	return slices.ContainsFunc(rules, func(id string) bool { return c.boundary.Verdicts(mustLookup(id)).object() })
}

// A demand is a verdict, and whether it takes a reviewer.
type demand struct {
	verdict events.Verdict
	review  bool
}

func (p *Policy) demand(id string, verdict events.Verdict) demand {
	if p.reviews(id) && waits(verdict) {
		return demand{events.Hold, true}
	}
	return demand{verdict: verdict}
}

func (d demand) below(other demand) bool {
	return other.verdict.Stricter(d.verdict) || other.verdict == d.verdict && other.review && !d.review
}

func (d demand) String() string {
	if d.review {
		return "hold for a reviewer"
	}
	return string(d.verdict)
}
