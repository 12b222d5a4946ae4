package approver

import (
	"context"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// A Signer signs events on a person's word. shown is the last event of the log
// called origin that they have seen.
type Signer interface {
	Sign(ctx context.Context, draft events.Draft, origin string, shown uint64) (events.Draft, error)
}

// Submit has the home's daemon append drafts as one commit, and returns the seq of
// the first. Those that need a signature get it from by, who has seen shown.
func Submit(ctx context.Context, dir home.Dir, by Signer, shown *projections.State, drafts ...events.Draft) (first uint64, err error) {
	drafts = slices.Clone(drafts)
	for i, draft := range drafts {
		if shown.Authority.Needs(draft.Leaf.Type) {
			if drafts[i], err = by.Sign(ctx, draft, shown.Authority.Origin, shown.Size-1); err != nil {
				return 0, err
			}
		}
	}
	return client.Submit(ctx, dir, drafts...)
}

// Propose is [Submit] for a command that needs a person only if there is something
// to sign. It then shows them summary, and asks for the passphrase.
func Propose(ctx context.Context, dir home.Dir, summary string, drafts ...events.Draft) error {
	state, err := store.StateOrEmpty(ctx, dir)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(drafts, func(d events.Draft) bool { return state.Authority.Needs(d.Leaf.Type) }) {
		_, err := client.Submit(ctx, dir, drafts...)
		return err
	}
	p, err := MeetApprover(ctx, dir)
	if err != nil {
		return err
	}
	defer p.Close()
	p.Printf("%s\n", term.EscapeLines(summary, ""))
	_, err = Submit(ctx, dir, p, p.Shown, drafts...)
	return err
}
