package effect

import (
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// applyDiffs notes the files that the unified diffs in some files, or else on the
// command's input, would change.
func (c *command) applyDiffs(files []shell.Value) {
	diffs := []shell.Value{c.input()}
	for _, file := range files {
		diffs = append(diffs, c.settingsAt(c.places().Locate(c.dir, file.Text)))
	}
	names := []shell.Value{shell.Text(someFile)}
	for line := range strings.Lines(shell.Join(diffs, "\n").Text) {
		if !hasAnyPrefix(line, "+++ ---") || len(line) < 5 || line[3] != ' ' {
			continue
		}
		name, _, _ := strings.Cut(strings.TrimSpace(line[4:]), "\t")
		if hasAnyPrefix(name, "a/ b/") {
			name = name[len("a/"):]
		}
		// Only what is more than an ordinary file needs naming.
		if c.places().Locate(c.dir, name).Role != "" {
			names = append(names, shell.Text(name))
		}
	}
	c.editInPlace(names)
}
