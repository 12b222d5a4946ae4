package queue

import (
	"fmt"
	"time"

	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
)

const (
	// ApprovalLife is how long an approval waits to be used, unless the person says otherwise.
	ApprovalLife = 24 * time.Hour
	// maxReason is as much as a refusal passes on to the agent.
	maxReason = 200
)

// CheckReason refuses a reason for a rejection or a stop that the agent would not hear whole.
func CheckReason(reason string) error {
	if len(reason) > maxReason {
		return fmt.Errorf("the reason has %d bytes, and an agent is told at most %d; shorten it", len(reason), maxReason)
	}
	return nil
}

// Complete adds what the log does not hold of the item: its preview, and a push's commits.
func (it *Item) Complete(dir home.Dir) error {
	key, err := ledger.ReadDigestKey(string(dir))
	if err != nil {
		return err
	}
	it.ReadCommits()
	it.Preview, err = NewStore(dir, key).Load(it.Session, it.Action)
	return err
}
