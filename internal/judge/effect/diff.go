package effect

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// applyDiffs notes the files that the unified diffs in some files, or else on the
// command's input, would change.
func (c *command) applyDiffs(files []shell.Value) {
	diffs := []shell.Value{c.input()}
	for _, file := range files {
		for _, p := range c.locate(file, c.places().Locate) {
			diffs = append(diffs, c.settingsAt(p))
		}
	}
	if piped := c.input(); !piped.Known() {
		for _, file := range c.shell.Files(piped.Flow) {
			diffs = append(diffs, c.settingsAt(c.places().Locate("/", file)))
		}
	}
	names := []shell.Value{shell.Text(someFile)}
	for _, diff := range diffs {
		for line := range strings.Lines(diff.Text) {
			// An absolute name is usually stripped down, so it counts only if it matters.
			if name := changedBy(line); name != "" && (filepath.IsLocal(name) || c.places().Locate(c.dir, name).Role != "") {
				names = append(names, shell.Text(name))
			}
		}
	}
	c.editInPlace(names)
}

// changedBy returns the file that a line of a diff names, or "".
func changedBy(line string) string {
	for _, header := range []string{"+++ ", "--- ", "rename from ", "rename to ", "copy to "} {
		name, found := strings.CutPrefix(line, header)
		if !found {
			continue
		}
		name, _, _ = strings.Cut(strings.TrimSpace(name), "\t")
		if unquoted, err := strconv.Unquote(name); err == nil {
			name = unquoted
		}
		if len(header) == len("+++ ") && hasAnyPrefix(name, "a/ b/") {
			return name[len("a/"):]
		}
		return name
	}
	return ""
}
