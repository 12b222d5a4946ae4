package ledger_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

// This keeps events of a program's own type in a log, reads them back, and
// proves the log against its key.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "ledger")
	check(err)
	defer os.RemoveAll(dir)

	l, err := ledger.Open(ctx, dir, ledger.Options{})
	check(err)
	draft, err := events.NewDraft(events.Leaf{Session: "release-7"},
		&events.Custom{Type: "example.deploy", JSON: []byte(`{"service":"billing"}`)})
	check(err)
	_, err = l.Append(ctx, draft)
	check(err)
	check(l.Seal(ctx))
	key := l.Key() // keep this somewhere else
	check(l.Close())

	r, err := ledger.OpenReader(dir)
	check(err)
	defer r.Close()
	for event, err := range r.Events(0, r.Head().Size) {
		check(err)
		fmt.Println(event.Seq, event.Type)
	}

	report, err := ledger.Verify(ctx, dir, verify.Options{Key: key})
	check(err)
	fmt.Printf("%d events, %d sealed\n", report.Size, report.Sealed)
	// Output:
	// 0 genesis
	// 1 example.deploy
	// 2 seal
	// 3 events, 2 sealed
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
