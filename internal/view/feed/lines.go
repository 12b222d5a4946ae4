package feed

import (
	"context"
	"os"

	"github.com/fwlog/fwlog/internal/view/query"
)

// batchRows is how many events share a write or a request, and a save of the cursor.
const batchRows = 512

// Lines is the sink that writes one event a line.
type Lines struct {
	Out    *os.File
	Format Format
}

// Batch implements [Sink].
func (Lines) Batch() int { return batchRows }

// Deliver implements [Sink]. What goes to a file is on disk before the cursor is.
func (l Lines) Deliver(_ context.Context, rows []query.Row) error {
	var text []byte
	for _, row := range rows {
		line, err := l.Format(row)
		if err != nil {
			return err
		}
		text = append(append(text, line...), '\n')
	}
	if _, err := l.Out.Write(text); err != nil {
		return err
	}
	if info, err := l.Out.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return l.Out.Sync()
}
