package effect

import (
	"errors"
	"strings"
)

// ParsePatch returns the edits of a patch in the format of Codex's apply_patch:
// one for each file that it adds or deletes, and one for each hunk of a file
// that it updates. Like Codex, it ignores space around the markers.
func ParsePatch(patch string) ([]Edit, error) {
	var p patchParser
	begun := false
	for line := range strings.Lines(patch) {
		line = strings.TrimRight(line, "\r\n")
		marker, isMarker := strings.CutPrefix(strings.TrimSpace(line), "*** ")
		switch {
		case isMarker && marker == "Begin Patch":
			begun = true
		case !begun:
		case isMarker && p.marker(marker):
		case strings.HasPrefix(line, "@@"):
			p.endHunk()
		default:
			p.line(line)
		}
	}
	p.endFile()
	if len(p.edits) == 0 {
		return nil, errors.New(`the patch names no file after "*** Begin Patch"`)
	}
	return p.edits, nil
}

type patchParser struct {
	edits []Edit
	// file is the file being read, and listed says whether edits has it yet.
	file          Edit
	listed        bool
	before, after strings.Builder
}

// marker acts on a line that begins with "*** ", and reports whether it is one
// of the format's own.
func (p *patchParser) marker(text string) bool {
	verb, path, _ := strings.Cut(text, ":")
	path = strings.TrimSpace(path)
	switch verb {
	case "Add File", "Update File", "Delete File", "End Patch":
		p.endFile()
		p.file = Edit{Path: path, Whole: verb == "Add File", Delete: verb == "Delete File"}
	case "Move to":
		p.file.From, p.file.Path = p.file.Path, path
	case "End of File":
	default:
		return false
	}
	return true
}

func (p *patchParser) line(line string) {
	if line == "" {
		line = " "
	}
	if line[0] != '+' && !p.file.Whole {
		p.before.WriteString(line[1:] + "\n")
	}
	if line[0] != '-' {
		p.after.WriteString(line[1:] + "\n")
	}
}

func (p *patchParser) endHunk() {
	if p.before.Len()+p.after.Len() > 0 {
		p.emit()
	}
}

func (p *patchParser) endFile() {
	if p.endHunk(); !p.listed {
		p.emit()
	}
	p.listed = false
}

func (p *patchParser) emit() {
	edit := p.file
	edit.Old, edit.New = p.before.String(), p.after.String()
	p.before.Reset()
	p.after.Reset()
	if edit.Path != "" {
		p.edits, p.listed = append(p.edits, edit), true
	}
}
