package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// A writer is one run of the embedded server, and what it takes to make the
// next commit. After a failed write it only refuses.
type writer struct {
	home   home
	opts   Options
	keys   keyring
	server *embeddednats.Server // nil once stopped

	head   signer.Head
	tree   signer.Tree
	index  index
	sealed uint64 // the seq of the last seal, or 0

	outside  *os.File
	nextSlot int64
	// stamps are those of the blocks, from block 1, and outsideStamp that of the
	// outside head, as the writer found or left them.
	stamps       []stamp
	outsideStamp stamp
	prunedStamps [2]stamp

	// unfinished is what the log records, and its files do not yet show.
	unfinished unfinished
	read       readBack

	failure error
}

// openWriter checks the home and starts its server. failed is the writer that
// this one replaces, if any.
func openWriter(ctx context.Context, h home, opts Options, failed *writer) (*writer, error) {
	found, err := h.surveyToOpen(ctx, failed)
	if err != nil {
		return nil, err
	}
	w, report := &writer{home: h, opts: opts, index: found.index}, found.report
	if w.keys, err = h.loadKeys(opts, report); err != nil {
		return nil, err
	}
	if w.head, err = w.keys.log.Open([]byte(report.Head)); err != nil {
		return nil, err
	}
	if w.tree, err = (&view{home: h, index: w.index}).tree(w.head.Size); err != nil {
		return nil, err
	}
	w.sealed = report.Sealed

	// The log is sound, and only now may its files change.
	if err := unix.Access(string(h), unix.W_OK); err != nil {
		return nil, unwritable(&fs.PathError{Op: "write to", Path: string(h), Err: err})
	}
	if err := h.checkRoom(len(found.torn)); err != nil {
		return nil, err
	}
	if err := w.mend(found.survey); err != nil {
		return nil, unwritable(err)
	}
	if err := w.start(ctx); err != nil {
		w.stop()
		// It has met decay before the checkpoint, which takes the whole check to name.
		if _, decayed := errors.AsType[*embeddednats.RecordError](err); decayed && found.resumed() && h.forgetCheckpoint(ctx) == nil {
			return openWriter(ctx, h, opts, failed)
		}
		return nil, unwritable(err)
	}
	if !w.unfinished.any() {
		w.beginReadBack(found)
	}
	return w, nil
}

// mend clears up what the last writer left, which after a clean stop is next to nothing.
func (w *writer) mend(found survey) error {
	if found.torn != nil {
		if err := w.home.keepTornWrite(w.head.Size, found.torn); err != nil {
			return err
		}
	}
	// Each step costs fsyncs, which a hook would wait for.
	stoppedCleanly := found.outside.isSettledAt(w.head) && found.torn == nil && stampOf(w.home.store().BlockPath(found.end.at.Block+1)) == stamp{}
	if !stoppedCleanly {
		if err := w.home.store().Trim(found.end.at); err != nil {
			return err
		}
	}
	if err := w.resumeRetention(found); err != nil {
		return err
	}
	var saved uint64
	if found.resumed() {
		saved = w.index.tiles() // the index is from the cache
	}
	if w.home.saveIndex(&w.index, saved); stoppedCleanly {
		return nil
	}
	return w.home.writeOutside(w.head.Note)
}

func (w *writer) start(ctx context.Context) (err error) {
	if err := w.home.eraseSealKeys(w.keys.seal.Public()); err != nil {
		return err
	}
	if w.outside, err = os.OpenFile(w.home.path(headFile), os.O_WRONLY, 0); err != nil {
		return err
	}
	end, opts := w.index.next.at, embeddednats.Options{NoSync: w.opts.NoSync, Dropped: w.index.cut.start.at.Seq - 1}
	if w.server, err = w.home.store().Start(ctx, end, opts); err != nil {
		return err
	}
	w.stamps, w.outsideStamp = w.home.blockStamps(end.Block), stampOf(w.home.path(headFile))
	w.prunedStamps = w.home.prunedStamps()
	return nil
}

func (w *writer) unsealed() bool { return w.sealed == 0 || w.head.Size > w.sealed+1 }

func (w *writer) fail(err error) error {
	w.failure = unwritable(err)
	return w.failure
}

// ready returns nil if size bytes can be appended. It looks for changes to the
// files that a commit writes, so as not to write over evidence.
func (w *writer) ready(size int) error {
	if w.failure != nil {
		return w.failure
	}
	last := w.home.store().BlockPath(uint32(len(w.stamps)))
	if stampOf(last) != w.stamps[len(w.stamps)-1] || stampOf(w.home.path(headFile)) != w.outsideStamp {
		return w.fail(ErrDisturbed)
	}
	return w.home.checkRoom(size)
}

// commit stores records under a new head. inDoubt says that it failed, and that
// they may be in the store all the same.
func (w *writer) commit(records []events.Record) (inDoubt bool, err error) {
	hashes, tree := make([]events.Hash, len(records)), w.tree.Clone()
	for i, r := range records {
		hashes[i] = r.LeafHash()
		tree.Append(hashes[i])
	}
	head := w.keys.log.Sign(tree.Size(), tree.Root())
	data, err := events.Commit{Records: records, Head: head.Note}.Encode()
	if err != nil {
		return false, err
	}
	if err := w.ready(len(data)); err != nil {
		return false, err
	}
	at, err := w.server.Append(data)
	if err != nil {
		return true, w.fail(err)
	}
	if _, err := w.outside.WriteAt(encodeSlot(head.Note), w.nextSlot*slotSize); err != nil {
		return true, w.fail(err)
	}
	w.nextSlot = (w.nextSlot + 1) % slotCount
	w.stamps = append(w.stamps[:at.Block-1], stampOf(w.home.store().BlockPath(at.Block)))
	w.outsideStamp = stampOf(w.home.path(headFile))

	tiles := w.index.tiles()
	for _, hash := range hashes {
		w.index.addLeaf(hash, place{at, w.head.Size})
	}
	w.index.next = place{at.After(len(data)), head.Size}
	if w.index.tiles() > tiles {
		w.home.saveIndex(&w.index, tiles)
	}
	w.head, w.tree = head, tree
	w.read.unread += len(data)
	return false, nil
}

// commitOne stores one event of the ledger's own.
func (w *writer) commitOne(leaf events.Leaf, detail events.Detail) error {
	leaf.Time = w.opts.now()
	draft, err := events.NewDraft(leaf, detail)
	if err != nil {
		return err
	}
	return w.commitDraft(draft)
}

func (w *writer) commitDraft(draft events.Draft) error {
	record, err := draft.Record(w.head.Size, w.head.Hash())
	if err != nil {
		return err
	}
	_, err = w.commit([]events.Record{record})
	return err
}

// seal has both keys on disk until the seal is, so that after a crash at any
// step the home holds the key that the log announced last.
func (w *writer) seal() error {
	if !w.unsealed() {
		return w.failure
	}
	if err := w.ready(0); err != nil {
		return err
	}
	next := signer.NewSealKey()
	if err := w.home.putSealKey(next); err != nil {
		return err
	}
	seal := w.keys.seal.Seal(w.head, next.Public())
	if err := w.commitOne(events.Leaf{Seal: seal}, &events.SealDetail{}); err != nil {
		return err
	}
	clear(w.keys.seal)
	w.keys.seal, w.sealed = next, seal.Size
	if err := errors.Join(w.outside.Sync(), w.home.eraseSealKeys(next.Public())); err != nil {
		return w.fail(fmt.Errorf("finish the seal: %w", err))
	}
	return nil
}

// stop leaves the files as they are, for the next writer to check.
func (w *writer) stop() {
	w.finishReadBack(false)
	if w.server != nil {
		w.server.Abandon()
		w.server = nil
	}
	if w.outside != nil {
		w.outside.Close()
		w.outside = nil
	}
}

// untouched reports whether no other program has changed the log's files.
func (w *writer) untouched() bool {
	return stampOf(w.home.path(headFile)) == w.outsideStamp && w.home.prunedStamps() == w.prunedStamps &&
		slices.Equal(w.home.blockStamps(uint32(len(w.stamps))), w.stamps)
}

// close stops the server. If the files are as it left them, it spares the next
// writer all work that it can. Where it cannot, as on a full disk, that start takes longer.
func (w *writer) close() error {
	untouched := w.failure == nil && w.untouched()
	var err error
	if untouched {
		err = w.outside.Sync()
		w.server.Close()
		w.server = nil
	}
	w.stop()
	w.failure = ErrClosed
	// With the last head in both slots, no byte of the file is spare.
	if untouched && err == nil && w.home.writeOutside(w.head.Note) == nil {
		w.home.saveIndex(&w.index, w.index.tiles())
		w.finishReadBack(true)
	}
	return unwritable(err)
}
