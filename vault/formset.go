package vault

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
)

// A form is one folded way to write the value numbered id.
type form struct {
	text []byte
	id   int
}

// A formSet finds forms in folded text.
//
// It looks at one window in every stride bytes, and knows stride neighbouring
// windows of each form, so that one of them is always looked at.
type formSet struct {
	// sorted holds every form, and brief those that are shorter than a window.
	sorted, brief []form
	longest       int

	stride int
	// filter and heads hold byWindow's keys, and each form's first window.
	filter, heads windowSet
	byWindow      map[uint64][]placed
}

// maxStride bounds the windows that are known of each form.
const maxStride = 16

// A windowSet holds windows, with a few false ones. Each sets two bits of one word, as
// a false hit costs as much as ten looks.
type windowSet struct {
	multiplier uint64
	words      [1 << 11]uint64 // which fit the processor's first cache
}

func (s *windowSet) place(window uint64) (word *uint64, bits uint64) {
	hash := window * s.multiplier
	return &s.words[hash>>53], 1<<(hash>>47&63) | 1<<(hash>>41&63)
}

func (s *windowSet) add(window uint64) {
	word, bits := s.place(window)
	*word |= bits
}

func (s *windowSet) has(window uint64) bool {
	word, bits := s.place(window)
	return *word&bits == bits
}

func windowAt(folded []byte, at int) uint64 {
	return binary.LittleEndian.Uint64(folded[at : at+window])
}

// A placed form has a known window at offset.
type placed struct {
	form
	offset int
}

func newFormSet(forms []form) *formSet {
	s := &formSet{sorted: forms, stride: maxStride, byWindow: map[uint64][]placed{}}
	s.filter.multiplier, s.heads.multiplier = rand.Uint64()|1, rand.Uint64()|1
	slices.SortStableFunc(forms, func(a, b form) int { return bytes.Compare(a.text, b.text) })
	for _, f := range forms {
		s.longest = max(s.longest, len(f.text))
		if len(f.text) >= window {
			s.stride = min(s.stride, len(f.text)-window+1)
		}
	}
	for _, f := range forms {
		if len(f.text) < window {
			s.brief = append(s.brief, f)
			continue
		}
		s.heads.add(windowAt(f.text, 0))
		first := (len(f.text) - window + 1 - s.stride) / 2
		for offset := first; offset < first+s.stride; offset++ {
			word := windowAt(f.text, offset)
			s.byWindow[word] = append(s.byWindow[word], placed{f, offset})
			s.filter.add(word)
		}
	}
	return s
}

// candidate returns the offset of the next window that passes the filter, or -1.
func (s *formSet) candidate(folded []byte, at int) int {
	for stride := s.stride; at+window <= len(folded); at += stride {
		if s.filter.has(windowAt(folded, at)) {
			return at
		}
	}
	return -1
}

// find appends the forms in folded to found.
func (s *formSet) find(found []Match, folded []byte) []Match {
	for at := s.candidate(folded, 0); at >= 0; at = s.candidate(folded, at+s.stride) {
		for _, p := range s.byWindow[windowAt(folded, at)] {
			if start := at - p.offset; start >= 0 && bytes.HasPrefix(folded[start:], p.text) {
				found = append(found, Match{start, start + len(p.text), p.id})
			}
		}
	}
	for _, f := range s.brief {
		for from := 0; ; from++ {
			next := bytes.Index(folded[from:], f.text)
			if next < 0 {
				break
			}
			from += next
			found = append(found, Match{from, from + len(f.text), f.id})
		}
	}
	return found
}

// begun returns the length of the longest end of folded that is a proper prefix
// of a form.
func (s *formSet) begun(folded []byte) int {
	for tail := folded[max(len(folded)-s.longest, 0):]; len(tail) > 0; tail = tail[1:] {
		if len(tail) >= window && !s.heads.has(windowAt(tail, 0)) {
			continue
		}
		next, _ := slices.BinarySearchFunc(s.sorted, tail, func(f form, tail []byte) int { return bytes.Compare(f.text, tail) })
		for next < len(s.sorted) && bytes.Equal(s.sorted[next].text, tail) {
			next++
		}
		if next < len(s.sorted) && bytes.HasPrefix(s.sorted[next].text, tail) {
			return len(tail)
		}
	}
	return 0
}
