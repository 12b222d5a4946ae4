package startup

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"

	"github.com/fwlog/fwlog/internal/sys/jsonc"
)

// A node is a value in a file of JSON, TOML or YAML, with its line. A name that is
// given twice makes two nodes, since programs differ on which one counts.
type node struct {
	// name is empty for the items of a list.
	name string
	line int
	// text is a string without its quotes, a number or a boolean.
	text     string
	children []*node
	list     bool
}

// all returns the nodes at a path of names, in which "*" stands for any child.
func (n *node) all(pointer string) []*node {
	found := []*node{n}
	for name := range strings.SplitSeq(strings.TrimPrefix(pointer, "/"), "/") {
		var next []*node
		for _, parent := range found {
			for _, child := range parent.children {
				if name == "*" || child.name == name {
					next = append(next, child)
				}
			}
		}
		found = next
	}
	return found
}

// get returns the text of the last node at a path, or "".
func (n *node) get(pointer string) string {
	found := n.all(pointer)
	if len(found) == 0 {
		return ""
	}
	return found[len(found)-1].text
}

// leaves returns the values within n that hold no others, or n if it is one.
func (n *node) leaves() (leaves []*node) {
	n.visit(func(inner *node) {
		if inner.text != "" {
			leaves = append(leaves, inner)
		}
	})
	return leaves
}

// flat returns all the values within n as one text.
func (n *node) flat() string {
	var texts []string
	for _, leaf := range n.leaves() {
		texts = append(texts, leaf.text)
	}
	return strings.Join(texts, " ")
}

func (n *node) visit(f func(*node)) {
	f(n)
	for _, child := range n.children {
		child.visit(f)
	}
}

func (n *node) add(name string, line int) *node {
	child := &node{name: name, line: line}
	n.children = append(n.children, child)
	return child
}

// lines are the offsets of a text's line breaks.
type lines []int

func linesOf(text string) (breaks lines) {
	for i := range len(text) {
		if text[i] == '\n' {
			breaks = append(breaks, i)
		}
	}
	return breaks
}

// at returns the line of an offset, from 1.
func (l lines) at(offset int) int {
	before, _ := slices.BinarySearch(l, offset)
	return before + 1
}

// parseDocument reads TOML or JSON with comments, by the file's name.
func parseDocument(name, text string) (*node, error) {
	root := &node{line: 1}
	if path.Ext(name) == ".toml" {
		return root, root.fromTOML(text)
	}
	if strings.TrimSpace(text) == "" {
		return root, nil
	}
	value, err := jsonc.Parse([]byte(text + "\n")) // which ends a comment on the last line
	if err == nil {
		root.fromJSON(value, linesOf(text))
	} else if _, onlyComments := jsonc.Parse([]byte(text + "\n{}")); onlyComments == nil {
		return root, nil
	}
	return root, err
}

func (n *node) fromJSON(v hujson.Value, breaks lines) {
	switch value := v.Value.(type) {
	case hujson.Literal:
		n.text = value.String()
	case *hujson.Object:
		for _, member := range value.Members {
			name, _ := member.Name.Value.(hujson.Literal)
			n.add(name.String(), breaks.at(member.Name.StartOffset)).fromJSON(member.Value, breaks)
		}
	case *hujson.Array:
		n.list = true
		for _, item := range value.Elements {
			n.add("", breaks.at(item.StartOffset)).fromJSON(item, breaks)
		}
	}
}

// maxTables bounds the depth of a TOML file, whose parser recurses, and the search for a table.
const maxTables = 10_000

var errTables = fmt.Errorf("it holds more than %d tables, lists or values", maxTables)

func (n *node) fromTOML(text string) error {
	if strings.Count(text, "[")+strings.Count(text, "{") > maxTables || strings.Count(text, "=") > maxTables {
		return errTables
	}
	var parser unstable.Parser
	breaks, table := linesOf(text), n
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		switch expression := parser.Expression(); expression.Kind {
		case unstable.Table:
			table = n.descend(expression.Key(), breaks)
		case unstable.ArrayTable:
			list := n.descend(expression.Key(), breaks)
			list.list, table = true, list.add("", list.line)
		case unstable.KeyValue:
			table.descend(expression.Key(), breaks).fromTOMLValue(expression.Value(), breaks)
		default:
		}
	}
	return parser.Error()
}

// descend returns the node that a dotted key names, which it makes if need be. Within
// a list of tables, a key goes on in the last one.
func (n *node) descend(key unstable.Iterator, breaks lines) *node {
	for key.Next() {
		if n.list && len(n.children) > 0 {
			n = n.children[len(n.children)-1]
		}
		name := string(key.Node().Data)
		if at := slices.IndexFunc(n.children, func(child *node) bool { return child.name == name }); at >= 0 {
			n = n.children[at]
		} else {
			n = n.add(name, breaks.at(int(key.Node().Raw.Offset)))
		}
	}
	return n
}

func (n *node) fromTOMLValue(value *unstable.Node, breaks lines) {
	n.list = value.Kind == unstable.Array
	if !n.list && value.Kind != unstable.InlineTable {
		n.text = string(value.Data)
		return
	}
	for children := value.Children(); children.Next(); {
		if child := children.Node(); n.list {
			n.add("", n.line).fromTOMLValue(child, breaks)
		} else {
			n.descend(child.Key(), breaks).fromTOMLValue(child.Value(), breaks)
		}
	}
}

var errAlias = errors.New("it uses a YAML alias")

// parseYAML reads text that begins after the given line of its file.
func parseYAML(text string, after int) (*node, error) {
	var document yaml.Node
	root := &node{line: after + 1}
	if err := yaml.Unmarshal([]byte(text), &document); err != nil || len(document.Content) == 0 {
		return root, err
	}
	return root, root.fromYAML(document.Content[0], after)
}

func (n *node) fromYAML(value *yaml.Node, after int) (err error) {
	switch value.Kind {
	case yaml.AliasNode:
		return errAlias // a few of them can stand for billions of values
	case yaml.MappingNode:
		for pair := range slices.Chunk(value.Content, 2) {
			if pair[0].Kind == yaml.AliasNode || pair[0].Value == "<<" {
				return errAlias
			}
			err = cmp.Or(err, n.add(pair[0].Value, after+pair[0].Line).fromYAML(pair[1], after))
		}
	case yaml.SequenceNode:
		n.list = true
		for _, item := range value.Content {
			err = cmp.Or(err, n.add("", after+item.Line).fromYAML(item, after))
		}
	default:
		n.text = value.Value
	}
	return err
}
