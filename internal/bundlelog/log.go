// Package bundlelog opens a bundle so that it can be read from any place, as a
// home's log can.
package bundlelog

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
	"github.com/fwlog/fwlog/internal/bundle"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// A Log is a bundle that has been checked. It is safe for concurrent use.
type Log struct {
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

// Open checks and indexes a bundle. It needs room for the bundle in the temporary
// folder. A bundle of which nothing can be trusted gives its [*verify.Fault].
func Open(ctx context.Context, r io.Reader, opts verify.Options) (*Log, error) {
	text, err := os.CreateTemp("", "fwlog-bundle-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder with room for the bundle", err)
	}
	l := &Log{text: text, nodes: nodes{}}
	if err = os.Remove(text.Name()); err == nil {
		err = l.load(ctx, r, opts)
	}
	if err != nil {
		text.Close()
		return nil, err
	}
	return l, nil
}

func (l *Log) load(ctx context.Context, r io.Reader, opts verify.Options) (err error) {
	l.Report, err = verify.Bundle(ctx, io.TeeReader(bundle.Text(r), l.text), opts)
	l.end = l.Report.Size
	if l.Fault, _ = errors.AsType[*verify.Fault](err); l.Fault != nil {
		l.end = min(l.end, l.Fault.Intact)
	}
	if err != nil && (l.Fault == nil || l.end == 0) {
		return err
	}
	if l.head, err = signer.ParseHead([]byte(l.Report.Head)); err != nil {
		return err
	}
	tree := l.nodes.builder()
	for at, line := range l.lines(mark{}, &err) {
		switch {
		case line.Skip != nil:
			err = tree.skip(line.Skip)
		case line.Event != nil:
			if len(l.marks) == 0 || at.seq/eventsPerMark > l.marks[len(l.marks)-1].seq/eventsPerMark {
				l.marks = append(l.marks, at)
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
func (l *Log) lines(at mark, failure *error) iter.Seq2[mark, bundle.Line] {
	return func(yield func(mark, bundle.Line) bool) {
		in := bufio.NewReaderSize(io.NewSectionReader(l.text, at.offset, math.MaxInt64-at.offset), bundle.MaxLine)
		for at.seq < l.end {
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
func (l *Log) Head() signer.Head { return l.head }

// Records yields the events in [from, to) that the bundle holds.
func (l *Log) Records(from, to uint64) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		var err error
		after := sort.Search(len(l.marks), func(i int) bool { return l.marks[i].seq > from })
		for at, line := range l.lines(l.marks[after-1], &err) { // event 0 has a mark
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
func (l *Log) Caveats() (all []string) {
	switch r := l.Report; {
	case r.Skipped > 0 || r.Selection.From > 0:
		all = append(all, "this bundle holds only a range of the log, so counts, searches and state leave the rest out")
	case r.Withheld > 0:
		all = append(all, "this bundle withholds details, so searches miss those events, and their sessions' state is not known")
	}
	if l.Report.Copy {
		all = append(all, "this bundle is a copy, proved only up to its last seal: the log may go on past its end")
	}
	return all
}

// Hides reports whether the bundle may lack something that bears on a session's state.
func (l *Log) Hides(session string) bool {
	r := l.Report
	return r.Skipped > 0 || r.Selection.From > 0 || r.Withheld > 0 && r.Selection.Session != session
}

// Cosignatures returns those that the bundle carries.
func (l *Log) Cosignatures() []verify.Cosignature { return slices.Clone(l.Report.Cosignatures) }

// Refresh does nothing, as a bundle does not grow.
func (*Log) Refresh() (changed bool, err error) { return false, nil }

// Close frees the copy.
func (l *Log) Close() error { return l.text.Close() }
