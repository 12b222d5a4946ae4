package packages

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// isVersion reports whether text names one version. To npm, "1.2" is a range.
func (e Ecosystem) isVersion(text string) bool {
	switch e {
	case PyPI:
		return pythonVersion.MatchString(text)
	case RubyGems:
		return gemVersion.MatchString(text)
	}
	return semver.IsValid(withV(text)) && strings.Count(text, ".") >= 2
}

// compare orders two versions as the ecosystem does. Both must pass [Ecosystem.isVersion].
func (e Ecosystem) compare(a, b string) int {
	switch e {
	case PyPI:
		return slices.CompareFunc(pythonParts(a), pythonParts(b), compareSegments)
	case RubyGems:
		return compareSegments(gemSegments(a), gemSegments(b))
	}
	return semver.Compare(withV(a), withV(b))
}

func withV(version string) string { return "v" + strings.TrimPrefix(version, "v") }

// compareSegments orders lists of numbers and words. A word comes before any
// number, and the shorter list is filled with zeros.
func compareSegments(a, b []string) int {
	at := func(list []string, i int) string {
		if i < len(list) {
			return list[i]
		}
		return "0"
	}
	for i := range max(len(a), len(b)) {
		if order := compareSegment(at(a, i), at(b, i)); order != 0 {
			return order
		}
	}
	return 0
}

func compareSegment(a, b string) int {
	switch {
	case isWord(a) && isWord(b):
		return cmp.Compare(a, b)
	case isWord(a):
		return -1
	case isWord(b):
		return 1
	}
	// A number may be too long for any integer.
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func isWord(segment string) bool { return segment != "" && segment[0] > '9' }

// pythonVersion is the grammar of PEP 440.
var pythonVersion = lazyregexp.New(`(?i)^v?(?:(\d+)!)?(\d+(?:\.\d+)*)` +
	`(?:[-_.]?(alpha|a|beta|b|preview|pre|rc|c)[-_.]?(\d*))?` +
	`(-(\d+)|[-_.]?(?:post|rev|r)[-_.]?(\d*))?` +
	`([-_.]?dev[-_.]?(\d*))?(?:\+[a-z0-9._-]+)?$`)

// pythonParts returns what PEP 440 orders by, in turn. It leaves out a local
// label, since that marks a build of the same release.
func pythonParts(version string) [][]string {
	m := pythonVersion.FindStringSubmatch(strings.ToLower(version))
	epoch, release, phase, hasPost, hasDev := m[1], m[2], m[3], m[5] != "", m[8] != ""
	pre, post, dev := []string{"4"}, []string{"0"}, []string{"1"}
	switch {
	case phase == "" && hasDev && !hasPost:
		pre = []string{"0"}
	case phase == "":
	case phase[0] == 'a':
		pre = []string{"1", m[4]}
	case phase[0] == 'b':
		pre = []string{"2", m[4]}
	default:
		pre = []string{"3", m[4]}
	}
	if hasPost {
		post = []string{"1", m[6] + m[7]}
	}
	if hasDev {
		dev = []string{"0", m[9]}
	}
	return [][]string{{epoch}, strings.Split(release, "."), pre, post, dev}
}

var (
	gemVersion = lazyregexp.New(`^\d+(?:[.-][0-9A-Za-z]+)*$`)
	gemSegment = lazyregexp.New(`\d+|[A-Za-z]+`)
)

// gemSegments splits a version as Gem::Version does, for which 1.0.a equals 1.a.
func gemSegments(version string) []string {
	segments := gemSegment.FindAllString(strings.ReplaceAll(version, "-", ".pre."), -1)
	for at := slices.IndexFunc(segments, isWord); at > 0 && strings.Trim(segments[at-1], "0") == ""; at-- {
		segments = slices.Delete(segments, at-1, at)
	}
	return segments
}
