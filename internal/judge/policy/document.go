package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// MaxText is the longest policy, in bytes. Its text goes into one event, where
// escaping may double it.
const MaxText = 30 << 10

// An Error is a fault at one place in a policy's text.
type Error struct {
	Line    int    `json:"line"`
	Key     string `json:"key,omitzero"`
	Problem string `json:"problem"`
}

func (e *Error) Error() string {
	if e.Key == "" {
		return fmt.Sprintf("line %d: %s", e.Line, e.Problem)
	}
	return fmt.Sprintf("line %d: %s: %s", e.Line, e.Key, e.Problem)
}

// An entry is one key of a TOML document. Every way to nest keys comes out the
// same: a table's entry, then those of its members under their full names.
type entry struct {
	key string
	value
}

// A value is a TOML value with its place in the text.
type value struct {
	kind  unstable.Kind
	line  int
	raw   unstable.Range
	text  string
	items []value
}

func (e entry) errorf(format string, args ...any) *Error {
	return &Error{e.line, e.key, fmt.Sprintf(format, args...)}
}

// readDocument flattens a TOML text. Decoding into a struct would be shorter,
// but loses the line of each value and ignores the case of keys.
func readDocument(text string) ([]entry, *Error) {
	if err := checkSyntax(text); err != nil {
		return nil, err
	}
	var doc document
	for i, b := range []byte(text) {
		if b == '\n' {
			doc.lineEnds = append(doc.lineEnds, uint32(i))
		}
	}
	// checkSyntax has run the same parser over the text, so it cannot fail here.
	var parser unstable.Parser
	parser.Reset([]byte(text))
	table := ""
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			doc.addPair(table, node)
			continue
		}
		var line int
		table, line = doc.keyOf("", node)
		doc.entries = append(doc.entries, entry{table, value{kind: node.Kind, line: line}})
	}
	return doc.entries, nil
}

func checkSyntax(text string) *Error {
	switch {
	case strings.Contains(text, "\x00"):
		return &Error{Line: 1, Problem: "the file is UTF-16 or binary; save it as UTF-8"}
	case len(text) > MaxText:
		return &Error{Line: 1, Problem: fmt.Sprintf("the file is longer than %d KiB; shorten it, with wildcards in place of long lists", MaxText>>10)}
	}
	lines := strings.Split(text, "\n")
	if i := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) }); i >= 0 {
		return &Error{Line: i + 1, Problem: "this line is not UTF-8; save the file as UTF-8"}
	}
	var discard map[string]any
	err := toml.Unmarshal([]byte(text), &discard)
	if err == nil {
		return nil
	}
	fault := &Error{Line: 1, Problem: strings.TrimPrefix(err.Error(), "toml: ")}
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		fault.Line, _ = decode.Position()
		fault.explain(lines[min(fault.Line, len(lines))-1])
	}
	return fault
}

// explain adds the key of a line that does not parse, and the likely slip.
func (e *Error) explain(line string) {
	key, rest, assigns := strings.Cut(line, "=")
	if assigns {
		e.Key = strings.TrimSpace(key)
	}
	rest = strings.TrimSpace(rest)
	switch {
	case strings.ContainsAny(line, "“”‘’"):
		e.Problem = `use straight quotes ("), not curly ones`
	case strings.Contains(line, "\u00a0"):
		e.Problem = "this line has a no-break space; type a plain one"
	case strings.Contains(strings.TrimSuffix(line, "\r"), "\r"):
		e.Problem = "lines end in a bare CR; save the file with LF or CRLF"
	case strings.Contains(e.Problem, "already"):
	case rest != "" && !strings.ContainsAny(rest, `"'`):
		e.Problem += `; text goes in quotes, as in "shadow"`
	}
}

type document struct {
	entries  []entry
	lineEnds []uint32
}

func (d *document) lineOf(raw unstable.Range) int {
	before, _ := slices.BinarySearch(d.lineEnds, raw.Offset)
	return before + 1
}

func (d *document) keyOf(table string, node *unstable.Node) (key string, line int) {
	var parts []string
	if table != "" {
		parts = append(parts, table)
	}
	for it := node.Key(); it.Next(); {
		parts = append(parts, string(it.Node().Data))
		line = d.lineOf(it.Node().Raw)
	}
	return strings.Join(parts, "."), line
}

func (d *document) addPair(table string, pair *unstable.Node) {
	key, line := d.keyOf(table, pair)
	d.add(key, line, pair.Value(), unstable.Table)
}

// add records node under key. An inline table is recorded as a tableKind.
func (d *document) add(key string, line int, node *unstable.Node, tableKind unstable.Kind) {
	switch {
	case node.Kind == unstable.InlineTable:
		d.entries = append(d.entries, entry{key, value{kind: tableKind, line: line}})
		for it := node.Children(); it.Next(); {
			d.addPair(key, it.Node())
		}
	case node.Kind == unstable.Array && node.Child() != nil && node.Child().Kind == unstable.InlineTable:
		for it := node.Children(); it.Next(); {
			d.add(key, line, it.Node(), unstable.ArrayTable)
		}
	default:
		v := value{kind: node.Kind, line: line, raw: node.Raw, text: string(node.Data)}
		for it := node.Children(); it.Next(); {
			item := it.Node()
			v.items = append(v.items, value{kind: item.Kind, line: max(line, d.lineOf(item.Raw)), text: string(item.Data)})
		}
		d.entries = append(d.entries, entry{key, v})
	}
}

// nearest returns the choice that word is most likely a slip for.
func nearest(word string, choices []string) (string, bool) {
	word = strings.ToLower(word)
	best, bestDistance := "", max(2, len(word)/3)+1
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(word, choice); distance < bestDistance {
			best, bestDistance = choice, distance
		}
	}
	return best, best != ""
}
