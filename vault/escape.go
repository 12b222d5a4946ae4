package vault

import (
	"bytes"
	"sort"
	"unicode/utf16"
	"unicode/utf8"
)

// An escaping is a way to write some bytes as sequences that begin with lead.
type escaping struct {
	lead byte
	// decode appends what the sequence at the start of text stands for, and
	// returns its length, or 0 if it is not one.
	decode func(dst, text []byte) ([]byte, int)
}

var escapings = [...]escaping{{'%', decodePercent}, {'\\', decodeBackslash}}

// maxEscapings is how many layers of escapes are undone.
const maxEscapings = 2

// A view is a text with some layers of escapes undone.
type view struct {
	text   []byte
	parent *view
	// shifts has an element for the end of each sequence that was decoded.
	shifts []shift
	// repeats is set if the view visited before at its depth had the same text. Two kinds
	// of escape give that in either order, unless they touch.
	repeats bool
}

// A shift says that offset at in a view is offset from in its parent.
type shift struct{ at, from int }

// A viewer makes views, and keeps their memory from one text to the next.
type viewer struct {
	layers [maxEscapings + 1]view
	// before is the text of the last view that had all layers undone.
	before []byte
}

// each visits text and every different reading of it. The layers are tried in
// each order, because a value may itself hold what looks like an escape.
func (vr *viewer) each(text []byte, visit func(*view)) {
	vr.layers[0].text, vr.before = text, vr.before[:0]
	vr.descend(0, visit)
}

func (vr *viewer) descend(depth int, visit func(*view)) {
	v := &vr.layers[depth]
	if depth == maxEscapings {
		v.repeats = bytes.Equal(v.text, vr.before)
		visit(v)
		v.text, vr.before = vr.before, v.text
		return
	}
	visit(v)
	for _, e := range escapings {
		if vr.layers[depth+1].unescape(v, e) {
			vr.descend(depth+1, visit)
		}
	}
}

// unescape fills v from parent, and reports whether they differ.
func (v *view) unescape(parent *view, e escaping) bool {
	source, copied := parent.text, 0
	text, shifts := v.text[:0], v.shifts[:0]
	for next := 0; ; {
		plain := bytes.IndexByte(source[next:], e.lead)
		if plain < 0 {
			break
		}
		next += plain
		var length int
		text, length = e.decode(append(text, source[copied:next]...), source[next:])
		copied = next + length
		next += max(length, 1)
		if length > 0 {
			shifts = append(shifts, shift{len(text), copied})
		}
	}
	if len(shifts) == 0 {
		return false
	}
	text = append(text, source[copied:]...)
	v.parent, v.text, v.shifts = parent, text, shifts
	return true
}

// origin returns the offset in the original text of an offset in v.
func (v *view) origin(at int) int {
	for ; v.parent != nil; v = v.parent {
		if n := v.shiftsUpTo(at); n > 0 {
			at += v.shifts[n-1].from - v.shifts[n-1].at
		}
	}
	return at
}

func (v *view) shiftsUpTo(at int) int {
	return sort.Search(len(v.shifts), func(i int) bool { return v.shifts[i].at > at })
}

// locate turns matches in v into matches in the original text.
func (v *view) locate(matches []Match) {
	for i, match := range matches {
		matches[i].Start, matches[i].End = v.origin(match.Start), v.origin(match.End)
	}
}

// isNew reports whether v.text[start:end] or a byte beside it was decoded, so
// that the parent did not show the same.
func (v *view) isNew(start, end int) bool {
	return v.parent == nil || v.shiftsUpTo(start-1) != v.shiftsUpTo(end+1)
}

func decodePercent(dst, text []byte) ([]byte, int) {
	if c, ok := hexNumber(text[1:], 2); ok {
		return append(dst, byte(c)), len("%00")
	}
	return dst, 0
}

var controlEscapes = [256]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// decodeBackslash reads JSON's escapes, and the like ones of shells and printf.
func decodeBackslash(dst, text []byte) ([]byte, int) {
	if len(text) < 2 {
		return dst, 0
	}
	switch c := text[1]; {
	case c == 'u':
		return decodeUnicode(dst, text)
	case c == 'x':
		if c, ok := hexNumber(text[2:], 2); ok {
			return append(dst, byte(c)), len(`\x00`)
		}
		return dst, 0
	case controlEscapes[c] != 0:
		return append(dst, controlEscapes[c]), 2
	default:
		return append(dst, c), 2
	}
}

func decodeUnicode(dst, text []byte) ([]byte, int) {
	const size = len(`\u0000`)
	first, ok := hexNumber(text[2:], 4)
	if !ok {
		return dst, 0
	}
	if !utf16.IsSurrogate(first) {
		return utf8.AppendRune(dst, first), size
	}
	if bytes.HasPrefix(text[size:], []byte(`\u`)) {
		second, _ := hexNumber(text[size+2:], 4)
		if r := utf16.DecodeRune(first, second); r != utf8.RuneError {
			return utf8.AppendRune(dst, r), 2 * size
		}
	}
	return dst, 0
}

func hexNumber(text []byte, digits int) (number rune, ok bool) {
	if len(text) < digits {
		return 0, false
	}
	for _, c := range text[:digits] {
		if hexRadix.digits[c] < 0 {
			return 0, false
		}
		number = number<<4 | rune(hexRadix.digits[c])
	}
	return number, true
}

const longestEscape = len(`\ud83d\ude00`)

// openEscape returns where an escape begins that more text could complete, or
// len(text).
func openEscape(text []byte) int {
	for at := max(0, len(text)-longestEscape+1); at < len(text); at++ {
		tail := text[at:]
		if tail[0] == '%' && fitsShape(tail, "%00") || tail[0] == '\\' &&
			(fitsShape(tail, `\x00`) || fitsShape(tail, `\u0000`) || fitsShape(tail, `\ud000\u0000`)) {
			return at
		}
	}
	return len(text)
}

// fitsShape reports whether text is a proper prefix of shape, in which a 0
// stands for any hex digit.
func fitsShape(text []byte, shape string) bool {
	if len(text) >= len(shape) {
		return false
	}
	for i, c := range text {
		if folding[c] != shape[i] && (shape[i] != '0' || hexRadix.digits[c] < 0) {
			return false
		}
	}
	return true
}
