package vault

import "github.com/fwlog/fwlog/events"

// An Index finds values in text from their fingerprints alone. Any number of
// goroutines may call Find, but none while Add runs.
type Index struct {
	matcher matcher
}

// NewIndex returns an empty index for the fingerprints that f makes.
func (f *Fingerprinter) NewIndex() *Index { return &Index{matcher{keys: f}} }

// Add makes x report the value behind fingerprint as id.
func (x *Index) Add(id int, fingerprint events.Fingerprint) {
	for _, p := range x.matcher.keys.patterns(fingerprint) {
		x.matcher.add(entry{pattern: p, id: id})
	}
}

// Empty reports whether x has nothing to look for.
func (x *Index) Empty() bool { return x.matcher.longest == 0 }

// Reach is by how much the pieces of a long text must overlap, for a value that
// lies across two of them to be found.
func (x *Index) Reach() int {
	const growth = 8 // a byte takes up to seven when it is escaped twice
	return growth * x.matcher.longest
}

// Find returns the values in text, in any encoding, ordered by where they start.
//
// It decodes the text rather than look for encoded values, because fingerprints
// of a dozen encodings would together give a short value away.
func (x *Index) Find(text []byte) []Match {
	if x.Empty() || len(text) < x.matcher.shortest {
		return nil
	}
	var (
		found   []Match
		decoded []byte
	)
	new(viewer).each(text, func(v *view) {
		inView := len(found)
		found = x.matcher.match(found, v.text)
		for _, r := range radixes {
			for start, end := range r.runs(v.text, x.matcher.shortest) {
				if !v.isNew(start, end) {
					continue
				}
				for skip := range r.group {
					inRun := len(found)
					decoded = r.decode(decoded[:0], v.text[start:end], skip)
					found = x.matcher.match(found, decoded)
					r.locate(found[inRun:], v.text, start, end, skip)
				}
			}
		}
		v.locate(found[inView:])
	})
	return sortMatches(found)
}
