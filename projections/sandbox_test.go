package projections_test

import (
	"slices"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

func TestANewSessionInASandboxGainsNothing(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	const run = "run-1"
	first, second := events.Leaf{Session: events.InRun("a", run), Verdict: events.Allow}, events.Leaf{Session: events.InRun("b", run)}
	h.add(events.Leaf{Session: run, Agent: events.SandboxAgent}, &events.SandboxStart{Workspace: "/w"})
	h.add(events.Leaf{Session: "a"}, &events.SessionStart{Workspace: "/w"})
	h.add(first, &events.Decision{Outcome: events.Outcome{IfRun: events.Consequences{
		Taint: events.Taint{Untrusted: "a page"}, Spend: []events.Spend{{To: "a.example", Bytes: 5}},
	}}})
	h.add(first, &events.Prompt{Hosts: []string{"b.example"}, Typed: true})
	h.add(first, &events.SessionStop{})
	h.add(second, &events.SessionStart{Workspace: "/w"})

	for id, inside := range map[string]bool{run: true, second.Session: true, "a": false} {
		session := h.live.Session(id)
		_, stopped := h.live.Stopped(session)
		expect(h, id+" is stopped", stopped, inside)
		expect(h, id+" is untrusted", session.Untrusted.Active(), inside)
		expect(h, id+" has spent", h.live.RunOf(session).Traffic["a.example"] != nil, inside)
		expect(h, id+"'s named hosts", len(session.NamedHosts), 0)
	}

	h.enrol()
	h.sign(second, &events.SessionClear{Through: h.live.Size})
	h.add(events.Leaf{Session: run}, &events.SandboxExit{})
	for _, id := range []string{run, first.Session, second.Session} {
		expect(h, id+" is untrusted once cleared", h.live.Session(id).Untrusted.Active(), false)
		expect(h, id+" has ended", h.live.Session(id).Ended, true)
	}
	expect(h, "the session outside has ended", h.live.Session("a").Ended, false)
}

func TestANewSecretInASandboxEndsTheRequestsOfAllItsSessions(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	const run = "run-1"
	reader, other := events.Leaf{Session: events.InRun("a", run)}, events.Leaf{Session: events.InRun("b", run)}
	sees := func(secret byte) {
		h.add(reader, &events.Result{
			Taint: events.Taint{Sensitive: "a secret in a result"}, Secrets: []events.SeenSecret{{Kind: "aws", Print: events.Fingerprint{secret}}},
		})
	}
	h.add(events.Leaf{Session: run, Agent: events.SandboxAgent}, &events.SandboxStart{Workspace: "/w"})
	sees(1)
	h.add(other, &events.Prompt{Typed: true, Requests: []events.Request{{Kind: events.RequestPush}}})
	sees(1)
	expect(h, "the requests after the same secret", len(h.live.Session(other.Session).Requests), 1)
	sees(2)
	expect(h, "the requests after another secret", len(h.live.Session(other.Session).Requests), 0)
}

func TestARunAndItsCallsOutlastASnapshot(t *testing.T) {
	t.Parallel()
	const run = "run-1"
	h := newHistory(t, nil)
	h.add(events.Leaf{Session: run, Agent: events.SandboxAgent}, &events.SandboxStart{Workspace: "/w", Process: events.Process{PID: 7}})
	call := h.add(events.Leaf{Session: events.InRun("inner", run), Call: "c", Verdict: events.Allow}, &events.Decision{})
	for name, restored := range map[string]*projections.State{
		"snapshot": must(projections.Restore(snapshotOf(t, &h.live))),
		"pack":     must(projections.Restore(packOf(t, &h.live))),
		"packed":   &h.live,
	} {
		var open []uint64
		for _, call := range restored.CallsInside(restored.Session(run)) {
			open = append(open, call.Seq)
		}
		if runs := restored.OpenRuns(); runs[run].PID != 7 || !slices.Equal(open, []uint64{call}) {
			t.Errorf("%s: the open runs are %v, with the calls %v", name, runs, open)
		}
	}
}
