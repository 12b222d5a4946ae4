package fleet

import (
	"iter"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/signer"
)

// A Replica is one log in a spool. It is a [query.Source].
type Replica struct {
	spool *Spool
	// identity holds no more than names the log.
	identity Log

	head   signer.Head
	tree   query.Tree
	places []uint64 // by seq
	// unread counts the details that are withheld, or that this version cannot decode.
	unread uint64
}

// Name is that of the [Log].
func (r *Replica) Name() string {
	r.spool.mu.RLock()
	defer r.spool.mu.RUnlock()
	return r.identity.Name()
}

// AnswersTo reports whether [Audit.Select] gives the log for name.
func (r *Replica) AnswersTo(name string) bool {
	r.spool.mu.RLock()
	defer r.spool.mu.RUnlock()
	return r.identity.answersTo(name)
}

// Head returns the last head that has passed.
func (r *Replica) Head() signer.Head {
	r.spool.mu.RLock()
	defer r.spool.mu.RUnlock()
	return r.head
}

// Proof returns the proof that an event is under [Replica.Head].
func (r *Replica) Proof(seq uint64) ([]byte, error) {
	r.spool.mu.RLock()
	log := r.tree.Over(r)
	r.spool.mu.RUnlock()
	return query.Proof(log, seq, nil)
}

// Unread counts the events that are without their detail.
func (r *Replica) Unread() uint64 {
	r.spool.mu.RLock()
	defer r.spool.mu.RUnlock()
	return r.unread
}

// Records yields the events in [from, to).
func (r *Replica) Records(from, to uint64) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		r.spool.mu.RLock()
		places, entries := r.places, r.spool.entries
		r.spool.mu.RUnlock()
		for seq := from; seq < min(to, uint64(len(places))); seq++ {
			if record, err := r.spool.record(entries[places[seq]], true); !yield(record, err) || err != nil {
				return
			}
		}
	}
}
