package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// A world plays calls, given as their effects, through Decide and the real folds.
type world struct {
	t       testing.TB
	policy  *Policy
	layers  []*Limits
	team    *Team
	state   projections.State
	now     time.Time
	session string
	// facts are added to each call's.
	facts events.Facts
	last  events.Event
}

func newWorld(t testing.TB, text string) *world {
	w := &world{t: t, policy: mustParse(t, text), now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), facts: events.Facts{Attended: true}}
	w.add(events.Leaf{}, &events.GenesisDetail{})
	return w.begin("one")
}

func (w *world) begin(session string) *world {
	w.session = session
	w.add(events.Leaf{}, &events.SessionStart{Home: "/home/u", Workspace: "/home/u/app", GitRemote: "git@git.example:team/app.git"})
	return w
}

func (w *world) add(leaf events.Leaf, detail events.Detail) events.Event {
	leaf.Seq, leaf.Time, leaf.Session, leaf.Type = w.state.Size, w.now, w.session, detail.EventType()
	ev := events.Event{Leaf: leaf, Detail: detail}
	w.state.Apply(ev)
	return ev
}

func (w *world) untrusted() *world {
	w.add(events.Leaf{}, &events.Result{Taint: events.Taint{Untrusted: "a page"}})
	return w
}

func (w *world) sensitive() *world {
	w.add(events.Leaf{}, &events.Result{Taint: events.Taint{Sensitive: ".env"}})
	return w
}

func actionOf(effects ...events.Effect) events.Digest {
	sum := sha256.Sum256(fmt.Append(nil, effects))
	return events.Digest(sum[:])
}

// call returns the verdict and the rules, as in "ask send".
func (w *world) call(effects ...events.Effect) string {
	facts := w.facts
	facts.Effects, facts.Action = effects, cmp.Or(facts.Action, actionOf(effects...))
	r := Decide(w.inForce(), &w.state, Call{Session: w.session, Tool: "Bash", Time: w.now, Facts: facts})
	leaf := events.Leaf{Verdict: r.Verdict, Enforced: r.Enforced, Rules: r.Rules}
	w.last = w.add(leaf, &events.Decision{Facts: facts, Outcome: r.Outcome})
	return strings.Join(append([]string{string(r.Verdict)}, r.Rules...), " ")
}

func (w *world) inForce() Layers {
	layers := w.team.Layers(w.policy)
	layers.Tighten = w.layers
	return layers
}

func (w *world) want(answer string, effects ...events.Effect) *world {
	w.t.Helper()
	if got := w.call(effects...); got != answer {
		w.t.Errorf("got %q, want %q for %+v", got, answer, effects)
	}
	return w
}

// ran reports the last call's result, which after an ask is the yes.
func (w *world) ran(output byte) {
	w.add(events.Leaf{}, &events.Result{Decision: w.last.Seq, Status: events.Succeeded, Output: events.Blob{Digest: events.Digest{output}}})
}

// approve answers the last call as the fold of a signed approval would.
func (w *world) approve() {
	decision := w.last.Detail.(*events.Decision)
	approval := events.Approval{Action: decision.Action, Rules: w.last.Rules, Grants: Lasting(decision.Grants), Expires: w.now.Add(time.Hour)}
	w.state.Queue.Approvals = map[string]*projections.Approval{
		events.HoldID(w.session, decision.Action): {Approval: approval, Seq: w.add(events.Leaf{}, &events.TurnEnd{}).Seq, Session: w.session, Given: w.now},
	}
}

func (w *world) isUntrusted() bool { return w.state.Session(w.session).Untrusted.Active() }

func get(host string, traits ...events.Trait) events.Effect {
	return events.Effect{Kind: events.EffectFetch, By: "curl", Channel: events.ChannelHTTP, Host: host, Bytes: 10, Traits: traits}
}

func post(host string, bytes int64, traits ...events.Trait) events.Effect {
	return events.Effect{Kind: events.EffectSend, By: "curl", Channel: events.ChannelHTTP, Host: host, Bytes: bytes, Traits: traits}
}

func local(e events.Effect) events.Effect {
	e.Network = events.NetworkLoopback
	return e
}

func push(repository string, traits ...events.Trait) events.Effect {
	return events.Effect{Kind: events.EffectSend, By: "git push", Channel: events.ChannelGit, Host: "git.example", Target: "git.example/" + repository, Traits: traits}
}

func forge(by string, traits ...events.Trait) events.Effect {
	return events.Effect{Kind: events.EffectSend, By: by, Channel: events.ChannelForge, Host: "git.example", Target: "git.example/team/app", Traits: traits}
}

func mcp(kind events.EffectKind, server string, traits ...events.Trait) events.Effect {
	return events.Effect{Kind: kind, By: "tool", Channel: events.ChannelMCP, Target: server, Traits: traits}
}

func file(kind events.EffectKind, path string, role events.Role, traits ...events.Trait) events.Effect {
	e := events.Effect{Kind: kind, By: "prog", Path: path, Role: role, Zone: events.ZoneSystem, Traits: traits}
	switch {
	case isUnder(path, "/home/u/app"):
		e.Zone = events.ZoneWorkspace
	case isUnder(path, "/home/u"):
		e.Zone = events.ZoneHome
	case isUnder(path, "/tmp"):
		e.Zone = events.ZoneTemp
	}
	return e
}

func reads(path string) events.Effect { return file(events.EffectRead, path, "") }
func runs(path string) events.Effect  { return file(events.EffectRun, path, "") }

func writes(path string, traits ...events.Trait) events.Effect {
	return file(events.EffectWrite, path, "", traits...)
}

func copies(from, to string, traits ...events.Trait) events.Effect {
	e := writes(to, traits...)
	e.From = from
	return e
}

func command(by, line string) events.Effect {
	return events.Effect{Kind: events.EffectRun, By: by, Args: strings.Fields(line)}
}

func kind(k events.EffectKind, by string) events.Effect { return events.Effect{Kind: k, By: by} }

// tighten adds a layer, written as a repository's policy is.
func (w *world) tighten(text string) {
	w.t.Helper()
	layer, err := ParseRepo(text)
	if err != nil {
		w.t.Fatal(err)
	}
	w.layers = append(w.layers, layer)
}
