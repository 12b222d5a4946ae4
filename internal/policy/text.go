package policy

import (
	_ "embed"
	"slices"
	"strings"
)

// Template is a first policy.toml. It explains every key and sets none.
//
//go:embed template.toml
var Template string

// WithShadow returns text with mode = "shadow", and all else as it was. The
// empty text stands for the [Template].
func WithShadow(text string) (string, error) {
	const shadow = `"shadow"`
	if text == "" {
		text = Template
	}
	if p, err := Parse(text); err != nil || p.shadow {
		return text, err
	}
	body := strings.TrimPrefix(text, byteOrderMark)
	mark := text[:len(text)-len(body)]
	entries, err := readDocument(body)
	if err != nil {
		return text, err
	}
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.key == "mode" }); i >= 0 {
		raw := entries[i].raw
		return mark + body[:raw.Offset] + shadow + body[raw.Offset+raw.Length:], nil
	}
	// The template's own line is the natural place, while no table begins above it.
	before, after, found := strings.Cut(body, "\n# mode = \"enforce\"")
	if found && (len(entries) == 0 || entries[0].line > strings.Count(before, "\n")+1) {
		return mark + before + "\nmode = " + shadow + after, nil
	}
	newline := "\n"
	if strings.Contains(body, "\r\n") {
		newline = "\r\n"
	}
	return mark + "mode = " + shadow + newline + body, nil
}
