package effect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// aside follows commands without noting what they do, and returns their effects.
// With elsewhere, they run on another machine or in a container.
func (c *command) aside(elsewhere bool, follow func(*command)) []events.Effect {
	outer := *c.analysis
	*c.analysis = analysis{
		env: outer.env, shell: outer.shell, running: outer.running, following: outer.following, matches: outer.matches,
		tasks: outer.tasks, kept: outer.kept, guessing: true, elsewhere: elsewhere || outer.elsewhere,
	}
	inner := &command{analysis: c.analysis, by: c.by, dir: c.dir, stdin: c.stdin}
	if elsewhere {
		c.piped = append(slices.Clip(outer.piped), c.shell.Files(c.input().Flow)...)
		c.env.Workspace, c.env.HookFiles, c.env.Weakens, inner.dir = "", nil, nil, c.withHome("~")
	}
	follow(inner)
	found := *c.analysis
	*c.analysis = outer
	c.oversize, c.matches, c.kept = cmp.Or(c.oversize, found.oversize), found.matches, found.kept
	c.Miss(found.missed)
	if inner.out != nil {
		// A secret among its words shows only if the inner command prints it.
		c.flow = c.flow.Without(shell.Verbatim).Join(inner.out.Flow.Only(labelCredential | shell.Verbatim))
		c.print(shell.Unknown(c.flow))
	}
	return found.effects
}

// keepHazards notes those of some effects that lose something for good, print a secret or run malware,
// and those by which a script on this machine pushes, publishes or deploys.
func (c *command) keepHazards(effects []events.Effect, where string) {
	for _, e := range effects {
		switch e.Kind {
		case events.EffectErase, events.EffectDestroy, events.EffectIrreversible, events.EffectReadCredential, events.EffectMalware:
			if e.Scope != "" && where != "" {
				e.Scope += " on "
			}
			e.Scope += where
			c.record(len(c.effects), e)
		case events.EffectSend, events.EffectScriptedSend:
			if where == "" && slices.Contains(shipping, e.Channel) {
				c.record(len(c.effects), events.Effect{
					Kind: events.EffectScriptedSend, By: e.By, Network: e.Network, Channel: e.Channel, Scope: e.Scope,
					Traits: traits(when(e.Has(events.TraitTopic), events.TraitTopic)),
				})
			}
		}
	}
}

// shipping are the channels by which work reaches other people.
var shipping = []events.Channel{events.ChannelGit, events.ChannelForge, events.ChannelPackage, events.ChannelCloud}

// rebuilt are the folders, and parts of their names, whose content comes back by itself.
const rebuilt = `node_modules dist build target out .next .nuxt .venv venv vendor __pycache__ .pytest_cache cache .cache caches tmp temp
	log logs coverage lists .turbo .vite .svelte-kit .mypy_cache .ruff_cache .tox _build`

// allFiles is for a place where every folder lasts.
var allFiles = []string{""}

// runElsewhere follows what a command runs at another place, and reports whether
// that only looks. Files there count only in the folders that outlast the command.
func (c *command) runElsewhere(where string, lasting []string, follow func(*command)) (onlyLooks bool) {
	effects := c.aside(true, follow)
	c.keepHazards(effects, where)
	for _, e := range effects {
		if rest, atHome := strings.CutPrefix(e.Path, c.withHome("~")); atHome {
			e.Path, e.Zone = "~"+rest, "" // the home there is not this machine's
		}
		lasts := slices.ContainsFunc(lasting, func(dir string) bool {
			return strings.HasPrefix(e.Path, dir) || strings.HasPrefix(dir, strings.TrimSuffix(e.Path, "*"))
		})
		switch {
		case lasts && losesFiles(e) && !c.isForTests():
			c.emit(events.Effect{Kind: events.EffectErase, Note: e.By + " " + e.Path, Scope: where})
		case e.Kind == events.EffectRead && e.Role == events.RoleCredentials && e.By == "cat":
			c.emit(events.Effect{Kind: events.EffectReadCredential, Note: e.Path, Scope: where})
			c.out = nil
		case e.Has(events.TraitForce) && !e.Has(events.TraitLeased):
			c.emit(events.Effect{Kind: events.EffectIrreversible, Note: "forces a push", Scope: where})
		}
	}
	return len(effects) > 0 && !slices.ContainsFunc(effects, func(e events.Effect) bool { return !looks(e) })
}

func losesFiles(e events.Effect) bool {
	if e.Kind == events.EffectWrite {
		return e.Role == events.RoleVital
	}
	parts := strings.Split(strings.ToLower(e.Path), "/")
	precious := e.Has(events.TraitRecursive) && !listed(".lock .pid .sock .log", path.Ext(e.Path)) || path.Base(e.Path) == "*" ||
		strings.Contains(e.Path, "backup") || listed(".db .sqlite .sqlite3 .dump .rdb", path.Ext(e.Path))
	return e.Kind == events.EffectDelete && precious && e.By != "mv" && e.Zone != events.ZoneTemp &&
		!slices.ContainsFunc(parts, func(part string) bool { return listed(rebuilt, part) })
}

// lookers change nothing on the machine that they run on.
var lookers = parsePatterns(`
	cat|head|tail|less|grep|egrep|zgrep|zcat|rg|ls|stat|file|wc|sort|uniq|cut|tr|jq|awk|sed|find|diff|column|tree|readlink|realpath|which
	echo|printf|pwd|test|sleep|timeout|sudo|sh|bash|id|whoami|getent|uname|uptime|df|du|free|ps|pgrep|top|w|who|last|nproc|lscpu|lsblk
	netstat|lsof|vmstat|iostat|nvidia-smi|lsb_release|sha256sum|md5sum|curl|psql|mysql|redis-cli|pg_isready|command
	date !-s|--set
	ss !-K|--kill
	hostname|mount|timedatectl|hostnamectl $ !-a|-o|-b|-F
	systemctl $ --failed
	dmesg !-C|-c|--clear
	journalctl !--vacuum*|--rotate|--flush
	systemctl status|show|cat|is-*|list-*
	service * status
	ip addr|a|route|r|link $
	ip addr|a|route|r|link show|list
	crontab -l
	nginx -t|-T|-v
	ufw|pm2|supervisorctl|tailscale status|list|ls|logs|describe
	git status|log|diff|show|rev-parse|describe
	docker|podman ps|logs|inspect|images|stats|top|port|info|version
	docker|podman compose|container|image|volume|network|system|service ps|logs|ls|inspect|top|df
	docker-compose ps|logs|top
	kubectl|k get|describe|logs|top|version`)

func looks(e events.Effect) bool {
	switch e.Kind {
	case events.EffectRun:
		return (!e.Has(events.TraitCut) || listed("echo printf", e.By)) && lookers.match(programName(e.Args[0]), e.Args[1:]) && (e.Path == "" || !e.Has(events.TraitOpaque))
	case events.EffectRead:
		return e.Role != events.RoleSecret && e.Role != events.RoleCredentials
	case events.EffectFetch:
		return e.Network == events.NetworkLoopback
	}
	return e.Kind == events.EffectElevate
}

// remoteScript returns what follows a command line, or else the input, in a remote shell.
func remoteScript(words []shell.Value) func(*command) {
	return func(c *command) {
		if len(words) == 0 {
			c.execScript(c.input())
		} else {
			c.execScript(shell.Join(words, " "))
		}
	}
}

// remoteProgram is like [remoteScript] for words that no shell reads.
func remoteProgram(words []shell.Value) func(*command) { return func(c *command) { c.exec(words) } }
