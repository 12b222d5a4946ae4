package query

import (
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// A sheet is labelled values, one under the other.
type sheet struct {
	strings.Builder
	screen term.Screen
}

// field writes a value that may have several lines, or nothing for an empty one.
func (s *sheet) field(label string, style term.Style, value string) {
	const labelWidth = 10
	for line := range strings.Lines(value) {
		line = term.Escape(strings.TrimSuffix(line, "\n"))
		fmt.Fprintf(s, "%s%s\n", s.screen.Paint(term.Dim, term.Pad(label, labelWidth)), s.screen.Paint(style, line))
		label = ""
	}
}

// WriteEvent writes all that an event says, for a person. result may be nil.
func WriteEvent(w io.Writer, screen term.Screen, row Row, result *Row) error {
	s := &sheet{screen: screen}
	s.field("event", term.Bold, fmt.Sprintf("%d, %s", row.Seq, term.Escape(string(row.Type))))
	if row.Unsealed {
		s.field("unsealed", term.Yellow, "nothing vouches for this event of a copy: a thief of the log key could have written it")
	}
	s.field("time", term.Plain, row.Time.Local().Format("2006-01-02 15:04:05.000 MST"))
	s.field("id", term.Plain, row.ID.String())
	s.field("session", term.Plain, term.Escape(row.Session))
	s.field("agent", term.Plain, term.Escape(row.Agent))
	s.field("tool", term.Plain, term.Escape(row.Tool))
	s.field("call", term.Plain, term.Escape(row.Call))
	if row.Type == events.TypeDecision {
		s.decision(row, result)
	} else {
		s.field("summary", term.Plain, Describe(row.Event))
		s.field("detail", term.Plain, Indent(row.Record.Detail))
	}
	_, err := io.WriteString(w, s.String())
	return err
}

func (s *sheet) decision(row Row, result *Row) {
	s.field("command", term.Bold, Describe(row.Event))
	decision, _ := row.Detail.(*events.Decision)
	if decision == nil {
		decision = new(events.Decision)
	}
	s.field("folder", term.Plain, term.Escape(decision.Dir))
	s.field("subagent", term.Plain, term.Escape(decision.Subagent))

	verdict := string(row.Verdict)
	if !row.Enforced {
		verdict += ", recorded but not enforced"
	}
	if decision.Approval != 0 {
		verdict += fmt.Sprintf(", by the approval in event %d", decision.Approval)
	}
	s.field("verdict", VerdictStyle(row.Leaf), verdict)
	s.field("rules", term.Plain, lines(Reasons(row.Event), DescribeReason))
	fate := row.Fate.String()
	if result != nil {
		fate += fmt.Sprintf(" (event %d): %s", result.Seq, term.Escape(Describe(result.Event)))
	}
	s.field("fate", term.Plain, fate)
	taint := TaintOf(row)
	s.field("untrusted", term.Magenta, term.Escape(taint.Untrusted))
	s.field("sensitive", term.Magenta, term.Escape(taint.Sensitive))
	s.field("effects", term.Plain, lines(decision.Effects, func(e events.Effect) string {
		what, note := DescribeEffect(e)
		return string(e.Kind) + after(" ", what) + after("; ", note)
	}))
	if saved := decision.Saved; !saved.List.IsZero() {
		text := fmt.Sprintf("%s copied (%s)", term.Count(saved.Files, "file"), term.Size(saved.Bytes))
		if saved.Missed > 0 {
			text += ", and " + term.Number(saved.Missed) + " not"
		}
		s.field("saved", term.Plain, fmt.Sprintf("%s; fwlog undo %d", text, row.Seq))
	}
	if !row.Policy.IsZero() {
		s.field("policy", term.Plain, row.Policy.String())
	}
	if len(row.Rules) > 0 {
		s.field("why", term.Dim, fmt.Sprintf("fwlog explain %d", row.Seq))
	}
}

// DescribeReason says what a rule objected to.
func DescribeReason(r events.Reason) string {
	rule, _ := policy.Lookup(r.Rule)
	text := phrase(r.Rule+after(", as it ", rule.Reason), r.Subject)
	if r.Cause != 0 {
		text += fmt.Sprintf(" (after event %d)", r.Cause)
	}
	return text
}

func lines[T any](items []T, describe func(T) string) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString(term.Escape(describe(item)) + "\n")
	}
	return text.String()
}

// Indent lays out one part of a record for reading.
func Indent(stored []byte) string {
	value := jsontext.Value(stored).Clone()
	if value.Indent(jsontext.WithIndent("  ")) != nil {
		return string(stored)
	}
	return string(value)
}
