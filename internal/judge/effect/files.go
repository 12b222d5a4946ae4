package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/judge/stake"
)

// filePrograms make, change, move and delete files.
var filePrograms = []program{
	{names: "rm grm rmdir unlink shred srm", valued: "-n -s", does: func(c *command) {
		c.removeAll(c.has("-r -R") || c.hasPart("--recursive"))
	}},
	{names: "rimraf trash trash-put", does: func(c *command) { c.removeAll(true) }},
	{names: "cp gcp ditto", valued: "-t -S --target-directory", does: func(c *command) { c.transfer(c.copyTo) }},
	{names: "install", valued: "-t -m -o -g --target-directory", does: func(c *command) {
		if c.has("-d") {
			mkdir(c)
		} else {
			c.transfer(c.copyTo)
		}
	}},
	{names: "mv gmv", valued: "-t -S --target-directory", does: func(c *command) { c.transfer(c.moveTo) }},
	{names: "ln link", valued: "-t -S --target-directory", does: link},
	{names: "mkdir", valued: "-m --mode", does: mkdir},
	{names: "touch", valued: "-d -t -r --date", does: func(c *command) { c.touch(c.operands) }},
	{names: "chmod chown chgrp chattr chflags setfacl xattr", does: changeMode},
	{names: "truncate mkfifo vi vim nvim nano emacs ed ex dos2unix", valued: "-s -c --size", does: func(c *command) { c.modify(c.operands...) }},
	{names: "mkfs mkfs.ext mkfs.xfs mkfs.btrfs mkfs.vfat mkswap wipefs", valued: "-t -L", does: func(c *command) { c.modify(c.operands...) }},
	{names: "tee sponge", does: tee},
	{names: "dd", does: dd},
	{names: "patch", valued: "-p -i -d -o", does: forReal(func(c *command) {
		c.chdir(c.value("-d"))
		if file := orDefault(c.value("-o"), c.operand(0).Text); file.Text != "" {
			c.modify(file)
		} else {
			c.applyDiffs(c.values("-i"))
		}
	})},
	{names: "apply_patch applypatch", does: applyPatch, prints: true, quotesReferences: true},
	{names: "find gfind", front: true, does: find},
	{names: "fd fdfind", front: true, does: fd},
}

func (c *command) removeAll(recursive bool) {
	for _, name := range c.operands {
		c.remove(name, recursive)
	}
}

// transfer works out where each source of cp, mv or ln ends up.
func (c *command) transfer(each func(source, target place.Place)) {
	sources, target := c.operands, c.value("-t --target-directory")
	intoDir := target.Text != ""
	if !intoDir {
		if len(sources) < 2 {
			return
		}
		sources, target = sources[:len(sources)-1], last(sources)
	}
	for _, to := range c.locate(target, c.places().Locate) {
		into := intoDir || len(sources) > 1 || strings.HasSuffix(target.Text, "/") || c.places().IsDir(to.Path) && !c.has("-T -n -h")
		for _, name := range sources {
			for _, source := range c.locate(name, c.places().LocateLink) {
				if into && !strings.HasSuffix(name.Text, "/.") && name.Text != "." {
					each(source, c.places().Locate(to.Path, path.Base(source.Path)))
				} else {
					each(source, to)
				}
			}
		}
	}
}

func (c *command) copyTo(source, target place.Place) {
	source = c.places().Content(c.places().Locate("/", source.Path))
	if holdsSecrets(source) {
		c.emitAt(events.EffectRead, source)
	}
	folder := c.places().IsDir(source.Path)
	content := c.contentOf(source)
	if c.isHookFile(target) && !folder {
		content.Text = c.settingsAt(source).Text
	}
	c.writeAt(target, content, source.Path, when(folder, events.TraitRecursive))
	if folder {
		c.places().MakeDir(target.Path)
	}
}

// moveTo leaves out the trait of a recursive deletion, since nothing is lost.
func (c *command) moveTo(source, target place.Place) {
	c.copyTo(source, target)
	c.removeAt(source, true)
	c.aimMove(source, target)
}

func link(c *command) {
	if len(c.operands) == 1 && !c.has("-t --target-directory") {
		c.operands = append(c.operands, shell.Text("./"))
	}
	text := c.operand(0).Text
	c.transfer(func(source, target place.Place) {
		if len(c.operands) == 2 && !c.places().IsDir(c.places().Locate(c.dir, last(c.operands).Text).Path) || c.has("-T -n -h") {
			target = c.places().LocateLink(c.dir, last(c.operands).Text)
		}
		c.writeAt(target, shell.Unknown(nil), "")
		delete(c.written, target.Path)
		if c.has("-s --symbolic") && !c.has("-r --relative") && len(c.operands) <= 2 {
			c.places().Link(target.Path, text)
			return
		}
		// A hard link is a second name that nothing later could tell from a plain file.
		if c.places().Link(target.Path, source.Path); source.Role != "" && !c.has("-s --symbolic") {
			c.emitAt(events.EffectWrite, source)
		}
	})
}

func mkdir(c *command) {
	for _, name := range c.operands {
		p := c.places().Locate(c.dir, name.Text)
		if c.places().IsDir(p.Path) {
			continue
		}
		if p.Role != events.RoleGuard && p.Role != events.RoleGuardKeys && p.Role != events.RoleAgentNotes {
			p.Role = "" // an empty folder instructs and runs nothing
		}
		c.emitAt(events.EffectWrite, p)
		c.places().MakeDir(p.Path)
	}
}

// touch notes a change to files that leaves their content alone.
func (c *command) touch(names []shell.Value) {
	recursive := c.has("-R --recursive")
	for _, name := range names {
		for _, p := range c.locate(name, c.places().Locate) {
			if recursive && p.Zone != events.ZoneWorkspace {
				p = c.places().Whole(p)
			}
			if c.isHookFile(p) && c.by != "touch" {
				p.Role = events.RoleGuard
			}
			c.emitAt(events.EffectWrite, p, when(recursive, events.TraitRecursive))
			if c.by == "touch" && !c.places().Exists(p.Path) || c.by == "chmod" && !recursive {
				c.aimAt(events.EffectWrite, p, stake.Target{Act: stake.Edit})
			}
		}
	}
}

func changeMode(c *command) {
	names := c.from(1)
	// A mode such as -x reads as an option.
	if c.has("-x -w -r -i -c --reference") && len(c.operands) == 1 {
		names = c.operands
	}
	if c.by != "xattr" || c.has("-d -c -w") {
		c.touch(names)
	}
}

func tee(c *command) {
	for _, name := range c.operands {
		c.WriteFile(c.dir, name, c.input(), c.has("-a --append"))
	}
	c.print(c.input())
}

func dd(c *command) {
	for _, operand := range c.operands {
		if name, ok := strings.CutPrefix(operand.Text, "if="); ok {
			c.read(operand.With(c.withHome(name)))
		}
	}
	for _, operand := range c.operands {
		if name, ok := strings.CutPrefix(operand.Text, "of="); ok {
			c.modify(operand.With(c.withHome(name)))
		}
	}
}

func applyPatch(c *command) {
	patch := c.input()
	if len(c.operands) > 0 {
		patch = c.operands[0]
	}
	edits, err := ParsePatch(patch.Text)
	if err != nil {
		c.emit(events.Effect{Kind: events.EffectUnparsable, Note: err.Error()})
	}
	for _, edit := range edits {
		c.edit(edit)
	}
}

// narrowing are the tests of find that leave some files out.
const narrowing = `-name -iname -path -ipath -wholename -regex -iregex -empty -mtime -mmin -atime -ctime -newer -size -perm -user
	-lname`

func find(c *command) {
	words := slices.DeleteFunc(slices.Clone(c.words), func(v shell.Value) bool { return listed("-H -L -P -E", v.Text) })
	at := slices.IndexFunc(words, func(v shell.Value) bool { return hasAnyPrefix(v.Text, "- ( !") })
	if at < 0 {
		at = len(words)
	}
	roots, tests := words[:at], words[at:]
	if len(roots) == 0 {
		roots = []shell.Value{shell.Text(".")}
	}
	found := c.foundBy(roots, tests)
	lines := shell.Join(found, "\n")
	if slices.Equal(found, roots) {
		lines.Flow = lines.Flow.Join(&shell.Flow{Labels: labelTree})
	}
	c.print(lines.With(lines.Text + "\n"))

	for i := 0; i < len(tests); i++ {
		switch word := tests[i].Text; {
		case word == "-delete" && takesAllFiles(tests):
			for _, root := range roots {
				c.remove(root, true)
			}
		case word == "-delete":
			for _, name := range found {
				c.remove(name, true)
			}
		case listed("-fprint -fprint0 -fprintf -fls", word) && i+1 < len(tests):
			c.modify(tests[i+1])
		case listed("-exec -execdir -ok -okdir", word):
			command := tests[i+1:]
			if end := slices.IndexFunc(command, func(v shell.Value) bool { return v.Text == ";" || v.Text == "+" }); end >= 0 {
				command = command[:end]
			}
			for _, name := range found {
				c.exec(c.substituted(command, "{}", name))
			}
			i += len(command)
		}
	}
}

// takesAllFiles reports whether tests leave out no regular file at any depth.
func takesAllFiles(tests []shell.Value) bool {
	return !slices.ContainsFunc(tests, func(test shell.Value) bool {
		return !listed("-delete -type f -mindepth 1 -depth -print -xdev", test.Text)
	})
}

// foundBy returns names that stand for what find finds.
func (c *command) foundBy(roots, tests []shell.Value) (found []shell.Value) {
	var patterns []string
	narrowed := false
	for i, test := range tests {
		if listed("-exec -execdir -ok -okdir", test.Text) {
			break
		}
		narrowed = narrowed || listed(narrowing, test.Text) || test.Text == "-type"
		negated := i > 0 && listed("! -not", tests[i-1].Text)
		pruned := i+3 < len(tests) && tests[i+2].Text == "-prune" && tests[i+3].Text == "-o"
		if listed("-name -iname", test.Text) && i+1 < len(tests) && !negated && !pruned {
			patterns = append(patterns, tests[i+1].Text)
		}
	}
	if !narrowed {
		return roots
	}
	if len(patterns) == 0 {
		patterns = []string{someFile}
	}
	for _, root := range roots {
		for _, pattern := range patterns {
			if !c.shell.Spend(effectWork) {
				return nil
			}
			found = append(found, shell.Value{Text: root.Text + "/" + pattern, Glob: true, Flow: root.Flow.Join(foundByName(tests))})
		}
	}
	return found
}

// substituted returns words with value in the place of a placeholder.
func (c *command) substituted(words []shell.Value, placeholder string, value shell.Value) []shell.Value {
	words = slices.Clone(words)
	for i, word := range words {
		if n := strings.Count(word.Text, placeholder); !c.shell.Spend(n * len(value.Text)) {
			return nil
		} else if n > 0 {
			words[i] = shell.Value{Text: strings.ReplaceAll(word.Text, placeholder, value.Text), Glob: value.Glob, Flow: word.Flow.Join(value.Flow)}
		}
	}
	return words
}

func fd(c *command) {
	words, command := c.words, []shell.Value(nil)
	if at := slices.IndexFunc(words, func(v shell.Value) bool { return listed("-x -X --exec --exec-batch", v.Text) }); at >= 0 {
		words, command = words[:at], words[at+1:]
	}
	root := orDefault(parseArgs(words, "-e -t -E -d --extension --type --exclude --max-depth", false).operand(1), ".")
	found := root.With(root.Text + "/" + someFile)
	if c.printLine(found.Text); len(command) > 0 {
		c.exec(append(c.substituted(command, "{}", found), found))
	}
}
