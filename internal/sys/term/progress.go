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
	switch {
	case !p.isDue():
	case total > 0:
		p.Show(fmt.Sprintf("%s (%d%%)", Count(done, "event"), done*100/total))
	default:
		p.Show(Count(done, "event"))
	}
}

// Show is [Progress.Update] in words of the caller's own.
func (p *Progress) Show(text string) {
	if p.isDue() {
		p.due, p.shown = time.Now().Add(100*time.Millisecond), true
		fmt.Fprintf(p.out, "\r\x1b[K%s: %s", p.label, Escape(text))
	}
}

func (p *Progress) isDue() bool { return p.out != nil && !time.Now().Before(p.due) }

// Clear removes the line.
func (p *Progress) Clear() {
	if p.shown {
		fmt.Fprint(p.out, "\r\x1b[K")
		p.shown = false
	}
}
