package effect

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/judge/stake"
	"github.com/fwlog/fwlog/internal/sys/jsonc"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/regular"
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
		c.aimAt(events.EffectDelete, source, stake.Target{Act: stake.Move})
		from = source.Path
	}
	c.inPlace = !edit.Whole
	p, content := c.places().Locate(c.dir, name.Text), shell.Text(edit.New)
	if holdsHooks := !edit.Whole && c.isHookFile(p); holdsHooks || !edit.Whole && p.Role == events.RoleSettings {
		switch before := c.settingsAt(p); {
		case edit.Old != "" && strings.Contains(before.Text, edit.Old):
			content = before.With(strings.ReplaceAll(before.Text, edit.Old, edit.New))
		case edit.Old == "" && edit.New == "":
			content = before
		case holdsHooks:
			content = shell.Unknown(nil) // some agents match loosely
		}
	}
	c.writeAt(p, content, from, when(edit.Whole, events.TraitRewrites))
}

func (a *analysis) isHookFile(p place.Place) bool {
	return slices.ContainsFunc(a.env.HookFiles, func(file string) bool { return strings.EqualFold(a.places().Real(file), p.Path) })
}

// holdsHookFile reports whether removing p would remove fwlog's hooks.
func (a *analysis) holdsHookFile(p place.Place) bool {
	return slices.ContainsFunc(a.env.HookFiles, func(file string) bool {
		return place.UnderAnyCase(a.places().Real(file), p.Path) || place.UnderAnyCase(a.places().LocateLink("/", file).Path, p.Path)
	})
}

// settingsAt returns what a text file holds by now.
func (a *analysis) settingsAt(p place.Place) shell.Value {
	if content, written := a.written[p.Path]; written {
		return content
	}
	return shell.Text(a.textOf(p.Path))
}

// maxText is the longest settings file, manifest or patch that is read.
const maxText = 32 << 20

func (a *analysis) textOf(file string) string {
	const bytesPerWork = 8
	if a.elsewhere && !slices.Contains(a.piped, file) {
		return ""
	}
	if a.env.Recalled != nil && a.env.Recalled.Files[file] != "" {
		return a.env.Recalled.Files[file]
	}
	a.noteRead(file)
	text, err := regular.ReadText(a.env.View.Path(file), maxText)
	if a.Miss(err); err != nil || !a.shell.Spend(len(text)/bytesPerWork) {
		return ""
	}
	return text
}

// hooksOff finds the usual switches that turn an agent's hooks off in a fragment, or in text
// that is only partly known. A whole file is parsed, by Env.Weakens.
var hooksOff = lazyregexp.New(`"(disableAllHooks|allowManagedHooksOnly)"\s*:\s*true|\b(codex_)?hooks\s*=\s*false|` +
	`"hooksConfig"\s*:\s*\{[^}]*("enabled"\s*:\s*false|fwlog|fwhook)|\[hooks\.state[^\n]*\n[^\[]*enabled\s*=\s*false`)

// unhooks reports whether writing content to p would remove or switch off
// fwlog's hooks, or weaken what else it has set up.
func (a *analysis) unhooks(p place.Place, content shell.Value) bool {
	holdsHooks := a.isHookFile(p)
	if !holdsHooks && (p.Role != events.RoleSettings || len(a.env.HookFiles) == 0) {
		return false
	}
	before := a.textOf(p.Path)
	if a.env.Weakens != nil && a.env.Weakens(p.Path, before, content.Text) {
		return true
	}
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
