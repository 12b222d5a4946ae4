package install

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// sandboxFacts tell an agent's sandbox settings apart. Each is matched as "key = JSON",
// and each item of a list is a fact of its own.
var sandboxFacts = map[agent.Name]struct {
	// all bear on the sandbox. Of those, tight ones narrow it, and any other is taken
	// to widen it, so that a setting of a later version is not let through.
	all, tight *lazyregexp.Regexp
	// off are those that take fwlog's settings out of force.
	off *lazyregexp.Regexp
}{
	agent.Claude: {
		all: lazyregexp.New(`^sandbox[. ]`),
		tight: lazyregexp.New(`^sandbox\.((enabled|failIfUnavailable|network\.strictAllowlist) = true|` +
			`(network\.)?(allow|autoAllow|enableWeaker)\w+ = false|(filesystem\.deny|network\.denied)\w+ = .*)$`),
		off: lazyregexp.New(`^sandbox\.(enabled = false|allowUnsandboxedCommands = true|filesystem\.disabled = true)$`),
	},
	agent.Codex: {
		all: lazyregexp.New(`^((profiles\.[^=]+\.)?(sandbox_mode|default_permissions|features\.network_proxy)|permissions)[. ]`),
		tight: lazyregexp.New(`^(default_permissions = "fwlog"|features\.network_proxy = true|` +
			`permissions\.fwlog\.(extends = ":workspace"|network\.enabled = false|.* = "deny"))$`),
		off: lazyregexp.New(`^(sandbox_mode|default_permissions|features\.network_proxy) `),
	},
}

// facts returns the file's settings for an agent's sandbox, in order.
func (c *config) facts(name agent.Name) (facts []string) {
	var walk func(Key, *hujson.Value)
	walk = func(key Key, v *hujson.Value) {
		switch composite := v.Value.(type) {
		case *hujson.Object:
			for _, m := range composite.Members {
				walk(key.child(nameOf(m)), &m.Value)
			}
		case *hujson.Array:
			for i := range composite.Elements {
				walk(key, &composite.Elements[i])
			}
		default:
			if fact := tomlKey(key) + " = " + compact(v); sandboxFacts[name].all.MatchString(fact) {
				facts = append(facts, fact)
			}
		}
	}
	walk(nil, &c.values.root)
	slices.Sort(facts)
	return facts
}

// widens reports whether the sandbox that after describes is wider than before's.
func widens(name agent.Name, before, after *config) bool {
	was, now, tight := before.facts(name), after.facts(name), sandboxFacts[name].tight
	return slices.ContainsFunc(without(was, now), tight.MatchString) ||
		slices.ContainsFunc(without(now, was), func(fact string) bool { return !tight.MatchString(fact) })
}

// unwraps reports whether a server that starts through the gateway before would, after,
// start without it or with other flags, under its own name or a new one. To remove a
// server is not to unwrap it.
func unwraps(before, after *config) bool {
	old, oldErr := before.servers()
	entries, err := after.servers()
	byKey, byDestination := map[string]*wrapper{}, map[string]*wrapper{}
	for _, e := range old {
		if byKey[tomlKey(e.key)] = nil; e.isWrapped() {
			w, _ := e.wrapper()
			byKey[tomlKey(e.key)], byDestination[fmt.Sprint(e.destination())] = &w, &w
		}
	}
	return oldErr != nil || err != nil || slices.ContainsFunc(entries, func(e serverEntry) bool {
		was, existed := byKey[tomlKey(e.key)]
		if !existed {
			was = byDestination[fmt.Sprint(e.destination())]
		}
		now, wrapped := e.wrapper()
		return was != nil && (!wrapped || now.program != was.program || now.home != was.home || was.sandbox && !now.sandbox ||
			existed && !slices.Equal(now.flags, was.flags))
	})
}

// Weakens reports whether giving a settings file new content would unwrap an MCP server,
// or widen a sandbox that fwlog set up. edits are the log's records of those.
func (Guard) Weakens(edits []events.SettingsEdit, path, before, after string) bool {
	if before == after {
		return false
	}
	isFile := func(edit events.SettingsEdit) bool { return strings.EqualFold(realPath(edit.Path), path) }
	recorded := slices.ContainsFunc(edits, isFile)
	if strings.EqualFold(filepath.Base(path), seatbeltName) || len(edits) == 0 && !strings.Contains(before, gatewayProgram) {
		return recorded
	}
	was, err := parseConfig(strings.ToLower(path), []byte(before))
	if err != nil { // so it has not been in force
		was, _ = parseConfig("", nil)
	}
	now, err := parseConfig(strings.ToLower(path), []byte(after))
	if err != nil { // as it is when the content cannot be told
		return recorded
	}
	return unwraps(was, now) || slices.ContainsFunc(edits, func(edit events.SettingsEdit) bool {
		name := agent.Name(edit.Program)
		_, known := sandboxFacts[name]
		// A project's settings override the person's.
		return edit.Purpose == events.ForSandbox && known &&
			(isFile(edit) || strings.EqualFold(filepath.Base(filepath.Dir(path)), layouts[name].folder)) && widens(name, was, now)
	})
}

// SandboxLosses returns the keys at which the recorded file no longer narrows the sandbox
// as fwlog had it do.
func SandboxLosses(record events.SettingsEdit) (keys []string) {
	c, err := loadConfig(record.Path)
	if err != nil {
		return nil // planning for the file says so
	}
	name := agent.Name(record.Program)
	if _, known := sandboxFacts[name]; !known {
		return nil
	}
	facts := c.facts(name)
	for _, s := range record.Settings {
		wanted := []string{s.After}
		for _, item := range listIn(s.After) {
			wanted = append(wanted, jsonOf(item))
		}
		isLost := func(value string) bool {
			fact := tomlKey(s.Key) + " = " + value
			return !strings.HasPrefix(value, "[") && sandboxFacts[name].tight.MatchString(fact) && !slices.Contains(facts, fact)
		}
		if slices.ContainsFunc(wanted, isLost) {
			keys = append(keys, Key(s.Key).String())
		}
	}
	if name == agent.Codex && c.find(Key{"sandbox_mode"}) != nil {
		keys = append(keys, "sandbox_mode")
	}
	return keys
}

// SandboxOverrides returns the settings of the project's that take a sandbox out of force, and
// those that only widen it.
func (s Site) SandboxOverrides(record events.SettingsEdit) (off, wider []Problem) {
	name := agent.Name(record.Program)
	patterns, known := sandboxFacts[name]
	for _, file := range []string{filepath.Base(record.Path), layouts[name].localFile} {
		path := filepath.Join(s.Project, layouts[name].folder, file)
		if !known || file == "" || s.Project == "" || realPath(path) == realPath(record.Path) {
			continue
		}
		c, err := loadConfig(path)
		if err != nil {
			wider = append(wider, Problem{What: "cannot tell whether the project widens its sandbox: " + err.Error(), Fix: "correct the file"})
			continue
		}
		for _, fact := range slices.DeleteFunc(c.facts(name), patterns.tight.MatchString) {
			if patterns.off.MatchString(fact) {
				off = append(off, Problem{What: fmt.Sprintf("%s overrides its sandbox with %s", path, fact), Fix: "remove that setting"})
			} else {
				wider = append(wider, Problem{What: fmt.Sprintf("%s widens its sandbox with %s", path, fact), Fix: "remove that setting, unless you want it"})
			}
		}
	}
	return off, wider
}
