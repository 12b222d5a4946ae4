package feed

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

// A Format writes an event as one line of JSON, without the newline.
type Format func(query.Row) ([]byte, error)

// JSON is the format of 'fwlog tail --json'.
func JSON(row query.Row) ([]byte, error) { return marshal(row) }

func marshal[T any](v T) ([]byte, error) { return json.Marshal(v, jsontext.AllowInvalidUTF8(true)) }

// eventID is the same each time that an event is delivered, and no other's.
func eventID(row query.Row) string { return fmt.Sprintf("%s/%d", row.Origin, row.Seq) }

// maxText is the width at which logged text is cut, where it is only for showing.
const maxText = 1000

// plain returns logged text as one short line that is safe to show.
func plain(text string) string {
	// Marks that take no width could make a line of any length.
	text = term.Escape(text)
	return term.Truncate(strings.ToValidUTF8(text[:min(len(text), 8*maxText)], ""), maxText)
}

// summary says what happened, for a person.
func summary(row query.Row) string {
	what := string(row.Type)
	if row.IsCall() {
		what = strings.TrimSpace(cmp.Or(query.VerdictWord(row.Leaf), what) + " " + row.Tool)
	}
	if len(row.Rules) > 0 {
		what += " [" + strings.Join(row.Rules, ", ") + "]"
	}
	return plain(what + ": " + query.Describe(row.Event))
}

// A severity has the values of OCSF's severity_id.
type severity int

const (
	informational severity = iota + 1
	low
	medium
	high
)

func severityOf(e events.Event) severity {
	switch {
	case query.Alarming(e):
		return high
	case e.Enforced && e.Verdict.Stricter(events.Ask), e.Type == events.TypeErase:
		return medium
	case e.Verdict.Stricter(events.Allow):
		return low
	}
	return informational
}

func (s severity) String() string {
	return [...]string{informational: "Informational", low: "Low", medium: "Medium", high: "High"}[s]
}

// A field is a fact about an event that a sink passes on beside its JSON.
type field struct{ name, value string }

// fields are the same for every event. One that does not apply is empty.
func fields(row query.Row) []field {
	var enforced string
	if row.Type == events.TypeDecision {
		enforced = fmt.Sprint(row.Enforced)
	}
	return []field{
		{"type", string(row.Type)},
		{"session", row.Session},
		{"agent", row.Agent},
		{"tool", row.Tool},
		{"verdict", string(row.Verdict)},
		{"enforced", enforced},
		{"rules", strings.Join(row.Rules, ",")},
		{"summary", summary(row)},
	}
}
