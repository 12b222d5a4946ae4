package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
	"mvdan.cc/sh/v3/syntax"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

func (e entry) isTable() bool { return e.kind == unstable.Table || e.kind == unstable.ArrayTable }

func (e entry) string() (string, *Error) {
	text := strings.TrimSpace(e.text)
	switch {
	case e.kind != unstable.String:
		return "", e.errorf("want text in quotes")
	case text == "":
		return "", e.errorf("the text is empty")
	}
	return text, nil
}

func (e entry) boolean() (bool, *Error) {
	if e.kind != unstable.Bool {
		return false, e.errorf("want true or false, without quotes")
	}
	return e.text == "true", nil
}

func (e entry) oneOf(choices ...string) (string, *Error) {
	word := strings.ToLower(strings.TrimSpace(e.text))
	switch {
	case e.kind != unstable.String:
		return "", e.errorf("want one of %s, in quotes", strings.Join(choices, ", "))
	case !slices.Contains(choices, word):
		return "", e.errorf("unknown value %q%s", e.text, suggest(word, choices...))
	}
	return word, nil
}

func (e entry) verdict() (events.Verdict, *Error) {
	word, err := e.oneOf(string(events.Allow), string(events.Ask), string(events.Hold), string(events.Deny))
	return events.Verdict(word), err
}

// readList reads a list of texts into dst. One text alone is a list of one.
func readList[S ~[]T, T any](dst *S, e entry, parse func(string) (T, error)) *Error {
	items := e.items
	if e.kind != unstable.Array {
		items = []value{e.value}
	}
	for _, v := range items {
		item := entry{e.key, v}
		text, fault := item.string()
		if fault != nil {
			return fault
		}
		parsed, err := parse(text)
		if err != nil {
			return item.errorf("%q: %v", text, err)
		}
		*dst = append(*dst, parsed)
	}
	return nil
}

// words reads a command, either as a list or as one text that is split as a
// shell would split it.
func (e entry) words() ([]string, *Error) {
	var words []string
	if e.kind == unstable.Array {
		err := readList(&words, e, func(word string) (string, error) { return word, nil })
		return words, err
	}
	text, fault := e.string()
	if fault != nil {
		return nil, fault
	}
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(text)) {
		literal, ok := "", false
		if err == nil {
			literal, ok = unquote(word.Parts)
		}
		if !ok {
			return nil, e.errorf(`no shell runs this, so give a plain list of words: ["program", "argument"]`)
		}
		words = append(words, literal)
	}
	return words, nil
}

// unquote returns the text of a shell word that needs no expansion.
func unquote(parts []syntax.WordPart) (string, bool) {
	var out strings.Builder
	for _, part := range parts {
		text, ok := "", false
		switch part := part.(type) {
		case *syntax.Lit:
			text, ok = part.Value, !strings.Contains(part.Value, `\`)
		case *syntax.SglQuoted:
			text, ok = part.Value, !part.Dollar
		case *syntax.DblQuoted:
			text, ok = unquote(part.Parts)
		}
		if !ok {
			return "", false
		}
		out.WriteString(text)
	}
	return out.String(), true
}

func (e entry) count(dst *int64) *Error {
	if e.kind == unstable.String && strings.EqualFold(strings.TrimSpace(e.text), "unlimited") {
		*dst = Unlimited
		return nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(e.text), 0, 64)
	if err != nil || n < 0 {
		return e.errorf(`want a whole number that is not negative, or "unlimited"`)
	}
	*dst = min(n, Unlimited)
	return nil
}

var (
	sizePattern = lazyregexp.New(`^(\d+(?:\.\d{1,2})?)\s*([a-z]+)$`)
	sizeUnits   = map[string]float64{
		"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9,
		"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	}
)

func (e entry) size(dst *int64) *Error {
	if e.count(dst) == nil {
		return nil
	}
	if match := sizePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(e.text))); match != nil {
		n, err := strconv.ParseFloat(match[1], 64)
		if unit, ok := sizeUnits[match[2]]; ok && err == nil {
			*dst = int64(min(n*unit, Unlimited))
			return nil
		}
	}
	return e.errorf(`want a size such as "64 KiB" or "4 MiB", or "unlimited"`)
}

// formatSize is the inverse of [entry.size].
func formatSize(n int64) string {
	switch {
	case n == Unlimited:
		return "unlimited"
	case n > 0 && n%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", n>>20)
	case n > 0 && n%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", n>>10)
	}
	return fmt.Sprintf("%d B", n)
}
