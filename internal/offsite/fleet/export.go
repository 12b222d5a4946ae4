package fleet

import (
	"context"
	"errors"
	"io"
	"iter"
	"regexp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

var notInFileName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// FileName names the bundle of a log with intact events. The id in it has then
// been checked, while the name may be whatever the machine chose.
func (l *Log) FileName() string {
	name := notInFileName.ReplaceAllString(l.Name(), "_")
	if name[0] == '-' {
		name = "_" + name[1:]
	}
	return name[:min(len(name), 64)] + "-" + l.ID() + ".jsonl"
}

// Export writes a bundle of the events that have passed. Thus whoever steals a
// machine cannot spoil its record by sending more.
func (l *Log) Export(ctx context.Context, conn *remote.Conn, w io.Writer) error {
	span := remote.Span{Of: l.Copy}
	if l.Broken == nil {
		span.Through = l.Through
	}
	commits := upTo(l.Intact(), remote.Commits(conn.Read(ctx, span)))
	report, err := ledger.ExportCopy(ctx, w, commits, ledger.ExportOptions{Key: l.Key})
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
