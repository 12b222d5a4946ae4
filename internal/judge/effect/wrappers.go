package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// wrappers run the command that follows their own words.
var wrappers = []program{
	wrapper("nohup setsid exec builtin noglob nocorrect - unbuffer chronic busybox caffeinate time gtime xvfb-run", "-a -f -o", 0),
	{names: "dotenv dotenv-cli", valued: "-e -f -c -v -p --file", front: true, quotesReferences: true, does: func(c *command) {
		if c.operand(0).Text == "run" { // Python's has subcommands
			c.args = parseArgs(c.from(1), "", true)
		}
		c.exec(c.operands)
	}},
	wrapper("corepack sshpass", "-p -f -d -P", 0),
	wrapper("envchain", "", 1),
	wrapper("nice ionice stdbuf strace ltrace valgrind", "-n -c -i -o -e -p -s --adjustment", 0),
	wrapper("timeout gtimeout taskset chrt", "-s -k --signal --kill-after", 1),
	wrapper("env-cmd", "-f -e --file", 0),
	{names: "rtk", front: true, quotesReferences: true, does: func(c *command) {
		// Most of its subcommands are the programs whose output it shortens.
		switch verb := c.operand(0).Text; {
		case listed("proxy err test summary", verb):
			c.execScript(shell.Join(c.from(1), " "))
		case verb == "read":
			c.readAll(parseArgs(c.from(1), "-l --level", false).operands)
		default:
			c.exec(c.operands)
		}
	}},
	{names: "aws-vault chamber", does: opaque, verbs: []program{{names: "exec", valued: "-d --duration --region", does: afterOwnOperand}}},
	{names: "doppler infisical dotenvx teller bws esc devbox", valued: "-p -c -f --project --config --env --env-file --path --command", does: opaque, verbs: []program{
		{names: "run", front: true, does: func(c *command) {
			c.execScript(c.value("--command"))
			c.exec(c.operands)
		}},
	}},
	{names: "sops", does: opaque, verbs: []program{{names: "exec-env", does: func(c *command) { c.execScript(c.operand(1)) }}}},
	{names: "nix", does: func(c *command) {
		c.opaque = true
		if at := slices.IndexFunc(c.words, func(word shell.Value) bool { return listed("-c --command", word.Text) }); at >= 0 {
			c.exec(c.words[at+1:])
		}
	}},
	wrapper("proxychains torsocks unshare nsenter firejail", "-f -t", 0),
	{names: "repeat", front: true, quotesReferences: true, does: func(c *command) {
		// zsh's loop reads as a plain command, of which its braces are words.
		c.exec(slices.DeleteFunc(slices.Clone(c.from(1)), func(word shell.Value) bool { return listed("{ }", word.Text) }))
	}},
	{names: "command", front: true, quotesReferences: true, does: func(c *command) {
		if c.has("-v -V") {
			which(c)
		} else {
			c.exec(c.operands)
		}
	}},
	{names: "env cross-env", valued: "-u -C -S --unset --chdir --split-string", front: true, does: env, quotesReferences: true},
	{names: "sudo doas pkexec run0 sudoedit", valued: "-u -g -h -p -C -D -R -T -U --user --group --chdir", front: true, does: sudo, quotesReferences: true},
	{names: "su runuser", valued: "-c -s -u -g --command", does: func(c *command) {
		c.emit(events.Effect{Kind: events.EffectElevate})
		c.execScript(c.value("-c --command"))
	}},
	{names: "xargs gxargs", valued: "-n -P -I -J -L -d -s -E -a --max-args --max-procs --delimiter --arg-file", front: true, does: xargs},
	{names: "parallel", valued: "-j -n --jobs", front: true, does: parallel},
	{names: "watch", valued: "-n --interval", front: true, does: func(c *command) { c.execScript(shell.Join(c.operands, " ")) }},
	{names: "flock", valued: "-w -E --timeout", front: true, does: func(c *command) {
		if c.operand(1).Text == "-c" {
			c.execScript(c.operand(2))
		} else {
			c.exec(c.from(1))
		}
	}},
	{names: "script nix-shell", valued: "-c --command --run", does: func(c *command) {
		if c.execScript(c.value("-c --command --run")); c.by == "script" {
			c.exec(c.from(1))
		}
		if !c.has("-c --command --run") && (c.by != "script" || len(c.operands) < 2) && c.stdin == nil {
			c.opensPrompt()
		}
	}},
	{names: "hyperfine concurrently", valued: "-w -r -p -n -c --warmup --runs --prepare --export-json", does: func(c *command) {
		for _, script := range append(c.values("-p --prepare"), c.operands...) {
			c.execScript(script)
		}
	}},
	{names: "tmux", valued: "-L -S -f -s -t -c -n -x -y", does: opaque, verbs: []program{
		{names: "new new-session new-window neww split-window splitw run-shell", front: true, does: typesCommand},
		{names: "send send-keys", front: true, does: typesCommand},
	}},
	{names: "screen", valued: "-S", front: true, does: func(c *command) { c.exec(c.operands) }},
	{names: "mise rtx asdf", valued: "-C --cd", does: opaque, verbs: []program{
		{names: "exec x", valued: "-c", does: afterDashes}, {names: "use install", does: installs(tools)},
	}},
	{names: "direnv", does: opaque, verbs: []program{wrapper("exec", "", 1)}},
	{names: "conda mamba micromamba", valued: "-n -p -c --name --prefix --channel", does: opaque, verbs: []program{
		wrapper("run", "", 0), {names: "install", does: installs(conda)},
	}},
	{names: "pixi", does: opaque, verbs: []program{
		wrapper("run", "", 0), {names: "publish", does: publishes}, opensShell, {names: "install add", does: func(c *command) {
			if c.has("--pypi") {
				installs(python)(c)
			} else {
				installs(conda)(c)
			}
		}},
	}},
	{names: "pipenv hatch pdm rye", does: opaque, verbs: []program{
		wrapper("run", "", 0), {names: "install add", valued: "-r --requirement -G --group", does: installs(python)}, {names: "publish", does: publishes}, opensShell,
	}},
	{names: "changeset lerna", does: opaque, verbs: []program{{names: "publish", does: publishes}}},
}

var opensShell = program{names: "shell", does: (*command).opensPrompt}

// wrapper describes programs that run a command after some operands of their own.
func wrapper(names, valued string, operands int) program {
	return program{names: names, valued: valued, front: true, quotesReferences: true, does: func(c *command) { c.exec(c.from(operands)) }}
}

func afterDashes(c *command) {
	if c.execScript(c.value("-c")); c.literal > 0 {
		c.exec(c.from(len(c.operands) - c.literal))
	} else {
		c.exec(c.operands)
	}
}

// afterOwnOperand follows the command after a profile's name, with or without "--".
func afterOwnOperand(c *command) {
	if c.literal > 0 {
		afterDashes(c)
	} else {
		c.exec(c.from(1))
	}
}

// guessWrapped looks for hazards in what an unknown program seems to run: the
// first known program after "--", "run" or "exec". So most wrappers need no entry.
func (c *command) guessWrapped() {
	from := slices.IndexFunc(c.words, func(word shell.Value) bool { return listed("-- run exec", word.Text) })
	if from < 0 {
		return
	}
	for at := from + 1; at < len(c.words); at++ {
		first, _, isScript := strings.Cut(c.words[at].Text, " ")
		if !isOperand(first) || !isKnown(programName(first)) {
			continue
		}
		follow := remoteProgram(c.words[at:])
		if isScript {
			follow = remoteScript(c.words[at : at+1])
		}
		c.keepHazards(c.aside(false, follow), "")
		return
	}
}

// isKnown reports whether any table has the program.
func isKnown(name string) bool {
	_, known := lookUp(name)
	for _, hazard := range hazards {
		known = known || len(hazard.patterns[name]) > 0
	}
	return known && !listed(". source test", name)
}

// typesCommand is for words that are likely, but not sure, to reach a shell.
func typesCommand(c *command) {
	c.opaque = true
	words := slices.DeleteFunc(slices.Clone(c.operands), func(v shell.Value) bool { return listed("Enter C-m", v.Text) })
	c.guess(shell.Join(words, " "))
}

// guess follows text as a script, and lets it pass if it is none.
func (c *command) guess(script shell.Value) {
	outer := c.guessing
	c.guessing = true
	c.execScript(script)
	c.guessing = outer
}

// execWithEnv follows a command that may begin with assignments.
func (c *command) execWithEnv(words []shell.Value) {
	at := slices.IndexFunc(words, func(v shell.Value) bool {
		fromSecretFile := v.Text == shell.Hole && v.Flow != nil && v.Flow.Secret != "" // as in env $(cat .env) make
		return !strings.Contains(v.Text, "=") && v.Text != "-" && !fromSecretFile
	})
	if at < 0 {
		printEnvironment(c)
		return
	}
	c.strayReferences(words[:at])
	c.shell.WithEnv(words[:at], func() { c.exec(words[at:]) })
}

func env(c *command) {
	c.chdir(c.value("-C --chdir"))
	if script := c.value("-S --split-string"); script.Text != "" {
		c.execScript(script.With(script.Text+` "$@"`), append([]shell.Value{shell.Text("env")}, c.operands...)...)
	} else {
		c.execWithEnv(c.operands)
	}
}

func sudo(c *command) {
	c.emit(events.Effect{Kind: events.EffectElevate})
	if c.chdir(c.value("-D --chdir")); c.has("-e --edit") || c.by == "sudoedit" {
		c.modify(c.operands...)
	} else {
		c.execWithEnv(c.operands)
	}
}

func xargs(c *command) {
	input := c.input()
	if c.has("-a --arg-file") {
		input = c.read(c.value("-a --arg-file"))
	}
	placeholder := c.value("-I -J --replace").Text
	if placeholder == "" && c.has("-i --replace") {
		placeholder = "{}"
	}
	c.execOver(c.operands, placeholder, itemsOf(input, placeholder != ""))
}

func parallel(c *command) {
	words, items := c.operands, itemsOf(c.input(), true)
	if at := slices.IndexFunc(words, func(v shell.Value) bool { return v.Text == ":::" }); at >= 0 {
		words, items = words[:at], words[at+1:]
	}
	script := shell.Join(words, " ")
	if !strings.Contains(script.Text, "{}") {
		script.Text += " {}"
	}
	c.execOver([]shell.Value{shell.Text("sh"), shell.Text("-c"), script}, "{}", items)
}

// itemsOf splits input into its words, or its lines.
func itemsOf(input shell.Value, lines bool) (items []shell.Value) {
	for text := range strings.FieldsFuncSeq(input.Text, func(r rune) bool { return r == '\n' || r == 0 || !lines && (r == ' ' || r == '\t') }) {
		items = append(items, input.With(text))
	}
	return items
}

// execOver follows a command that is given items, at its end or one at a time.
func (c *command) execOver(words []shell.Value, placeholder string, items []shell.Value) {
	c.stdin = nil
	switch {
	case len(words) == 0:
		c.print(shell.Join(items, " "))
	case placeholder == "":
		c.exec(slices.Concat(words, items))
	default:
		for _, item := range items {
			c.exec(c.substituted(words, placeholder, item))
		}
	}
}
