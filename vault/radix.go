package vault

import (
	"iter"
	"slices"
)

// A radix is an encoding that spells bits with digits: hex, base32 or base64.
type radix struct {
	bits int
	// group is how many digits make a whole number of bytes, and so how many
	// alignments there are.
	group  int
	digits [256]int8
}

// What a byte is to a radix, when not a digit.
const (
	separator = -1 // may stand between digits
	foreign   = -2
)

var (
	hexRadix = newRadix(4, 2, ".\r\n :", "0123456789abcdef", "0123456789ABCDEF")
	radixes  = [...]*radix{
		hexRadix,
		newRadix(5, 8, ".\r\n", "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", "abcdefghijklmnopqrstuvwxyz234567"),
		newRadix(6, 4, ".\r\n",
			"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
			"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"),
	}
)

func newRadix(bits, group int, separators string, alphabets ...string) *radix {
	r := &radix{bits: bits, group: group}
	for c := range r.digits {
		r.digits[c] = foreign
	}
	for _, c := range separators {
		r.digits[c] = separator
	}
	for _, alphabet := range alphabets {
		for digit, c := range alphabet {
			r.digits[c] = int8(digit)
		}
	}
	return r
}

// runs yields the start and end of each stretch of digits and separators that
// is long enough to spell size bytes.
func (r *radix) runs(text []byte, size int) iter.Seq2[int, int] {
	least := size * 8 / r.bits
	return func(yield func(int, int) bool) {
		// Each candidate is read from its far end, so most bytes are never looked at.
		for start := 0; start+least <= len(text); {
			at := start + least - 1
			for at >= start && r.digits[text[at]] != foreign {
				at--
			}
			if at < start {
				for at = start + least; at < len(text) && r.digits[text[at]] != foreign; {
					at++
				}
				if !yield(start, at) {
					return
				}
			}
			start = at + 1
		}
	}
}

// decode returns the bytes that run spells when its first alignment digits are
// left out, in the memory of buffer if that will do.
func (r *radix) decode(buffer, run []byte, alignment int) []byte {
	decoded := slices.Grow(buffer[:0], len(run))[:len(run)]
	var pending uint64
	bits, n, have := r.bits&7, 0, -alignment*r.bits
	for _, c := range run {
		digit := r.digits[c]
		if digit < 0 {
			continue
		}
		pending = pending<<bits | uint64(digit)
		if have += bits; have >= 8 {
			have -= 8
			decoded[n] = byte(pending >> (have & 7))
			n++
		}
	}
	return decoded[:n]
}

// locate turns matches in what decode returned for the run text[start:end] into
// matches in text, which take in every digit that holds a bit of the value, and
// any padding.
func (r *radix) locate(matches []Match, text []byte, start, end, alignment int) {
	if len(matches) == 0 {
		return
	}
	var offsets []int
	for at := start; at < end; at++ {
		if r.digits[text[at]] >= 0 {
			offsets = append(offsets, at)
		}
	}
	for i, match := range matches {
		match.Start = offsets[alignment+match.Start*8/r.bits]
		match.End = offsets[alignment+(match.End*8-1)/r.bits] + 1
		for r != hexRadix && match.End < len(text) && text[match.End] == '=' {
			match.End++
		}
		matches[i] = match
	}
}
