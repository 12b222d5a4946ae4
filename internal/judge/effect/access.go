package effect

import (
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// someFile stands for a name that a listing prints. As a pattern it matches no
// ordinary file.
const someFile = "{*}"

// maxMatches is how many matches of a pattern are listed one by one.
const maxMatches = 16

// locate returns the places that name stands for. Of many matches it keeps the
// pattern, and those that are more than the pattern says.
func (c *command) locate(name shell.Value, locate func(dir, name string) place.Place) []place.Place {
	pattern := locate(c.dir, name.Text)
	if !name.Glob || pattern.Unresolved {
		return []place.Place{pattern}
	}
	matches := c.places().Glob(pattern.Path)
	var places []place.Place
	if len(matches) == 0 || len(matches) > maxMatches || path.Base(pattern.Path) == "*" && c.places().Whole(pattern).Role == events.RoleVital {
		places = append(places, pattern)
	}
	type kind struct {
		events.Zone
		events.Role
	}
	kept := map[kind]int{{pattern.Zone, pattern.Role}: maxMatches}
	for _, match := range matches {
		if strings.HasSuffix(name.Text, "/") {
			match += "/"
		}
		p := locate("/", match)
		k := kind{p.Zone, c.places().Whole(p).Role}
		if kept[k]++; len(matches) <= maxMatches || kept[k] <= maxMatches {
			places = append(places, p)
		}
	}
	return places
}

func (c *command) emitAt(kind events.EffectKind, p place.Place, more ...events.Trait) {
	c.emit(effectAt(kind, p, more...))
}

func effectAt(kind events.EffectKind, p place.Place, more ...events.Trait) events.Effect {
	return events.Effect{
		Kind: kind, Path: p.Path, Zone: p.Zone, Role: p.Role,
		Traits: traits(append(more, when(p.Unresolved, events.TraitUnresolved))...),
	}
}

// isStream reports whether a path is a device or a pipe that keeps nothing.
func isStream(file string) bool {
	return hasAnyPrefix(file, "/dev/fd/ /proc/self/fd/ /dev/pts/ /dev/tty /dev/std") || listed("/dev/null /dev/zero /dev/random /dev/urandom", file)
}

func holdsSecrets(p place.Place) bool {
	return p.Role == events.RoleSecret || p.Role == events.RoleCredentials || p.Role == events.RoleGuardKeys
}

// read notes that the command reads a file, and returns what is known of it.
func (c *command) read(name shell.Value) shell.Value { return c.readAs(name, false) }

// readTree is like read for a name that may be a folder, all of which is read.
func (c *command) readTree(name shell.Value) shell.Value { return c.readAs(name, true) }

func (c *command) readAs(name shell.Value, recursive bool) shell.Value {
	if name.Text == "-" || name.Text == "/dev/stdin" {
		return c.input()
	}
	var contents []shell.Value
	for _, p := range c.locate(name, c.places().Locate) {
		if recursive {
			p = c.places().Content(p)
		}
		// A name of which nothing is known tells the policy nothing.
		if !isStream(p.Path) && (p.Zone != "" || p.Role != "") {
			c.emitAt(events.EffectRead, p)
		}
		contents = append(contents, c.contentOf(p))
	}
	content := shell.Join(contents, "")
	c.shell.Spend(len(content.Text))
	c.flow = c.flow.Join(content.Flow)
	return content
}

// contentOf returns what is known of a file, without noting a read.
func (c *command) contentOf(p place.Place) shell.Value {
	content, written := c.written[p.Path]
	if isStream(p.Path) {
		return content
	}
	flow := &shell.Flow{Files: []string{p.Path}}
	if holdsSecrets(p) {
		flow.Secret = p.Path
	}
	if p.Role == events.RoleGuard {
		flow.Labels = labelDaemon
	}
	if !written {
		return shell.Unknown(flow)
	}
	return shell.Value{Text: content.Text, Flow: content.Flow.Join(flow)}
}

// write notes that the command replaces a file's content.
func (c *command) write(name, content shell.Value) {
	for _, p := range c.locate(name, c.places().Locate) {
		c.writeAt(p, content, "", when(content.Known(), events.TraitRewrites))
	}
}

func (c *command) writeAt(p place.Place, content shell.Value, from string, more ...events.Trait) {
	if c.written == nil {
		c.written = make(map[string]shell.Value)
	}
	if p.Path != "/dev/null" {
		c.written[p.Path] = content
	}
	if isStream(p.Path) {
		return
	}
	if c.unhooks(p, content) {
		p.Role = events.RoleGuard
	}
	e := effectAt(events.EffectWrite, p, append(more, when(content.Flow.Has(labelFetched), events.TraitDownload))...)
	if e.From = from; from == "" && content.Text == shell.Hole && content.Flow != nil && len(content.Flow.Files) == 1 {
		e.From = content.Flow.Files[0] // as in "cat a > b", so that a's mark is b's
	}
	c.emit(e)
}

func (c *command) appendTo(name, content shell.Value) {
	for _, p := range c.locate(name, c.places().Locate) {
		before, written := c.written[p.Path]
		if !written && c.isHookFile(p) {
			before = c.settingsAt(p)
		} else if !written && c.places().Exists(p.Path) {
			before = shell.Text("\n") // what is on disk is judged as a file, not as text
		}
		c.shell.Spend(len(before.Text))
		c.writeAt(p, shell.Join([]shell.Value{before, content}, ""), "")
	}
}

// modify notes that the command changes files in a way that is not known.
func (c *command) modify(names ...shell.Value) {
	for _, name := range names {
		if name.Text != "" && name.Text != "-" {
			c.write(name, shell.Unknown(c.flow))
		}
	}
}

// editInPlace is modify for files that stay what they were, even if something
// fetched goes into them.
func (c *command) editInPlace(names []shell.Value) {
	editor := *c
	if c.flow != nil {
		flow := *c.flow
		flow.Labels &^= labelFetched
		editor.flow = &flow
	}
	editor.modify(names...)
}

// fill notes that the command puts files into a folder.
func (c *command) fill(dir shell.Value, from string) {
	p := c.places().Locate(c.dir, dir.Text)
	c.writeAt(p, shell.Unknown(c.flow), from, events.TraitRecursive)
	c.places().MakeDir(p.Path)
}

// remove notes that the command deletes files, or with recursive whole folders.
func (c *command) remove(name shell.Value, recursive bool) {
	if name.Text == "" {
		return
	}
	for _, p := range c.locate(name, c.places().LocateLink) {
		c.removeAt(p, recursive, when(recursive, events.TraitRecursive))
	}
}

func (c *command) removeAt(p place.Place, whole bool, more ...events.Trait) {
	if whole {
		p = c.places().Whole(p)
	}
	if p.Role != events.RoleVital && c.holdsHookFile(p) {
		p.Role = events.RoleGuard
	}
	c.emitAt(events.EffectDelete, p, more...)
}

// upload notes that content leaves the machine, and returns its size as far as
// that is known.
func (c *command) upload(content shell.Value) int64 {
	size := int64(len(content.Text))
	if content.Flow == nil {
		return size
	}
	for _, file := range content.Flow.Files {
		p := c.places().Content(c.places().Locate("/", file))
		if strings.ContainsAny(path.Base(file), "*?") {
			p.Path = path.Dir(file) // a pattern with many matches
		}
		c.emitAt(events.EffectRead, p, events.TraitUpload)
		if !content.Known() {
			size += c.sizeOf(p.Path)
		}
	}
	if secret := content.Flow.Secret; secret != "" {
		c.emitAt(events.EffectRead, c.places().Content(c.places().Locate("/", secret)), events.TraitUpload)
	}
	return size
}

// maxSized is how many files of a folder are added up.
const maxSized = 2000

func (c *command) sizeOf(root string) (size int64) {
	files := 0
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if files++; err != nil || files > maxSized || !c.shell.Spend(0) {
			return fs.SkipAll
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	})
	c.shell.Spend(files * 256)
	return size
}

// runFile notes that the command runs a file. If the call wrote that file, follow
// is given its text.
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
	switch {
	case !written:
	case isStream(p.Path) && !script.Known():
		c.runUnseen(script.Flow)
	case script.Flow.Has(labelVeiled):
		c.emit(events.Effect{Kind: events.EffectRunStream})
	case follow != nil && script.Text != shell.Hole:
		delete(c.written, p.Path) // a script may run itself
		follow(script)
		c.written[p.Path] = script
	}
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
	if flow.Has(labelTyped) {
		c.opensPrompt()
	}
	for _, file := range flow.Files {
		p := c.places().Locate("/", file)
		c.emit(events.Effect{Kind: events.EffectRun, Path: p.Path, Zone: p.Zone, Traits: []events.Trait{events.TraitOpaque}})
	}
}
