package vault

import "slices"

// folding maps each byte to the one it is compared as, or to ignored.
var folding = func() (table [256]byte) {
	for c := range table {
		table[c] = byte(c)
	}
	for c := byte('A'); c <= 'Z'; c++ {
		table[c] = c - 'A' + 'a'
	}
	table['+'] = ' ' // as forms encode it
	table['.'], table['\r'], table['\n'] = ignored, ignored, ignored
	return table
}()

// ignored is also NUL's own place in the table, so UTF-16 reads like ASCII.
const ignored = 0

// fold returns text as it is compared, in the memory of buffer if that will do.
func fold(buffer, text []byte) []byte {
	folded := slices.Grow(buffer[:0], len(text))[:len(text)]
	n := 0
	for _, c := range text {
		c = folding[c]
		folded[n] = c
		n += (int(c) + 0xff) >> 8 // 1 unless ignored, with no branch to mispredict
	}
	return folded[:n]
}

// unfold turns matches in the folded text into matches in text.
func unfold(matches []Match, text []byte) {
	slices.SortFunc(matches, compareMatches)
	at, count := 0, 0
	for i, match := range matches {
		at, count = skip(text, at, match.Start-count), match.Start
		matches[i].Start = skip(text, at, 1) - 1
		matches[i].End = skip(text, at, match.End-match.Start)
	}
}

// skip returns where the first n unignored bytes from at end.
func skip(text []byte, at, n int) int {
	for ; n > 0; at++ {
		n -= (int(folding[text[at]]) + 0xff) >> 8
	}
	return at
}

// skipBack returns where the last n unignored bytes before at begin, or -1.
func skipBack(text []byte, at, n int) int {
	for n > 0 {
		if at--; at < 0 {
			return -1
		}
		if folding[text[at]] != ignored {
			n--
		}
	}
	return at
}
