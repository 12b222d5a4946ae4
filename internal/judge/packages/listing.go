package packages

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A Listing is what one advisory says of one package.
type Listing struct {
	Advisory string `json:"id"`
	// All is set when every version is malicious. The other fields are then left out.
	All       bool      `json:"all,omitzero"`
	Versions  []string  `json:"versions,omitempty"`
	Ranges    []Range   `json:"ranges,omitempty"`
	Published time.Time `json:"published,omitzero"`
}

// A Range is the events of one of OSV's ranges, in any order.
type Range []Event

// An Event has one of its fields set.
type Event struct {
	Introduced   string `json:"introduced,omitzero"`
	Fixed        string `json:"fixed,omitzero"`
	LastAffected string `json:"last_affected,omitzero"`
	Limit        string `json:"limit,omitzero"`
}

// A Verdict is what a listing means for a package.
type Verdict int

// The verdicts, from the mildest.
const (
	Unaffected Verdict = iota
	// Possible means that some versions are malicious, and the one that would be installed may be.
	Possible
	Malicious
)

// takedownTime is for how long a hijacked release of a well-known package is
// feared to be on offer. After that, its newest version is taken to be sound.
const takedownTime = 14 * 24 * time.Hour

func (l Listing) verdict(p Package, now time.Time) Verdict {
	e := p.Ecosystem
	switch {
	case l.All:
		return Malicious
	case len(l.Versions)+len(l.Ranges) == 0:
		return Possible // it names commits, or nothing
	case p.Version == "":
		return l.verdictOnUnknownVersion(p, now)
	case slices.ContainsFunc(l.Versions, func(v string) bool { return v == p.Version || e.isVersion(v) && e.compare(v, p.Version) == 0 }):
		return Malicious
	}
	verdict := Unaffected
	for _, r := range l.Ranges {
		verdict = max(verdict, r.verdict(e, func(bound string) int { return e.compare(p.Version, bound) }))
	}
	return verdict
}

func (l Listing) verdictOnUnknownVersion(p Package, now time.Time) Verdict {
	newest := Unaffected
	for _, r := range l.Ranges {
		newest = max(newest, r.verdict(p.Ecosystem, func(string) int { return 1 }))
	}
	switch {
	case newest == Malicious && !p.Range:
		return Malicious
	case newest == Unaffected && !l.Published.IsZero() && now.Sub(l.Published) > takedownTime && isWellKnown(p):
		return Unaffected
	}
	return Possible
}

// IsAll reports whether the range holds every version.
func (r Range) IsAll() bool { return len(r) == 1 && isFirst(r[0].Introduced) }

// isFirst reports whether a bound stands for the first of all versions. RustSec writes "0.0.0-0".
func isFirst(bound string) bool { return bound == "0" || bound == "0.0.0-0" }

// verdict evaluates the range as OSV's schema says. against compares the version
// in question with a bound.
func (r Range) verdict(e Ecosystem, against func(bound string) int) Verdict {
	var changes []Event
	var affected, limited, belowLimit bool
	for _, event := range r {
		switch bound := event.bound(); {
		case isFirst(event.Introduced):
			affected = true
		case strings.Contains(event.Limit, "*"):
			belowLimit = true
		case !e.isVersion(bound):
			return Possible
		case event.Limit != "":
			limited, belowLimit = true, belowLimit || against(bound) < 0
		default:
			changes = append(changes, event)
		}
	}
	slices.SortStableFunc(changes, func(a, b Event) int { return e.compare(a.bound(), b.bound()) })
	for _, event := range changes {
		if order := against(event.bound()); order > 0 || order == 0 && event.LastAffected == "" {
			affected = event.Introduced != ""
		}
	}
	if affected && (belowLimit || !limited) {
		return Malicious
	}
	return Unaffected
}

func (e Event) bound() string { return cmp.Or(e.Introduced, e.Fixed, e.LastAffected, e.Limit) }
