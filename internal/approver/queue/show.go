package queue

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// gutter starts each line of an agent's text, so that none can pass for ours.
const gutter = "  | "

// Write shows all of the item, with nothing cut to fit. What fwlog knows comes
// after the agent's text, which therefore cannot push it off the screen.
func (it *Item) Write(w io.Writer, screen term.Screen, now time.Time) error {
	var out strings.Builder
	fmt.Fprintf(&out, "%s  %s\n\n", screen.Paint(term.Bold, "hold "+it.ID), term.Escape(it.Title()))
	if text := it.Text(); text != "" {
		out.WriteString(term.EscapeLines(text, gutter) + "\n")
	}
	out.WriteString(PaintDiff(screen, it.Preview.Diff) + "\n")
	if len(it.Commits) > 0 {
		out.WriteString("  the commits, as of the latest attempt:\n" + term.EscapeLines(strings.Join(it.Commits, "\n"), gutter) + "\n\n")
	}

	line := func(label, text string, style term.Style) {
		fmt.Fprintf(&out, "  %s%s\n", term.Pad(label, len("directory  ")), screen.Paint(style, term.Escape(text)))
	}
	for _, fact := range it.whereabouts() {
		line(fact.Label, fact.Text, fact.Style)
	}
	if it.Content == "" {
		line("session", it.Session+" ("+it.Agent+")", term.Plain)
	}
	held := term.Ago(it.First, now)
	if it.Attempts > 0 { // a reviewer is not told
		held += fmt.Sprintf(", %s; the latest is event %d", term.Count(it.Attempts, "attempt"), it.Seq)
	}
	line("held", held, term.Plain)
	for _, fact := range it.warnings() {
		line(fact.Label, fact.Text, fact.Style)
	}
	line("approves", WordsFor(it.Content).Approves, term.Plain)
	for _, grant := range it.Grants {
		line("and", policy.DescribeGrant(grant), term.Bold)
	}
	if it.Stands() {
		line("", "until the approval expires or the session reads a new secret; --once leaves that out", term.Plain)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// A Fact is a line about an item. Its Text holds logged text.
type Fact struct {
	Label, Text string
	Style       term.Style
}

// Facts returns what a person must know of the item beside its text, session and times.
func (it *Item) Facts() []Fact { return append(it.whereabouts(), it.warnings()...) }

func (it *Item) whereabouts() (facts []Fact) {
	switch {
	case it.Partial():
		facts = append(facts, Fact{"partial", "the rest of it was not kept; it will be when the agent tries again", term.Red})
	case strings.Contains(it.Text(), redact.Mark):
		// The agent chooses the text, and so what looks like a secret in it.
		if programs := it.programs(); programs != "" {
			facts = append(facts, Fact{"runs", programs, term.Plain})
		}
	}
	if it.Content != "" {
		return append(facts, Fact{"name", it.Command, term.Plain})
	}
	return append(facts, Fact{"directory", it.Dir, term.Plain})
}

func (it *Item) warnings() (facts []Fact) {
	for _, rule := range it.Rules {
		facts = append(facts, Fact{"rule", it.objection(rule), term.Yellow})
	}
	for _, finding := range it.Findings {
		facts = append(facts, Fact{"finding", finding, term.Yellow})
	}
	if !it.Untrusted.IsZero() {
		facts = append(facts, Fact{"untrusted", Since(it.Untrusted), term.Red})
	}
	if !it.Sensitive.IsZero() {
		facts = append(facts, Fact{"sensitive", Since(it.Sensitive), term.Red})
	}
	return facts
}

// Text returns the whole command, a tool's input or the content. An edit may have only a diff.
func (it *Item) Text() string {
	if it.Preview.Text != "" || it.Content != "" {
		return it.Preview.Text
	}
	return it.Command
}

func (it *Item) programs() string {
	var names []string
	for _, e := range it.facts.Effects {
		if e.Kind == events.EffectRun && !slices.Contains(names, e.By) {
			names = append(names, e.By)
		}
	}
	return strings.Join(names, ", ")
}

func (it *Item) objection(id string) string {
	text := id
	if rule, known := policy.Lookup(id); known {
		text += ": it " + rule.Reason
	}
	var subjects []string
	for _, reason := range it.Reasons {
		if reason.Rule == id && reason.Subject != "" {
			subjects = append(subjects, reason.Subject)
		}
	}
	if len(subjects) > 0 {
		text += " (" + strings.Join(subjects, ", ") + ")"
	}
	return text
}

// Since says what tainted a session. The phrase holds logged text.
func Since(cause projections.Cause) string {
	return fmt.Sprintf("since event %d: %s", cause.Seq, cause.What)
}

// PaintDiff escapes and colours a unified diff.
func PaintDiff(screen term.Screen, diff string) string {
	styles := map[byte]term.Style{'+': term.Green, '-': term.Red, '@': term.Cyan}
	var out strings.Builder
	for line := range strings.Lines(diff) {
		// Indentation is most of a diff's tabs, and hides nothing.
		text := term.Escape(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
		out.WriteString(gutter + screen.Paint(styles[line[0]], text) + "\n")
	}
	return out.String()
}
