package query

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"slices"
	"sort"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/bundle"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// A Bundle has been checked, and can be read from any place as a home's log can.
// It is safe for concurrent use.
type Bundle struct {
	Report verify.BundleReport
	// Fault is the first bad place, if there is one. Only what precedes it is read.
	Fault *verify.Fault

	// text is a private copy of what was checked, so that a later change of the
	// bundle cannot be shown as proved.
	text *os.File
	head signer.Head
	// end follows the last event that may be read.
	end   uint64
	marks []mark
	nodes nodes
}

// A mark says where in the text the line of an event begins.
type mark struct {
	seq    uint64
	offset int64
}

// eventsPerMark bounds what a read passes over, and keeps the index small.
const eventsPerMark = 1 << keptLevel

// OpenBundle checks and indexes a bundle. It needs room for the bundle in the temporary
// folder. A bundle of which nothing can be trusted gives its [*verify.Fault].
func OpenBundle(ctx context.Context, r io.Reader, opts verify.Options) (*Bundle, error) {
	text, err := os.CreateTemp("", "fwlog-bundle-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder with room for the bundle", err)
	}
	b := &Bundle{text: text, nodes: nodes{}}
	if err = os.Remove(text.Name()); err == nil {
		err = b.load(ctx, r, opts)
	}
	if err != nil {
		text.Close()
		return nil, err
	}
	return b, nil
}

func (b *Bundle) load(ctx context.Context, r io.Reader, opts verify.Options) (err error) {
	b.Report, err = verify.Bundle(ctx, io.TeeReader(bundle.Text(r), b.text), opts)
	b.end = b.Report.Size
	if b.Fault, _ = errors.AsType[*verify.Fault](err); b.Fault != nil {
		b.end = min(b.end, b.Fault.Intact)
	}
	if err != nil && (b.Fault == nil || b.end == 0) {
		return err
	}
	if b.head, err = signer.ParseHead([]byte(b.Report.Head)); err != nil {
		return err
	}
	tree := b.nodes.builder()
	for at, line := range b.lines(mark{}, &err) {
		switch {
		case line.Skip != nil:
			err = tree.skip(line.Skip)
		case line.Event != nil:
			if len(b.marks) == 0 || at.seq/eventsPerMark > b.marks[len(b.marks)-1].seq/eventsPerMark {
				b.marks = append(b.marks, at)
			}
			err = errors.Join(tree.add(line.Event), ctx.Err())
		}
		if err != nil {
			break
		}
	}
	return err
}

// lines yields the lines from a mark on, each with the seq that the log has
// reached before it, and stops after the last event that may be read.
func (b *Bundle) lines(at mark, failure *error) iter.Seq2[mark, bundle.Line] {
	return func(yield func(mark, bundle.Line) bool) {
		in := bufio.NewReaderSize(io.NewSectionReader(b.text, at.offset, math.MaxInt64-at.offset), bundle.MaxLine)
		for at.seq < b.end {
			text, err := in.ReadSlice('\n')
			var line bundle.Line
			if err == nil {
				line, err = bundle.Parse(bundle.TrimEnd(text))
			}
			if err != nil {
				*failure = fmt.Errorf("read the copy of the bundle: %w", err)
				return
			}
			if !yield(at, line) {
				return
			}
			switch at.offset += int64(len(text)); {
			case line.Event != nil:
				at.seq++
			case line.Skip != nil:
				at.seq = line.Skip.Before
			}
		}
	}
}

// Head returns the last head that the bundle proves.
func (b *Bundle) Head() signer.Head { return b.head }

// Records yields the events in [from, to) that the bundle holds.
func (b *Bundle) Records(from, to uint64) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		var err error
		after := sort.Search(len(b.marks), func(i int) bool { return b.marks[i].seq > from })
		for at, line := range b.lines(b.marks[after-1], &err) { // event 0 has a mark
			if at.seq >= to {
				return
			}
			if line.Event != nil && at.seq >= from && !yield(*line.Event, nil) {
				return
			}
		}
		if err != nil {
			yield(events.Record{}, err)
		}
	}
}

// Caveats say what a reader of the bundle must not take for the whole story.
func (b *Bundle) Caveats() (all []string) {
	switch r := b.Report; {
	case r.Skipped > 0 || r.Selection.From > 0:
		all = append(all, "this bundle holds only a range of the log, so counts, searches and state leave the rest out")
	case r.Withheld > 0:
		all = append(all, "this bundle withholds details, so searches miss those events, and their sessions' state is not known")
	}
	if b.Unvouched() {
		caveat := "this bundle is a copy, and with no --anchor or --witness for its end it may have been cut"
		if from := b.UnsealedFrom(); from < b.end {
			caveat += fmt.Sprintf("; events %d-%d are unsealed, and could be forged", from, b.end-1)
		}
		all = append(all, caveat)
	}
	return all
}

// Unvouched reports whether the bundle is a copy whose end nothing vouches for.
func (b *Bundle) Unvouched() bool { return b.Report.Unvouched() }

// UnsealedFrom returns the first event that rests on the log key alone. A sound
// manifest leaves none, since the seal key signs it too.
func (b *Bundle) UnsealedFrom() uint64 {
	switch r := b.Report; {
	case !r.Copy && b.Fault == nil:
		return b.end
	case r.Sealed == 0:
		return r.Vouched
	default:
		return max(r.Sealed+1, r.Vouched) // the seal is signed itself
	}
}

// Lacks says why the bundle may be without whole events of the log, if it may.
func (b *Bundle) Lacks() string {
	switch r := b.Report; {
	case r.Skipped > 0 || r.Selection.From > 0:
		return "this bundle holds only a range of the log"
	case b.Unvouched():
		return "this copy may have been cut"
	}
	return ""
}

// Hides reports whether the bundle may lack something that bears on a session's
// state, or for "" on any state.
func (b *Bundle) Hides(session string) bool {
	r := b.Report
	return r.Skipped > 0 || r.Selection.From > 0 || r.Withheld > 0 && (session == "" || r.Selection.Session != session)
}

// Cosignatures returns those that the bundle carries.
func (b *Bundle) Cosignatures() []verify.Cosignature { return slices.Clone(b.Report.Cosignatures) }

// Refresh does nothing, as a bundle does not grow.
func (*Bundle) Refresh() (changed bool, err error) { return false, nil }

// Close frees the copy.
func (b *Bundle) Close() error { return b.text.Close() }
