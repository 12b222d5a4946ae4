package sequencer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

var errNeedsRoom = fmt.Errorf("%w, and a prune or an erasure needs some room of its own; free some space on its disk first", ledger.ErrUnwritable)

// Prune is [ledger.Ledger.Prune] in the sequencer's turn.
func (s *Sequencer) Prune(ctx context.Context, plan *ledger.Pruning, draft events.Draft) error {
	return s.rewrite(draft, func() error { return s.ledger.Prune(ctx, plan, draft) })
}

// Erase is [ledger.Ledger.Erase] in the sequencer's turn. It first calls removeFiles,
// and deletes the snapshot, so that no crash leaves the text there but not in the log.
func (s *Sequencer) Erase(ctx context.Context, draft events.Draft, removeFiles func(*ledger.Reader) error) error {
	return s.rewrite(draft, func() error {
		if _, err := s.reader.Refresh(); err != nil {
			return err
		}
		if err := s.reader.CheckErasure(draft); err != nil {
			return err
		}
		if err := errors.Join(removeFiles(s.reader), store.RemoveSnapshot(s.Home)); err != nil {
			return err
		}
		return s.ledger.Erase(ctx, draft)
	})
}

// rewrite has change append draft, if that would count, and then builds the state anew.
func (s *Sequencer) rewrite(draft events.Draft, change func() error) (err error) {
	s.withTurn(func() {
		if s.lookAtFiles(); !s.writable() {
			err = cmp.Or(s.broken, errNeedsRoom)
			return
		}
		s.book.Read(func(state *projections.State) {
			draft.Leaf.Seq = state.Size
			if err = state.Authority.Check(draft.Leaf); draft.Leaf.Type == events.TypeExpiry && draft.Leaf.Policy != state.Policy.Hash {
				err = errors.New("the policy that asked for it is no longer in force")
			}
		})
		if err != nil {
			err = fmt.Errorf("refused a %s event: %w", draft.Leaf.Type, err)
			return
		}
		size := s.ledger.Head().Size
		err = change()
		if ready := s.ledger.Ready(context.Background()); ready != nil {
			s.salvage(ready, 0, nil)
		} else if s.ledger.Head().Size > size {
			s.broken = s.reload(context.Background())
		}
		if !s.writable() {
			err = errors.Join(err, s.broken)
			return
		}
		if !s.ledger.Unsealed() {
			s.unsealedSince = time.Time{}
		}
		s.announce()
	})
	return err
}
