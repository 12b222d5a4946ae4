package effect

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// someFile stands for a name that a listing prints. As a pattern it matches no
// ordinary file.
const someFile = "{*}"

// maxMatches is how many files the patterns of one call may stand for.
const maxMatches = 50_000

var (
	errMatches = fmt.Errorf("its patterns match more than %d files", maxMatches)
	errSkipped = errors.New("a loop, a list in braces or an edit of a variable is too long to follow")
)

// locate returns the places that name stands for.
func (c *command) locate(name shell.Value, locate func(dir, name string) place.Place) []place.Place {
	if name.Flow.Has(shell.Skipped) {
		c.Miss(errSkipped)
	}
	pattern := locate(c.dir, c.withProgramPath(name.Text))
	if !name.Glob || pattern.Unresolved {
		return []place.Place{pattern}
	}
	matches := c.places().Glob(pattern.Path, c.shell.GlobsHidden())
	if c.matches += len(matches); c.matches > maxMatches {
		c.Miss(errMatches)
		matches = nil
	}
	var places []place.Place
	if len(matches) == 0 || path.Base(pattern.Path) == "*" && c.places().Whole(pattern).Role == events.RoleVital {
		places = append(places, pattern)
	}
	for _, match := range matches {
		// It is enough for a copy and a deletion, however deep the file lies.
		c.shell.Allow(8 * (effectWork + 2*len(match)))
		if strings.HasSuffix(name.Text, "/") {
			match += "/"
		}
		places = append(places, locate("/", match))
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
	flow := shell.FromFile(p.Path)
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
	if p.Path != "/dev/null" && !strings.HasPrefix(p.Path, "/dev/fd/") {
		c.kept = c.kept.Join(content.Flow)
	}
	if isStream(p.Path) {
		return
	}
	if c.unhooks(p, content) {
		p.Role = events.RoleGuard
	}
	e := effectAt(events.EffectWrite, p, append(more, when(content.Flow.Has(labelFetched), events.TraitDownload))...)
	if e.From = from; from == "" && content.Text == shell.Hole {
		e.From = content.Flow.OnlyFile() // as in "cat a > b", so that a's mark is b's
	}
	c.noteBaseline(&e)
	c.emit(e)
	c.aimWrite(p, from)
}

func (c *command) appendTo(name, content shell.Value) {
	c.inPlace = true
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
	editor.inPlace = true
	editor.flow = c.flow.Without(labelFetched)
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
		c.aimRemoval(name, p, recursive)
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
	c.kept = c.kept.Join(content.Flow.Only(labelCredential))
	for _, file := range c.shell.Files(content.Flow) {
		p := c.places().Content(c.places().Locate("/", file))
		if strings.ContainsAny(path.Base(file), "*?") {
			p.Path = path.Dir(file) // a pattern whose matches are not known
		}
		read := effectAt(events.EffectRead, p, events.TraitUpload)
		read.Excluded = c.excludedFrom(p)
		if c.emit(read); !content.Known() {
			size += c.places().Size(p.Path)
		}
	}
	if secret := content.Flow.Secret; secret != "" {
		c.emitAt(events.EffectRead, c.places().Content(c.places().Locate("/", secret)), events.TraitUpload)
	}
	return size
}
