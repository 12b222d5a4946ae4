package term

import (
	"fmt"
	"os"
	"time"
)

// A Progress is one line that shows how far a long job has got. It shows
// nothing for a short job, or when its output is no terminal.
type Progress struct {
	out   *os.File
	label string
	due   time.Time
	shown bool
}

// NewProgress starts the clock on the job that label names.
func NewProgress(out *os.File, label string) *Progress {
	if !IsTerminal(out) {
		out = nil
	}
	return &Progress{out: out, label: label, due: time.Now().Add(500 * time.Millisecond)}
}

// Update reports that done of total events are behind. A total of 0 is unknown.
func (p *Progress) Update(done, total uint64) {
	if p.out == nil || time.Now().Before(p.due) {
		return
	}
	p.due, p.shown = time.Now().Add(100*time.Millisecond), true
	fmt.Fprintf(p.out, "\r\x1b[K%s: %s", p.label, Count(done, "event"))
	if total > 0 {
		fmt.Fprintf(p.out, " (%d%%)", done*100/total)
	}
}

// Clear removes the line.
func (p *Progress) Clear() {
	if p.shown {
		fmt.Fprint(p.out, "\r\x1b[K")
		p.shown = false
	}
}
