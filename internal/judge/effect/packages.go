package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/inline"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

const (
	// registryOptions point a package manager at another source.
	registryOptions = "--registry --index-url --extra-index-url --index --default-index --find-links --source --git"
	nodeValued      = registryOptions + ` --prefix -C --dir --cwd --filter -F --workspace --tag --access --cache --omit --include --loglevel
		--reporter --network-timeout --network-concurrency --store-dir --cache-folder --install-strategy --mode --before`
	pipValued = registryOptions + ` -r --requirement -c --constraint -e --editable -t --target -i -f -p --python --group -G --extra
		--optional --package --directory --project --prefix -d --dest --trusted-host --only-binary --no-binary --with --from --spec
		--with-requirements --requirements
		--timeout --retries --upgrade-strategy --cache-dir --progress-bar --platform --python-version --resolution --link-mode --root`
)

// packageManagers restore what a project lists, install other things, and publish.
var packageManagers = []program{
	// To npm, -w names a workspace. To pnpm it is a switch.
	{names: "npm", valued: nodeValued + " -w", before: enterProject, does: otherNodeCommand, verbs: nodeVerbs},
	{names: "pnpm yarn bun", valued: nodeValued + " -e --eval", before: enterProject, does: otherNodeCommand, verbs: nodeVerbs},
	{names: "npx pnpx bunx", valued: nodeValued + " -p --package -c --call", front: true, does: npx},
	{names: "pip", valued: pipValued, verbs: []program{{names: "install download wheel", valued: "-w --wheel-dir", does: installs(python)}}},
	{names: "uv", valued: pipValued + " -w", does: opaque, verbs: []program{
		{names: "add", does: installs(python)},
		{names: "pip", verbs: []program{{names: "install", does: installs(python)}, {names: "sync", does: syncsRequirements}}},
		{names: "tool", verbs: []program{
			{names: "install upgrade update", does: func(c *command) {
				installs(python)(c)
				c.installExtras()
			}},
			{names: "run", front: true, does: uvx},
		}},
		{names: "run", valued: "--env-file", front: true, does: uvRun},
		{names: "publish", does: publishes},
	}},
	{names: "pip-sync", valued: pipValued, does: syncsRequirements},
	{names: "uvx", valued: pipValued + " -w", front: true, does: uvx},
	{names: "pipx", valued: pipValued, verbs: []program{{names: "install inject upgrade reinstall", does: installs(python)}, {names: "run", front: true, does: uvx}}},
	{names: "poetry flit twine", valued: pipValued, does: opaque, verbs: []program{
		{names: "add", does: installs(python)},
		{names: "publish upload", does: publishes},
		wrapper("run", "", 0), opensShell,
		{names: "self", does: opaque, verbs: []program{{names: "add", does: installs(python)}}},
	}},
	{names: "go", valued: "-C -o -tags -ldflags -gcflags -run -bench -mod -modfile -coverprofile -exec", does: opaque, verbs: []program{
		{names: "get install", does: installs(golang)},
		{names: "run", front: true, does: goRun},
		{names: "build test", does: func(c *command) {
			c.opaque = true
			c.modify(c.values("-o -coverprofile")...)
		}},
		{names: "mod", verbs: []program{{names: "download", does: func(c *command) { c.vetAll(golang) }}}},
		{names: "work env list doc version vet fmt clean"},
	}},
	{
		names: "cargo", valued: registryOptions + " -p --package -F --features --version --vers --path --branch --tag --rev --root --manifest-path --rename --bin",
		spelling: toolchainAsOption, does: opaque, verbs: []program{
			{names: "add install binstall", does: func(c *command) {
				if !c.has("--path") {
					installs(rust)(c)
				}
			}},
			{names: "publish yank", does: publishes},
		},
	},
	{names: "gem bundle bundler", valued: registryOptions + " -v --version -g --group -j --jobs --path --retry --without --with --gemfile", does: opaque, verbs: []program{
		{names: "install add", does: installs(ruby)},
		{names: "push yank", does: publishes},
		{names: "i", does: installs(ruby)},
		{names: "update", does: func(c *command) {
			c.opaque = true
			c.vetAll(ruby)
		}},
		{names: "exec", front: true, does: func(c *command) {
			if c.by == "gem exec" {
				c.vet(ruby, c.operand(0).Text)
			}
			wrapper("", "", 0).does(c)
		}},
	}},
	{names: "composer", does: opaque, verbs: []program{{names: "require create-project", does: installs(php)}}},
	{names: "dotnet nuget", does: opaque, verbs: []program{
		{names: "add tool", verbs: []program{{names: "package install", does: installs(unlisted)}}},
		{names: "nuget", verbs: []program{{names: "push", does: publishes}}},
		{names: "push", does: publishes},
	}},
	{names: "mvn mvnw gradle gradlew", does: func(c *command) {
		if c.opaque = true; c.mentions("deploy publish") {
			publishes(c)
		}
	}},
	{names: "goreleaser", does: opaque, verbs: []program{{names: "release", does: func(c *command) {
		if c.opaque = true; !c.has("--snapshot") {
			publishes(c)
		}
	}}}},
	{names: "brew apt apt-get dnf yum apk zypper snap port flatpak luarocks opam", valued: "-o -t", does: opaque, verbs: []program{
		{names: "install reinstall add tap", does: installs(unlisted)},
	}},
	{names: "pacman yay", does: onlyWith("-S -U", installs(unlisted))},
}

var nodeVerbs = []program{
	{names: strings.ReplaceAll(npmInstalls, "|", " ") + " a", does: installs(node)},
	{names: "link ln", does: func(c *command) {
		if c.opaque = true; strings.HasPrefix(c.by, "npm") { // which fetches a package that is not linked yet
			installs(node)(c)
		}
	}},
	{names: "global", verbs: []program{{names: "add", does: installs(node)}}, does: opaque},
	{names: "workspace", front: true, does: func(c *command) {
		if c.opaque = true; len(c.operands) > 1 {
			c.exec(append([]shell.Value{shell.Text("yarn")}, c.from(1)...))
		}
	}},
	{names: "npm workspaces", does: func(c *command) {
		if c.opaque = true; c.mentions("publish") {
			publishes(c)
		}
	}},
	{names: "exec x dlx", valued: "-p --package -c --call", front: true, does: npx},
	{names: "create init", does: func(c *command) {
		if len(c.operands) > 0 {
			c.install(node, c.operand(0).With(initializer(c.operand(0).Text)))
		}
	}},
	{names: "publish unpublish deprecate", does: publishes},
	{names: "token", does: emits(events.EffectReadCredential)},
	{names: "run run-script", front: true, does: func(c *command) {
		switch c.opaque = true; {
		case c.runPackageScript(c.operand(0).Text):
		case strings.HasPrefix(c.by, "bun") && path.Ext(c.operand(0).Text) != "":
			interprets(inline.JavaScript, "")(c)
			return
		}
		// A script is often named after the program that it hands its words to.
		if len(c.operands) > 1 {
			words := slices.DeleteFunc(slices.Clone(c.operands), func(word shell.Value) bool { return word.Text == "--" })
			c.keepHazards(c.aside(false, remoteProgram(words)), "")
		}
	}},
	{names: "test start build", front: true, does: func(c *command) {
		c.opaque = true
		c.runPackageScript(c.by[strings.LastIndexByte(c.by, ' ')+1:])
	}},
	{names: "ci", does: opaque},
	{names: "ls list view info why outdated audit config pack version"},
}

// toolchainAsOption keeps the "+nightly" of 'cargo +nightly build' from passing for the subcommand.
func toolchainAsOption(word string) string {
	if toolchain, ok := strings.CutPrefix(word, "+"); ok {
		return "--toolchain=" + toolchain
	}
	return word
}

// managerWords returns a package manager's words, for matching against [patterns].
func (c *command) managerWords() []string {
	words := texts(c.words)
	if len(words) > 0 {
		words[0] = toolchainAsOption(words[0])
	}
	return words
}

// initializer returns the package that 'npm create' runs.
func initializer(name string) string {
	if !strings.HasPrefix(name, "@") {
		return "create-" + name
	}
	if scope, rest, found := strings.Cut(name, "/"); found {
		return scope + "/create-" + rest
	}
	scope, version, _ := strings.Cut(name[1:], "@")
	return strings.TrimSuffix("@"+scope+"/create@"+version, "@")
}

func enterProject(c *command) { c.chdir(c.value("-C --dir --cwd --prefix")) }

var publishes = forReal(func(c *command) {
	e := events.Effect{Kind: events.EffectSend, Channel: events.ChannelPackage}
	if registry := c.value("--registry --repository-url"); registry.Text != "" {
		to := requestTo(registry)
		e.Host, e.Network = to.Host, to.Network
	}
	c.emit(e)
})

// installs returns what a command does whose operands are packages. With none, it
// restores what the project lists.
func installs(system ecosystem) func(*command) {
	return forReal(func(c *command) {
		c.opaque = true
		c.useRegistries()
		for _, spec := range slices.Concat(c.operands, c.values("-e --editable")) {
			c.install(system, spec)
		}
		for _, file := range c.values("-r --requirement --requirements") {
			p := c.places().Locate(c.dir, file.Text)
			if c.checkRequirements(p); p.Zone != events.ZoneWorkspace || c.wrote(p.Path) || strings.Contains(file.Text, "://") {
				c.emit(events.Effect{Kind: events.EffectInstall, Target: file.Text})
			}
		}
	})
}

// syncsRequirements is what a command does whose operands are pip's lists.
var syncsRequirements = forReal(func(c *command) {
	c.opaque = true
	for _, file := range append(slices.Clip(c.from(1)), orDefault(c.operand(0), "requirements.txt")) {
		c.checkRequirements(c.places().Locate(c.dir, file.Text))
	}
})

func (c *command) useRegistries() {
	for _, url := range slices.Concat(c.values(registryOptions+" -i -f"), c.outer.values(registryOptions)) {
		if e := requestTo(url); strings.Contains(url.Text, "://") {
			e.Channel = events.ChannelPackage
			c.emit(e)
		}
	}
}

// install notes a package, unless it is the project's own or one that it lists.
func (c *command) install(system ecosystem, spec shell.Value) {
	name, fromRegistry := packageName(spec.Text)
	switch {
	case hasAnyPrefix(spec.Text, ". / file: workspace:"), system.isLocal != nil && system.isLocal(spec.Text):
		if p := c.places().Locate(c.dir, spec.Text); p.Zone != events.ZoneWorkspace && !strings.HasSuffix(p.Path, "...") || c.wrote(p.Path) {
			c.emitAt(events.EffectRun, p, events.TraitOpaque)
		}
		return
	case !fromRegistry || !c.lists(system, name) || slices.Contains(c.added(system), plainName(name)):
		e := events.Effect{Kind: events.EffectInstall, Target: name}
		if from := requestTo(spec.With(name)); strings.Contains(from.Host, ".") && strings.Contains(name, "/") {
			e.Host, e.Network = from.Host, from.Network
		}
		c.emit(e)
	}
	c.vet(system, spec.Text)
}

// packageName drops the version from a package. An address or an alias is
// returned whole, as the name then says nothing of what is installed.
func packageName(spec string) (name string, fromRegistry bool) {
	if spec == "" || strings.Contains(spec, ":") {
		name, _, _ = strings.Cut(spec, "?")
		return name, false
	}
	end := strings.IndexAny(spec[1:], "@=<>~![; ")
	if end < 0 {
		return spec, true
	}
	return spec[:end+1], !strings.Contains(spec[end+1:], "/")
}

// binPackages are the packages whose programs have other names.
var binPackages = map[string]string{
	"tsc": "typescript", "playwright": "@playwright/test", "biome": "@biomejs/biome", "ng": "@angular/cli", "nest": "@nestjs/cli",
	"changeset": "@changesets/cli", "commitlint": "@commitlint/cli", "svelte-kit": "@sveltejs/kit", "cdk": "aws-cdk",
}

func npx(c *command) {
	c.opaque = true
	c.useRegistries()
	spec := c.operand(0)
	name, _ := packageName(spec.Text)
	packages := c.values("-p --package")
	for _, p := range packages {
		c.install(node, p)
	}
	onlyLocal := c.has("--no --no-install") || strings.HasSuffix(c.by, " exec") && !strings.HasPrefix(c.by, "npm")
	if len(packages) == 0 && spec.Text != "" && !onlyLocal && (name != spec.Text || !c.hasProgram(name)) {
		c.install(node, spec)
	}
	c.execScript(c.value("-c --call"))
	c.execPackage(name)
}

// hasProgram reports whether one of the project's packages brings a program.
func (c *command) hasProgram(name string) bool {
	if c.env.Recalled != nil && !c.has("-y --yes") && !c.places().Exists(c.env.Workspace) {
		return true // nothing is left to tell by, and most such calls are for a listed package
	}
	return c.lists(node, binPackages[name]) ||
		slices.ContainsFunc(c.projectDirs(), func(dir string) bool { return c.places().Exists(dir + "/node_modules/.bin/" + name) })
}

// execPackage follows the program of a package, which is the first operand.
func (c *command) execPackage(name string) {
	if len(c.operands) > 0 {
		c.exec(append([]shell.Value{c.operand(0).With(path.Base(name))}, c.from(1)...))
	}
}

// otherNodeCommand is a script of the project's, a program of one of its packages,
// or for bun a file or code.
func otherNodeCommand(c *command) {
	c.opaque = true
	words := parseArgs(c.words, nodeValued, true).operands
	switch {
	case c.by == "bun" && (c.has("-e --eval") || path.Ext(c.operand(0).Text) != ""):
		interprets(inline.JavaScript, "-e --eval")(c)
	case len(words) > 0 && !c.runPackageScript(words[0].Text) && c.by != "npm":
		// It may also be a script of another of the workspace's packages.
		c.keepHazards(c.aside(false, func(c *command) { c.exec(words) }), "")
	}
}

func uvx(c *command) {
	c.opaque = true
	c.useRegistries()
	c.installExtras()
	c.install(python, orDefault(c.value("--from --spec"), c.operand(0).Text))
	name, _ := packageName(c.operand(0).Text)
	c.execPackage(name)
}

// installExtras notes the packages that uv is to add for one run.
func (c *command) installExtras() {
	for _, list := range c.values("-w --with") {
		if strings.ContainsAny(list.Text, "[<>!") { // a comma is then part of one requirement
			c.install(python, list)
			continue
		}
		for spec := range strings.SplitSeq(list.Text, ",") {
			c.install(python, list.With(spec))
		}
	}
	for _, file := range c.values("--with-requirements") {
		c.checkRequirements(c.places().Locate(c.dir, file.Text))
	}
}

func uvRun(c *command) {
	c.useRegistries()
	c.installExtras()
	switch script := c.operand(0).Text; {
	case c.has("-m --module"):
		c.exec(append([]shell.Value{shell.Text("python"), shell.Text("-m")}, c.operands...))
	case strings.HasSuffix(script, ".py") || script == "-":
		c.exec(append([]shell.Value{shell.Text("python")}, c.operands...))
	default:
		c.exec(c.operands)
	}
}

func goRun(c *command) {
	if c.opaque = true; strings.HasSuffix(c.operand(0).Text, ".go") {
		c.runFile(c.operand(0), nil)
	} else if len(c.operands) > 0 {
		c.install(golang, c.operand(0))
	}
}
