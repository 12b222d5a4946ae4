package ui

import (
	"context"
	"errors"
	"time"

	"github.com/fwlog/fwlog/internal/home"
	"github.com/fwlog/fwlog/internal/remote"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/verify"
)

// HomeLog returns the log of the home dir, which reader reads.
func HomeLog(dir home.Dir, reader *ledger.Reader) Log { return homeLog{reader, dir} }

type homeLog struct {
	*ledger.Reader
	dir home.Dir
}

func (h homeLog) Verify(ctx context.Context, progress func(uint64)) error {
	_, err := ledger.Verify(ctx, string(h.dir), verify.Options{RequireDetails: true, Progress: progress})
	return err
}

func (h homeLog) Proof(uint64) ([]byte, error) {
	return nil, errors.New("this build cannot make proofs")
}

func (h homeLog) Copies(state *projections.State) []Copy {
	var copies []Copy
	for _, status := range remote.Statuses(h.dir, state) {
		c := Copy{Kind: "remote", Name: status.Name, Size: status.Copied, Behind: status.Pending, Reached: status.Reached, Problem: status.Error}
		if c.Fault = status.Fault(); c.Fault {
			c.Problem = status.Describe(time.Now())
		}
		copies = append(copies, c)
	}
	return copies
}
