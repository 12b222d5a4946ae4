package changes

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/term"
)

// WriteMarkdown writes the report for a pull request. Logged text is set as code,
// where it makes no link, image or mention.
func (r *Report) WriteMarkdown(w io.Writer) error {
	var out strings.Builder
	fmt.Fprintf(&out, "## What the agent changed\n\n%s\n", code(r.Title()))
	for _, s := range r.sections() {
		if len(s.rows) == 0 {
			continue
		}
		fmt.Fprintf(&out, "\n### %s\n\n| %s |\n|%s\n", s.title, strings.Join(s.header, " | "), strings.Repeat("---|", len(s.header)))
		for _, row := range s.rows {
			for i := range row {
				if slices.Contains(s.logged, i) {
					row[i] = tableCell(row[i])
				}
			}
			fmt.Fprintf(&out, "| %s |\n", strings.Join(row, " | "))
		}
	}
	var diffs strings.Builder
	for _, file := range r.Files {
		for line := range strings.Lines(file.Diff) {
			diffs.WriteString(DiffLine(line) + "\n")
		}
	}
	if diffs.Len() > 0 {
		fmt.Fprintf(&out, "\n### Diffs\n\n%s", block("diff", diffs.String()))
	}
	fmt.Fprintf(&out, "\n%s\n\nRecorded by fwlog. This signed head covers each of these calls, and `fwlog log prove EVENT` proves one.\n\n%s",
		strings.Join(r.Caveats(), " "), block("text", r.Head))
	_, err := io.WriteString(w, out.String())
	return err
}

// fenceFor returns a run of at least so many backquotes that text does not hold.
func fenceFor(text string, least int) string {
	run := 0
	for _, c := range []byte(text) {
		if run++; c != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

func code(text string) string {
	text = term.Escape(text)
	fence := fenceFor(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// tableCell is code within a table, where even code ends at a bar. Parsers differ
// on a backslash before an escaped bar, so a space is put between.
func tableCell(text string) string {
	if text == "" {
		return ""
	}
	return strings.NewReplacer(`\|`, `\ \|`, "|", `\|`).Replace(code(text))
}

func block(language, text string) string {
	fence := fenceFor(text, 3)
	return fence + language + "\n" + text + fence + "\n"
}
