package fleet

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

var notInFileName = lazyregexp.New(`[^A-Za-z0-9_-]+`)

// FileName names the bundle of a log with intact events.
func (l *Log) FileName() string { return l.fileStem() + ".jsonl" }

// AnchorName names the file beside it that holds [Log.Anchor].
func (l *Log) AnchorName() string { return l.fileStem() + ".anchor" }

// fileStem holds the id, which has been checked, and the name, which may be
// whatever the machine chose.
func (l *Log) fileStem() string {
	name := notInFileName.ReplaceAllString(l.Name(), "_")
	if name[0] == '-' {
		name = "_" + name[1:]
	}
	return name[:min(len(name), 64)] + "-" + l.ID()
}

// Anchor returns the head that vouches for a bundle of l. It is the furthest that
// was ever seen, so a copy that the cluster has since cut fails against it. There
// is none if a fault reaches back into the events that had passed, as when a seal
// contradicts them.
func (l *Log) Anchor() string {
	if l.Broken != nil && l.Broken.Intact < l.Intact() {
		return ""
	}
	return l.Head
}

// Export writes a bundle of the events that have passed. Thus whoever steals a
// machine cannot spoil its record by sending more. The bundle can be held against
// those of saved that are of this log.
func (l *Log) Export(ctx context.Context, conn *remote.Conn, w io.Writer, selection events.Selection, saved []verify.Anchor) error {
	opts := ledger.ExportOptions{Key: l.Key, Selection: selection}
	for _, anchor := range saved {
		if anchor.Head.Origin == l.Origin {
			opts.AnchorSizes = append(opts.AnchorSizes, anchor.Head.Size)
		}
	}
	return l.confirm(ledger.ExportCopy(ctx, w, l.commits(ctx, conn), opts))
}

// commits reads the events that have passed again. They count only once a check of
// them has been confirmed.
func (l *Log) commits(ctx context.Context, conn *remote.Conn) iter.Seq2[events.Commit, error] {
	span := remote.Span{Of: l.Copy}
	if l.Broken == nil {
		span.Through = l.Through
	}
	return upTo(l.Intact(), remote.Commits(conn.Read(ctx, span)))
}

// confirm holds a second check of the log against the audit's.
func (l *Log) confirm(report verify.Report, err error) error {
	_, failed := errors.AsType[*verify.Fault](err)
	if failed || errors.Is(err, remote.ErrForeign) || err == nil && report.Head != l.State.Report.Head {
		return ErrChanged
	}
	return err
}

// upTo ends commits with the one that completes size events.
func upTo(size uint64, commits iter.Seq2[events.Commit, error]) iter.Seq2[events.Commit, error] {
	return func(yield func(events.Commit, error) bool) {
		var count uint64
		for commit, err := range commits {
			if count += uint64(len(commit.Records)); !yield(commit, err) || count >= size {
				return
			}
		}
	}
}
