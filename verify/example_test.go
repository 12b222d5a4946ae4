package verify_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/verify"
)

// This checks two copies of a log, one of them edited, against the log's key.
// The commits could as well come from a ledger.Reader or a NATS stream.
func ExampleLog() {
	for _, name := range []string{"good", "edited-leaf"} {
		var copied struct {
			Key     string   `json:"key"`
			Commits [][]byte `json:"commits"`
		}
		data, err := os.ReadFile("../testvectors/logs/" + name + ".json")
		if err == nil {
			err = json.Unmarshal(data, &copied)
		}
		if err != nil {
			log.Fatal(err)
		}
		commits := func(yield func(events.Commit, error) bool) {
			for _, message := range copied.Commits {
				if !yield(events.ParseCommit(message)) {
					return
				}
			}
		}

		report, err := verify.Log(context.Background(), commits, verify.Options{Key: copied.Key})
		if fault, bad := errors.AsType[*verify.Fault](err); bad {
			fmt.Println(fault)
		} else if err != nil {
			log.Fatal(err)
		} else {
			fmt.Printf("%d events, %d sealed\n", report.Size, report.Sealed)
		}
	}
	// Output:
	// 10 events, 7 sealed
	// event 5 was changed; events 0-4 are intact
}
