package queue

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// maxDiffed is the largest pair of texts that is compared, on the hook's time.
// Past it, the new text is shown whole.
const maxDiffed = 512 << 10

// A Preview is what a person needs to see of an action beyond what the log
// holds. It is redacted.
type Preview struct {
	// Text is a whole command, or a tool's whole input.
	Text string `json:"text,omitzero"`
	// Diff is a unified diff of the files that the action edits.
	Diff string `json:"diff,omitzero"`
}

// NewPreview describes call, reading the files that it would edit. cut says that
// the log holds only the start of its command, and scrub takes secrets out of text.
func NewPreview(call effect.Call, cut bool, scrub func(string) string) Preview {
	var preview Preview
	switch {
	case call.Kind == effect.Shell:
		if cut {
			preview.Text = scrub(call.Command)
		}
	case len(call.Edits) == 0:
		input := jsontext.Value(call.Input).Clone()
		_ = input.Indent(jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true)) // on failure it stays as sent
		preview.Text = scrub(string(input))
	}
	files := workingCopy{dir: call.Dir, edited: make(map[string]string)}
	var diffs []string
	for _, edit := range call.Edits {
		diffs = append(diffs, files.diff(edit, scrub))
	}
	preview.Diff = strings.Join(diffs, "")
	return preview
}

// A workingCopy is the files as they would be after the edits so far.
type workingCopy struct {
	dir    string
	edited map[string]string
}

func (w workingCopy) diff(edit effect.Edit, scrub func(string) string) string {
	source, note := edit.Path, ""
	if edit.From != "" {
		source = edit.From
	}
	before, known := w.content(source)
	var after string
	switch places := strings.Count(before, edit.Old); {
	case edit.Delete:
		return fmt.Sprintf("--- %s\n+++ /dev/null\n@@ the file is deleted @@\n", scrub(edit.Path))
	case edit.Whole:
		after, w.edited[edit.Path] = edit.New, edit.New
		if !known {
			note = "@@ replaces what the file holds now, which cannot be shown @@\n"
		}
	case edit.Old != "" && places == 1:
		after = strings.Replace(before, edit.Old, edit.New, 1)
		w.edited[edit.Path] = after
	default:
		if edit.Old != "" && places > 1 {
			note = fmt.Sprintf("@@ the old text is in %d places, and all may change @@\n", places)
		}
		before, after = endLine(edit.Old), endLine(edit.New)
	}

	// Whole texts are redacted, since a secret may be known only by its context.
	from, to := scrub(source), scrub(edit.Path)
	header := fmt.Sprintf("--- %s\n+++ %s\n", from, to)
	shownBefore, shownAfter := scrub(before), scrub(after)
	switch {
	case before == after:
		return header + note + "@@ the content does not change @@\n"
	case shownBefore == shownAfter:
		return header + note + "@@ only redacted text changes @@\n"
	case len(shownBefore)+len(shownAfter) > maxDiffed && edit.Whole:
		return header + "@@ the whole file becomes @@\n" + prefixLines("+", shownAfter)
	case len(shownBefore)+len(shownAfter) > maxDiffed:
		return header + note + prefixLines("-", scrub(edit.Old)) + prefixLines("+", scrub(edit.New))
	}
	return udiff.Unified(from, to, shownBefore, shownAfter) + note
}

// content returns what a file holds, which is nothing if it does not exist.
func (w workingCopy) content(path string) (text string, known bool) {
	if text, ok := w.edited[path]; ok {
		return text, true
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(w.dir, path)
	}
	// The path is the agent's, so it may name a pipe or a device.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxDiffed {
		return "", os.IsNotExist(err)
	}
	file, _, err := regular.Open(path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxDiffed))
	return string(data), err == nil
}

func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

func prefixLines(prefix, text string) string {
	var out strings.Builder
	out.Grow(len(text) + len(prefix)*(strings.Count(text, "\n")+1) + 1)
	for line := range strings.Lines(endLine(text)) {
		out.WriteString(prefix)
		out.WriteString(line)
	}
	return out.String()
}
