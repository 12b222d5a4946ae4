package vault

import (
	"encoding/binary"
	"slices"
)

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
	// This is half the cost of a search, and most of that is in writing single bytes.
	for ; len(text) >= wordSize; text = text[wordSize:] {
		at := func(i int) uint64 { return uint64(folding[text[i]]) << (8 * i) }
		word, kept := at(0)|at(1)|at(2)|at(3)|at(4)|at(5)|at(6)|at(7), wordSize
		for zero := firstZero(word); zero != 0; zero = firstZero(word) {
			// The later bytes move up, and a 1 fills the end.
			before := zero - 1
			word, kept = word&before|(word>>8|1<<56)&^before, kept-1
		}
		binary.LittleEndian.PutUint64(folded[n:], word)
		n += kept
	}
	for _, c := range text {
		c = folding[c]
		folded[n] = c
		n += (int(c) + 0xff) >> 8 // 1 unless ignored, with no branch to mispredict
	}
	return folded[:n]
}

const wordSize = 8

// firstZero returns the lowest bit of the first byte of word that is zero, or 0.
func firstZero(word uint64) uint64 {
	const ones = 0x0101010101010101
	zeros := (word - ones) &^ word >> 7 & ones
	return zeros & -zeros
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
