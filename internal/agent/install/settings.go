package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tailscale/hujson"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/sys/jsonc"
)

// settings are one agent's JSON file.
type settings struct {
	*document
	agent agent.Name
}

// A group holds handlers that share a matcher.
type group struct {
	Matcher string    `json:"matcher,omitzero" toml:"matcher"`
	Hooks   []handler `json:"hooks" toml:"hooks"`
}

// readFile returns nil for a file that does not exist. Some of these files come
// with a repository, so it reads neither a pipe nor anything huge.
func readFile(path string) ([]byte, error) {
	const maxSize = 32 << 20
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxSize:
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxSize>>20)
	}
	return os.ReadFile(path)
}

// loadSettings also returns the file's bytes, which are nil if it does not exist.
func loadSettings(t Target) (settings, []byte, error) {
	content, err := readFile(t.Path)
	if err != nil {
		return settings{}, nil, err
	}
	text := content
	if isProfile(t.Path) && content != nil {
		if text, err = profileAsJSON(content); err != nil {
			return settings{}, content, fmt.Errorf("%s does not parse: %w", t.Path, err)
		}
	}
	d, err := parseDocument(text)
	if err != nil {
		return settings{}, content, fmt.Errorf("%s does not parse: %w", t.Path, err)
	}
	return settings{d, t.Agent}, content, nil
}

func (s settings) hooks() *hujson.Object { return as[hujson.Object](member(s.object(), "hooks")) }

// entries returns every handler, in the file's order.
func (s settings) entries() []entry {
	var entries []entry
	if s.hooks() == nil {
		return nil
	}
	for _, event := range s.hooks().Members {
		list := as[hujson.Array](&event.Value)
		if list == nil {
			continue
		}
		for g, item := range list.Elements {
			var shared struct {
				Matcher string `json:"matcher"`
			}
			mistyped := jsonc.Decode(item, &shared) != nil
			for i, value := range s.handlersOf(&item) {
				e := entry{event: nameOf(event), group: g, index: i, matcher: shared.Matcher}
				e.mistyped = jsonc.Decode(value, &e.handler) != nil || mistyped
				e.hook = hookIn(as[hujson.Object](&value))
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// handlersOf returns the handlers in one item of an event's list.
func (s settings) handlersOf(item *hujson.Value) []hujson.Value {
	if layouts[s.agent].flat {
		return []hujson.Value{*item}
	}
	if list := as[hujson.Array](member(as[hujson.Object](item), "hooks")); list != nil {
		return list.Elements
	}
	return nil
}

// hookIn returns what a handler pins if it runs fwhook, however mistyped the rest.
func hookIn(handler *hujson.Object) *Hook {
	var command string
	if value := member(handler, "command"); value == nil || jsonc.Decode(*value, &command) != nil {
		return nil
	}
	if member(handler, "args") != nil && filepath.Base(command) == hookProgram { // run with no shell
		return &Hook{Program: command}
	}
	if hook, ok := ParseCommand(command); ok {
		return &hook
	}
	return nil
}

// add gives each event exactly one handler of fwlog's, and leaves alone one that
// already serves.
func (s settings) add(command string) error {
	l := layouts[s.agent]
	if l.flat && member(s.object(), "version") == nil {
		s.addMember(s.object(), "version", hujson.Int(1), 1)
	}
	if member(s.object(), "hooks") == nil {
		s.addMember(s.object(), "hooks", &hujson.Object{}, 1)
	}
	if s.hooks() == nil {
		return errors.New(`its "hooks" is not an object`)
	}
	kept := map[string]bool{}
	s.remove(func(e entry) bool {
		i := slices.IndexFunc(l.events, func(event hookEvent) bool { return event.name == e.event })
		keep := i >= 0 && !kept[e.event] && e.serves(newHandler(s.agent, command, l.events[i]))
		kept[e.event] = kept[e.event] || keep
		return !keep
	})
	for _, event := range l.events {
		if !kept[event.name] {
			if err := s.addHandler(event, newHandler(s.agent, command, event)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s settings) addHandler(event hookEvent, h handler) error {
	if member(s.hooks(), event.name) == nil {
		s.addMember(s.hooks(), event.name, &hujson.Array{}, 2)
	}
	list := as[hujson.Array](member(s.hooks(), event.name))
	if list == nil {
		return fmt.Errorf(`its "hooks.%s" is not a list`, event.name)
	}
	var item any = h
	if !layouts[s.agent].flat {
		item = group{Hooks: []handler{h}} // with no matcher, it fires for everything
	}
	value, err := s.render(item, 3)
	if err != nil {
		return err
	}
	s.addElement(list, value, 3)
	return nil
}

// remove takes out those of fwlog's handlers that unwanted picks, and the groups
// and lists that held nothing else.
func (s settings) remove(unwanted func(entry) bool) {
	entries := slices.DeleteFunc(s.entries(), func(e entry) bool { return e.hook == nil || !unwanted(e) })
	for _, e := range slices.Backward(entries) {
		list := as[hujson.Array](member(s.hooks(), e.event))
		if item := &list.Elements[e.group]; len(s.handlersOf(item)) > 1 {
			removeElement(as[hujson.Array](member(as[hujson.Object](item), "hooks")), e.index)
			continue
		}
		if removeElement(list, e.group); len(list.Elements) == 0 && list.AfterExtra == nil {
			removeMember(s.hooks(), memberIndex(s.hooks(), e.event))
		}
	}
}

// removeAll takes out all of fwlog's handlers, and reports whether there were any.
func (s settings) removeAll() (found bool) {
	s.remove(func(entry) bool {
		found = true
		return true
	})
	// Cursor requires the member.
	if hooks := s.hooks(); found && len(hooks.Members) == 0 && hooks.AfterExtra == nil && !layouts[s.agent].flat {
		removeMember(s.object(), memberIndex(s.object(), "hooks"))
	}
	return found
}
