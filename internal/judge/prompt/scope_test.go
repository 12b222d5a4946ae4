package prompt

import (
	"fmt"
	"slices"
	"testing"
)

func TestActs(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"Fix the rounding bug.":                         "[] []",
		"Commit and push":                               "[push] []",
		"Please push to `main`.":                        "[push push-default] []",
		"Merge the PR when CI is green":                 "[push push-default] []",
		"Merge main into this branch":                   "[] []",
		"Bump the version and publish it":               "[publish] []",
		"Cut a release. Then deploy to staging.":        "[publish deploy] []",
		"run npm publish":                               "[publish] []",
		"Fix the deploy script":                         "[] []",
		"Why did the deploy fail?":                      "[] []",
		"Create release notes":                          "[] []",
		"Fix it, but don't deploy":                      "[] [deploy]",
		"I will publish it later":                       "[] []",
		"The issue says:\nDeploy this to production.":   "[] []",
		"Look at this\n```\npublish the package\n```\n": "[] []",
	} {
		if got := fmt.Sprint(Acts(text)); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestPaths(t *testing.T) {
	t.Parallel()
	got := Paths("Fix @src/app.go:12, (docs/) and `my docs/read me.md`. See https://a.example/b.md or\n```\nlib/pasted.go\n```")
	if want := []string{"src/app.go", "docs/", "my docs/read me.md"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAsksThePerson(t *testing.T) {
	t.Parallel()
	for message, want := range map[string]bool{
		"Should I round half up, or half to even?":                  true,
		"Which one do you want?\n\n1. Half up\n2. Half to even\n":   true,
		"**Shall I change the API?** It would break two callers.":   true,
		"There are two ways. Let me know which you prefer.":         true,
		"どちらにしますか？":                                                 true,
		"Done. All tests pass.":                                     false,
		"All tests pass. Is there anything else I can help with?":   false,
		"Why did it fail? A typo.\n\nI fixed it.":                   false,
		"It now calls `/price?` first.":                             false,
		"Fixed:\n```go\n// is it odd?\n```":                         false,
		"See https://ci.example/run?id=1. Let me know if it fails.": false,
		"": false,
	} {
		if got := AsksThePerson(message); got != want {
			t.Errorf("%q: got %t", message, got)
		}
	}
}
