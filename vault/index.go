package vault

import (
	"encoding/binary"
	"slices"

	"github.com/fwlog/fwlog/events"
)

// An Index finds values in text from their fingerprints alone: a keyed rolling
// hash at every byte, and an HMAC where that hits. Any number of goroutines may
// call Find, but none while Add runs.
type Index struct {
	keys              *Fingerprinter
	filter            bitset
	byAnchor          map[uint32][]entry
	shortest, longest int
}

type entry struct {
	pattern
	id int
}

// NewIndex returns an empty index for the fingerprints that f makes.
func (f *Fingerprinter) NewIndex() *Index {
	return &Index{keys: f, byAnchor: map[uint32][]entry{}, shortest: MaxValue}
}

// Add makes x report the value behind fingerprint as id.
func (x *Index) Add(id int, fingerprint events.Fingerprint) {
	for _, p := range x.keys.patterns(fingerprint) {
		x.byAnchor[p.anchor] = append(x.byAnchor[p.anchor], entry{p, id})
		x.filter.add(p.anchor)
		x.shortest, x.longest = min(x.shortest, p.length), max(x.longest, p.length)
	}
}

// Reach is by how much the pieces of a long text must overlap, for a value that
// lies across two of them to be found.
func (x *Index) Reach() int {
	const growth = 8 // a byte takes up to seven when it is escaped twice
	return growth * x.longest
}

// Find returns the values in text, in any encoding, ordered by where they start.
//
// It decodes the text rather than look for encoded values, because fingerprints
// of a dozen encodings would together give a short value away.
func (x *Index) Find(text []byte) []Match {
	if len(text) < x.shortest {
		return nil
	}
	var (
		found           []Match
		decoded, folded []byte
	)
	// match returns the part of found that it added, in offsets of text.
	match := func(text []byte) []Match {
		before := len(found)
		folded = fold(folded, text)
		found = x.match(found, folded)
		unfold(found[before:], text)
		return found[before:]
	}
	new(viewer).each(text, func(v *view) {
		inView := len(found)
		match(v.text)
		for _, r := range radixes {
			for start, end := range r.runs(v.text, x.shortest) {
				if !v.isNew(start, end) {
					continue
				}
				for alignment := range r.group {
					decoded = r.decode(decoded, v.text[start:end], alignment)
					r.locate(match(decoded), v.text, start, end, alignment)
				}
			}
		}
		v.locate(found[inView:])
	})
	return sortMatches(found)
}

// match appends the values in folded, forwards or reversed, to found.
func (x *Index) match(found []Match, folded []byte) []Match {
	for at := x.roll(folded, 0); at >= 0; at = x.roll(folded, at+1) {
		for _, e := range x.byAnchor[x.keys.anchor(folded[at:])] {
			offset := anchorOffset(e.length)
			if start := at - offset; x.confirm(folded, start, e.pattern, false) {
				found = append(found, Match{start, start + e.length, e.id})
			} else if start := at + offset + window - e.length; x.confirm(folded, start, e.pattern, true) {
				found = append(found, Match{start, start + e.length, e.id})
			}
		}
	}
	return found
}

// roll returns the offset of the next window that passes the filter, or -1.
func (x *Index) roll(folded []byte, at int) int {
	multiplier := x.keys.multiplier
	for ; at+window <= len(folded); at++ {
		if x.filter.has(anchorOf(binary.LittleEndian.Uint64(folded[at:]), multiplier)) {
			return at
		}
	}
	return -1
}

func (x *Index) confirm(folded []byte, start int, p pattern, reversed bool) bool {
	if start < 0 || start+p.length > len(folded) {
		return false
	}
	candidate := folded[start : start+p.length]
	if reversed {
		candidate = slices.Clone(candidate)
		slices.Reverse(candidate)
	}
	return x.keys.tag(candidate) == p.tag
}
