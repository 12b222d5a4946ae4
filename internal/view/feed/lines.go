package feed

import (
	"cmp"
	"context"
	"errors"
	"io"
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
	written, err := l.Out.Write(text)
	info, statErr := l.Out.Stat()
	switch {
	case statErr != nil || !info.Mode().IsRegular():
		return cmp.Or(err, statErr)
	case err != nil:
		return errors.Join(err, l.takeBack(int64(written), info.Size()))
	}
	return l.Out.Sync()
}

// takeBack removes what a failed write has left at the end of a file of the given size.
// Half a line would otherwise spoil the first event of the next run.
func (l Lines) takeBack(written, size int64) error {
	end, err := l.Out.Seek(0, io.SeekCurrent)
	if err != nil || written == 0 || end != size { // Another program has written since.
		return err
	}
	if _, err := l.Out.Seek(end-written, io.SeekStart); err != nil {
		return err
	}
	return l.Out.Truncate(end - written)
}
