package term

import (
	"io"
	"strings"
)

// A Cell is a piece of text in one style.
type Cell struct {
	Text  string
	Style Style
	// Right aligns the text to the right, as suits a number.
	Right bool
}

// A Table lines cells up in columns. It escapes all that it is given, and cuts
// the last column to the screen. The zero value is a table with no header.
type Table struct {
	// Indent comes before each line.
	Indent string

	rows [][]Cell
}

// NewTable returns a table with the given header.
func NewTable(header ...string) *Table {
	cells := make([]Cell, len(header))
	for i, name := range header {
		cells[i] = Cell{Text: name, Style: Dim}
	}
	t := new(Table)
	t.AddCells(cells...)
	return t
}

// Add adds a row of plain text.
func (t *Table) Add(texts ...string) {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	t.AddCells(cells...)
}

// AddCells adds a row.
func (t *Table) AddCells(cells ...Cell) {
	row := make([]Cell, len(cells))
	for i, cell := range cells {
		cell.Text = Escape(cell.Text)
		row[i] = cell
	}
	t.rows = append(t.rows, row)
}

// Write writes the table to w, laid out for s.
func (t *Table) Write(w io.Writer, s Screen) error {
	var widths []int
	for _, row := range t.rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], Width(cell.Text))
		}
	}
	var out strings.Builder
	for _, row := range t.rows {
		out.WriteString(strings.TrimRight(t.line(row, widths, s), " "))
		out.WriteByte('\n')
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// minLastColumn keeps the last column legible on a screen that the others fill.
const minLastColumn = 20

func (t *Table) line(row []Cell, widths []int, s Screen) string {
	const gap = "  "
	var line strings.Builder
	line.WriteString(t.Indent)
	used := Width(t.Indent)
	for i, cell := range row {
		if i == len(widths)-1 && s.Width > 0 {
			cell.Text = Truncate(cell.Text, max(s.Width-used, minLastColumn))
		}
		text, room := s.Paint(cell.Style, cell.Text), strings.Repeat(" ", widths[i]-Width(cell.Text))
		if cell.Right {
			line.WriteString(room + text + gap)
		} else {
			line.WriteString(text + room + gap)
		}
		used += widths[i] + len(gap)
	}
	return line.String()
}
