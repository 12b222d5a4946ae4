package ledger

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// ErrIntact reports that [Recover] found nothing to recover from.
var ErrIntact = errors.New("the log is not damaged")

// A Recovery says what [Recover] or [Restore] did.
type Recovery struct {
	// Key is the verifier key of the log that is now in the home.
	Key string `json:"key"`
	// Successor is set if that is a new log, and Reason says why it had to be.
	Successor bool   `json:"successor"`
	Reason    string `json:"reason,omitzero"`
	// Evidence is the folder that holds what was replaced, if anything was. It
	// is laid out as a home.
	Evidence string `json:"evidence,omitzero"`
	// Intact counts the good events of the old log, or of the copy.
	Intact uint64 `json:"intact"`
	// LastTime is the time of the last event that could be read in order.
	LastTime time.Time `json:"last_time,omitzero"`
}

// Check returns the error that [Open] would return after a check of everything,
// without taking the lock or changing a file. Unlike [Verify], it also needs the
// keys that carry the log on.
func Check(ctx context.Context, dir string, opts Options) error {
	_, err := home(dir).check(ctx, opts)
	return asDamage(err)
}

func (h home) check(ctx context.Context, opts Options) (survey, error) {
	found, err := h.survey(ctx, verify.Options{}, false)
	if err == nil {
		_, err = h.loadKeys(opts, found.report)
	}
	return found, err
}

// A Salvaged event was read from a log that may be damaged.
type Salvaged struct {
	events.Event
	// Proved is set for the events before the first bad place. Any other may
	// have been changed, moved or made up, and its neighbours may be missing.
	Proved bool
}

// Salvage returns every event of the log in dir that can still be read, passing
// over damage. An error ends the sequence.
func Salvage(ctx context.Context, dir string) iter.Seq2[Salvaged, error] {
	return func(yield func(Salvaged, error) bool) {
		h := home(dir)
		intact, err := h.countIntact(ctx)
		if err != nil {
			yield(Salvaged{}, err)
			return
		}
		c, _ := h.readCut() // if it cannot be read, no event is proved
		read := c.Before
		for record, err := range h.scavenge() {
			if err = errors.Join(err, ctx.Err()); err != nil {
				yield(Salvaged{}, err)
				return
			}
			event, err := record.Decode()
			if event.Seq < c.Before && read == c.Before {
				continue // a prune has yet to drop it
			}
			proved := read < intact && event.Seq == read
			if read++; err == nil && sha256.Sum256(record.Detail) == event.DetailHash && !yield(Salvaged{event, proved}, nil) {
				return
			}
		}
	}
}

// countIntact returns the number of events before the first bad place, if any.
func (h home) countIntact(ctx context.Context) (uint64, error) {
	found, err := h.survey(ctx, verify.Options{}, false)
	if fault, ok := errors.AsType[*verify.Fault](err); ok {
		return fault.Intact, nil
	}
	return found.report.Size, err
}

func (h home) scavenge() iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		for data, err := range h.store().Scavenge() {
			if err != nil {
				yield(events.Record{}, err)
				return
			}
			commit, _ := events.ParseCommit(data) // one that does not parse has no records
			for _, record := range commit.Records {
				if !yield(record, nil) {
					return
				}
			}
		}
	}
}

// Recover carries on after damage. It moves the log's files, untouched, to a
// folder of evidence in the home, and begins a successor: a new log under the
// same private key, whose event 0 names the old one. The events in carry follow
// event 0. A crash leaves the damaged log or the whole successor.
//
// A lost key is replaced. If that is the log key, nothing proves the link.
func Recover(ctx context.Context, dir string, opts Options, carry ...events.Draft) (Recovery, error) {
	if err := checkDrafts(carry); err != nil {
		return Recovery{}, err
	}
	h, lock, err := takeHome(dir, false)
	if err != nil {
		return Recovery{}, err
	}
	defer unlock(lock)
	found, err := h.check(ctx, opts)
	if err == nil {
		return Recovery{}, ErrIntact
	}
	fault, damaged := errors.AsType[*verify.Fault](err)
	if !damaged {
		return Recovery{}, err
	}
	before, err := h.predecessor(ctx, opts, found, fault.Intact)
	if err != nil {
		return Recovery{}, err
	}
	draft, err := h.newDraft()
	if err != nil {
		return Recovery{}, err
	}
	defer os.RemoveAll(string(draft))
	done := Recovery{Successor: true, Reason: fault.Error(), Intact: fault.Intact, LastTime: found.report.LastTime}
	if done.Key, err = h.beginLog(draft, opts, before, done.Reason, carry); err != nil {
		return Recovery{}, err
	}
	done.Evidence, err = h.adoptKeepingEvidence(draft)
	return done, err
}

// predecessor names a damaged log, from whatever is left of it.
func (h home) predecessor(ctx context.Context, opts Options, found survey, intact uint64) (*events.Predecessor, error) {
	var genesis events.Genesis
	for record, err := range h.scavenge() {
		if err != nil {
			return nil, err
		}
		if leaf, err := events.ParseLeaf(record.Leaf); err == nil && leaf.Genesis != nil {
			genesis = *leaf.Genesis
		}
		break
	}
	if kept := h.genesis(); kept != nil {
		genesis = *kept
	}
	before := &events.Predecessor{}
	for c, err := range h.commits(found.cut.start) {
		if err != nil || c.next.first > intact || ctx.Err() != nil {
			break
		}
		before.Head = string(c.Head)
	}
	// With event 0 gone or changed, the outside head still has the origin.
	if seed, err := getSeed(opts.logKeyStore(h), logKeyName); err == nil && before.Head == "" {
		for _, head := range found.outside.heads {
			key, err := signer.NewLogKey(head.Origin, ed25519.NewKeyFromSeed(seed[:]))
			if err == nil {
				_, err = key.Open(head.Note)
			}
			if err == nil {
				genesis.Key, before.Head = key.String(), string(head.Note)
			}
		}
	}
	before.Keys = lineage(opts.Earlier, genesis.Predecessor, genesis.Key)
	return before, ctx.Err()
}

// lineage returns the keys of any other earlier logs, then those of a log's
// predecessors, and then its own.
func lineage(earlier []string, before *events.Predecessor, key string) []string {
	const longest = 256 // keeps event 0 within a leaf's limit
	var keys []string
	if before != nil {
		keys = slices.Clone(before.Keys)
	}
	keys = append(keys, key)
	others := slices.DeleteFunc(slices.Clone(earlier), func(key string) bool { return slices.Contains(keys, key) })
	keys = slices.DeleteFunc(slices.Concat(others, keys), func(key string) bool {
		_, err := signer.ParseVerifier(key)
		return err != nil
	})
	return keys[max(0, len(keys)-longest):]
}

// adoptKeepingEvidence returns the new folder of evidence, or "" if there was
// nothing to put in it.
func (h home) adoptKeepingEvidence(draft home) (string, error) {
	now := time.Now().UTC().Format("20060102T150405Z")
	name := now
	for n := 2; h.has(evidenceDir, name) && n < 1000; n++ {
		name = fmt.Sprintf("%s-%d", now, n)
	}
	if err := h.adopt(draft, name); err != nil || !h.has(evidenceDir, name) {
		return "", err
	}
	return h.path(evidenceDir, name), nil
}
