package query

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// A Format is a way to print rows.
type Format int

// The formats.
const (
	Lines Format = iota // aligned, for people
	JSON                // one object a line
	Raw                 // the exact bytes of each leaf
)

// A Printer writes rows, one a line. Call Flush after the last.
type Printer struct {
	out    *bufio.Writer
	format Format
	screen term.Screen
	now    time.Time

	// Rows wait in batches, so that columns can be as narrow as they allow.
	// Columns never shrink, so later batches still line up.
	batch  []line
	widths [columns]int
}

const printBatch = 512

// The columns before the description.
const (
	colMachine = iota
	colSeq
	colUnsealed
	colTime
	colAgent
	colSession
	colVerdict
	colFate
	colWhat
	columns
)

type line struct {
	cells      [columns]term.Cell
	text, note term.Cell
}

// NewPrinter returns a printer that writes to w, which is screen.
func NewPrinter(w io.Writer, screen term.Screen, format Format) *Printer {
	return &Printer{out: bufio.NewWriterSize(w, 64<<10), format: format, screen: screen, now: time.Now()}
}

// Print writes row, now or at the next Flush.
func (p *Printer) Print(row Row) error {
	switch p.format {
	case Raw:
		p.out.Write(row.Record.Leaf)
		return p.out.WriteByte('\n')
	case JSON:
		if err := json.MarshalWrite(p.out, row, jsontext.AllowInvalidUTF8(true)); err != nil {
			return fmt.Errorf("event %d: %w", row.Seq, err)
		}
		return p.out.WriteByte('\n')
	}
	if p.batch = append(p.batch, p.line(row)); len(p.batch) == printBatch {
		return p.Flush()
	}
	return nil
}

// PrintAll writes and flushes rows up to the first error, and counts them.
func (p *Printer) PrintAll(rows iter.Seq2[Row, error]) (printed int, err error) {
	for row, err := range rows {
		if err == nil {
			err = p.Print(row)
		}
		if err != nil {
			return printed, errors.Join(err, p.Flush())
		}
		printed++
	}
	return printed, p.Flush()
}

// Flush writes the rows that wait.
func (p *Printer) Flush() error {
	for _, l := range p.batch {
		for i, cell := range l.cells {
			p.widths[i] = max(p.widths[i], term.Width(cell.Text))
		}
	}
	for _, l := range p.batch {
		p.write(l)
	}
	p.batch, p.now = p.batch[:0], time.Now()
	return p.out.Flush()
}

func (p *Printer) line(row Row) line {
	// No logged name may take the room of the description.
	const maxName = 18
	name := func(text string, style term.Style) term.Cell {
		text = term.Escape(text)
		if p.screen.Width > 0 {
			text = term.Truncate(text, min(maxName, p.screen.Width/5))
		}
		return term.Cell{Text: text, Style: style}
	}
	describe := Describe
	if p.screen.Width > 0 {
		describe = Headline
	}
	l := line{text: term.Cell{Text: term.Escape(describe(row.Event))}}
	l.cells[colMachine] = name(row.Machine, term.Plain)
	l.cells[colSeq] = term.Cell{Text: strconv.FormatUint(row.Seq, 10), Style: term.Dim, Right: true}
	if row.Unsealed {
		l.cells[colUnsealed] = term.Cell{Text: "unsealed", Style: term.Yellow}
	}
	l.cells[colTime] = term.Cell{Text: term.Time(row.Time, p.now), Style: term.Dim, Right: true}
	if p.screen.Width == 0 || p.screen.Width >= 110 {
		l.cells[colAgent] = name(row.Agent, term.Dim)
	}
	if p.screen.Width == 0 || p.screen.Width >= 72 {
		l.cells[colSession] = name(ShortID(row.Session), sessionStyle(row.Session))
	}
	switch {
	case row.IsCall():
		l.cells[colVerdict] = name(VerdictWord(row.Leaf), VerdictStyle(row.Leaf))
		l.cells[colFate] = term.Cell{Text: row.Fate.String(), Style: fateStyles[row.Fate]}
		l.cells[colWhat] = name(row.Tool, term.Bold)
	case Alarming(row.Event):
		l.cells[colWhat], l.text.Style = name(string(row.Type), term.Red), term.Red
	default:
		l.cells[colWhat], l.text.Style = name(string(row.Type), term.Dim), term.Dim
	}
	if notes := notes(row); len(notes) > 0 {
		l.note = term.Cell{Text: term.Escape("[" + strings.Join(notes, ", ") + "]"), Style: term.Magenta}
		if len(row.Rules) > 0 {
			l.note.Style = VerdictStyle(row.Leaf)
		}
	}
	return l
}

// notes are what a decision's line must show, however long its command.
func notes(row Row) []string {
	notes := append([]string(nil), row.Rules...)
	if decision, ok := row.Detail.(*events.Decision); ok {
		if decision.Approval != 0 {
			notes = append(notes, "approved")
		}
		if read, used := decision.Decoys(); len(read)+len(used) > 0 {
			notes = append(notes, "decoy")
		}
		taint := TaintOf(row)
		if taint.Untrusted != "" {
			notes = append(notes, "taints")
		}
		if taint.Sensitive != "" {
			notes = append(notes, "reads a secret")
		}
	}
	return notes
}

func (p *Printer) write(l line) {
	var out strings.Builder
	used := 0
	for i, cell := range l.cells {
		if p.widths[i] == 0 {
			continue
		}
		text, room := p.screen.Paint(cell.Style, cell.Text), strings.Repeat(" ", p.widths[i]-term.Width(cell.Text))
		if cell.Right {
			text, room = room, text
		}
		out.WriteString(text + room + " ")
		used += p.widths[i] + 1
	}
	if p.screen.Width > 0 {
		room := p.screen.Width - used
		if l.note.Text != "" {
			l.note.Text = term.Truncate(l.note.Text, max(room/2, room-1-term.Width(l.text.Text)))
			room -= term.Width(l.note.Text) + 1
		}
		l.text.Text = term.Truncate(l.text.Text, room)
	}
	out.WriteString(p.screen.Paint(l.text.Style, l.text.Text) + " " + p.screen.Paint(l.note.Style, l.note.Text))
	p.out.WriteString(strings.TrimRight(out.String(), " "))
	p.out.WriteByte('\n')
}

var fateStyles = [...]term.Style{Unknown: term.Dim, Ran: term.Dim, Failed: term.Yellow, Refused: term.Red, Passed: term.Dim}

// VerdictWord returns a decision's verdict, in brackets if it was only recorded.
func VerdictWord(leaf events.Leaf) string {
	if !leaf.Enforced && leaf.Verdict.Stricter(events.Allow) {
		return "(" + string(leaf.Verdict) + ")"
	}
	return string(leaf.Verdict)
}

// VerdictStyle returns the colour of a decision's verdict.
func VerdictStyle(leaf events.Leaf) term.Style {
	switch leaf.Verdict {
	case events.Allow:
		return term.Green
	case events.Ask, events.Hold:
		return term.Yellow
	}
	return term.Red
}

// sessionStyle helps the eye to follow one session among several.
func sessionStyle(session string) term.Style {
	styles := [...]term.Style{term.Cyan, term.Blue, term.Magenta}
	sum := 0
	for _, b := range []byte(session) {
		sum += int(b)
	}
	return styles[sum%len(styles)]
}
