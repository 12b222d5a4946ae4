package redact

import "strings"

// reach bounds each look around a cue that may find nothing, which is what keeps
// the scan linear.
const reach = 256

// A cue is a literal, of two bytes or more, at which the scanner takes a closer look.
type cue struct {
	text string
	look func(sc *scanner, at, after int)
}

// cueLists holds the cues that share their first two bytes, and cueIndex finds
// the list for a pair of bytes. List 0 is empty.
var (
	cueLists = [][]cue{nil}
	cueIndex [1 << 16]uint8
)

func init() {
	for _, c := range placeCues() {
		addCue(c)
	}
	for i := range shapes {
		for prefix := range strings.FieldsSeq(shapes[i].prefixes) {
			addCue(cue{prefix, shapes[i].look})
		}
	}
}

func addCue(c cue) {
	list := &cueIndex[pair(c.text[0], c.text[1])]
	if *list == 0 {
		*list = uint8(len(cueLists))
		cueLists = append(cueLists, nil)
	}
	cueLists[*list] = append(cueLists[*list], c)
}

func pair(a, b byte) uint16 { return uint16(a)<<8 | uint16(b) }

type scanner struct {
	text  string
	spans []span
	// Text before these offsets has been dealt with: as a value, as a token, as
	// something that only began like a token, and as a URL's query.
	valueEnd, tokenEnd, lookalikeEnd, queryEnd int
	// open is the quote that is open at the offset quoted, or zero.
	open   byte
	quoted int
	// budget is how many more bytes may be read as values. Only text made to be
	// read again and again runs out of it, and the rest of that is hidden whole.
	budget int
}

// scan returns the secrets in text by their start. They may overlap.
func scan(text string) []span {
	sc := scanner{text: text, budget: 16*len(text) + 64*reach}
	for i := 0; i+1 < len(text); i++ {
		c := text[i]
		if sc.budget < 0 && sc.valueEnd < len(text) {
			sc.hide(i, len(text), ordinary)
		}
		if (c == '=' || c == ':') && i >= sc.valueEnd {
			sc.assignment(i)
		}
		if c == '?' && i >= sc.queryEnd {
			sc.bareURL(i)
		}
		if list := cueIndex[pair(c, text[i+1])]; list != 0 {
			for _, cue := range cueLists[list] {
				if strings.HasPrefix(text[i:], cue.text) {
					cue.look(&sc, i, i+len(cue.text))
				}
			}
		}
	}
	return sorted(sc.spans)
}

// at returns the byte at i. Beyond either end the text reads as line breaks.
func (sc *scanner) at(i int) byte {
	if i < 0 || i >= len(sc.text) {
		return '\n'
	}
	return sc.text[i]
}

// skip returns the end of the run of set that starts at i.
func (sc *scanner) skip(i int, set class) int {
	for i < len(sc.text) && is(sc.text[i], set) {
		i++
	}
	return i
}

// skipBack returns the start of the run of set that ends at i, within reach.
func (sc *scanner) skipBack(i int, set class) int {
	for limit := max(0, i-reach); i > limit && is(sc.text[i-1], set); {
		i--
	}
	return i
}

// ahead returns the text from i on, within reach.
func (sc *scanner) ahead(i int) string {
	return sc.text[min(i, len(sc.text)):min(i+reach, len(sc.text))]
}

// commandBefore returns the part of the shell command at i that comes before it.
func (sc *scanner) commandBefore(i int) string {
	start := i
	for limit := max(0, i-reach); start > limit; start-- {
		c := sc.text[start-1]
		if c == '\n' && sc.at(start-2) != '\\' || (c == ';' || c == '|' || c == '&') && sc.at(start) == ' ' {
			break
		}
	}
	return sc.text[start:i]
}

// startsWord reports whether a word can start at i. In encoded text, that is
// also after an escape such as \n or %20.
func (sc *scanner) startsWord(i int) bool {
	return !is(sc.at(i-1), alnum) || sc.at(i-2) == '\\' || sc.at(i-3) == '%'
}

// enclosing returns the quote that is open at i on its line, or zero. It only
// moves forward.
func (sc *scanner) enclosing(i int) byte {
	for ; sc.quoted < min(i, len(sc.text)); sc.quoted++ {
		switch c := sc.text[sc.quoted]; {
		case c == '\n':
			sc.open = 0
		case c == '\\' && sc.open != '\'':
			sc.quoted++
		case c == sc.open:
			sc.open = 0
		case sc.open == 0 && is(c, quote):
			if apostrophe := c == '\'' && is(sc.at(sc.quoted-1), letter) && is(sc.at(sc.quoted+1), letter); !apostrophe {
				sc.open = c
			}
		}
	}
	return sc.open
}

// A class is a set of bytes.
type class uint16

const (
	lower class = 1 << iota
	upper
	digit
	underscore
	dash
	dot
	base64Sign
	blank
	lineBreak
	quote
	operator

	letter    = lower | upper
	alnum     = letter | digit
	space     = blank | lineBreak
	base64URL = alnum | underscore | dash
	base64Std = alnum | base64Sign
	nameByte  = base64URL | dot
)

var classes = func() (table [256]class) {
	for set, members := range map[class]string{
		lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", digit: "0123456789",
		underscore: "_", dash: "-", dot: ".", base64Sign: "+/=",
		blank: " \t", lineBreak: "\r\n", quote: `"'`, operator: ";|&<>",
	} {
		for _, c := range []byte(members) {
			table[c] = set
		}
	}
	return table
}()

func is(c byte, set class) bool { return classes[c]&set != 0 }

// has reports whether any byte of s is in set, and only whether all are.
func has(s string, set class) bool {
	for i := range len(s) {
		if is(s[i], set) {
			return true
		}
	}
	return false
}

func only(s string, set class) bool {
	for i := range len(s) {
		if !is(s[i], set) {
			return false
		}
	}
	return true
}

func containsAny(s string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(s, part) {
			return true
		}
	}
	return false
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}
