package carry

import (
	"context"
	"fmt"

	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

// Recover begins a successor of the home's damaged log, as [ledger.Recover] does,
// and also returns what it carried over. No daemon may be running.
func Recover(ctx context.Context, dir home.Dir) (ledger.Recovery, Kit, error) {
	left, err := salvage(ctx, dir)
	if err != nil {
		return ledger.Recovery{}, Kit{}, err
	}
	kit := newest(dir, left)
	drafts, err := kit.Drafts()
	if err != nil {
		return ledger.Recovery{}, Kit{}, fmt.Errorf("carry the set-up over: %w", err)
	}
	opts, err := store.LedgerOptions(dir)
	if err != nil {
		return ledger.Recovery{}, Kit{}, err
	}
	opts.Earlier = kit.Lineage
	recovery, err := ledger.Recover(ctx, string(dir), opts, drafts...)
	return recovery, kit, err
}

// salvage folds what can still be read of a damaged log.
func salvage(ctx context.Context, dir home.Dir) (*projections.State, error) {
	state := new(projections.State)
	for ev, err := range ledger.Salvage(ctx, string(dir)) {
		if err != nil {
			break
		}
		state.Apply(ev.Event)
	}
	return state, ctx.Err()
}
