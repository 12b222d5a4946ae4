package carry

import (
	"context"
	"fmt"
	"os"

	"github.com/fwlog/fwlog/events"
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
	state, err := store.SalvageCut(os.DirFS(string(dir)))
	if err != nil {
		state = new(projections.State)
	}
	for ev, err := range ledger.Salvage(ctx, string(dir)) {
		if err != nil {
			break
		}
		apply(state, ev.Event)
	}
	return state, ctx.Err()
}

// apply folds an event of a log that is read in one pass, which meets the stand-ins
// for erased details only at their erasure. A successor needs just their marks.
func apply(state *projections.State, ev events.Event) {
	if erase, ok := ev.Detail.(*events.Erase); ok {
		for _, standIn := range erase.StandIns {
			for _, mark := range standIn.Marks() {
				state.Apply(events.Event{Leaf: events.Leaf{Seq: ev.Seq, Time: ev.Time}, Detail: (*events.MarkCarry)(&mark)})
			}
		}
	}
	state.Apply(ev)
}
