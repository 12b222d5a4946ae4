package effect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/jsonc"
	"github.com/fwlog/fwlog/internal/sys/regular"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// edit notes a change by one of the agent's file tools, or by a patch.
func (c *command) edit(edit Edit) {
	name := shell.Text(c.withHome(edit.Path))
	if edit.Delete {
		c.remove(name, false)
		return
	}
	var from string
	if edit.From != "" {
		source := c.places().LocateLink(c.dir, c.withHome(edit.From))
		c.removeAt(source, false)
		from = source.Path
	}
	p, content := c.places().Locate(c.dir, name.Text), shell.Text(edit.New)
	if !edit.Whole && c.isHookFile(p) {
		content = c.settingsAt(p)
		if edit.Old != "" && strings.Contains(content.Text, edit.Old) {
			content.Text = strings.ReplaceAll(content.Text, edit.Old, edit.New)
		} else if edit.Old != "" || edit.New != "" {
			content = shell.Unknown(nil) // some agents match loosely
		}
	}
	c.writeAt(p, content, from, when(edit.Whole, events.TraitRewrites))
}

func (a *analysis) isHookFile(p place.Place) bool {
	return slices.ContainsFunc(a.env.HookFiles, func(file string) bool { return a.places().Real(file) == p.Path })
}

// holdsHookFile reports whether removing p would remove fwlog's hooks.
func (a *analysis) holdsHookFile(p place.Place) bool {
	return slices.ContainsFunc(a.env.HookFiles, func(file string) bool {
		return place.Under(a.places().Real(file), p.Path) || place.Under(a.places().LocateLink("/", file).Path, p.Path)
	})
}

// settingsAt returns what a small file holds by now.
func (a *analysis) settingsAt(p place.Place) shell.Value {
	if content, written := a.written[p.Path]; written {
		return content
	}
	return shell.Text(a.textOf(p.Path))
}

// maxText is how much is read of a settings file or a manifest.
const maxText = 1 << 20

// textOf returns "" for what is not a regular file: a pipe must not hang the hook.
func (a *analysis) textOf(file string) string {
	f, _, err := regular.Open(file)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := textfile.Read(f, maxText) // a part lists fewer names, which only tightens
	a.shell.Spend(len(text))
	return text
}

// hooksOff matches the switches that turn an agent's hooks off.
var hooksOff = regexp.MustCompile(`"(disableAllHooks|allowManagedHooksOnly)"\s*:\s*true|\b(codex_)?hooks\s*=\s*false|` +
	`"hooksConfig"\s*:\s*\{[^}]*("enabled"\s*:\s*false|fwlog|fwhook)|\[hooks\.state[^\n]*\n[^\[]*enabled\s*=\s*false`)

// unhooks reports whether writing content to p would remove or switch off
// fwlog's hooks.
func (a *analysis) unhooks(p place.Place, content shell.Value) bool {
	holdsHooks := a.isHookFile(p)
	if !holdsHooks && (p.Role != events.RoleSettings || len(a.env.HookFiles) == 0) {
		return false
	}
	before := a.textOf(p.Path)
	if len(hooksOff.FindAllString(content.Text, -1)) > len(hooksOff.FindAllString(before, -1)) {
		return true
	}
	after := hooksIn(content.Text)
	return holdsHooks && slices.ContainsFunc(hooksIn(before), func(hook string) bool { return !slices.Contains(after, hook) })
}

// hooksIn returns fwlog's hooks in a settings file, each in one spelling. Of
// Codex's config.toml it returns the lines that trust hooks.
func hooksIn(settings string) (hooks []string) {
	var file struct {
		Hooks map[string]jsontext.Value `json:"hooks"`
	}
	root, err := jsonc.Parse([]byte(settings))
	if err != nil || jsonc.Decode(root, &file) != nil {
		for line := range strings.Lines(settings) {
			if strings.Contains(line, "trusted_hash") || strings.Contains(line, "hooks.state") || strings.Contains(line, "fwhook") {
				hooks = append(hooks, strings.TrimSpace(line))
			}
		}
		return hooks
	}
	for event, list := range file.Hooks {
		var groups []jsontext.Value
		_ = unmarshal(list, &groups) // what is not a list holds no hooks
		for _, group := range groups {
			if strings.Contains(string(group), "fwhook") && group.Canonicalize(lenient) == nil {
				hooks = append(hooks, event+string(group))
			}
		}
	}
	return hooks
}
