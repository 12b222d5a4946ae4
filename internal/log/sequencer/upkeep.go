package sequencer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/ledger"
)

const (
	// sealEvery bounds the history that a thief of the keys could rewrite.
	sealEvery = 15 * time.Minute
	// snapshotEvery bounds the folding after a kill, and snapshotAtStop that after
	// a clean stop. Fewer events than that fold in about a millisecond.
	snapshotEvery  = 4000
	snapshotAtStop = 200
)

// Tend does what is due: it ends an outage, looks whether the log's files were
// changed, seals, or takes a snapshot. Call it every second or so. An error means
// that the log cannot go on.
func (s *Sequencer) Tend() (err error) {
	s.withTurn(func() {
		s.tryToEndOutage()
		s.lookAtFiles() // left to the next commit, a rollback could be forgotten in a kill
		s.snapshot(snapshotEvery)
		if !s.unsealedSince.IsZero() && s.Now().Sub(s.unsealedSince).Abs() >= sealEvery {
			_ = s.seal() // a failure has become an outage, or broken the log
		}
		if s.writable() {
			s.prepareForOutage()
		}
		err = s.broken
	})
	return err
}

// Seal closes the history so far against rewriting. During an outage it waits
// for the next occasion.
func (s *Sequencer) Seal() (err error) {
	s.withTurn(func() { err = s.seal() })
	return err
}

func (s *Sequencer) writable() bool { return s.broken == nil && s.outage == nil }

// lookAtFiles checks the whole log if another program has touched its files.
func (s *Sequencer) lookAtFiles() {
	if !s.writable() {
		return
	}
	if err := s.ledger.Ready(context.Background()); errors.Is(err, ledger.ErrDisturbed) {
		s.salvage(err, 0, nil)
	}
}

func (s *Sequencer) seal() error {
	if s.lookAtFiles(); !s.writable() || !s.ledger.Unsealed() {
		return nil
	}
	ctx := context.Background()
	if err := s.ledger.Seal(ctx); err != nil {
		s.salvage(err, 0, nil)
		return fmt.Errorf("seal the log: %w", err)
	}
	s.unsealedSince = time.Time{}
	// The ledger made that event itself, so the state has to read it back.
	if _, s.broken = s.reader.Refresh(); s.broken == nil {
		_, s.broken = s.book.Write(book.Turn{}, func(page *book.Page) error { return store.CatchUp(ctx, page.State, s.reader) })
	}
	if s.broken == nil {
		s.announce()
	}
	return s.broken
}

// snapshot caches the state if at least due events have come since the last time.
func (s *Sequencer) snapshot(due uint64) {
	if !s.writable() || s.unsnapped < due {
		return
	}
	var data []byte
	var voucher *events.Snapshot
	j := newJob(func(page *book.Page) (err error) {
		if data, voucher, err = page.State.Pack(); err == nil {
			_, err = page.Add(events.Leaf{Time: s.Now()}, voucher)
		}
		return err
	})
	// The voucher goes first: until the file follows, the old one stays good.
	if undone := s.write([]*job{j}); len(undone) > 0 {
		return
	}
	s.unsnapped = 0
	if j.err == nil {
		j.err = store.SaveSnapshot(s.Home, data, voucher)
	}
	if j.err != nil {
		s.Log.Warn("no snapshot was saved, so the next start will be slower", "error", j.err)
	}
}

// Find returns one of the latest events by its id, to answer a request that an
// earlier daemon recorded but did not live to answer.
func (s *Sequencer) Find(id ulid.ULID) (found events.Event, ok bool) {
	// A client retries for five seconds, and only then does this get asked.
	const latest = 4096
	text := []byte(id.String())
	s.withTurn(func() {
		if s.broken != nil {
			return
		}
		if _, err := s.reader.Refresh(); err != nil {
			return
		}
		size := s.reader.Head().Size
		for record, err := range s.reader.Records(max(size-min(size, latest), s.reader.Pruned()), size) {
			if err == nil && bytes.Contains(record.Leaf, text) {
				found, err = record.Decode()
				ok = err == nil && found.ID == id
			}
			if err != nil || ok {
				return
			}
		}
	})
	return found, ok
}

// Get returns the stored event at seq.
func (s *Sequencer) Get(seq uint64) (found events.Event, err error) {
	s.withTurn(func() {
		if _, err = s.reader.Refresh(); err != nil {
			return
		}
		for found, err = range s.reader.Events(seq, seq+1) {
			return
		}
		err = fmt.Errorf("event %d is not stored", seq)
	})
	return found, err
}
