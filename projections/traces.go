package projections

import (
	"hash/crc32"
	"slices"

	"github.com/fwlog/fwlog/events"
)

// A PathSet holds paths by their checksums, since a log keeps one for each of
// thousands of sessions. Once in millions of times it has a path that was never added.
type PathSet []uint32

// Has reports whether path was added to the set.
func (s PathSet) Has(path string) bool {
	_, found := slices.BinarySearch(s, crc32.ChecksumIEEE([]byte(path)))
	return found
}

// Len returns the number of paths in the set.
func (s PathSet) Len() int { return len(s) }

// add reports whether the checksum is new to the set.
func (s *PathSet) add(sum uint32) bool {
	at, found := slices.BinarySearch(*s, sum)
	if !found {
		*s = slices.Insert(*s, at, sum)
	}
	return !found
}

func (s *PathSet) remove(sums PathSet) {
	*s = slices.DeleteFunc(*s, func(sum uint32) bool {
		_, found := slices.BinarySearch(sums, sum)
		return found
	})
}

// FilesChanged counts the paths that the session's calls wrote or deleted.
func (s *Session) FilesChanged() int { return s.Wrote.Len() - s.Unconfirmed.Len() }

// maxLinks is what some fifty searches list. An older link is asked about.
const maxLinks = 500

// trace notes what later calls need to know of one that may run. It does not wait
// for the person's answer, since a parallel call may rely on it first. yes is
// nil unless the person is asked.
func (s *Session) trace(facts *events.Facts, yes *Yes) {
	var wrote PathSet
	if !facts.Schedules.IsZero() {
		s.Scheduled = with(s.Scheduled, facts.Schedules)
	}
	for _, e := range facts.Effects {
		if (e.Kind == events.EffectWrite || e.Kind == events.EffectDelete) && e.Path != "" && e.By != "mkdir" {
			sum := crc32.ChecksumIEEE([]byte(e.Path))
			if wrote.add(sum); s.Wrote.add(sum) {
				s.Unconfirmed.add(sum)
			}
		}
		if _, known := s.Manifests[e.Path]; !known && e.Has(events.TraitManifest) {
			put(&s.Manifests, e.Path, e.Listed)
		}
		if e.Has(events.TraitNavigates) {
			s.Page = e.Host
		}
	}
	if yes != nil {
		yes.Wrote = wrote
	} else {
		s.Unconfirmed.remove(wrote)
	}
}

func (s *Session) traceResult(result *events.Result) {
	for _, link := range result.Links {
		s.Links = newest(with(s.Links, link), maxLinks)
	}
	if result.Page != "" {
		s.Page = result.Page
	}
}
