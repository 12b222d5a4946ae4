package sequencer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

const (
	// maxKept bounds the memory of an outage: some twenty thousand events.
	maxKept = 16 << 20
	// retryEvery keeps a disk that fails for other reasons than space from
	// costing every call a restart of the store.
	retryEvery = 250 * time.Millisecond
)

// An Outage describes a time in which the log cannot be written.
type Outage struct {
	Cause error
	// Kept counts the events that wait in memory.
	Kept int
}

// Outage returns the present outage, or nil.
func (s *Sequencer) Outage() *Outage { return s.troubled.Load() }

type outage struct {
	cause error
	// kept are entered in the state, the first of them as event next.
	kept      []events.Draft
	keptBytes int
	next      uint64
	lost      loss
	lastTry   time.Time
}

// A loss is events that are gone, or would be if the daemon died now.
type loss struct {
	events.Gap
	// sessions are those that it touches, unless it may touch any.
	sessions []string
	any      bool
}

// maxLossSessions keeps a gap within one event.
const maxLossSessions = 200

func (l *loss) add(leaf events.Leaf) {
	if l.From.IsZero() || leaf.Time.Before(l.From) {
		l.From = leaf.Time
	}
	if leaf.Time.After(l.To) {
		l.To = leaf.Time
	}
	l.Lost++
	if leaf.Session != "" && !l.any && !slices.Contains(l.sessions, leaf.Session) {
		l.sessions = append(l.sessions, leaf.Session)
		l.any = len(l.sessions) > maxLossSessions
	}
}

func (l *loss) draft(now time.Time) (events.Draft, error) {
	detail := &events.GapDetail{Reason: "the log could not be written"}
	if !l.any {
		detail.Sessions = l.sessions
	}
	return events.NewDraft(events.Leaf{Time: now, Gap: &l.Gap}, detail)
}

// salvage gets back to a known state after a failed commit of drafts at first,
// and reports whether they were stored after all. An outage follows, unless the
// reserve has made room, or the files had only been touched and prove sound.
func (s *Sequencer) salvage(cause error, first uint64, drafts []events.Draft) (stored bool) {
	s.Log.Error("a commit failed", "error", cause)
	ctx := context.Background()
	released := isFull(cause) && releaseReserve(s.Home)
	err := s.openLedger(ctx)
	if _, damaged := errors.AsType[*ledger.DamageError](err); damaged {
		s.broken = err
		return false
	}
	if s.broken = s.reload(ctx); s.broken != nil {
		return false
	}
	if err == nil && len(drafts) > 0 && first < s.reader.Head().Size {
		for ev, err := range s.reader.Events(first, first+1) {
			stored = err == nil && ev.ID == drafts[0].Leaf.ID
		}
	}
	touched := errors.Is(cause, ledger.ErrDisturbed)
	if touched && err != nil {
		cause = err
	}
	if err != nil || !released && !stored && !touched {
		s.beginOutage(cause)
		s.outage.lastTry = time.Now()
	}
	return stored
}

func (s *Sequencer) beginOutage(cause error) {
	s.outage = &outage{cause: cause, next: s.reader.Head().Size}
	s.troubled.Store(&Outage{Cause: cause})
}

// keep enters a batch during an outage. Nobody is answered before the marker
// shows that something could be lost.
func (s *Sequencer) keep(batch []*job) {
	o := s.outage
	for _, j := range batch {
		if s.enter(j, nil); s.broken != nil {
			return
		}
		for _, draft := range j.drafts {
			// Once one is dropped all are, or later ones would refer to wrong seqs.
			if !o.overflows() || draft.Leaf.Critical {
				o.kept = append(o.kept, draft)
				o.keptBytes += len(draft.Detail) + leafSize
			} else {
				o.lost.add(draft.Leaf)
			}
		}
	}
	s.troubled.Store(&Outage{o.cause, len(o.kept)})
	err := writeMarker(s.Home, o.atRisk(), o.stops())
	if err != nil {
		err = fmt.Errorf("the log cannot be written (%w), nor can the marker of a gap (%w); make %s writable", o.cause, err, s.Home)
	}
	for _, j := range batch {
		j.finish(cmp.Or(err, j.refusal))
	}
}

func (o *outage) overflows() bool { return o.keptBytes >= maxKept }

// leafSize is about what a draft takes in memory besides its detail.
const leafSize = 400

// atRisk is the gap that there would be if the daemon died now.
func (o *outage) atRisk() events.Gap {
	all := loss{Gap: o.lost.Gap, any: true}
	for _, draft := range o.kept {
		all.add(draft.Leaf)
	}
	return all.Gap
}

// stops lists the sessions that were stopped during the outage.
func (o *outage) stops() (ids []string) {
	for _, draft := range o.kept {
		if draft.Leaf.Type == events.TypeSessionStop {
			ids = append(ids, cmp.Or(draft.Leaf.Session, allSessions))
		}
	}
	return ids
}

// stopAgain enters the stops that a daemon acknowledged, and then died with.
func (s *Sequencer) stopAgain(ids []string) error {
	drafts, err := s.book.Write(book.Turn{Unwritable: true}, func(page *book.Page) error {
		for _, id := range ids {
			leaf := events.Leaf{Time: s.Now(), Session: strings.TrimPrefix(id, allSessions)}
			if _, err := page.Add(leaf, &events.SessionStop{Reason: "stopped while the log could not be written"}); err != nil {
				return err
			}
		}
		return nil
	})
	s.outage.kept = drafts
	return err
}

func (s *Sequencer) tryToEndOutage() {
	o := s.outage
	if o == nil || s.broken != nil || time.Since(o.lastTry) < retryEvery && !isFull(o.cause) || freeSpace(s.Home) < minFree {
		return
	}
	o.lastTry = time.Now()
	ctx := context.Background()
	err := s.openLedger(ctx)
	if err == nil {
		err = s.drain()
	}
	if _, damaged := errors.AsType[*ledger.DamageError](err); damaged {
		s.broken = err
	}
	if s.broken != nil {
		return
	}
	if err == nil {
		s.outage = nil
	} else {
		o.cause = err
	}
	if s.broken = s.reload(ctx); !s.writable() {
		return
	}
	s.Log.Info("the log can be written again")
	s.troubled.Store(nil)
	s.announce()
}

// drain commits what was kept, and then the gap if anything was not.
func (s *Sequencer) drain() error {
	o := s.outage
	if err := o.renumber(s.ledger.Head().Size); err != nil {
		return err
	}
	for len(o.kept) > 0 {
		n := min(len(o.kept), 256)
		for n > 1 && !ledger.Fits(o.kept[:n]) {
			n /= 2
		}
		if err := s.append(o.kept[:n]); err != nil {
			return err
		}
		o.kept, o.next = o.kept[n:], o.next+uint64(n)
	}
	if !o.lost.From.IsZero() {
		gap, err := o.lost.draft(s.Now())
		if err != nil {
			return err
		}
		if err := s.append([]events.Draft{gap}); err != nil {
			return err
		}
		o.lost, o.next = loss{}, o.next+1
	}
	o.keptBytes = 0
	return writeMarker(s.Home, events.Gap{}, nil)
}

// applyTo brings a state that was built from the log up to date with the outage.
func (o *outage) applyTo(state *projections.State, now time.Time) error {
	if err := o.renumber(state.Size); err != nil {
		return err
	}
	if err := apply(state, o.kept...); err != nil || !o.overflows() || o.lost.From.IsZero() {
		return err
	}
	// The dropped events cannot be applied again, so their gap has to carry the
	// taint that they may have brought.
	gap, err := o.lost.draft(now)
	if err != nil {
		return err
	}
	return apply(state, gap)
}

// renumber moves the kept events to begin at next. They refer to each other by
// seq, and opening the ledger may have added an event about a torn write.
func (o *outage) renumber(next uint64) error {
	if next == o.next {
		return nil
	}
	shift := func(seq *uint64) {
		if *seq >= o.next {
			*seq += next - o.next
		}
	}
	for i, draft := range o.kept {
		ev, err := draft.Event(0)
		if err != nil {
			return err
		}
		switch detail := ev.Detail.(type) {
		case *events.Result:
			shift(&detail.Decision)
		case *events.Decision:
			for i := range detail.Reasons {
				shift(&detail.Reasons[i].Cause)
			}
			for i := range detail.Leaks {
				shift(&detail.Leaks[i].Seen)
			}
		default:
			continue
		}
		// A longer number may no longer fit, and then the old one has to do.
		if shifted, err := events.NewDraft(draft.Leaf, ev.Detail); err == nil {
			o.kept[i] = shifted
		}
	}
	o.next = next
	return nil
}
