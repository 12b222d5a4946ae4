package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/verify"
)

// Erase appends draft, an erasure, seals it, and then takes the details that it names
// out of the blocks. Appends wait, and a crash is survived, as with [Ledger.Prune].
// An event that does not count erases nothing, and is an error.
func (l *Ledger) Erase(ctx context.Context, draft events.Draft) error {
	r, err := OpenReader(string(l.home))
	if err != nil {
		return err
	}
	if err := errors.Join(checkDraft(&draft), r.CheckErasure(draft)); err != nil {
		return err
	}
	return l.exclusively(ctx, func() error {
		if err := l.w.ready(embeddednats.BlockSize); err != nil {
			return err
		}
		seq := l.w.head.Size
		if err := l.carryOut(ctx, draft, unfinished{}); err != nil {
			return err
		}
		v := &view{home: l.home, head: l.w.head, index: l.w.index}
		left, err := v.stillDetailed([]verify.Erasure{{Seq: seq, Events: draft.Leaf.Erases}})
		if len(left) > 0 {
			return fmt.Errorf("event %d does not count, so nothing was erased", seq)
		}
		return err
	})
}

// PlanErasure returns the stand-ins for the details of events, which must be in order.
func (r *Reader) PlanErasure(seqs []uint64) (standIns []events.StandIn, err error) {
	for i, seq := range seqs {
		if i > 0 && seq <= seqs[i-1] {
			return nil, errors.New("the events to erase are not in order")
		}
		if seq >= r.Head().Size {
			return nil, fmt.Errorf("there is no event %d; the last is %d", seq, r.Head().Size-1)
		}
		for ev, err := range r.Events(seq, seq+1) {
			if err != nil {
				return nil, err
			}
			if ev.Erased {
				return nil, fmt.Errorf("the detail of event %d has been erased already", seq)
			}
			standIn, err := events.NewStandIn(ev)
			if err != nil {
				return nil, err
			}
			standIns = append(standIns, standIn)
		}
	}
	return standIns, nil
}

// CheckErasure refuses a draft that is not an erasure with the stand-ins that
// [Reader.PlanErasure] gives. Others could loosen the state.
func (r *Reader) CheckErasure(draft events.Draft) error {
	ev, err := draft.Event(0)
	erase, ok := ev.Detail.(*events.Erase)
	if err != nil || !ok || len(ev.Erases) == 0 {
		return errors.New("the event erases nothing")
	}
	want, err := r.PlanErasure(ev.Erases)
	same := func(a, b events.StandIn) bool { return a.Seq == b.Seq && bytes.Equal(a.Detail, b.Detail) }
	if err == nil && !slices.EqualFunc(want, erase.StandIns, same) {
		return errors.New("the event's stand-ins are not those of the details that it erases")
	}
	return err
}

// stillDetailed returns the erased events whose details are stored, by block.
func (v *view) stillDetailed(erasures []verify.Erasure) (map[uint32][]uint64, error) {
	found := make(map[uint32][]uint64)
	for _, erasure := range erasures {
		for _, seq := range erasure.Events {
			if seq < v.cut.Before || seq >= erasure.Seq {
				continue
			}
			err := v.scan(seq, func(c stored) bool {
				record := c.Records[seq-c.first]
				if leaf, err := events.ParseLeaf(record.Leaf); err == nil && leaf.Erasable() && record.Detail != nil {
					found[c.at.Block] = append(found[c.at.Block], seq)
				}
				return false
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

// without returns the change to a stored commit that takes out the details of seqs.
func without(seqs []uint64) func([]byte) ([]byte, error) {
	return func(data []byte) ([]byte, error) {
		commit, err := events.ParseCommit(data)
		if err != nil {
			return nil, err
		}
		first, err := events.ParseLeaf(commit.Records[0].Leaf)
		if err != nil {
			return nil, err
		}
		for i := range commit.Records {
			if slices.Contains(seqs, first.Seq+uint64(i)) {
				commit.Records[i].Detail = nil
			}
		}
		return commit.Encode()
	}
}

// standIns are those that a Reader has found so far.
type standIns struct {
	mu     sync.Mutex
	origin string
	bySeq  map[uint64]events.StandIn
}

// Decode is [events.Record.Decode] for a record of r's log, from the home or from
// a copy. For a detail that is missing it gives the stand-in, or an error if no
// event has erased it.
func (r *Reader) Decode(record events.Record) (events.Event, error) {
	if record.Detail != nil {
		return record.Decode()
	}
	ev, err := r.erased(record.Leaf)
	if errors.Is(err, errMismatch) {
		err = errors.New("a detail is missing, and no event has erased it")
	}
	return ev, err
}

// erased returns the event of a leaf that lacks its detail. The erasure comes later
// in the log, mostly soon after, and is searched for.
func (r *Reader) erased(storedLeaf []byte) (events.Event, error) {
	leaf, err := events.ParseLeaf(storedLeaf)
	if err != nil || !leaf.Erasable() {
		return events.Event{}, errMismatch
	}
	s, v := r.standIns, r.view.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.origin != v.head.Origin {
		s.origin, s.bySeq = v.head.Origin, make(map[uint64]events.StandIn)
	}
	lacks := func() bool { _, found := s.bySeq[leaf.Seq]; return !found }
	if lacks() && leaf.Seq < v.cut.Before {
		kept, err := r.Kept()
		if err != nil {
			return events.Event{}, err
		}
		for _, commit := range kept {
			s.learn(commit)
		}
	}
	if lacks() {
		err = v.scan(max(leaf.Seq, v.cut.Before), func(c stored) bool { s.learn(c.Commit); return lacks() })
	}
	if err != nil || lacks() {
		return events.Event{}, errors.Join(errMismatch, err)
	}
	return s.bySeq[leaf.Seq].For(leaf)
}

// learn takes in the erasures in a commit whose leaves have been checked.
func (s *standIns) learn(commit events.Commit) {
	for _, record := range commit.Records {
		if !bytes.Contains(record.Leaf, []byte(events.TypeErase)) || !holdsHash(record.Leaf, "detail", record.Detail) {
			continue
		}
		ev, _ := record.Decode() // one that cannot be read erases nothing
		if erase, ok := ev.Detail.(*events.Erase); ok {
			for _, standIn := range erase.StandIns {
				if _, known := s.bySeq[standIn.Seq]; !known && slices.Contains(ev.Erases, standIn.Seq) {
					s.bySeq[standIn.Seq] = standIn
				}
			}
		}
	}
}
