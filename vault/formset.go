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

	stride     int
	multiplier uint64
	// filter and heads hold the hashes of byWindow's keys, and of each form's
	// first window.
	filter, heads bitset
	byWindow      map[uint64][]placed
}

// A placed form has a known window at offset.
type placed struct {
	form
	offset int
}

func newFormSet(forms []form) *formSet {
	s := &formSet{sorted: forms, stride: window, multiplier: rand.Uint64() | 1, byWindow: map[uint64][]placed{}}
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
		s.heads.add(s.hash(f.text))
		first := (len(f.text) - window + 1 - s.stride) / 2
		for offset := first; offset < first+s.stride; offset++ {
			word := binary.LittleEndian.Uint64(f.text[offset:])
			s.byWindow[word] = append(s.byWindow[word], placed{f, offset})
			s.filter.add(s.hash(f.text[offset:]))
		}
	}
	return s
}

func (s *formSet) hash(folded []byte) uint32 {
	return uint32(binary.LittleEndian.Uint64(folded) * s.multiplier >> (64 - bitsetBits))
}

// find appends the forms in folded to found.
func (s *formSet) find(found []Match, folded []byte) []Match {
	for at := 0; at+window <= len(folded); at += s.stride {
		if !s.filter.has(s.hash(folded[at:])) {
			continue
		}
		for _, p := range s.byWindow[binary.LittleEndian.Uint64(folded[at:])] {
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
		if len(tail) >= window && !s.heads.has(s.hash(tail)) {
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
