package policy

import (
	"path"
	"strings"
	"testing"
)

// checkCovers holds every pair of patterns against every subject.
func checkCovers[P any](t *testing.T, patterns []P, subjects []string, covers func(outer, inner P) bool, matches func(P, string) bool) {
	t.Helper()
	matched := make([][]bool, len(patterns))
	for i, pattern := range patterns {
		for _, subject := range subjects {
			matched[i] = append(matched[i], matches(pattern, subject))
		}
	}
	for o, outer := range patterns {
		for i, inner := range patterns {
			covered := covers(outer, inner)
			if o == i && !covered {
				t.Errorf("%v does not cover itself", outer)
			}
			for s := 0; covered && s < len(subjects); s++ {
				if matched[i][s] && !matched[o][s] {
					t.Errorf("%v is said to cover %v, but misses %s", outer, inner, subjects[s])
					break
				}
			}
		}
	}
}

// joined returns each of firsts with each of seconds after it.
func joined(firsts []string, seconds string) (all []string) {
	for _, first := range firsts {
		for second := range strings.SplitSeq(seconds, " ") {
			all = append(all, first+second)
		}
	}
	return all
}

func TestAGlobThatCoversAnotherMatchesAllThatItDoes(t *testing.T) {
	t.Parallel()
	globs := joined(joined([]string{"", "~/", "../"}, `a A * ** a* *b ? [ab] [^a] {a,b} {a,b/a} {,a}b \*`), " /b /* /** /**/b /*/**")
	globs = append(globs, "/", "/*", "/**", "/h", "~", ".", "..")
	files := joined(joined([]string{"/", "/h/", "/h/w/"}, " a A b ab *"), " /a /b /a/b /a/a/b")
	for i, file := range files {
		files[i] = path.Clean(file)
	}
	in := roots{"/h", "/h/w"}
	checkCovers(t, globs, files, func(outer, inner string) bool { return pathSet{outer}.covers(inner) },
		func(glob, file string) bool { return pathSet{glob}.has(file, in) })
	checkCovers(t, globs, files, func(outer, inner string) bool { return pathSet{outer}.coversInAnyCase(inner) },
		func(glob, file string) bool { return pathSet{glob}.hasInAnyCase(file, in) })
}

func TestAHostThatCoversAnotherMatchesAllThatItDoes(t *testing.T) {
	t.Parallel()
	names := joined([]string{"", "www.", "www.www.", "b.", "www.b.", "b.www."}, "a.example ba.example")
	patterns := []hostPattern{{port: "*", subdomains: true}}
	for _, text := range joined(joined([]string{"", "*."}, strings.Join(names, " ")), " :8443 :*") {
		pattern, err := parseHost(text)
		if err != nil {
			t.Fatal(err)
		}
		patterns = append(patterns, pattern)
	}
	checkCovers(t, patterns, joined(names, " :8443 :1"), hostPattern.covers, hostPattern.matches)
	for _, a := range patterns[1:] {
		for _, b := range patterns[1:] {
			for _, host := range names {
				if a.matches(host) && b.matches(host) && !a.overlaps(b) {
					t.Errorf("%v and %v share %s", a, b, host)
				}
			}
		}
	}
}
