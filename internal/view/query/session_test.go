package query

import (
	"strings"
	"testing"
)

func TestFindSession(t *testing.T) {
	ids := []string{"AbCd-1234", "ef", "ef-1", "Gh-1", "gh-2"}
	for name, want := range map[string]string{
		"AbCd-1234": "AbCd-1234", "abcd": "AbCd-1234", " ABCD-1234 ": "AbCd-1234",
		"ef": "ef", "ef ": "ef", "Gh": "Gh-1", "gh": "gh-2",
		"GH": "2 sessions begin", "e": "2 sessions begin", "x": "no session", "": "no session", " ": "no session",
	} {
		got, err := FindSession(ids, name)
		if err == nil && got != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %q, %v; want %s", name, got, err, want)
		}
	}
}
