package policy

import (
	"path"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/sys/term"
)

// QuietFor returns [Rule.Quiet] for the subject of one objection: the narrowest
// lines that would have let that call through. With no subject, the placeholder
// stays.
func (r Rule) QuietFor(subject string) string {
	for _, slot := range slots {
		before, after, found := strings.Cut(r.Quiet, `"`+slot.placeholder+`"`)
		if !found || subject == "" {
			continue
		}
		value, fits := slot.fill(subject)
		// A JSON string with no control characters is a TOML string.
		quoted, err := jsontext.AppendQuote(nil, value)
		if !fits || err != nil || term.Escape(subject) != subject || strings.HasSuffix(subject, "…") {
			return allowed(r.ID)
		}
		return before + string(quoted) + after
	}
	return r.Quiet
}

// Reach says how much more than one call in one project the lines of [Rule.QuietFor] let through.
func Reach(quiet string) string {
	switch {
	case strings.HasPrefix(quiet, "[rules]"):
		return "this turns the rule off in every project"
	case strings.HasPrefix(quiet, "[send]"):
		return "this allows everything that is sent there, from every project"
	}
	return "this holds in every project"
}

// slots are the placeholders of the catalogue. Each turns a subject into a
// value that matches it and nothing wider, if there is one.
var slots = []struct {
	placeholder string
	fill        func(subject string) (string, bool)
}{
	{"HOST", literal(parseHost)},
	{"DESTINATION", literal(parseDestination)},
	{"PACKAGE", literal(parseName)},
	{"LOOKALIKE", lookalikeOf},
	{"ADVISORY", advisoryOf},
	{"TOOL", literal(parseName)},
	{"PATH", func(subject string) (string, bool) {
		return subject, path.IsAbs(subject) && !strings.ContainsAny(subject, `*?[]{}\$`)
	}},
}

func literal[T any](parse func(string) (T, error)) func(string) (string, bool) {
	return func(subject string) (string, bool) {
		_, err := parse(subject)
		return subject, err == nil && !strings.ContainsAny(subject, "* ")
	}
}
