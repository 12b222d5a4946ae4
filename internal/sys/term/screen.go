package term

import (
	"os"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// A Style is a colour or weight, as the parameters of an SGR sequence.
type Style string

// The styles keep to the terminal's own palette, so they suit any theme.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Dim     Style = "2"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Blue    Style = "34"
	Magenta Style = "35"
	Cyan    Style = "36"
)

// A Screen is what an output can show. The zero value suits a pipe: no colour,
// and lines of any length.
type Screen struct {
	Color bool
	// Width is the number of columns, or 0 when there is no limit.
	Width int
}

// Detect returns what f can show. It honours NO_COLOR, TERM=dumb and COLUMNS.
func Detect(f *os.File) Screen {
	if !IsTerminal(f) {
		return Screen{}
	}
	s := Screen{Color: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
	if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
		s.Width = width
	} else if width, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && width > 0 {
		s.Width = width
	}
	return s
}

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Paint returns text in style. It does not escape text.
func (s Screen) Paint(style Style, text string) string {
	if !s.Color || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Width returns the number of columns that unpainted text takes.
func Width(text string) int { return uniseg.StringWidth(text) }

// Pad adds spaces to text until it is at least width columns wide.
func Pad(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-Width(text)))
}

// Truncate cuts text to at most width columns, and marks a cut with an ellipsis.
func Truncate(text string, width int) string {
	if width <= 0 {
		return ""
	}
	used, keep, state := 0, 0, -1
	for rest := text; rest != ""; {
		var w int
		_, rest, w, state = uniseg.FirstGraphemeClusterInString(rest, state)
		switch used += w; {
		case used > width:
			return text[:keep] + "…"
		case used < width:
			keep = len(text) - len(rest)
		}
	}
	return text
}
