package effect

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	blackFlag = '\U0001F3F4'
	cancelTag = '\U000E007F'

	// minInvisibleRun is the shortest run of zero-width characters that is
	// taken for a message. Emoji and joined scripts use two or three.
	minInvisibleRun = 8
	// minSelectorRun is the same for variation selectors, each of which can
	// carry a byte. Honest text never has two together.
	minSelectorRun = 3
)

// HiddenText reports whether s holds text that a model reads and a person does
// not see: Unicode tag characters, a run of zero-width characters or variation
// selectors, or an override that shows Latin text backwards. Emoji sequences, a
// byte-order mark and ordinary right-to-left text are not hidden text.
func HiddenText(s string) bool {
	var invisible, selectors int
	var reversed bool
	for i := 0; i < len(s); {
		if c := s[i]; c < utf8.RuneSelf {
			if reversed && unicode.IsLetter(rune(c)) {
				return true
			}
			reversed = reversed && c != '\n'
			invisible, selectors = 0, 0
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		i += size
		switch {
		case r == blackFlag:
			i += flagTags(s[i:])
			invisible, selectors = 0, 0
		case '\U000E0000' <= r && r <= cancelTag:
			return true
		case '\ufe00' <= r && r <= '\ufe0f', '\U000E0100' <= r && r <= '\U000E01EF':
			selectors++
			invisible++
		case r == '\u202e':
			reversed = true
		case r == '\u202c':
			reversed = false
		case strings.ContainsRune("\u200b\u200c\u200d\u200e\u200f\u2060\u2061\u2062\u2063\u2064\u180e\ufeff\u3164\uffa0", r):
			invisible++
		default:
			invisible, selectors = 0, 0
		}
		if invisible >= minInvisibleRun || selectors >= minSelectorRun {
			return true
		}
	}
	return false
}

// flagTags returns the length of the tags at the start of s that make a black
// flag the flag of a region, such as "gbsct" for Scotland, or else 0.
func flagTags(s string) int {
	const tagSize, longestCode = 4, 6
	for at, r := range s {
		if r == cancelTag && at > 0 {
			return at + tagSize
		}
		letter := r - 0xE0000
		if at >= longestCode*tagSize || !isAlnum(letter) || unicode.IsUpper(letter) {
			break
		}
	}
	return 0
}
