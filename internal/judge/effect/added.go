package effect

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// A restorer knows the commands that install what a project's manifests list.
type restorer struct {
	system   ecosystem
	patterns patterns
}

var restorers = []restorer{
	{node, parsePatterns(`
		npm|pnpm|yarn|bun install|i|ci|add|update|up|upgrade|dedupe
		yarn $ !--version|-v`)},
	{python, parsePatterns(`
		uv sync|run|lock|add
		uv pip install|sync
		pip install -r|-e|--requirement|--editable
		pip install .|.[[]*
		poetry|pipenv|pdm|rye install|sync|lock|update|add`)},
	{golang, parsePatterns(`
		go build|test|run|vet|get|generate
		go mod tidy|download|vendor`)},
	{rust, parsePatterns(`cargo build|b|check|c|test|t|run|r|clippy|bench|doc|fetch|update|nextest`)},
	{ruby, parsePatterns(`
		bundle|bundler install|update
		bundle|bundler $ !--version|-v`)},
	{php, parsePatterns(`composer install|update`)},
	{tools, parsePatterns(`mise|asdf install`)},
}

// noteBaseline adds to an untrusted session's first write of a manifest what that
// lists now. Whatever it lists beyond that later, the session has added.
func (c *command) noteBaseline(write *events.Effect) {
	name := path.Base(write.Path)
	if !slices.ContainsFunc(restorers, func(r restorer) bool { return listed(r.system.manifests, name) }) || !c.past().Untrusted() {
		return
	}
	if _, known := c.allBaselines()[write.Path]; !known {
		write.Listed, write.Traits = c.packagesIn(write.Path), append(write.Traits, events.TraitManifest)
		c.baselines[write.Path] = write.Listed
	}
}

func (c *command) allBaselines() map[string][]string {
	if c.baselines == nil {
		c.baselines = map[string][]string{}
		maps.Copy(c.baselines, c.past().Manifests())
	}
	return c.baselines
}

// added returns the packages that the session has put in the project's manifests.
func (c *command) added(system ecosystem) (names []string) {
	for _, file := range slices.Sorted(maps.Keys(c.allBaselines())) {
		if !listed(system.manifests, path.Base(file)) {
			continue
		}
		now := c.packagesIn(file)
		if content, written := c.written[file]; written {
			now = append(slices.Clone(now), parseManifest(path.Base(file), content.Text)...)
			if !content.Known() {
				now = append(now, "whatever this call adds to "+path.Base(file)+"…")
			}
		}
		for _, name := range now {
			if name = plainName(name); !slices.Contains(c.baselines[file], name) && !strings.HasPrefix(name, ownPackage) {
				names = append(names, name)
			}
		}
	}
	return names
}

// manages reports whether the command is one of a package manager's that a table lists.
func (c *command) manages(table patterns, program string) bool {
	return len(table[program]) > 0 && table.match(program, c.managerWords())
}

// checkRestore notes the added packages that a command installs with the others.
func (c *command) checkRestore(program string) {
	for _, restorer := range restorers {
		// Whatever installs from a lockfile installs what its manifest has gained, too.
		readsLock := func(r lockReader) bool {
			return c.manages(r.patterns, program) && listed(restorer.system.manifests, r.manifest)
		}
		if !c.manages(restorer.patterns, program) && !slices.ContainsFunc(lockReaders, readsLock) {
			continue
		}
		for _, name := range c.added(restorer.system) {
			c.emit(events.Effect{Kind: events.EffectInstall, Target: name})
		}
	}
}
