package sequencer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

// Open opens the log and builds its state. A full disk is no error, but begins
// an outage. The caller must be the home's only sequencer.
func Open(ctx context.Context, opts Options) (*Sequencer, error) {
	s := &Sequencer{Options: opts, book: book.New(nil), turn: make(chan struct{}, 1)}
	s.Ledger.Now = s.Now
	// A hook is waiting, and the two take about as long.
	var reading sync.WaitGroup
	reading.Go(func() { s.early, _ = store.OpenCached(s.Home) }) // a failure is met again
	err := s.openLedger(ctx)
	if isFull(err) && releaseReserve(s.Home) {
		err = s.openLedger(ctx)
	}
	reading.Wait()
	if err != nil && !isFull(err) {
		return nil, err
	}
	if loadErr := s.reload(ctx); loadErr != nil {
		return nil, errors.Join(cmp.Or(err, loadErr), s.release()) // a full disk may be why there is no log
	}
	if s.ledger != nil && s.ledger.Unsealed() {
		s.unsealedSince = s.Now()
	}

	if lost, stopped, found := readMarker(s.Home); found {
		s.beginOutage(cmp.Or(err, errors.New("the daemon stopped while the log could not be written")))
		if lost.From.IsZero() {
			lost.From, lost.To = s.lastEventTime(), events.Stamp(s.Now())
		}
		s.outage.lost = lost
		if err := s.stopAgain(stopped); err != nil {
			return nil, errors.Join(err, s.release())
		}
		s.tryToEndOutage()
	} else if err != nil {
		s.beginOutage(err)
	}
	s.prepareForOutage()
	return s, nil
}

func (s *Sequencer) lastEventTime() time.Time {
	size := s.reader.Head().Size
	for ev, err := range s.reader.Events(size-1, size) {
		if err == nil {
			return ev.Time
		}
	}
	return events.Stamp(s.Now())
}

// openLedger opens the ledger, or opens it afresh after a failure.
func (s *Sequencer) openLedger(ctx context.Context) (err error) {
	if s.ledger != nil {
		return s.ledger.Reopen(ctx)
	}
	s.ledger, err = ledger.Open(ctx, string(s.Home), s.Ledger)
	return err
}

// reload throws the state away and builds it anew.
func (s *Sequencer) reload(ctx context.Context) error {
	state, err := s.load(ctx, nil)
	if err == nil {
		s.book.Reset(state)
	}
	return err
}

// load builds a state from the log, then what an outage keeps, then unstored.
func (s *Sequencer) load(ctx context.Context, unstored []events.Draft) (*projections.State, error) {
	cached := s.early
	s.early = store.Cached{}
	// Opening the ledger may have added events, or finished a change of log.
	if cached.Log == nil || s.ledger == nil || cached.Log.Head().Hash() != s.ledger.Head().Hash() {
		var err error
		if cached, err = store.OpenCached(s.Home); err != nil {
			return nil, err
		}
	}
	reader := cached.Log
	state, folded, err := cached.Load(ctx)
	if err == nil && s.outage != nil {
		err = s.outage.applyTo(state, s.Now())
	}
	if err == nil {
		err = apply(state, unstored...)
	}
	if err != nil {
		reader.Close()
		return nil, fmt.Errorf("rebuild the state: %w", err)
	}
	if s.reader != nil {
		s.reader.Close()
	}
	s.reader, s.unsnapped = reader, folded
	return state, nil
}

func apply(state *projections.State, drafts ...events.Draft) error {
	for _, draft := range drafts {
		ev, err := draft.Event(state.Size)
		if err != nil {
			return err
		}
		state.Apply(ev)
	}
	return nil
}

// Close seals the log and closes it. Events that an outage still holds are lost,
// and the next Open records the gap.
func (s *Sequencer) Close() (err error) {
	s.withTurn(func() {
		s.tryToEndOutage()
		s.snapshot(snapshotAtStop)
		err = errors.Join(s.seal(), s.release())
	})
	return err
}

// Abandon closes the log without sealing it, for when its home is gone.
func (s *Sequencer) Abandon() (err error) {
	s.withTurn(func() { err = s.release() })
	return err
}

func (s *Sequencer) release() (err error) {
	if s.ledger != nil {
		err = s.ledger.Close()
	}
	if s.reader != nil {
		s.reader.Close()
	}
	s.ledger, s.reader, s.broken = nil, nil, ErrClosed
	return err
}
