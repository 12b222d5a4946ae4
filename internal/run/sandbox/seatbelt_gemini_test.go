package sandbox

import (
	"strings"
	"testing"
)

func TestGeminiSeatbelt(t *testing.T) {
	profile := GeminiSeatbelt("/Users/u/.fwlog", []string{"/Users/u"}, []string{`/Users/u/"x"`})
	// The last rule to match decides, so the order matters.
	rest := profile
	for _, rule := range []string{
		"(deny default)",
		`(allow file-write* (subpath "/Users/u"))`,
		`(deny file-write* (regex #"/\.gemini(/|$)")`,
		`(deny file-read* file-write* (subpath "/Users/u/.fwlog"))`,
		`(deny file-read* file-write* (subpath "/Users/u/\"x\""))`,
		`(allow network-outbound (remote unix-socket (literal "/Users/u/.fwlog/daemon.sock")))`,
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, rule); !found {
			t.Fatalf("%s is missing or out of order in:\n%s", rule, profile)
		}
	}
	if strings.Count(profile, "(") != strings.Count(profile, ")") {
		t.Errorf("the brackets do not match in:\n%s", profile)
	}
}
