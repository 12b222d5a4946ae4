package agent

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/jsonc"
)

// A tool says what a call does, from its input.
type tool func(call *effect.Call, in *toolInput)

// A toolbox holds an agent's built-in tools by name.
type toolbox map[string]tool

// with adds tools that all behave as t. Their names are separated by spaces.
func (box toolbox) with(t tool, names string) toolbox {
	for name := range strings.FieldsSeq(names) {
		box[name] = t
	}
	return box
}

// newCall describes one call of a tool, which is nil when unknown. Input of the
// wrong shape is an error, and the call is then of unknown kind.
func newCall(t tool, name string, input jsontext.Value, dir string) (effect.Call, error) {
	unknown := effect.Call{Tool: safeID(name), Dir: dir, Input: input}
	if len(input) == 0 {
		unknown.Input = []byte("{}")
	}
	if name == "" {
		return unknown, errors.New("the call has no tool_name")
	}
	if t == nil {
		return unknown, nil
	}
	call, in := unknown, toolInput{raw: unknown.Input}
	if t(&call, &in); in.err != nil {
		return unknown, fmt.Errorf("the input of %s %w", call.Tool, in.err)
	}
	return call, nil
}

// A toolInput reads the members of a tool's input, and keeps the first fault.
type toolInput struct {
	raw     jsontext.Value
	members map[string]jsontext.Value
	err     error
}

func (in *toolInput) failf(format string, args ...any) {
	if in.err == nil {
		in.err = fmt.Errorf(format, args...)
	}
}

// find returns the member that goes by one of names, or nil. Two are a fault:
// there is no telling which the agent would use.
func (in *toolInput) find(names ...string) (found jsontext.Value) {
	if in.members == nil && json.Unmarshal(in.raw, &in.members, allowSurrogates, jsonc.Sharing(in.raw)) != nil {
		in.failf("is not an object")
	}
	for _, name := range names {
		value := in.members[name]
		if value == nil || value.Kind() == 'n' {
			continue
		}
		if found != nil && string(found) != string(value) {
			in.failf("gives %q twice, under different names", names[0])
		}
		found = value
	}
	return found
}

// optional returns the member that goes by one of names, or the zero value.
func optional[T any](in *toolInput, names ...string) T {
	var v T
	if value := in.find(names...); value != nil && json.Unmarshal(value, &v, allowSurrogates) != nil {
		in.failf("has a %q of the wrong type", names[0])
	}
	return v
}

// required is [optional] for a member that must be there.
func required[T any](in *toolInput, names ...string) T {
	if in.find(names...) == nil {
		in.failf("has no %q", names[0])
	}
	return optional[T](in, names...)
}

// target returns a path or an address, which cannot be empty.
func (in *toolInput) target(names ...string) string {
	target := required[string](in, names...)
	if target == "" {
		in.failf("has an empty %q", names[0])
	}
	return target
}

// list returns a member that holds one name or several, if it is there.
func (in *toolInput) list(name string) []string {
	if in.find(name).Kind() == '[' {
		return optional[[]string](in, name)
	}
	if one := optional[string](in, name); one != "" {
		return []string{one}
	}
	return nil
}

func bookkeeping(call *effect.Call, _ *toolInput) { call.Kind = effect.Bookkeeping }

// inscrutable is a tool whose effects cannot be told. It is asked about, as one
// that is not known.
func inscrutable(*effect.Call, *toolInput) {}

// shell runs "command", in the folder that one of dirNames gives, if any.
func shell(dirNames ...string) tool {
	return func(call *effect.Call, in *toolInput) {
		call.Kind, call.Command = effect.Shell, required[string](in, "command")
		call.Dir = resolve(call.Dir, optional[string](in, dirNames...))
	}
}

func readFile(pathNames ...string) tool {
	return func(call *effect.Call, in *toolInput) {
		call.Kind, call.Paths = effect.Read, []string{in.target(pathNames...)}
	}
}

// mayRead is bookkeeping, but for the files that it shows to the model or the person.
func mayRead(pathsName string) tool {
	return func(call *effect.Call, in *toolInput) {
		call.Kind = effect.Bookkeeping
		if call.Paths = in.list(pathsName); len(call.Paths) > 0 {
			call.Kind = effect.Read
		}
	}
}

// uploading is a call of a server that sends local files along.
func uploading(t tool, pathsName string) tool {
	return func(call *effect.Call, in *toolInput) {
		t(call, in)
		call.Paths = in.list(pathsName)
	}
}

// searchFiles reads a folder, or those of its files that a glob picks.
func searchFiles(dirName, globName string) tool {
	return func(call *effect.Call, in *toolInput) {
		dir := cmp.Or(optional[string](in, dirName), ".")
		call.Kind, call.Paths = effect.Read, []string{dir}
		if glob := optional[string](in, globName); glob != "" && glob[0] != '!' {
			call.Paths = append(call.Paths, filepath.Join(dir, glob))
		}
	}
}

func listFiles(dirNames ...string) tool {
	return func(call *effect.Call, in *toolInput) {
		call.Kind, call.Paths = effect.List, []string{cmp.Or(optional[string](in, dirNames...), ".")}
	}
}

func writeFile(pathNames ...string) tool {
	return func(call *effect.Call, in *toolInput) {
		call.Kind = effect.Change
		call.Edits = []effect.Edit{{Path: in.target(pathNames...), New: optional[string](in, "content", "contents"), Whole: true}}
	}
}

// editFile replaces one piece of text, or each in the list "edits".
func editFile(pathNames ...string) tool {
	type replacement struct {
		Old string `json:"old_string"`
		New string `json:"new_string"`
	}
	return func(call *effect.Call, in *toolInput) {
		call.Kind = effect.Change
		path := in.target(pathNames...)
		list := optional[[]replacement](in, "edits")
		if one := (replacement{optional[string](in, "old_string"), optional[string](in, "new_string")}); len(list) == 0 || one != (replacement{}) {
			list = append(list, one)
		}
		for _, r := range list {
			call.Edits = append(call.Edits, effect.Edit{Path: path, Old: r.Old, New: r.New})
		}
	}
}

func fetchURL(call *effect.Call, in *toolInput) {
	call.Kind, call.URLs, call.Query = effect.Fetch, []string{in.target("url")}, optional[string](in, "prompt")
}

func searchWeb(queryNames ...string) tool {
	return func(call *effect.Call, in *toolInput) {
		call.Kind, call.Query = effect.Search, required[string](in, queryNames...)
	}
}
