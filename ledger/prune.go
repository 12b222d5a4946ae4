package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/signer"
)

// A Pruning is what a home is to keep in place of its oldest events.
type Pruning struct {
	remains
	origin string
	// hashes are those of the leaves from the last cut, which is at from, to this one.
	from   uint64
	hashes []byte
	// authority has followed the log up to the event followed.
	authority signer.Authority
	followed  uint64
	// outdated is set by a later erasure, which the state at the cut would not show, and
	// by a new remote, which is owed the events.
	outdated bool
}

// Cut returns what the leaf of the event that goes with p must hold.
func (p *Pruning) Cut() events.Cut { return p.remains.Cut }

// PlanPrune reads the events up to the state's, and changes nothing. state is a
// snapshot that voucher describes, from the end of a commit that is not the last.
func (r *Reader) PlanPrune(ctx context.Context, state []byte, voucher *events.Snapshot) (*Pruning, error) {
	last, err := r.remains()
	if err != nil {
		return nil, err
	}
	p := &Pruning{origin: r.Head().Origin, from: last.Before}
	p.Before, p.Fold, p.State, p.state, p.kept = voucher.Size, voucher.Fold, sha256.Sum256(state), state, last.kept
	err = r.each(p.from, p.Before+1, func(c stored, _ []events.Record) (bool, error) {
		if c.first == p.Before {
			p.Block, p.Message = c.at.Block, c.at.Seq
			return false, nil
		}
		if err := errors.Join(ctx.Err(), r.checkDetails(c.Records)); err != nil {
			return false, err
		}
		return true, p.add(c)
	})
	if err != nil {
		return nil, err
	}
	if p.Before <= p.from || p.Message == 0 {
		return nil, fmt.Errorf("the log cannot be cut at event %d, which must begin a commit after event %d", p.Before, p.from)
	}
	p.Kept, p.KeptBytes = sha256.Sum256(p.kept), int64(len(p.kept))
	kept, err := p.commits()
	for _, commit := range kept {
		p.admit(commit.Records)
	}
	err = errors.Join(err, p.follow(r))
	p.outdated = false
	return p, err
}

// follow brings p's authority up to r's head.
func (p *Pruning) follow(r *Reader) error {
	return r.each(p.followed, r.Head().Size, func(_ stored, records []events.Record) (bool, error) {
		p.admit(records)
		return true, nil
	})
}

func (p *Pruning) admit(records []events.Record) {
	for _, record := range records {
		if leaf, err := events.ParseLeaf(record.Leaf); err == nil {
			_ = p.authority.Admit(leaf) // one that does not count changes nothing
			p.followed = leaf.Seq + 1
			p.outdated = p.outdated || leaf.Type == events.TypeErase || leaf.Type == events.TypeRemoteAdd
		}
	}
}

func (p *Pruning) add(c stored) error {
	// The last commit has the head that the first one after the cut links to.
	keep, kept := c.next.first == p.Before, c.WithoutDetails()
	for i, record := range c.Records {
		leaf, err := events.ParseLeaf(record.Leaf)
		if err != nil {
			return err
		}
		if !leaf.Routine() {
			keep, kept.Records[i] = true, record
		}
		hash := record.LeafHash()
		p.hashes = append(p.hashes, hash[:]...)
	}
	if !keep {
		return nil
	}
	data, err := kept.Encode()
	p.kept = append(be.AppendUint32(p.kept, uint32(len(data))), data...)
	return err
}

// Prune appends draft, a prune event with p's cut, seals it, and then gives up the
// events before the cut. The caller must have made sure of a copy. Appends wait
// while it checks what is left and restarts the server. A crash leaves the log as it
// was, or for [Open] to finish. An event that would not count is refused.
func (l *Ledger) Prune(ctx context.Context, p *Pruning, draft events.Draft) error {
	if !draft.Leaf.Type.Prunes() || draft.Leaf.Cut != p.Cut() {
		return errors.New("the event does not vouch for this cut")
	}
	return l.exclusively(ctx, func() error {
		if l.w.head.Origin != p.origin || l.w.index.cut.Before != p.from {
			return errors.New("the log has been pruned or replaced since this cut was planned")
		}
		if err := errors.Join(checkDraft(&draft), l.w.ready(len(p.hashes)+len(p.kept)+len(p.state)+embeddednats.BlockSize)); err != nil {
			return err
		}
		p.Event, draft.Leaf.Seq = l.w.head.Size, l.w.head.Size
		r, err := OpenReader(string(l.home))
		if err != nil {
			return err
		}
		if err := p.follow(r); err != nil {
			return err
		}
		if p.outdated {
			return errors.New("a detail has been erased, or a remote added, since this cut was planned; try again")
		}
		if err := p.authority.Check(draft.Leaf); err != nil {
			return fmt.Errorf("the event does not count, so nothing was pruned: %w", err)
		}
		if err := l.home.stage(p); err != nil {
			return unwritable(err)
		}
		return l.carryOut(ctx, draft, unfinished{cut: p.cutHeader})
	})
}

// stage writes the files of p where they have no effect yet.
func (h home) stage(p *Pruning) error {
	if err := durable.MkdirAll(h.path(prunedDir), dirMode); err != nil {
		return err
	}
	hashes, err := os.OpenFile(h.path(hashesFile), os.O_WRONLY|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	end := int64(p.from) * hashSize
	_, err = hashes.WriteAt(p.hashes, end)
	if err := errors.Join(err, hashes.Truncate(end+int64(len(p.hashes))), hashes.Sync(), hashes.Close()); err != nil {
		return err
	}
	return durable.WriteFile(h.path(stagedFile), slices.Concat(p.line(), p.kept, p.state), fileMode)
}

// carryOut commits a prune or an erasure, and makes the changes that are known to
// follow from it. A restart then checks the log, and makes any others as after a crash.
func (l *Ledger) carryOut(ctx context.Context, draft events.Draft, known unfinished) error {
	err := l.w.commitDraft(draft)
	if l.w.unfinished = known; err == nil && known.any() {
		err = l.w.finishRetention()
	}
	if l.publish(); err != nil {
		return l.w.fail(err) // so that no clean stop hides what is left to do
	}
	l.w.failure = ErrUnwritable // until another writer takes over
	l.w.stop()
	if err = l.start(context.WithoutCancel(ctx)); err != nil {
		l.w.failure = err
	}
	return err
}

// unfinished is what a log's events record and its files do not yet show.
type unfinished struct {
	// cut is the header of the staged file, if an event vouches for that.
	cut cutHeader
	// erased are the events that still have their details, by block.
	erased map[uint32][]uint64
}

func (u unfinished) any() bool { return u.cut.Before != 0 || len(u.erased) > 0 }

// resumeRetention drops what lies before the cut, which no server may see, and
// notes what is left for [writer.finishRetention].
func (w *writer) resumeRetention(found survey) (err error) {
	h := w.home
	if dropped, err := h.store().DropBefore(found.cut.start.at); err != nil {
		return err
	} else if dropped {
		v, err := h.lookAnew(h.newIndex)
		if err != nil {
			return err
		}
		w.index = v.index
	}
	if staged, err := readRemains(h.files(), stagedFile); err == nil && staged.isVouchedFor(found.report) && staged.Before > found.cut.Before {
		w.unfinished.cut = staged.cutHeader
	} else {
		os.Remove(h.path(stagedFile)) // one that stays is passed over again
	}
	if !found.resumed() {
		w.unfinished.erased, err = (&view{home: h, head: w.head, index: w.index}).stillDetailed(found.report.Erasures)
	}
	return err
}

// finishRetention seals the events that it carries out, and stops the writer.
func (w *writer) finishRetention() error {
	if err := w.seal(); err != nil {
		return err
	}
	w.failure = ErrUnwritable // until another writer takes over
	w.stop()
	for block, erased := range w.unfinished.erased {
		if err := w.home.store().Rewrite(block, without(erased)); err != nil {
			return unwritable(err)
		}
	}
	if w.unfinished.cut.Before == 0 {
		return nil
	}
	if err := durable.Rename(w.home.path(stagedFile), w.home.path(cutFile)); err != nil {
		return unwritable(err)
	}
	_, err := w.home.store().DropBefore(w.home.cutAt(w.unfinished.cut).start.at)
	return unwritable(err)
}

// StoredFrom returns how many bytes the blocks hold, from the commit with event seq on.
func (r *Reader) StoredFrom(seq uint64) (size int64, err error) {
	err = r.each(seq, seq+1, func(c stored, _ []events.Record) (bool, error) {
		size, err = r.home.store().SizeFrom(c.at)
		return false, err
	})
	return size, err
}
