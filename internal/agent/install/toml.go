package install

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tailscale/hujson"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

func decodeTOML[T any](content []byte, into *T) error {
	if !textfile.EncodingOf(content).IsUTF8() {
		return errUTF16
	}
	err := toml.Unmarshal(textfile.Decode(content), into)
	if decoding, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := decoding.Position()
		err = fmt.Errorf("line %d, column %d: %w", line, column, err)
	}
	return err
}

func tomlAsJSON(content []byte) ([]byte, error) {
	var values map[string]any
	if err := decodeTOML(content, &values); err != nil {
		return nil, err
	}
	return json.Marshal(values, json.Deterministic(true))
}

// A tomlText is a TOML file that is edited a line or a value at a time.
type tomlText struct {
	text     []byte
	encoding textfile.Encoding
	newline  string
}

func newTOMLText(content []byte) *tomlText {
	return &tomlText{bytes.Clone(textfile.Decode(content)), textfile.EncodingOf(content), newlineOf(content)}
}

func (t *tomlText) bytes() []byte { return t.encoding.File(t.text) }

func (t *tomlText) replace(start, end int, with string) {
	t.text = slices.Replace(t.text, start, end, []byte(with)...)
}

// A statement is a table's header, or a key with its value.
type statement struct {
	// key is the whole key, of which the first depth names come from a header.
	key   Key
	depth int
	// start and end bound its lines, and valueStart and valueEnd its value.
	start, end           int
	valueStart, valueEnd int
	// items are the strings in a list that holds nothing else, and itemStarts their offsets.
	items      []string
	itemStarts []int
}

func (s statement) isHeader() bool { return s.depth == len(s.key) }

// inTableArray follows the name of an array of tables in a key, so that nothing in one is edited.
const inTableArray = "[]"

func (t *tomlText) statements() (all []statement) {
	var parser unstable.Parser
	var table Key
	for parser.Reset(t.text); parser.NextExpression(); {
		node := parser.Expression()
		var names Key
		var keyStart, keyEnd int
		for keys := node.Key(); keys.Next(); {
			raw := keys.Node().Raw
			names, keyStart, keyEnd = append(names, string(keys.Node().Data)), int(raw.Offset), int(raw.Offset+raw.Length)
		}
		s := statement{start: bytes.LastIndexByte(t.text[:keyStart], '\n') + 1, end: len(t.text), valueEnd: keyEnd}
		switch node.Kind {
		case unstable.KeyValue:
			s.key, s.valueEnd = table.child(names...), int(node.Raw.Offset+node.Raw.Length)
			s.valueStart = len(t.text) - len(bytes.TrimLeft(t.text[keyEnd:], " \t="))
			s.items, s.itemStarts = stringsIn(node.Value())
		case unstable.ArrayTable:
			table = names.child(inTableArray)
			s.key = table
		default:
			table, s.key = names, names
		}
		if n := bytes.IndexByte(t.text[s.valueEnd:], '\n'); n >= 0 {
			s.end = s.valueEnd + n + 1
		}
		s.depth = len(table)
		all = append(all, s)
	}
	return all
}

func stringsIn(list *unstable.Node) (items []string, starts []int) {
	for children := list.Children(); list.Kind == unstable.Array && children.Next(); {
		item := children.Node()
		if item.Kind != unstable.String {
			return nil, nil
		}
		items, starts = append(items, jsonOf(string(item.Data))), append(starts, int(item.Raw.Offset))
	}
	return items, starts
}

// follow makes the text say what c now has at key.
func (t *tomlText) follow(c *config, key Key) {
	all := t.statements()
	// The key has a line of its own, or lies in the inline table on one.
	i := slices.IndexFunc(all, func(s statement) bool { return !s.isHeader() && key.hasPrefix(s.key) })
	if i >= 0 && c.find(all[i].key) != nil {
		t.setValue(all[i], c.find(all[i].key))
		return
	}
	for _, s := range slices.Backward(all) {
		if s.key.hasPrefix(key) {
			t.drop(s)
		}
	}
	if value := c.find(key); value != nil {
		t.add(key, tomlValue(value))
	}
}

// setValue keeps the layout and comments of the items that stay at the end of a list.
func (t *tomlText) setValue(s statement, value *hujson.Value) {
	if list := as[hujson.Array](value); list != nil {
		items := itemsOf(list)
		if shared := sharedEnd(s.items, items); shared > 0 {
			front := slices.Concat(items[:len(items)-shared], []string{""})
			t.replace(s.itemStarts[0], s.itemStarts[len(s.items)-shared], strings.Join(front, ", "))
			return
		}
	}
	t.replace(s.valueStart, s.valueEnd, tomlValue(value))
}

// drop removes a statement, and the blank line that set a header apart.
func (t *tomlText) drop(s statement) {
	if s.isHeader() && bytes.HasSuffix(t.text[:s.start], []byte(t.newline+t.newline)) {
		s.start -= len(t.newline)
	}
	t.replace(s.start, s.end, "")
}

// add puts a new key after its siblings, or else in a new table after its nearest kin.
func (t *tomlText) add(key Key, value string) {
	all, table := t.statements(), key.parent()
	for _, s := range slices.Backward(all) {
		if s.key.hasPrefix(table) && s.depth <= len(table) {
			t.insert(s.end, tomlKey(key[s.depth:])+" = "+value)
			return
		}
	}
	line := tomlKey(key[len(table):]) + " = " + value
	if len(table) == 0 {
		t.insert(0, line)
		return
	}
	at := len(t.text)
	for _, s := range all {
		if len(table) > 1 && s.key[:s.depth].hasPrefix(table.parent()) {
			at = s.end
		}
	}
	if line = "[" + tomlKey(table) + "]" + t.newline + line; at > 0 {
		line = t.newline + line
	}
	t.insert(at, line)
}

func (t *tomlText) insert(at int, line string) {
	if at > 0 && t.text[at-1] != '\n' {
		line = t.newline + line
	}
	t.replace(at, at, line+t.newline)
}

var bareKey = lazyregexp.New(`^[\w-]+$`)

func tomlKey(key Key) string {
	names := slices.Clone(key)
	for i, name := range names {
		if !bareKey.MatchString(name) {
			names[i] = jsonOf(name)
		}
	}
	return strings.Join(names, ".")
}

// tomlValue writes v on one line. JSON's strings, numbers and booleans are TOML's too.
func tomlValue(v *hujson.Value) string {
	var parts []string
	switch composite := v.Value.(type) {
	case *hujson.Array:
		for i := range composite.Elements {
			parts = append(parts, tomlValue(&composite.Elements[i]))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case *hujson.Object:
		for _, m := range composite.Members {
			parts = append(parts, tomlKey(Key{nameOf(m)})+" = "+tomlValue(&m.Value))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	}
	return compact(v)
}
