package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// An Example is a call that has been decided under a policy and under its boundary,
// and came out more mildly under the policy.
type Example struct {
	Call string `json:"call"`
	// When describes the session.
	When string `json:"when"`
	// Policy and Boundary say what each made of the call.
	Policy   string `json:"policy"`
	Boundary string `json:"boundary"`
}

// exampleRoots are in no machine's file system, so that an example is the same on all.
var exampleRoots = roots{"/example/home", "/example/home/project"}

const exampleOrigin = "git.example/team/project"

// A probe is a call that may show a difference between two policies.
type probe struct {
	call, tool string
	facts      events.Facts
	unattended bool
	// given says in words what prepare does to a new session.
	given    string
	prepare  func(*projections.State, *projections.Session)
	contract *Contract
}

// A machine has the policy in force, or else the boundary.
type machine struct {
	file, boundary Layers
	// loosened is set when its own policy goes as far below a team's as it can.
	loosened bool
}

// firstExample tries the probes, first in the plainest circumstances. Another rule may
// hide the difference, so it goes on to sessions in which that has had its answer.
func firstExample(machines []machine, probes []probe) *Example {
	for _, answered := range []bool{false, true} {
		for _, m := range machines {
			for _, p := range probes {
				for _, untrusted := range []bool{false, true} {
					if example := m.try(p, untrusted, answered); example != nil {
						return example
					}
				}
			}
		}
	}
	return nil
}

func (m machine) try(p probe, untrusted, answered bool) *Example {
	state, call := p.stage(untrusted)
	when := []string{"in " + sessionKind(untrusted), p.given}
	if p.contract != nil {
		m.file.Tighten, m.boundary.Tighten = []*Limits{p.contract.layer()}, []*Limits{p.contract.layer()}
	}
	if answered {
		grants := Decide(m.file, state, call).Outcome.Grants
		state.Session(call.Session).Yeses = grants
		when = append(when, "after a yes to "+DescribeGrants(grants))
	}
	own, wanted := Decide(m.file, state, call), Decide(m.boundary, state, call)
	if !own.milder(wanted) {
		return nil
	}
	if p.unattended {
		when = append(when, "with nobody to ask")
	}
	if m.loosened {
		when = append(when, "on a machine whose own policy loosens all that it can")
	}
	when = slices.DeleteFunc(when, func(s string) bool { return s == "" })
	return &Example{Call: p.call, When: strings.Join(when, ", "), Policy: own.describe(wanted), Boundary: wanted.describe(own)}
}

func (p probe) stage(untrusted bool) (*projections.State, Call) {
	start := &events.SessionStart{Home: exampleRoots.home, Workspace: exampleRoots.workspace, GitRemote: "https://" + exampleOrigin}
	if untrusted {
		start.Untrusted = "a web page"
	}
	call := Call{Session: "example", Tool: p.tool, Time: time.Unix(0, 0), Facts: p.facts}
	call.Facts.Attended = !p.unattended
	state := new(projections.State)
	state.Apply(events.Event{Leaf: events.Leaf{Seq: 1, Type: events.TypeSessionStart, Session: call.Session}, Detail: start})
	if p.prepare != nil {
		p.prepare(state, state.Session(call.Session))
	}
	return state, call
}

// demand returns what a ruling comes to for the call.
func (r Ruling) demand() demand {
	if !r.Enforced {
		return demand{verdict: events.Allow}
	}
	return demand{r.Verdict, r.Outcome.Review}
}

// milder reports whether r stops a call less firmly than other, or lets it run and taint less.
func (r Ruling) milder(other Ruling) bool {
	own, wanted := r.Outcome.IfRun, other.Outcome.IfRun
	taintsLess := own.Untrusted == "" && wanted.Untrusted != "" || own.Sensitive == "" && wanted.Sensitive != ""
	return r.demand().below(other.demand()) || taintsLess && r.demand().verdict != events.Deny
}

// describe puts r into words. Its taint is left out where its verdict sets it apart from other.
func (r Ruling) describe(other Ruling) string {
	text := r.demand().String()
	if r.demand().verdict != events.Allow {
		text += " [" + strings.Join(r.Rules, ", ") + "]"
	}
	if r.demand() != other.demand() {
		return text
	}
	var becomes []string
	if r.Outcome.IfRun.Untrusted != "" {
		becomes = append(becomes, "untrusted")
	}
	if r.Outcome.IfRun.Sensitive != "" {
		becomes = append(becomes, "sensitive")
	}
	return text + ", and it leaves the session " + cmp.Or(strings.Join(becomes, " and "), "as it was")
}
