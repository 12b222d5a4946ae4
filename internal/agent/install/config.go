package install

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/fwlog/fwlog/internal/sys/jsonc"
)

// A Key leads from the top of a settings file to one value.
type Key []string

func (k Key) String() string { return strings.Join(k, ".") }

func (k Key) child(names ...string) Key { return slices.Concat(k, names) }

func (k Key) parent() Key { return k[:max(len(k)-1, 0)] }

func (k Key) hasPrefix(prefix Key) bool {
	return len(k) >= len(prefix) && slices.Equal(k[:len(prefix)], prefix)
}

// A config is a settings file in JSON or TOML, edited by key. Like a [document],
// it leaves all that it is not told to change as it was.
type config struct {
	path   string
	before []byte
	// values is the file itself or, for TOML, its values. Each edit of them is
	// then repeated in the text.
	values *document
	toml   *tomlText

	edited bool
	// err is the first edit that failed.
	err error
}

func loadConfig(path string) (*config, error) {
	content, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return parseConfig(path, content)
}

func parseConfig(path string, content []byte) (c *config, err error) {
	c = &config{path: path, before: content}
	if filepath.Ext(path) == ".toml" {
		c.toml = newTOMLText(content)
		content, err = tomlAsJSON(content)
	}
	if err == nil {
		c.values, err = parseDocument(content)
	}
	if err != nil {
		return nil, fmt.Errorf("%s does not parse: %w", path, err)
	}
	return c, nil
}

// find returns the value at key, or nil.
func (c *config) find(key Key) *hujson.Value {
	v := &c.values.root
	for _, name := range key {
		v = member(as[hujson.Object](v), name)
	}
	return v
}

// text returns the value at key as compact JSON, or "" if there is none.
func (c *config) text(key Key) string { return compact(c.find(key)) }

func compact(v *hujson.Value) string {
	if v == nil {
		return ""
	}
	bare := v.Clone()
	bare.Minimize()
	return bare.String()
}

// names returns those of the members of the object at key.
func (c *config) names(key Key) (names []string) {
	if object := as[hujson.Object](c.find(key)); object != nil {
		for _, m := range object.Members {
			names = append(names, nameOf(m))
		}
	}
	return names
}

// valueAt returns the value at key, or the zero value if it is missing or of another type.
func valueAt[T any](c *config, key Key) (value T) {
	if v := c.find(key); v == nil || jsonc.Decode(*v, &value) != nil {
		return *new(T)
	}
	return value
}

// set gives key a value, and adds the objects on the way to it.
func (c *config) set(key Key, value any) {
	rendered, err := c.values.render(value, len(key))
	if err != nil || compact(&rendered) == c.text(key) {
		c.err = cmp.Or(c.err, err)
		return
	}
	for depth, name := range key {
		object := as[hujson.Object](c.find(key[:depth]))
		if object == nil {
			c.err = cmp.Or(c.err, fmt.Errorf("its %q is not an object", key[:depth].String()))
			return
		}
		if member(object, name) == nil {
			c.values.addMember(object, name, &hujson.Object{}, depth+1)
		}
	}
	if old, list := as[hujson.Array](c.find(key)), as[hujson.Array](&rendered); old == nil || list == nil || !replaceFront(old, list) {
		c.find(key).Value = rendered.Value
	}
	c.changed(key)
}

// remove takes key out, if it is there.
func (c *config) remove(key Key) {
	object := as[hujson.Object](c.find(key.parent()))
	if i := memberIndex(object, key[len(key)-1]); i >= 0 {
		removeMember(object, i)
		c.changed(key)
	}
}

// prune removes the object at key if it holds nothing, not even a comment.
func (c *config) prune(key Key) {
	if object := as[hujson.Object](c.find(key)); object != nil && len(object.Members) == 0 && len(trimSpace(object.AfterExtra)) == 0 {
		c.remove(key)
	}
}

func (c *config) changed(key Key) {
	if c.edited = true; c.toml != nil {
		c.toml.follow(c, key)
	}
}

// plan returns the edits so far.
func (c *config) plan() (Plan, error) {
	if c.err != nil {
		return nil, fmt.Errorf("cannot change %s: %w", c.path, c.err)
	}
	if !c.edited {
		return nil, nil
	}
	after := c.values.bytes()
	if c.toml != nil {
		after = c.toml.bytes()
	}
	if bytes.Equal(c.before, after) {
		return nil, nil
	}
	if _, err := parseConfig(c.path, after); err != nil {
		return nil, fmt.Errorf("%s is written in a form that fwlog cannot add to; make the change by hand", c.path)
	}
	return Plan{{c.path, c.before, after}}, nil
}

// sharedEnd returns how many items are the same at the end of two lists.
func sharedEnd(a, b []string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

func itemsOf(list *hujson.Array) []string {
	items := make([]string, len(list.Elements))
	for i := range list.Elements {
		item := jsontext.Value(compact(&list.Elements[i]))
		_ = item.Canonicalize() // at worst, an item is written anew
		items[i] = string(item)
	}
	return items
}

// replaceFront makes old equal to list by changing only its first items, so that
// the rest keep their layout and comments. It reports whether any could be kept.
func replaceFront(old, list *hujson.Array) bool {
	shared := sharedEnd(itemsOf(old), itemsOf(list))
	if shared == 0 {
		return false
	}
	opening, space := old.Elements[0].BeforeExtra, hujson.Extra(" ")
	if i := bytes.LastIndexByte(opening, '\n'); i >= 0 && len(trimSpace(opening[i:])) == 0 {
		space = slices.Concat(hujson.Extra(newlineOf(opening)), opening[i+1:])
	}
	front := list.Elements[:len(list.Elements)-shared]
	old.Elements = slices.Concat(front, old.Elements[len(old.Elements)-shared:])
	for i := range len(front) + 1 {
		old.Elements[i].BeforeExtra = space
	}
	old.Elements[0].BeforeExtra = opening
	return true
}

// jsonOf returns a string, a number, a boolean or a list of those as compact JSON.
func jsonOf(value any) string {
	text, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // cannot fail, with those types and this option
	return string(text)
}

// Set plans for a JSON or TOML file to have a value at key or, for nil, none.
func Set(path string, key Key, value any) (Plan, error) {
	c, err := loadConfig(path)
	if err != nil {
		return nil, err
	}
	if value != nil {
		c.set(key, value)
	} else if c.find(key) != nil {
		if c.remove(key); len(key) > 1 {
			c.prune(key.parent())
		}
	}
	return c.plan()
}
