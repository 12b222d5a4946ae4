package policy

import (
	"cmp"
	_ "embed"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// Template is a first policy.toml. It explains every key and sets none.
//
//go:embed template.toml
var Template string

// WithShadow returns text with mode = "shadow", and all else as it was. The
// empty text stands for the [Template].
func WithShadow(text string) (string, error) { return withMode(cmp.Or(text, Template), true) }

// WithoutShadow returns text with its verdicts enforced, and all else as it was.
func WithoutShadow(text string) (string, error) { return withMode(text, false) }

func withMode(text string, shadow bool) (string, error) {
	if p, err := Parse(text); err != nil || p.shadow == shadow {
		return text, err
	}
	mode := `"enforce"`
	if shadow {
		mode = `"shadow"`
	}
	body := asRead(text)
	entries, _ := readDocument(body) // it has just parsed
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.key == "mode" }); i >= 0 {
		raw := entries[i].raw
		return body[:raw.Offset] + mode + body[raw.Offset+raw.Length:], nil
	}
	// The template's own line is the natural place, while no table begins above it.
	before, after, found := strings.Cut(body, "\n# mode = \"enforce\"")
	if found && (len(entries) == 0 || entries[0].line > strings.Count(before, "\n")+1) {
		return before + "\nmode = " + mode + after, nil
	}
	newline := "\n"
	if strings.Contains(body, "\r\n") {
		newline = "\r\n"
	}
	return "mode = " + mode + newline + body, nil
}

// CheckRecordable refuses a text that holds a recognisable secret, since a
// policy goes into the log as it is. It is apart from [Parse] so that a policy
// already in the log stays readable when more kinds of secret are recognised.
func CheckRecordable(text string) error {
	if fault := findSecret(text); fault != nil {
		return fault
	}
	return nil
}

func findSecret(text string) *Error {
	secrets := redact.Find(text)
	if len(secrets) == 0 {
		return nil
	}
	before, _, _ := strings.Cut(text, secrets[0].Value)
	return &Error{
		Line:    strings.Count(before, "\n") + 1,
		Problem: "this line holds a secret (" + secrets[0].Kind + "), and a policy is copied into the log; move it into a script",
	}
}

// asRead returns a text from the log as its file reads today. Logs of v0.1.0 hold
// a policy with the byte-order mark that it was saved with.
func asRead(text string) string { return strings.TrimPrefix(text, textfile.Mark) }
