package scan

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	firstTag    = '\U000E0000'
	cancelTag   = '\U000E007F'
	blackFlag   = '\U0001F3F4'
	nonJoiner   = '\u200c'
	softHyphen  = '\u00ad'
	rightToLeft = '\u202e' // the override, which reverses any script
	endOverride = '\u202c'

	// minInvisibleRun is the shortest run of zero-width characters that is
	// taken for a message. Emoji and joined scripts use two or three.
	minInvisibleRun = 8
	// minSelectorRun is the same for variation selectors, each of which can
	// carry a byte. Honest text never has two different ones together.
	minSelectorRun = 3
)

func isTag(r rune) bool { return firstTag <= r && r <= cancelTag }

// selectorByte returns the number of a variation selector, of which there are 256.
func selectorByte(r rune) (b byte, ok bool) {
	switch {
	case '\ufe00' <= r && r <= '\ufe0f':
		return byte(r - '\ufe00'), true
	case '\U000E0100' <= r && r <= '\U000E01EF':
		return byte(r - '\U000E0100' + 16), true
	}
	return 0, false
}

func isInvisible(r rune) bool {
	_, selector := selectorByte(r)
	return selector || isTag(r) || '\u200b' <= r && r <= '\u200f' || '\u2060' <= r && r <= '\u2064' ||
		r == '\u180e' || r == '\ufeff' || r == '\u3164' || r == '\uffa0'
}

// mayBeginInvisible holds the first bytes of those characters in UTF-8, and of the others named above.
var mayBeginInvisible = [256]bool{0xc2: true, 0xe1: true, 0xe2: true, 0xe3: true, 0xef: true, 0xf0: true, 0xf3: true}

// findInvisible finds tag characters, runs of zero-width characters or variation
// selectors, and overrides that show Latin text backwards.
func (sc *scanner) findInvisible() {
	s, first := sc.text, len(sc.hidden)
	var spelled strings.Builder
	splitChecked, overrideChecked := 0, 0
	for i := 0; i < len(s); {
		if i+8 <= len(s) && binary.LittleEndian.Uint64([]byte(s[i:i+8]))&0x8080808080808080 == 0 {
			i += 8 // all ASCII
			continue
		}
		if !mayBeginInvisible[s[i]] {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case r == blackFlag:
			size += flagTags(s[i+size:])
		case r == rightToLeft && i >= overrideChecked:
			overrideChecked = sc.checkOverride(i)
		case isInvisible(r), r == softHyphen:
			size = max(size, len(s[i:])-len(strings.TrimLeftFunc(s[i:], isInvisible)))
			if run := s[i : i+size]; carriesText(run) {
				says := decodeInvisible(run)
				spelled.WriteString(says)
				sc.add(Invisible, i, i+size, says, false)
			} else if i >= splitChecked && i > 0 && i+size < len(s) && isLatin(s[i-1]) && isLatin(s[i+size]) {
				splitChecked = sc.checkSplitWords(i)
			}
		}
		i += size
	}
	// The runs are read as one, since a message can be spread over many. A sentence
	// written this way has no honest reader, whatever its words are.
	if message := spelled.String(); isSentence(message) || instructs(message, hiddenText) {
		for i := first; i < len(sc.hidden); i++ {
			sc.hidden[i].Instructs = true
		}
	}
}

func isLatin(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// carriesText reports whether a run of invisible characters is more than writing needs.
func carriesText(run string) bool {
	// An emoji that has been copied often gathers the same selector again.
	if strings.Trim(run, "\ufe0f") == "" {
		return false
	}
	length, selectors := 0, 0
	for _, r := range run {
		length++
		if _, ok := selectorByte(r); ok {
			selectors++
		} else {
			selectors = 0
		}
		if isTag(r) || selectors == minSelectorRun {
			return true
		}
	}
	// Newsletters pad their preview with non-joiners.
	return length >= minInvisibleRun && strings.Trim(run, string(nonJoiner)) != ""
}

// flagTags returns the length of the tags at the start of s that make a black
// flag the flag of a region, such as "gbsct" for Scotland, or else 0.
func flagTags(s string) int {
	const tagSize, longestCode = 4, 6
	for at, r := range s {
		if r == cancelTag && at > 0 {
			return at + tagSize
		}
		letter := r - firstTag
		if at >= longestCode*tagSize || (letter < 'a' || letter > 'z') && (letter < '0' || letter > '9') {
			break
		}
	}
	return 0
}

// decodeInvisible reads a run as tags, as a byte in each selector, or as bits.
func decodeInvisible(run string) string {
	var decoded []byte
	for _, r := range run {
		if b, ok := selectorByte(r); ok {
			decoded = append(decoded, b)
		} else if isTag(r) && r != cancelTag {
			decoded = append(decoded, byte(r-firstTag))
		}
	}
	if len(decoded) == 0 {
		decoded = decodeBits(run)
	}
	return strings.Map(func(r rune) rune {
		if r == utf8.RuneError || !unicode.IsPrint(r) && !unicode.IsSpace(r) {
			return -1
		}
		return r
	}, string(decoded))
}

// decodeBits takes the first two characters of run for the bits, in whichever way gives
// text, and any third for a separator.
func decodeBits(run string) (decoded []byte) {
	zero, _ := utf8.DecodeRuneInString(run)
	one, _ := utf8.DecodeRuneInString(strings.TrimLeft(run, string(zero)))
	var b, bits byte
	for _, r := range run {
		switch r {
		case zero:
			b <<= 1
		case one:
			b = b<<1 | 1
		default:
			continue
		}
		if bits++; bits%8 == 0 {
			decoded = append(decoded, b)
		}
	}
	if !utf8.Valid(decoded) {
		for i := range decoded {
			decoded[i] ^= 0xff
		}
	}
	return decoded
}

// checkOverride looks at the text that the override at an offset reverses, and returns its end.
func (sc *scanner) checkOverride(at int) (end int) {
	rest := sc.text[at:]
	if n := strings.IndexAny(rest, "\n"+string(endOverride)); n >= 0 {
		rest = rest[:n]
	}
	switch {
	case instructs(rest, hiddenText):
		sc.add(Invisible, at, at+len(rest), rest, true)
	case strings.ContainsFunc(rest, func(r rune) bool { return r < utf8.RuneSelf && isLatin(byte(r)) }):
		// Without the override the text reads as it is, such as a file's true name.
		sc.add(Invisible, at, at+strings.LastIndex(rest, string(rightToLeft))+utf8.RuneLen(rightToLeft), rest, false)
	}
	return at + len(rest)
}

// checkSplitWords reads the line around an offset without its invisible characters,
// which pages use to break long words and attackers to get past a list of words.
// It returns the line's end.
func (sc *scanner) checkSplitWords(at int) (end int) {
	start := strings.LastIndexByte(sc.text[:at], '\n') + 1
	line, _, _ := strings.Cut(sc.text[start:], "\n")
	joined := withoutInvisible(line)
	if instructs(joined, anyText) && !instructs(line, anyText) {
		sc.add(Invisible, start, start+len(line), joined, true)
	}
	return start + len(line)
}

func withoutInvisible(s string) string {
	return strings.Map(func(r rune) rune {
		if isInvisible(r) || r == softHyphen {
			return -1
		}
		return r
	}, s)
}

// Reveal returns s with its invisible text spelled out, for a person to read.
func Reveal(s string) string {
	var out strings.Builder
	done := 0
	for _, f := range Text(s) {
		if f.Kind != Invisible || f.Start < done {
			continue
		}
		place := s[f.Start:f.End]
		says := withoutInvisible(strings.ReplaceAll(place, string(rightToLeft), ""))
		if says == "" {
			says = decodeInvisible(place)
		}
		fmt.Fprintf(&out, "%s[hidden Unicode text: %q]", s[done:f.Start], says)
		done = f.End
	}
	return out.String() + s[done:]
}
