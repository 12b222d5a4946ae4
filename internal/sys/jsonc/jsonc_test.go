package jsonc_test

import (
	"strings"
	"testing"

	"github.com/fwlog/fwlog/internal/sys/jsonc"
)

func TestAFileMayBeWideButNotDeep(t *testing.T) {
	const many = 20_000
	// A large project's bun.lock is such a file.
	if _, err := jsonc.Parse([]byte("[" + strings.Repeat(`["[",{},], // {`+"\n", many) + "]")); err != nil {
		t.Error(err)
	}
	for _, level := range []string{`[`, `{"a":`, `["]",`, `["\"]",`, `["\\",`, `["//",`, "[// ]\n", `[/* ] */`, `[/*/ ] */`, `[/* " */`} {
		if _, err := jsonc.Parse([]byte(strings.Repeat(level, many))); err == nil || !strings.Contains(err.Error(), "within one another") {
			t.Errorf("%q: got %.100v", level, err)
		}
	}
}
