package install

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/run/sandbox"
	"github.com/fwlog/fwlog/internal/sys/home"
)

// Limits are what an agent's own sandbox is to enforce.
type Limits struct {
	// GuardHome is fwlog's home. It and Hidden can be neither read nor written.
	GuardHome        string
	Hidden, Writable []string
	// Hosts and DeniedHosts are names, each of which may begin with "*.".
	Hosts, DeniedHosts []string
	// Omitted are the entries of the policy that those sandboxes cannot express.
	Omitted []string
}

func (l Limits) unreadable() []string { return append([]string{l.GuardHome}, l.Hidden...) }

// LimitsOf takes the limits from a policy and the person's registries.
func (s Site) LimitsOf(p policy.Settings, registries []events.Registry, guardHome string) Limits {
	l := Limits{GuardHome: realPath(guardHome)}
	paths := func(globs []string) (paths []string) {
		for _, glob := range globs {
			path := strings.TrimSuffix(glob, "/**")
			if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
				path = filepath.Join(s.UserHome, rest)
			}
			if filepath.IsAbs(path) && !strings.ContainsAny(path, "*?[{") {
				paths = append(paths, path)
			} else {
				l.Omitted = append(l.Omitted, glob)
			}
		}
		return paths
	}
	hosts := func(patterns []string) (hosts []string) {
		for _, pattern := range patterns {
			name, _, _ := strings.Cut(pattern, ":") // they do not tell ports apart
			if name == "*" || strings.HasPrefix(name, "[") {
				l.Omitted = append(l.Omitted, pattern)
				continue
			}
			hosts = append(hosts, name, strings.TrimPrefix(name, "*."))
		}
		slices.Sort(hosts)
		return slices.Compact(hosts)
	}
	sendHosts := slices.DeleteFunc(slices.Clone(p.Send.Allow), func(destination string) bool {
		return strings.Contains(destination, "/") || strings.HasPrefix(destination, "mcp:") || destination == "web-search"
	})
	l.Hidden, l.Writable = paths(p.Paths.Deny), paths(p.Paths.Writable)
	l.Hosts, l.DeniedHosts = hosts(slices.Concat(p.Hosts.Allow, sendHosts, policy.RegistryHosts(registries))), hosts(p.Hosts.Deny)
	return l
}

// HasSandbox reports whether the agent has a sandbox on this system that hooks survive.
func HasSandbox(name agent.Name) bool {
	return name == agent.Claude || name == agent.Codex || name == agent.Gemini && runtime.GOOS == "darwin"
}

// ErrNoSandbox is for an agent whose own sandbox fwlog cannot set up on this system.
var ErrNoSandbox = errors.New("it has no sandbox here that fwlog can set up; 'fwlog run --sandbox' contains any agent")

// Sandbox plans for an agent's own sandbox to enforce limits. It returns the
// record from which that can be taken back. edits are the records so far.
func (s Site) Sandbox(name agent.Name, limits Limits, edits []events.SettingsEdit) (Plan, events.SettingsEdit, error) {
	record := events.SettingsEdit{Purpose: events.ForSandbox, Program: string(name)}
	write := claudeSandbox
	switch {
	case !HasSandbox(name):
		return nil, record, ErrNoSandbox
	case name == agent.Gemini:
		record.Path = filepath.Join(s.Folder(name), seatbeltName)
		plan, err := Rewrite(record.Path, sandbox.GeminiSeatbelt(home.Dir(limits.GuardHome), limits.Writable, limits.Hidden))
		return plan, record, err
	case name == agent.Codex:
		record.Path, write = s.TrustFile(), codexSandbox
	default:
		record.Path = filepath.Join(s.Folder(name), layouts[name].file)
	}
	c, err := loadConfig(record.Path)
	if err != nil {
		return nil, record, err
	}
	installed := c.facts(name)
	for _, earlier := range edits {
		if earlier.Purpose == record.Purpose && earlier.Path == record.Path {
			c.revert(earlier.Settings)
		}
	}
	r := &revision{config: c}
	if err := write(r, limits); err != nil {
		return nil, record, err
	}
	record.Settings = r.settings
	if c.err == nil && slices.Equal(installed, c.facts(name)) {
		return nil, record, nil // though the keys may stand in another order
	}
	plan, err := c.plan()
	return plan, record, err
}

// RemoveSandbox plans to take back what record says was written, as far as the
// person has not changed it since.
func RemoveSandbox(record events.SettingsEdit) (Plan, error) {
	if filepath.Base(record.Path) == seatbeltName {
		before, err := readFile(record.Path)
		if before == nil {
			return nil, err
		}
		return Plan{{Path: record.Path, Before: before}}, nil
	}
	c, err := loadConfig(record.Path)
	if err != nil {
		return nil, err
	}
	c.revert(record.Settings)
	return c.plan()
}

// SandboxNeeds returns the programs that an agent's sandbox needs and that are missing.
func SandboxNeeds(name agent.Name) (missing []string) {
	for _, program := range []string{"bwrap", "socat"} {
		if _, err := exec.LookPath(program); err != nil && name == agent.Claude && runtime.GOOS == "linux" {
			missing = append(missing, program)
		}
	}
	return missing
}

func claudeSandbox(r *revision, l Limits) error {
	top := Key{"sandbox"}
	files, network := top.child("filesystem"), top.child("network")
	// Unless told otherwise, Claude Code stops asking about commands once they are sandboxed.
	if autoAllow := top.child("autoAllowBashIfSandboxed"); r.text(top.child("enabled")) != "true" && r.find(autoAllow) == nil {
		r.put(autoAllow, false)
	}
	r.put(top.child("enabled"), true)
	r.put(top.child("failIfUnavailable"), true)
	r.put(top.child("allowUnsandboxedCommands"), false)
	r.include(files.child("denyRead"), l.unreadable())
	r.include(files.child("denyWrite"), l.unreadable())
	r.include(files.child("allowWrite"), l.Writable)
	r.put(network.child("strictAllowlist"), true)
	r.include(network.child("allowedDomains"), l.Hosts)
	r.include(network.child("deniedDomains"), l.DeniedHosts)
	return nil
}

// profileName names what fwlog writes for Codex and for Gemini CLI.
const profileName = "fwlog"

func codexSandbox(r *revision, l Limits) error {
	mode, chosen := Key{"sandbox_mode"}, Key{"default_permissions"}
	for _, key := range []Key{mode, chosen} {
		noStricter := []string{"", "workspace-write", "danger-full-access", ":workspace", ":danger-full-access", profileName}
		if !slices.Contains(noStricter, valueAt[string](r.config, key)) {
			return fmt.Errorf("%s has %s = %s, which may be stricter than fwlog's profile; remove that to use the profile", r.path, key, r.text(key))
		}
	}
	profile := Key{"permissions", profileName}
	r.put(mode, nil) // it would override the profile
	r.put(chosen, profileName)
	r.put(Key{"features", "network_proxy"}, true) // without it the domains limit nothing
	r.put(profile.child("extends"), ":workspace")
	for _, path := range without(l.Writable, l.unreadable()) {
		r.put(profile.child("filesystem", path), "write")
	}
	for _, path := range l.unreadable() {
		r.put(profile.child("filesystem", path), "deny")
	}
	r.put(profile.child("network", "enabled"), len(l.Hosts) > 0)
	for _, host := range without(l.Hosts, l.DeniedHosts) {
		r.put(profile.child("network", "domains", host), "allow")
	}
	for _, host := range l.DeniedHosts {
		r.put(profile.child("network", "domains", host), "deny")
	}
	return nil
}

// A revision edits a file, and notes what each key held before.
type revision struct {
	*config
	settings []events.Setting
}

// put sets key or, for nil, removes it.
func (r *revision) put(key Key, value any) {
	before := r.text(key)
	if value == nil {
		r.remove(key)
	} else {
		r.set(key, value)
	}
	if after := r.text(key); before != "" || after != "" {
		r.settings = append(r.settings, events.Setting{Key: key, Before: before, After: after})
	}
}

// include makes sure that the list at key has items, besides the person's own.
func (r *revision) include(key Key, items []string) {
	if len(items) > 0 {
		own := valueAt[[]string](r.config, key)
		r.put(key, slices.Concat(without(items, own), own))
	}
}

func without(list, unwanted []string) []string {
	sorted := slices.Sorted(slices.Values(unwanted))
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool {
		_, found := slices.BinarySearch(sorted, item)
		return found
	})
}

func listIn(text string) (items []string) {
	_ = json.Unmarshal([]byte(text), &items) // what is not a list has no items
	return items
}

// revert takes settings back. A value that the person has changed since stays, as do
// the items that they have added to a list.
func (c *config) revert(settings []events.Setting) {
	for _, s := range slices.Backward(settings) {
		key := Key(s.Key)
		rest := without(listIn(c.text(key)), without(listIn(s.After), listIn(s.Before)))
		switch untouched := c.text(key) == s.After; {
		case len(key) == 0:
		case untouched && s.Before == "":
			c.remove(key)
			for key = key.parent(); len(key) > 0; key = key.parent() {
				c.prune(key)
			}
		case untouched:
			c.set(key, jsontext.Value(s.Before))
		case len(rest) < len(listIn(c.text(key))):
			c.set(key, rest)
		}
	}
}
