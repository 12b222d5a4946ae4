package policy

import "testing"

func TestHostPatterns(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		pattern, host   string
		allowed, denied bool
	}{
		{"a.example", "a.example", true, true},
		{"a.example", "www.a.example", true, true},
		{"a.example", "b.a.example", false, true},
		{"a.example", "a.example:8443", false, true},
		{"a.example", "nota.example", false, false},
		{"a.example", "a.example.evil.example", false, false},
		{"a.example:443", "a.example", true, true},
		{"a.example:8443", "a.example", false, false},
		{"a.example:8443", "a.example:8443", true, true},
		{"a.example:*", "a.example:1", true, true},
		{"*.a.example", "c.b.a.example", true, true},
		{"[2001:db8::1]", "[2001:db8::1]:81", false, true},
		{"*", "any.example:1", true, true},
		{"*", "", false, false},
	} {
		p := mustParse(t, "hosts = {allow = '"+c.pattern+"', deny = '"+c.pattern+"'}")
		if allowed, denied := p.allowedHosts.has(c.host), p.deniedHosts.has(c.host); allowed != c.allowed || denied != c.denied {
			t.Errorf("%s against %q: allowed %t, denied %t", c.pattern, c.host, allowed, denied)
		}
	}
}

func TestPathPatterns(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		pattern, file string
		want          bool
	}{
		{"~/notes", "/home/u/notes/a/b", true},
		{"$HOME/notes/", "/home/u/notes", true},
		{"~/notes", "/home/u/notes2", false},
		{"~", "/home/u/x", true},
		{"~", "/home/user/x", false},
		{"vendor", "/home/u/[app]/vendor/x.go", true},
		{"./docs/*.md", "/home/u/[app]/docs/a.md", true},
		{"*.pem", "/home/u/[app]/a/b/c.pem", true},
		{"*.pem", "/etc/c.pem", false},
		{"../lib", "/home/u/lib/x", true},
		{"/srv/**/data", "/srv/a/b/data/x", true},
		{"/", "/etc/x", true},
		{"/", "", false},
	} {
		set := mustParse(t, "paths.deny = '"+c.pattern+"'").deniedPaths
		if got := set.has(c.file, roots{"/home/u", "/home/u/[app]"}); got != c.want {
			t.Errorf("%s against %q = %t", c.pattern, c.file, got)
		}
	}
}

func TestSameRepository(t *testing.T) {
	t.Parallel()
	for address, want := range map[string]bool{
		"https://git.example/Team/project.git":        true,
		"git@git.example:team/project.git":            true,
		"ssh://git@git.example:2222/team/project.git": true,
		"https://git.example/team/other":              false,
		"https://evil.example/team/project":           false,
		"":                                            false,
	} {
		if got := sameRepository(address, "git.example/team/project"); got != want {
			t.Errorf("%q: %t", address, got)
		}
	}
}
