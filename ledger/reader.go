package ledger

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// A Reader reads a log as of one signed head, and checks all that it returns
// against that head. It takes no lock, needs no server and writes nothing, and
// a [Ledger] may be appending. It is safe for concurrent use.
//
// What does not match gives a [*DamageError]. A Reader looks only at what it is
// asked for; [Verify] looks at everything.
type Reader struct {
	home home
	mu   sync.Mutex // held while a new view is made
	view atomic.Pointer[view]
	// frozen is set for the intact part of a damaged log.
	frozen   bool
	standIns *standIns
}

// OpenReader opens the log in dir at its latest head.
func OpenReader(dir string) (*Reader, error) {
	r := &Reader{home: home(dir), standIns: new(standIns)}
	if err := r.adopt(r.home.lookAnew(r.home.loadIndex)); err != nil {
		return nil, err
	}
	return r, nil
}

// OpenIntact is [OpenReader] for a log that may be damaged. It checks the whole
// log, and stays at the last head before the first bad place. If there is none,
// the Reader has no events and no key.
func OpenIntact(ctx context.Context, dir string) (*Reader, error) {
	h := home(dir)
	intact, err := h.countIntact(ctx)
	if err != nil {
		return nil, err
	}
	v := &view{home: h}
	if c, err := h.readCut(); err == nil && intact > c.Before {
		if v.index, err = h.newIndex(c); err != nil {
			return nil, err
		}
	}
	var last []byte
	for c, err := range h.commits(v.next) {
		if err != nil || c.next.first > intact {
			break
		}
		v.add(c)
		last = c.Head
	}
	if last != nil {
		if v.key = h.announcedKey(); v.key == nil {
			return nil, errMismatch
		}
		if v.head, err = v.key.Open(last); err != nil {
			return nil, err
		}
		if tree, err := v.tree(v.size()); err != nil || tree.Root() != v.head.Root {
			return nil, errMismatch
		}
	}
	r := &Reader{home: h, frozen: true, standIns: new(standIns)}
	r.view.Store(v)
	return r, nil
}

// Refresh moves r to the latest head, and reports whether that is a new one. If
// the log has given way to a successor, r moves to that, and Key changes.
func (r *Reader) Refresh() (changed bool, err error) {
	if r.frozen {
		return false, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.view.Load()
	err = r.adopt(r.home.look(*old))
	head := r.Head()
	return head.Root != old.head.Root, err
}

// adopt moves r to the view that a look gave, or failing that to one that is made
// from the store alone.
func (r *Reader) adopt(v *view, err error) error {
	// A prune or an erasure takes several steps, and each may spoil a look.
	for before := layout(nil); errors.Is(err, errMismatch); {
		if before != nil && before.isStartOf(r.home.layout()) {
			return r.diagnose()
		}
		before = r.home.layout()
		v, err = r.home.lookAnew(r.home.newIndex)
	}
	if err != nil {
		return err
	}
	if old := r.view.Load(); old != nil && old.head.Origin == v.head.Origin {
		if tree, err := v.tree(old.head.Size); err != nil || tree.Root() != old.head.Root {
			return &DamageError{&verify.Fault{Kind: verify.Forked, Problem: fmt.Sprintf(
				"the log was rolled back or replaced: it no longer holds the %d events that it held before", old.head.Size)}}
		}
	}
	r.view.Store(v)
	return nil
}

// diagnose finds the first bad place in a log that is known to have one.
func (r *Reader) diagnose() error {
	if _, err := Verify(context.Background(), string(r.home), verify.Options{}); err != nil {
		return asDamage(err)
	}
	return &DamageError{&verify.Fault{Kind: verify.Changed, Problem: "its files changed while they were read"}}
}

// with runs read, and once more with a new index if the old one may be at fault.
func (r *Reader) with(read func(*view) error) error {
	v := r.view.Load()
	err := read(v)
	for before := layout(nil); errors.Is(err, errMismatch); {
		if before != nil && before.isStartOf(r.home.layout()) {
			return r.diagnose()
		}
		before = r.home.layout()
		r.mu.Lock()
		err = r.adopt(nil, errMismatch)
		r.mu.Unlock()
		if err != nil {
			return err
		}
		rebuilt := r.view.Load()
		if rebuilt.head.Origin != v.head.Origin {
			return fmt.Errorf("the log %s gave way to %s while it was read", v.head.Origin, rebuilt.head.Origin)
		}
		err = read(rebuilt)
	}
	return err
}

// Head returns the signed head that r reads under.
func (r *Reader) Head() signer.Head { return r.view.Load().head }

// Key returns the log's verifier key.
func (r *Reader) Key() string {
	if key := r.view.Load().key; key != nil {
		return key.String()
	}
	return ""
}

// Close releases r. It holds no file between calls, so this cannot fail.
func (r *Reader) Close() error { return nil }

// each visits the commits that hold events from from up to to, with the part of
// each commit's records that lies in that range.
func (r *Reader) each(from, to uint64, visit func(c stored, wanted []events.Record) (more bool, err error)) error {
	to = min(to, r.Head().Size)
	return r.with(func(v *view) error {
		if from >= to {
			return nil
		}
		if from < v.cut.Before {
			return v.cut.errPruned(from)
		}
		var visitErr error
		err := v.scan(from, func(c stored) (more bool) {
			if from < c.first || from >= c.next.first {
				visitErr = errMismatch
				return false
			}
			if more, visitErr = visit(c, c.Records[from-c.first:min(to, c.next.first)-c.first]); visitErr != nil {
				return false
			}
			from = c.next.first
			return more && from < to
		})
		return errors.Join(err, visitErr)
	})
}

func (r *Reader) checkDetails(records []events.Record) error {
	for _, record := range records {
		if record.Detail == nil {
			if _, err := r.erased(record.Leaf); err != nil {
				return err
			}
		} else if !holdsHash(record.Leaf, "detail", record.Detail) {
			return errMismatch
		}
	}
	return nil
}

// Commits returns the commits from the one that holds event from, up to the
// head. An error ends the sequence.
func (r *Reader) Commits(from uint64) iter.Seq2[events.Commit, error] {
	return func(yield func(events.Commit, error) bool) {
		err := r.each(from, r.Head().Size, func(c stored, _ []events.Record) (bool, error) {
			if err := r.checkDetails(c.Records); err != nil {
				return false, err
			}
			return yield(c.Commit, nil), nil
		})
		if err != nil {
			yield(events.Commit{}, err)
		}
	}
}

// Records returns the events from seq from up to, and without, seq to, or up to
// the head if that comes first. Its cost does not depend on the log's size. An
// error ends the sequence, and is [ErrPruned] if from is below [Reader.Pruned]. A
// record has no detail only if that was erased.
func (r *Reader) Records(from, to uint64) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		err := r.each(from, to, func(_ stored, wanted []events.Record) (bool, error) {
			if err := r.checkDetails(wanted); err != nil {
				return false, err
			}
			for _, record := range wanted {
				if !yield(record, nil) {
					return false, nil
				}
			}
			return true, nil
		})
		if err != nil {
			yield(events.Record{}, err)
		}
	}
}

// Events is [Reader.Records], decoded on all processors. An erased event comes
// with its [events.StandIn].
func (r *Reader) Events(from, to uint64) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		const batchBytes = 128 << 10
		var (
			running []*decoding
			filling = new(decoding)
		)
		for record, err := range r.Records(from, to) {
			if filling.err = err; err != nil {
				break
			}
			filling.records = append(filling.records, record)
			if filling.bytes += record.Size(); filling.bytes < batchBytes {
				continue
			}
			running, filling = append(running, filling.start(r)), new(decoding)
			if len(running) > 2*runtime.GOMAXPROCS(0) {
				if !running[0].yieldAll(yield) {
					return
				}
				running = running[1:]
			}
		}
		for _, d := range append(running, filling.start(r)) {
			if !d.yieldAll(yield) {
				return
			}
		}
	}
}

// decoding is some records that one goroutine decodes.
type decoding struct {
	records []events.Record
	bytes   int
	events  []events.Event
	err     error // follows events
	done    sync.WaitGroup
}

func (d *decoding) start(r *Reader) *decoding {
	d.done.Go(func() {
		d.events = make([]events.Event, 0, len(d.records))
		for _, record := range d.records {
			event, err := r.Decode(record)
			if err != nil {
				d.err = err
				return
			}
			d.events = append(d.events, event)
		}
	})
	return d
}

func (d *decoding) yieldAll(yield func(events.Event, error) bool) bool {
	d.done.Wait()
	for i := range d.events {
		if !yield(d.events[i], nil) {
			return false
		}
	}
	if d.err != nil {
		yield(events.Event{}, d.err)
	}
	return d.err == nil
}
