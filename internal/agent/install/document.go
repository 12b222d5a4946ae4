package install

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/fwlog/fwlog/internal/sys/jsonc"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

var errUTF16 = errors.New("it is in UTF-16, and agents read UTF-8")

// A document is a JSON file that can be edited without disturbing the rest of it:
// comments, order, indentation and line endings all stay. What was appended can be
// removed again, byte for byte.
type document struct {
	root     hujson.Value
	encoding textfile.Encoding
	newline  string
	indent   string
}

var firstIndent = lazyregexp.New(`\n([ \t]+)"`)

// parseDocument reads an object. An empty file counts as an empty one.
func parseDocument(content []byte) (*document, error) {
	d := &document{encoding: textfile.EncodingOf(content), newline: newlineOf(content), indent: "  "}
	if !d.encoding.IsUTF8() {
		return nil, errUTF16
	}
	content = textfile.Decode(content)
	if len(bytes.TrimSpace(content)) == 0 {
		content = []byte("{}" + d.newline)
	}
	if indent := firstIndent.FindSubmatch(content); indent != nil {
		d.indent = string(indent[1])
	}
	var err error
	if d.root, err = jsonc.Parse(content); err != nil {
		return nil, err
	}
	if d.object() == nil {
		return nil, errors.New("it does not hold a JSON object")
	}
	if err := jsonc.Decode(d.root, new(struct{})); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
			return nil, fmt.Errorf("it has the key %q twice", syntax.JSONPointer.LastToken())
		}
		return nil, err
	}
	return d, nil
}

func newlineOf(content []byte) string {
	if bytes.Contains(content, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

func (d *document) bytes() []byte { return d.encoding.File(d.root.Pack()) }

func (d *document) object() *hujson.Object { return as[hujson.Object](&d.root) }

// as returns v as an object or an array, or nil if it is missing or something else.
func as[T hujson.Object | hujson.Array](v *hujson.Value) *T {
	if v == nil {
		return nil
	}
	composite, _ := any(v.Value).(*T)
	return composite
}

func nameOf(m hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }

func memberIndex(object *hujson.Object, name string) int {
	if object == nil {
		return -1
	}
	return slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool { return nameOf(m) == name })
}

// member returns the value of an object's member, or nil.
func member(object *hujson.Object, name string) *hujson.Value {
	if i := memberIndex(object, name); i >= 0 {
		return &object.Members[i].Value
	}
	return nil
}

// render lays out v for a place that is depth levels in.
func (d *document) render(v any, depth int) (hujson.Value, error) {
	encoded, err := json.Marshal(v, jsontext.WithIndent(d.indent), jsontext.WithIndentPrefix(strings.Repeat(d.indent, depth)))
	if err != nil {
		return hujson.Value{}, err
	}
	return hujson.Parse(bytes.ReplaceAll(encoded, []byte("\n"), []byte(d.newline)))
}

// addMember appends to an object whose members are depth levels in.
func (d *document) addMember(object *hujson.Object, name string, value hujson.ValueTrimmed, depth int) {
	m := hujson.ObjectMember{Name: hujson.Value{Value: hujson.String(name)}, Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: value}}
	if n := len(object.Members); n > 0 && object.Members[n-1].Value.AfterExtra != nil {
		m.Value.AfterExtra = hujson.Extra{} // keeps a trailing comma
	}
	m.Name.BeforeExtra = d.makeRoom(&object.AfterExtra, len(object.Members) == 0, depth)
	object.Members = append(object.Members, m)
}

// addElement appends to an array whose elements are depth levels in.
func (d *document) addElement(array *hujson.Array, element hujson.Value, depth int) {
	if n := len(array.Elements); n > 0 && array.Elements[n-1].AfterExtra != nil {
		element.AfterExtra = hujson.Extra{}
	}
	element.BeforeExtra = d.makeRoom(&array.AfterExtra, len(array.Elements) == 0, depth)
	array.Elements = append(array.Elements, element)
}

// makeRoom returns the space before a new last item. Comments before the closing
// bracket move into it, and so stay with the item that they followed.
func (d *document) makeRoom(closing *hujson.Extra, empty bool, depth int) hujson.Extra {
	comments := trimSpace(*closing)
	*closing = (*closing)[len(comments):]
	if empty && len(comments) == 0 && !bytes.Contains(*closing, []byte("\n")) {
		*closing = hujson.Extra(d.newline + strings.Repeat(d.indent, depth-1))
	}
	return slices.Concat(comments, []byte(d.newline+strings.Repeat(d.indent, depth)))
}

func removeMember(object *hujson.Object, i int) {
	gone := object.Members[i]
	object.Members = slices.Delete(object.Members, i, i+1)
	switch n := len(object.Members); {
	case i < n:
		keepComments(gone.Name.BeforeExtra, &object.Members[i].Name.BeforeExtra)
	case n > 0:
		closeUp(gone.Name.BeforeExtra, gone.Value, &object.Members[n-1].Value, &object.AfterExtra)
	default:
		closeUp(gone.Name.BeforeExtra, gone.Value, nil, &object.AfterExtra)
	}
}

func removeElement(array *hujson.Array, i int) {
	gone := array.Elements[i]
	array.Elements = slices.Delete(array.Elements, i, i+1)
	switch n := len(array.Elements); {
	case i < n:
		keepComments(gone.BeforeExtra, &array.Elements[i].BeforeExtra)
	case n > 0:
		closeUp(gone.BeforeExtra, gone, &array.Elements[n-1], &array.AfterExtra)
	default:
		closeUp(gone.BeforeExtra, gone, nil, &array.AfterExtra)
	}
}

// closeUp mends a list whose last item is gone. last is nil if none is left.
func closeUp(before hujson.Extra, gone hujson.Value, last *hujson.Value, closing *hujson.Extra) {
	keepComments(before, closing)
	switch {
	case last == nil && len(trimSpace(*closing)) == 0:
		*closing = nil
	case last != nil && gone.AfterExtra == nil: // there was no trailing comma
		*closing, last.AfterExtra = slices.Concat(last.AfterExtra, *closing), nil
	case last != nil && last.AfterExtra == nil:
		last.AfterExtra = hujson.Extra{}
	}
}

// keepComments moves the comments of a removed item's space into the next one.
func keepComments(removed hujson.Extra, next *hujson.Extra) {
	comments := trimSpace(removed)
	if !comments.IsValid() && !bytes.HasPrefix(bytes.TrimLeft(*next, " \t\r"), []byte("\n")) {
		comments = removed // with the newline that ends a line comment
	}
	*next = slices.Concat(comments, *next)
}

func trimSpace(extra hujson.Extra) hujson.Extra { return bytes.TrimRight(extra, " \t\r\n") }
