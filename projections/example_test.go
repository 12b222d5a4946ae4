package projections_test

import (
	"fmt"
	"log"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// A web fetch makes its session untrusted, and the state names the event behind
// that. A snapshot carries it over.
func Example() {
	fetch := new(events.Decision)
	fetch.IfRun.Untrusted = "https://blog.example/post"

	var state projections.State
	for _, ev := range []events.Event{
		{Leaf: events.Leaf{Seq: 0, Type: events.TypeGenesis}},
		{Leaf: events.Leaf{Seq: 1, Type: events.TypeSessionStart, Session: "s"}, Detail: &events.SessionStart{Workspace: "/src/app"}},
		{Leaf: events.Leaf{Seq: 2, Type: events.TypeDecision, Session: "s", Verdict: events.Allow}, Detail: fetch},
	} {
		state.Apply(ev)
	}

	data, voucher, err := state.Snapshot()
	if err != nil {
		log.Fatal(err)
	}
	restored, err := projections.Restore(data, voucher)
	if err != nil {
		log.Fatal(err)
	}
	cause := restored.Session("s").Untrusted.Cause
	fmt.Printf("untrusted since event %d: %s\n", cause.Seq, cause.What)
	// Output: untrusted since event 2: https://blog.example/post
}
