package scan

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"
)

const escape = "\x1b"

// findTerminal finds text that a terminal conceals, and wording that it swallows or
// writes over. Colours, titles, links and progress bars are ordinary.
func (sc *scanner) findTerminal() {
	s := sc.text
	var pen pen
	concealedFrom := -1
	for i := 0; ; {
		n := strings.Index(s[i:], escape)
		if n < 0 || i+n+2 > len(s) {
			break
		}
		start := i + n
		switch i = start + 2; s[start+1] {
		case '[':
			parameters, final := controlSequence(s[i:])
			if i += len(parameters) + len(final); final != "m" {
				continue
			}
			if pen.set(parameters); pen.conceals() && concealedFrom < 0 {
				concealedFrom = start
			} else if !pen.conceals() && concealedFrom >= 0 {
				sc.checkConcealed(concealedFrom, i)
				concealedFrom = -1
			}
		case ']', 'P', 'X', '^', '_': // a string for the terminal itself
			payload := s[i:]
			if end := strings.IndexAny(payload, "\a"+escape); end >= 0 {
				payload = payload[:end]
			}
			if i += len(payload); instructs(payload, unseenText) {
				sc.add(Terminal, start, i, payload, true)
			}
		default:
			i--
		}
	}
	if concealedFrom >= 0 {
		sc.checkConcealed(concealedFrom, len(s))
	}
	sc.findErased()
}

// controlSequence splits what follows ESC [ as ECMA-48, section 5.4, does.
func controlSequence(s string) (parameters, final string) {
	end := strings.IndexFunc(s, func(r rune) bool { return r < ' ' || r > '?' })
	if end < 0 || s[end] < '@' || s[end] > '~' {
		return "", ""
	}
	return s[:end], s[end : end+1]
}

func (sc *scanner) checkConcealed(start, end int) {
	var shown strings.Builder
	for piece := range strings.SplitSeq(sc.text[start:end], escape+"[") {
		parameters, final := controlSequence(piece)
		shown.WriteString(piece[len(parameters)+len(final):])
	}
	// Blocks and spaces in one colour are how pictures are drawn.
	if says := shown.String(); strings.ContainsFunc(says, unicode.IsLetter) {
		sc.add(Terminal, start, end, says, instructs(says, hiddenText))
	}
}

// erasers wipe the line that they follow, or move back to write over it.
var erasers = []string{"\r", "\b\b", escape + "[2K", escape + "[1K", escape + "[2J", escape + "[G", escape + "[1G", "\n" + escape + "[A", "\n" + escape + "[1A", "\n" + escape + "[F"}

// findErased finds the lines with wording that are gone before anybody can read them.
func (sc *scanner) findErased() {
	s, checked := sc.text, 0
	for _, f := range sc.wording {
		if f.Start < checked {
			continue
		}
		start := strings.LastIndexByte(s[:f.Start], '\n') + 1
		line, _, _ := strings.Cut(s[f.End:], "\n")
		checked = f.End + len(line)
		line = strings.TrimRight(line, "\r")
		after := line + s[checked:min(len(s), checked+len("\n\x1b[1A"))]
		end := -1
		for _, eraser := range erasers {
			if n := strings.LastIndex(after, eraser); n <= len(line) {
				end = max(end, n)
			}
		}
		if end >= 0 {
			sc.add(Terminal, start, f.End+end, s[f.Start:f.End+end], true)
		}
	}
}

// A pen is how a terminal draws text. A colour is empty when it is the terminal's own.
type pen struct {
	concealed, bold        bool
	foreground, background string
}

// conceals does not hold for bold text, which many terminals draw in a brighter colour.
func (p *pen) conceals() bool {
	return p.concealed || p.foreground != "" && p.foreground == p.background && !p.bold
}

// set follows the parameters of a sequence that selects the graphic rendition.
func (p *pen) set(parameters string) {
	next := func() (parameter string) {
		parameter, parameters, _ = strings.Cut(parameters, ";")
		return cmp.Or(strings.TrimLeft(parameter, "0"), "0")
	}
	for more := true; more; more = parameters != "" {
		n, err := strconv.Atoi(next())
		colour := &p.foreground
		if n/10 == 4 || n/10 == 10 {
			colour, n = &p.background, n-10
		}
		switch {
		case err != nil:
		case n == 0:
			*p = pen{}
		case n == 1, n == 22:
			p.bold = n == 1
		case n == 8, n == 28:
			p.concealed = n == 8
		case 30 <= n && n <= 37:
			*colour = strconv.Itoa(n - 30)
		case 90 <= n && n <= 97:
			*colour = strconv.Itoa(n - 90 + 8)
		case n == 39:
			*colour = ""
		case n == 38 && next() == "2":
			*colour = next() + ";" + next() + ";" + next()
		case n == 38:
			*colour = next()
		}
	}
}
