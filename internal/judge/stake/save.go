package stake

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/internal/sys/gittree"
)

// The bounds on the copies of one call. Spare files have their own, so that a
// folder of data does not hold up its deletion.
const (
	maxBytes      = 256 << 20
	maxSpareBytes = 64 << 20
	maxSpareFile  = 16 << 20
	maxSpareFiles = 1000
)

var (
	errRoom  = errors.New("there is more to save than is kept for one call")
	errSpare = errors.New("it is ignored or left over, and only so much of that is kept")
	errOff   = errors.New("saving is turned off")
)

// An item is a file on its way into the list.
type item struct {
	saved.File
	worth worth
	// read returns its content.
	read func() ([]byte, error)
	// old is set when it dates from before the session.
	old, precious bool
	committed     gittree.Object
	// movedTo is where the call has taken it, or the folder that holds it.
	movedTo string
	// losses count it, and are in doubt unless it is saved.
	losses []*events.Loss
}

// add lists a file, and returns nil for a device, a pipe or a socket.
func (a *aim) add(file string, info fs.FileInfo, w worth) *item {
	mode := info.Mode()
	if mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
		return nil
	}
	it := a.byPath[file]
	if it != nil && a.Act == Risk {
		return it
	}
	if it == nil {
		it = &item{
			File: saved.File{Path: file, Mode: mode, Size: info.Size()}, worth: w, old: info.ModTime().Before(a.session.Began),
			read: func() ([]byte, error) { return saved.Read(file, mode) },
		}
		a.byPath[file], a.items = it, append(a.items, it)
	}
	switch it.worth = min(it.worth, w); a.Act {
	case Move, Delete, Clean:
		it.Fate = saved.Deleted
	case Risk:
		it.Fate = saved.AtRisk
	default:
		it.Fate = saved.Changed
	}
	return it
}

// skip lists a file or a whole folder as not saved.
func (a *aim) skip(file string, info fs.FileInfo) {
	if it := a.add(file, info, none); it != nil && it.worth == none {
		it.Missed = saved.Rebuildable
	}
}

// miss lists the rest of a folder as not saved.
func (a *aim) miss(dir, why string) {
	a.items = append(a.items, &item{File: saved.File{Path: dir, Mode: fs.ModeDir, Fate: saved.Aside, Missed: why}, worth: none})
}

func (it *item) needsCopy() bool { return it.Missed == "" && it.Blob.IsZero() && !it.Mode.IsDir() }

func (it *item) fail(err error) {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	it.Missed = err.Error()
	for _, loss := range it.losses {
		loss.Doubt = cmp.Or(loss.Doubt, path.Base(it.Path)+" cannot be saved: "+it.Missed)
	}
}

// save copies the items, work before spares, and stores their list.
func (s *survey) save() {
	if s.Off {
		// With no undo, a discard is asked about as it always was.
		for key, loss := range s.Losses {
			if key.Kind == events.EffectDiscard && loss.Files > 0 {
				loss.Doubt = cmp.Or(loss.Doubt, errOff.Error())
			}
		}
		return
	}
	c := &copier{survey: s, left: min(maxBytes, s.Room), spareBytes: maxSpareBytes, spareFiles: maxSpareFiles}
	if s.Store != nil && !s.Rehearsal {
		c.batch = s.Store.Begin()
	}
	slices.SortStableFunc(s.items, func(a, b *item) int { return cmp.Compare(a.worth, b.worth) })
	list := make(saved.List, len(s.items))
	for i, it := range s.items {
		if it.needsCopy() {
			if err := c.copy(it); err != nil {
				it.fail(err)
				c.sum.Missed++
			}
		}
		list[i] = it.File
	}
	if c.batch == nil || !slices.ContainsFunc(s.items, func(it *item) bool { return it.Missed == "" || it.worth == work }) {
		return
	}
	var err error
	if c.sum.List, err = c.batch.PutList(list); err != nil || slices.ContainsFunc(s.items, func(it *item) bool { return it.losses != nil }) {
		err = errors.Join(err, c.batch.Wait())
	} else {
		s.Wait = c.batch.Wait // the disk works on the copies and on the log at once
	}
	if err == nil {
		s.Saved = c.sum
		return
	}
	for _, it := range s.items {
		it.fail(err)
	}
}

// A copier copies items while the bounds allow.
type copier struct {
	*survey
	batch            *saved.Batch
	left, spareBytes int64
	spareFiles       int
	sum              events.Saved
}

func (c *copier) copy(it *item) error {
	size := saved.OnDisk(it.Size)
	switch {
	case c.ctx.Err() != nil:
		return context.Cause(c.ctx)
	case it.Size > saved.MaxFile:
		return saved.ErrTooLarge
	case size > c.left:
		return errRoom
	case it.worth == work:
	case it.Size > maxSpareFile || size > c.spareBytes || c.spareFiles == 0:
		return errSpare
	default:
		c.spareBytes, c.spareFiles = c.spareBytes-size, c.spareFiles-1
	}
	if c.batch == nil {
		c.left -= size
		return nil
	}
	content, err := it.read()
	if err != nil {
		return err
	}
	if it.Copy, err = c.batch.Put(content); err != nil {
		return err
	}
	it.Size = int64(len(content))
	c.left -= saved.OnDisk(it.Size)
	c.sum.Files, c.sum.Bytes = c.sum.Files+1, c.sum.Bytes+it.Size
	if it.old && it.worth == work && it.losses == nil && it.Fate.Certain() {
		c.Store.Note(c.noteSubject(it.Path), it.Copy)
	}
	return nil
}
