package effect

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/judge/packages"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// vet checks a package that the command names.
func (c *command) vet(system ecosystem, spec string) {
	p, ok := system.registry.Parse(spec)
	if !ok || system.registry == "" || c.has("--git") {
		return
	}
	if version := c.value("--version --vers -v").Text; version != "" {
		p = p.At(version)
	}
	if spec != p.Name || p.Version != "" || c.updates() {
		c.named = append(c.named, p.Key())
	}
	c.checkAdvisories([]packages.Package{p}, "")
	var used []string
	for _, dir := range c.projectDirs() {
		for manifest := range strings.FieldsSeq(system.manifests) {
			used = append(used, c.packagesIn(dir+"/"+manifest)...)
		}
	}
	if !c.lists(system, p.Name) {
		c.checkName(p, used, "")
	}
}

// vetAll checks each operand, for a command that adds no package to a project.
func (c *command) vetAll(system ecosystem) {
	for _, spec := range c.operands {
		c.vet(system, spec.Text)
	}
}

// updates reports whether the command moves packages on from their locked versions.
func (c *command) updates() bool {
	return listed("update up upgrade", c.by[strings.LastIndexByte(c.by, ' ')+1:])
}

// checkAdvisories notes the malicious ones among some packages, which file names, or else the command.
func (c *command) checkAdvisories(all []packages.Package, file string) {
	if c.env.Advisories == nil || len(all) == 0 {
		return
	}
	findings, err := c.env.Advisories(all)
	c.Miss(err)
	for _, found := range findings {
		c.emit(events.Effect{
			Kind: events.EffectMalware, Target: found.Package.String(), Note: found.Advisory, Path: file,
			Traits: traits(when(found.Verdict == packages.Possible, events.TraitUnresolved)),
		})
	}
}

func (c *command) checkName(p packages.Package, used []string, file string) {
	if !c.shell.Spend(parseWork + len(used)) {
		return
	}
	if meant, found := packages.Meant(p, used); found {
		c.emit(events.Effect{Kind: events.EffectLookalike, Target: p.Name, Note: meant, Path: file})
	}
}

// A lockReader knows the commands that install what some files list.
type lockReader struct {
	// lockfiles are in the order in which the manager prefers them.
	manifest, lockfiles string
	patterns            patterns
}

// The commands that only resolve versions, such as 'go mod tidy' and 'uv lock', are
// left out. They are how a malicious one is got rid of.
var lockReaders = []lockReader{
	{"package.json", "npm-shrinkwrap.json package-lock.json yarn.lock", parsePatterns(`
		npm ` + npmInstalls + `|ci|clean-install|ic|cit|install-ci-test|dedupe|rebuild|rb !-g|--global|--location=global`)},
	{"package.json", "pnpm-lock.yaml", parsePatterns(`pnpm install|i|it|add|update|up|upgrade|dedupe|fetch|rebuild !-g|--global`)},
	{"package.json", "yarn.lock", parsePatterns(`
		yarn install|add|up|upgrade|dedupe|rebuild
		yarn workspaces focus
		yarn $ !--version|-v`)},
	{"package.json", "bun.lock", parsePatterns(`bun install|i|ci|add|a|update !-g|--global`)},
	{"pyproject.toml", "uv.lock", parsePatterns(`uv sync|add|run !--no-sync|--no-project`)},
	{"pyproject.toml", "poetry.lock", parsePatterns(`poetry install|sync|add|update`)},
	{"pyproject.toml", "pdm.lock", parsePatterns(`pdm install|sync|add|update`)},
	{"pyproject.toml", "", parsePatterns(`
		pip install ... .|.[[]* !--no-deps
		uv pip install ... .|.[[]* !--no-deps`)},
	{"Pipfile", "Pipfile.lock", parsePatterns(`pipenv install|sync|update`)},
	{"Cargo.toml", "Cargo.lock", parsePatterns(`
		cargo build|b|check|c|test|t|run|r|clippy|bench|doc|fetch|nextest
		cargo install --path`)},
	{"go.mod", "", parsePatterns(`
		go build|test|run|install|generate|tool
		go mod download|vendor`)},
	{"Gemfile", "Gemfile.lock", parsePatterns(`
		bundle|bundler install|add|update
		bundle|bundler $ !--version|-v`)},
}

// npmInstalls are npm's names for "install" and "update".
const npmInstalls = "install|i|in|ins|inst|insta|instal|isnt|isnta|isntal|isntall|add|it|install-test|update|up|upgrade|udpate"

// checkLockfile checks what the command would install from its project's files.
// dir is where it was started.
func (c *command) checkLockfile(program, dir string) {
	for _, reader := range lockReaders {
		if !c.manages(reader.patterns, program) || c.given("--dry-run --help --package-lock-only --lockfile-only") {
			continue
		}
		if program == "go" && strings.Contains(c.operand(0).Text, "@") {
			return // such a package is built apart from the project
		}
		options := args{options: slices.Concat(c.outer.options, c.options)}
		if moved := options.value("-C --dir --cwd --prefix --directory --project --path").Text; moved != "" && !strings.HasPrefix(program, "bundle") {
			dir = shell.Chdir(dir, moved)
		}
		if manifest := options.value("--manifest-path --gemfile").Text; manifest != "" {
			dir = shell.Chdir(dir, path.Dir(manifest))
		}
		manifest := c.findUp(dir, reader.manifest)
		c.checkProject(manifest, c.findUp(dir, reader.lockfiles))
		if c.env.survey != nil && reader.manifest == "package.json" && manifest != "" && len(c.operands) == 0 && !c.given("--ignore-scripts") {
			c.dir = path.Dir(manifest)
			c.runPackageScript("install") // with preinstall and postinstall
			c.runPackageScript("prepare")
		}
	}
}

// findUp returns the first of some files in dir or the nearest folder above it,
// within one repository.
func (c *command) findUp(dir, names string) string {
	for p := c.places().Locate("/", dir); !p.Unresolved && p.Path != "/"; p = c.places().Locate("/", path.Dir(p.Path)) {
		for name := range strings.FieldsSeq(names) {
			if file := p.Path + "/" + name; c.places().Exists(file) || c.written[file].Text != "" {
				return file
			}
		}
		if c.places().Exists(p.Path + "/.git") {
			break
		}
	}
	return ""
}

// checkProject checks the versions in a lockfile, and what the manifest adds to those.
// Names are checked only in a manifest that the session has changed.
func (c *command) checkProject(manifest, lockfile string) {
	changed := manifest != "" && (c.wrote(manifest) || c.past().Wrote(manifest))
	// A survey is of start-up files, and a lockfile is none.
	if c.env.Advisories == nil && !changed || c.env.survey != nil {
		return
	}
	// A version that the command asks for takes the place of what the files say.
	isNamed := func(p packages.Package) bool { return len(c.named) > 0 && slices.Contains(c.named, p.Key()) }
	locked := slices.DeleteFunc(c.packagesOf(lockfile), isNamed)
	versions := map[string][]string{}
	for _, p := range locked {
		versions[p.Key()] = append(versions[p.Key()], p.Version)
	}
	var added []packages.Package
	var used []string
	for _, p := range slices.DeleteFunc(c.packagesOf(manifest), isNamed) {
		have := versions[p.Key()]
		if len(have) > 0 {
			used = append(used, p.Name)
		}
		if len(have) == 0 || p.Version != "" && !slices.Contains(have, p.Version) {
			added = append(added, p)
		}
	}
	if c.updates() && len(c.operands) == 0 {
		for i := range locked {
			locked[i].Version, locked[i].Range = "", true
		}
	}
	c.checkAdvisories(locked, lockfile)
	c.checkAdvisories(added, manifest)
	for _, p := range added {
		if changed {
			c.checkName(p, used, manifest)
		}
	}
}

// checkRequirements checks one of pip's lists, and those that it includes.
func (c *command) checkRequirements(list place.Place) {
	if list.Unresolved || !c.shell.Spend(parseWork) {
		return
	}
	c.once(list.Path, func() {
		c.checkProject(list.Path, "")
		for _, text := range c.listsAt(list.Path) {
			for _, name := range packages.Included(text) {
				c.checkRequirements(c.places().Locate(path.Dir(list.Path), name))
			}
		}
	})
}

// packagesOf reads a manifest or a lockfile. One that cannot be read is missed
// only where there are advisories to hold it against.
func (c *command) packagesOf(file string) (all []packages.Package) {
	for _, text := range c.listsAt(file) {
		found, err := packages.Read(path.Base(file), text)
		if all = append(all, found...); err != nil && c.env.Advisories != nil {
			c.Miss(fmt.Errorf("the packages in %s cannot be checked: %.100s", path.Base(file), err.Error()))
		}
	}
	return all
}

const (
	// maxLockfile is several times that of the largest repositories.
	maxLockfile = 64 << 20
	// lockfileRate is how many of its bytes are read for one unit of work.
	lockfileRate = 16
)

// listsAt returns the texts that make up a list of packages by now: what is on
// disk, what the call has written there, or both if it has appended.
func (c *command) listsAt(file string) (texts []string) {
	if file == "" || c.elsewhere || c.env.Recalled != nil {
		return nil
	}
	if written := c.written[file]; written.Text != "" && written.Known() {
		if texts = []string{written.Text}; !strings.HasPrefix(written.Text, "\n") { // see appendTo
			return texts
		}
	}
	text, err := regular.ReadText(c.env.View.Path(file), maxLockfile)
	if c.Miss(err); !c.shell.Spend(len(text) / lockfileRate) {
		return nil
	}
	return append(texts, text)
}
