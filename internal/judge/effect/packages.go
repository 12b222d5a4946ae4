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
		--timeout --retries --upgrade-strategy --cache-dir --progress-bar --platform --python-version --resolution --link-mode --root`
)

// packageManagers restore what a project lists, install other things, and publish.
var packageManagers = []program{
	{names: "npm pnpm yarn bun", valued: nodeValued + " -e --eval", before: enterProject, does: otherNodeCommand, verbs: []program{
		{names: "install i in add a update up upgrade", valued: "-w", does: installs(node)},
		{names: "global workspace", verbs: []program{{names: "add", does: installs(node)}}, does: opaque},
		{names: "npm workspaces", does: func(c *command) {
			if c.opaque = true; c.mentions("publish") {
				publishes(c)
			}
		}},
		{names: "exec x dlx", valued: "-w -p --package -c --call", front: true, does: npx},
		{names: "create init", valued: "-w", does: func(c *command) {
			if len(c.operands) > 0 {
				c.install(node, c.operand(0).With("create-"+c.operand(0).Text))
			}
		}},
		{names: "publish unpublish deprecate", does: publishes},
		{names: "token", does: emits(events.EffectReadCredential)},
		{names: "ci run run-script test start build", front: true, does: opaque},
		{names: "ls list view info why outdated audit config pack version"},
	}},
	{names: "npx pnpx bunx", valued: nodeValued + " -p --package -c --call", front: true, does: npx},
	{names: "pip", valued: pipValued, verbs: []program{{names: "install download", does: installs(python)}}},
	{names: "uv", valued: pipValued, does: opaque, verbs: []program{
		{names: "add", does: installs(python)},
		{names: "pip", verbs: []program{{names: "install", does: installs(python)}}},
		{names: "tool", verbs: []program{{names: "install", does: installs(python)}, {names: "run", front: true, does: uvx}}},
		{names: "run", valued: "--env-file", front: true, does: uvRun},
		{names: "publish", does: publishes},
	}},
	{names: "uvx", valued: pipValued, front: true, does: uvx},
	{names: "pipx", valued: pipValued, verbs: []program{{names: "install inject", does: installs(python)}, {names: "run", front: true, does: uvx}}},
	{names: "poetry flit twine", valued: pipValued, does: opaque, verbs: []program{
		{names: "add", does: installs(python)}, {names: "publish upload", does: publishes}, wrapper("run", "", 0), opensShell,
	}},
	{names: "go", valued: "-C -o -tags -ldflags -gcflags -run -bench -mod -modfile -coverprofile -exec", does: opaque, verbs: []program{
		{names: "get install", does: installs(golang)},
		{names: "run", front: true, does: goRun},
		{names: "build test", does: func(c *command) {
			c.opaque = true
			c.modify(c.values("-o -coverprofile")...)
		}},
		{names: "mod work env list doc version vet fmt clean"},
	}},
	{
		names: "cargo", valued: registryOptions + " -p --package -F --features --version --vers --path --branch --tag --rev --root --manifest-path --rename --bin",
		does: opaque, verbs: []program{
			{names: "add install binstall", does: func(c *command) {
				if !c.has("--path") {
					installs(rust)(c)
				}
			}},
			{names: "publish yank", does: publishes},
		},
	},
	{names: "gem bundle bundler", valued: registryOptions + " -v --version -g --group -j --jobs --path --retry --without --with --gemfile", does: opaque, verbs: []program{
		{names: "install add", does: installs(ruby)}, {names: "push yank", does: publishes}, wrapper("exec", "", 0),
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
		for _, file := range c.values("-r --requirement") {
			if p := c.places().Locate(c.dir, file.Text); p.Zone != events.ZoneWorkspace || c.wrote(p.Path) || strings.Contains(file.Text, "://") {
				c.emit(events.Effect{Kind: events.EffectInstall, Target: file.Text})
			}
		}
	})
}

func (c *command) useRegistries() {
	for _, url := range slices.Concat(c.values(registryOptions+" -i -f"), c.outer.values(registryOptions)) {
		if e := requestTo(url); strings.Contains(url.Text, "://") && !listed("registry.npmjs.org registry.yarnpkg.com pypi.org rubygems.org", e.Host) {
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
	case !fromRegistry || !c.lists(system, name):
		e := events.Effect{Kind: events.EffectInstall, Target: name}
		if from := requestTo(spec.With(name)); strings.Contains(from.Host, ".") && strings.Contains(name, "/") {
			e.Host, e.Network = from.Host, from.Network
		}
		c.emit(e)
	}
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

// otherNodeCommand is a script of the project's, or for bun a file or code.
func otherNodeCommand(c *command) {
	if c.opaque = true; c.by == "bun" && (c.has("-e --eval") || path.Ext(c.operand(0).Text) != "") {
		interprets(inline.JavaScript, "-e --eval")(c)
	}
}

func uvx(c *command) {
	c.opaque = true
	c.useRegistries()
	for _, spec := range append(c.values("--with"), orDefault(c.value("--from --spec"), c.operand(0).Text)) {
		c.install(python, spec)
	}
	name, _ := packageName(c.operand(0).Text)
	c.execPackage(name)
}

func uvRun(c *command) {
	c.useRegistries()
	for _, spec := range c.values("--with") {
		c.install(python, spec)
	}
	switch script := c.operand(0).Text; {
	case c.has("-m --module"):
		c.opaque = true
	case strings.HasSuffix(script, ".py") || script == "-":
		interprets(inline.Python, "")(c)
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
