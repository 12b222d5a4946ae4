package effect

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

var errLongScript = errors.New("a script that it runs is longer than 1 MiB")

// runFile notes that the command runs a file. If the call wrote that file, or an
// untrusted session did, follow is given its text.
func (c *command) runFile(name shell.Value, follow func(script shell.Value)) {
	c.opaque = true
	places := c.locate(name, c.places().Locate)
	for _, p := range places[1:] {
		c.emitAt(events.EffectRun, p, events.TraitOpaque)
	}
	p := places[0]
	script, written := c.written[p.Path]
	if !isStream(p.Path) {
		c.file = p
	}
	if follow != nil && (!written || script.Text == shell.Hole && !script.Flow.Has(labelFetched|labelVeiled)) && !isStream(p.Path) && c.suspects(p.Path) {
		script, written = shell.Text(c.storedScript(p.Path)), true
	}
	switch {
	case !written:
	case isStream(p.Path) && !script.Known():
		c.runUnseen(script.Flow)
	case script.Flow.Has(labelVeiled):
		c.emit(events.Effect{Kind: events.EffectRunStream})
	case follow != nil && script.Text != shell.Hole && script.Text != "":
		c.once(p.Path, func() { follow(script) })
	}
}

// once calls follow unless that is under way for the same script, which may run itself.
func (a *analysis) once(script string, follow func()) {
	if !slices.Contains(a.following, script) {
		a.following = append(a.following, script)
		a.shell.Nest(follow)
		a.following = a.following[:len(a.following)-1]
	}
}

// pipedScript returns the text of a program's input, if that is a file which an untrusted session wrote.
func (c *command) pipedScript() shell.Value {
	input := c.input()
	if files := c.shell.Files(input.Flow); input.Text == shell.Hole && len(files) == 1 && !input.Flow.Has(labelFetched|labelVeiled) && c.suspects(files[0]) {
		c.runUnseen(input.Flow)
		return shell.Text(c.storedScript(files[0]))
	}
	return input
}

// storedScript returns the text of a file, or "" if it is a compiled program.
func (c *command) storedScript(file string) string {
	if f, _, err := regular.Open(c.env.View.Path(file)); err == nil {
		head := make([]byte, 512)
		n, _ := f.Read(head) // reading it all reports an error
		if f.Close(); IsCompiled(string(head[:n])) {
			return ""
		}
	}
	text := c.textOf(file)
	if len(text) > shell.MaxCommand {
		c.Miss(errLongScript)
		return ""
	}
	return text
}

// IsCompiled tells a program from a script as shells do, by a NUL in its first line. They
// pass over a later one, and run the rest.
func IsCompiled(content string) bool {
	line, _, _ := strings.Cut(content, "\n")
	return strings.Contains(line, "\x00")
}

// runUnseen notes that the command runs text of which only the origin is known.
func (c *command) runUnseen(flow *shell.Flow) {
	c.opaque = true
	if flow == nil {
		return
	}
	if flow.Has(labelFetched | labelVeiled) {
		c.emit(events.Effect{Kind: events.EffectRunStream})
	}
	if flow.Has(shell.Skipped) {
		c.Miss(errSkipped)
	}
	if flow.Has(labelTyped) {
		c.opensPrompt()
	}
	for _, file := range c.shell.Files(flow) {
		p := c.places().Locate("/", file)
		c.emit(events.Effect{Kind: events.EffectRun, Path: p.Path, Zone: p.Zone, Traits: []events.Trait{events.TraitOpaque}})
	}
}

// taskRunners run what a file of the project's says under a name.
var taskRunners = []program{
	{names: "make gmake just", valued: "-C -f -j --directory --file --justfile", does: func(c *command) {
		if c.opaque = true; c.has("-n --dry-run --just-print --list") {
			return
		}
		c.chdir(c.value("-C --directory"))
		file := c.recipeFile()
		recipes := c.settingsAt(file).Text
		targets := texts(c.operands)
		if first := firstTarget.FindStringSubmatch(recipes); len(targets) == 0 && first != nil && c.suspects(file.Path) {
			targets = first[1:]
		}
		for _, target := range targets {
			c.runTask(file.Path, target, recipeOf(recipes, target, c.by))
		}
	}},
}

// firstTarget matches the rule that runs when none is named.
var firstTarget = lazyregexp.New(`(?m)^(\w[\w-]*):[^=]`)

// recipeFile returns the file that a runner reads: the one that it is given, or the first of its own names that is there.
func (c *command) recipeFile() (file place.Place) {
	names := []string{"GNUmakefile", "makefile", "Makefile"}
	if given := c.value("-f --file --justfile").Text; given != "" {
		names = []string{given}
	} else if c.by == "just" {
		names = []string{".justfile", "JUSTFILE", "Justfile", "justfile"}
	}
	for _, name := range names {
		file = c.places().Locate(c.dir, name)
		if _, written := c.written[file.Path]; written || c.places().Exists(file.Path) {
			break
		}
	}
	return file
}

type task struct {
	file, name string
	forTests   bool
}

// runTask follows a task in full if an untrusted session wrote its file. Of a
// project's own task only what it loses for good or ships counts, as the rest is routine.
func (c *command) runTask(file, name, script string) {
	follow := func(c *command) {
		c.dir = path.Dir(file)
		c.once(file+" "+name, func() { c.guess(shell.Text(script)) })
	}
	// Many targets may need the same one, and it runs once.
	if len(c.following) == 0 || c.tasks == nil {
		c.tasks = map[task]bool{}
	}
	key := task{file, name, c.isForTests()}
	if c.tasks[key] {
		return
	}
	c.tasks[key] = true
	switch {
	case script == "":
	case c.suspects(file):
		inner := *c
		follow(&inner)
	default:
		c.keepHazards(slices.DeleteFunc(c.aside(false, follow), func(e events.Effect) bool { return e.Kind == events.EffectReadCredential }), "")
		c.flow, c.out = c.flow.Without(labelCredential|shell.Verbatim), nil
	}
}

var recipeVariable = lazyregexp.New(`\$\$|\$\(MAKE\)|\$\([\w.-]+\)|\$\{[\w.-]+\}|\$[@<^*]|\{\{.*?\}\}`)

// recipeOf returns the commands of a target in a Makefile or a justfile, after a
// call of the runner for the targets that it needs.
func recipeOf(recipes, target, runner string) string {
	var script strings.Builder
	within := false
	for line := range strings.Lines(strings.ReplaceAll(recipes, "\\\n", " ")) {
		switch names, needs, isRule := strings.Cut(line, ":"); {
		case line[0] == '\t' || line[0] == ' ':
			if within {
				script.WriteString(strings.TrimLeft(line, " \t@-+"))
			}
		case strings.TrimSpace(line) != "" && line[0] != '#':
			if within = isRule && !strings.Contains(needs, "=") && listed(names, target); within && strings.TrimSpace(needs) != "" {
				script.WriteString(runner + " " + strings.ReplaceAll(needs, "|", " ") + "\n")
			}
		}
	}
	return recipeVariable.ReplaceAllStringFunc(script.String(), func(variable string) string {
		switch variable {
		case "$$":
			return "$"
		case "$(MAKE)":
			return runner
		}
		return shell.Hole
	})
}

// runPackageScript follows one of the scripts in package.json, and reports whether there is one.
func (c *command) runPackageScript(name string) bool {
	var manifest struct {
		Scripts map[string]string `json:"scripts"`
	}
	for _, dir := range c.projectDirs() {
		file := c.places().Locate(dir, "package.json")
		if text := c.settingsAt(file).Text; text != "" {
			_ = unmarshal([]byte(text), &manifest) // a broken one has no scripts
			for _, step := range []string{"pre" + name, name, "post" + name} {
				c.runTask(file.Path, step, manifest.Scripts[step])
			}
			break
		}
	}
	return manifest.Scripts[name] != ""
}
