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

// compareMatches orders by start, then the longest first.
func compareMatches(a, b Match) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End), cmp.Compare(a.ID, b.ID))
}

func sortMatches(matches []Match) []Match {
	slices.SortFunc(matches, compareMatches)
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

// bitsetBits makes a bitset fit the processor's first cache.
const bitsetBits = 17

// A bitset holds hashes, with a few false ones.
type bitset [1 << bitsetBits / 64]uint64

func (b *bitset) add(hash uint32)      { b[hash/64%uint32(len(b))] |= 1 << (hash % 64) }
func (b *bitset) has(hash uint32) bool { return b[hash/64%uint32(len(b))]&(1<<(hash%64)) != 0 }
