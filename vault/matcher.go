package vault

import (
	"cmp"
	"slices"
)

// A Match is a value found in text[Start:End].
type Match struct {
	Start, End int
	// ID is the number that the value was added under.
	ID int
}

// A bitset holds anchors, with a few false ones, so that it fits the processor's
// first cache.
type bitset [4096]uint64

func (b *bitset) add(anchor uint32)      { b[anchor/64%uint32(len(b))] |= 1 << (anchor % 64) }
func (b *bitset) has(anchor uint32) bool { return b[anchor/64%uint32(len(b))]&(1<<(anchor%64)) != 0 }

// A matcher finds patterns in text as it stands, forwards or reversed: a
// rolling hash at every byte, and an HMAC where that hits.
type matcher struct {
	keys              *Fingerprinter
	filter            bitset
	byAnchor          map[uint32][]entry
	shortest, longest int
}

type entry struct {
	pattern
	id int
	// known is the folded text, where we have it, which spares the HMAC. It is
	// found forwards only.
	known string
}

func (m *matcher) add(e entry) {
	if m.byAnchor == nil {
		m.byAnchor, m.shortest = map[uint32][]entry{}, e.length
	}
	if !slices.Contains(m.byAnchor[e.anchor], e) {
		m.byAnchor[e.anchor] = append(m.byAnchor[e.anchor], e)
	}
	m.filter.add(e.anchor)
	m.shortest, m.longest = min(m.shortest, e.length), max(m.longest, e.length)
}

// match appends what it finds in text to found.
func (m *matcher) match(found []Match, text []byte) []Match {
	var word uint64
	for end := 0; ; {
		if end, word = m.roll(text, end, word); end < 0 {
			return found
		}
		for _, e := range m.byAnchor[anchorOf(word, m.keys.multiplier)] {
			if match, ok := m.confirm(text, end, e); ok {
				found = append(found, match)
			}
		}
	}
}

// roll returns the end of the next window that passes the filter, or -1. It is
// a function of its own so that the loop's variables all stay in registers.
func (m *matcher) roll(text []byte, from int, word uint64) (int, uint64) {
	multiplier := m.keys.multiplier
	for i, c := range text[from:] {
		c = folding[c]
		if c == ignored {
			continue
		}
		word = word<<8 | uint64(c)
		if m.filter.has(anchorOf(word, multiplier)) {
			return from + i + 1, word
		}
	}
	return -1, word
}

// confirm checks whether e is in text, with its anchor ending at offset at.
func (m *matcher) confirm(text []byte, at int, e entry) (Match, bool) {
	before := anchorOffset(e.length) + window
	var buffer [128]byte
	folded, match := around(buffer[:0], text, at, before, e)
	if e.known != "" {
		return match, string(folded) == e.known
	}
	if len(folded) == e.length && m.keys.tag(slices.Clone(folded)) == e.tag {
		return match, true
	}
	folded, match = around(buffer[:0], text, at, e.length-before+window, e)
	slices.Reverse(folded)
	return match, len(folded) == e.length && m.keys.tag(slices.Clone(folded)) == e.tag
}

// around appends up to e.length folded bytes of text, from that many before at.
func around(folded, text []byte, at, before int, e entry) ([]byte, Match) {
	start := skipBack(text, at, before)
	end := start
	for ; start >= 0 && end < len(text) && len(folded) < e.length; end++ {
		if c := folding[text[end]]; c != ignored {
			folded = append(folded, c)
		}
	}
	return folded, Match{start, end, e.id}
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

// sortMatches orders by start, then the longest first, and drops repeats.
func sortMatches(matches []Match) []Match {
	slices.SortFunc(matches, func(a, b Match) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End), cmp.Compare(a.ID, b.ID))
	})
	return slices.Compact(matches)
}

// Replace returns text with label(ID) in place of each match. Where matches
// overlap, the first one's label stands for them all.
func Replace(text []byte, matches []Match, label func(id int) string) []byte {
	replaced := make([]byte, 0, len(text))
	done := 0
	for _, match := range sortMatches(slices.Clone(matches)) {
		if match.Start >= done {
			replaced = append(append(replaced, text[done:match.Start]...), label(match.ID)...)
		}
		done = max(done, match.End)
	}
	return append(replaced, text[done:]...)
}
