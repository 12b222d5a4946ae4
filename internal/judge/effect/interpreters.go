package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/inline"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// interpreters run code from their words, their input or a file.
var interpreters = []program{
	{names: "sh bash zsh dash ksh ash fish", valued: "-o -O --rcfile --init-file", front: true, does: subshell},
	{names: "source .", front: true, does: source},
	{names: "python pypy py", valued: "-c -m -W -X", front: true, does: runPython},
	{
		names: "node nodejs tsx ts-node", valued: "-e -p -r --eval --print --require --import --loader --env-file --input-type", front: true,
		does: interprets(inline.JavaScript, "-e -p --eval --print"),
	},
	{names: "ruby", valued: "-e -r -I", front: true, does: interprets(inline.Ruby, "-e")},
	{names: "perl", valued: "-e -E -I -M", front: true, does: interprets(inline.Perl, "-e -E")},
	{names: "php", valued: "-r -d -S -t", front: true, does: interprets(inline.Other, "-r")},
	{names: "lua luajit rscript julia osascript swift elixir groovy expect tclsh", valued: "-e -c", front: true, does: interprets(inline.Other, "-e -c")},
	{
		names: "pwsh powershell", valued: "-c -Command -command -EncodedCommand", front: true,
		does: interprets(inline.Other, "-c -Command -command -EncodedCommand"),
	},
	{names: "deno", does: opaque, verbs: []program{
		{names: "eval", does: func(c *command) { c.runCode(inline.JavaScript, c.operand(0)) }},
		{names: "run", front: true, does: interprets(inline.JavaScript, "")},
		{names: "add install", does: installs(node)},
		{names: "publish", does: publishes},
	}},
}

func subshell(c *command) {
	operands := c.operands
	if len(operands) > 0 && operands[0].Text == "-" {
		operands = operands[1:]
	}
	switch {
	case c.has("-n"):
	case c.has("-c"):
		c.execScript(c.operand(0), c.from(1)...)
	case len(operands) > 0 && !c.has("-s") && operands[0].Text != "/dev/stdin":
		c.runFile(operands[0], func(script shell.Value) { c.execScript(script, operands...) })
	case c.stdin != nil:
		script := *c.stdin
		c.stdin = nil
		if script.Known() {
			c.runUnseen(script.Flow)
		}
		c.execScript(script, append([]shell.Value{shell.Text(c.by)}, operands...)...)
	default:
		c.opensPrompt()
	}
}

func (c *command) opensPrompt() {
	if !c.guessing {
		c.emit(events.Effect{Kind: events.EffectUnparsable, Traits: []events.Trait{events.TraitInteractive}})
	}
}

func source(c *command) {
	name := c.operand(0)
	if name.Text == "/dev/stdin" {
		c.shell.Source(c.input(), nil)
		return
	}
	if p := c.places().Locate(c.dir, name.Text); holdsSecrets(p) {
		c.emitAt(events.EffectRead, p)
	}
	c.runFile(name, func(script shell.Value) { c.print(c.shell.Source(script, c.stdin)) })
}

func runPython(c *command) {
	// The words after the module or the code are its own.
	at := slices.IndexFunc(c.words, func(v shell.Value) bool { return v.Text == "-m" })
	if at < 0 || at >= len(c.words)-len(c.operands) && !c.has("-m") {
		interprets(inline.Python, "-c")(c)
		return
	}
	switch module := c.words[at+1:]; {
	case len(module) == 0:
	case module[0].Text == "json.tool":
		c.readAll(parseArgs(module[1:], "--indent", false).operands)
	case listed("pip pipx twine uv poetry base64 awscli", module[0].Text):
		c.exec(module)
	default:
		c.opaque = true
	}
}

// interprets returns what an interpreter does, given the options that take code.
func interprets(language inline.Language, options string) func(*command) {
	return func(c *command) {
		script := c.operand(0)
		switch code := c.values(options); {
		case len(code) > 0:
			if code[0].Text == "e" && len(c.operands) > 0 { // node -pe CODE
				code, c.operands = c.operands[:1], c.from(1)
			}
			c.runCode(language, shell.Join(code, "\n"))
			c.codeOperands(language)
		case language == inline.JavaScript && c.has("-c --check"), language == inline.Other && c.has("-l"):
		case strings.HasPrefix(script.Text, "npm:"):
			c.install(node, script.With(strings.TrimPrefix(script.Text, "npm:")))
		case strings.Contains(script.Text, "://"):
			c.fetchPage(script, events.ChannelHTTP)
			c.emit(events.Effect{Kind: events.EffectRunStream})
		case script.Text != "" && script.Text != "-" && script.Text != "/dev/stdin":
			c.runFile(script, func(code shell.Value) { c.actOn(inline.Inspect(language, code.Text)) })
		case c.stdin != nil:
			c.runCode(language, *c.stdin)
		case len(c.options) == 0 || c.has("-i"):
			c.opensPrompt()
		default:
			c.opaque = true
		}
	}
}

// codeOperands notes the files that a one-liner is run over.
func (c *command) codeOperands(language inline.Language) {
	switch {
	case language != inline.Perl && language != inline.Ruby:
		for _, name := range c.operands {
			if holdsSecrets(c.places().Locate(c.dir, name.Text)) {
				c.read(name)
			}
		}
	case c.has("-i"):
		c.editInPlace(c.operands)
	default:
		c.readAll(c.operands)
	}
}

// runCode notes a program whose text is in the command.
func (c *command) runCode(language inline.Language, code shell.Value) {
	if strings.TrimSpace(strings.ReplaceAll(code.Text, shell.Hole, "")) != "" {
		c.inspect(language, code)
	} else if c.runUnseen(code.Flow); code.Flow == nil && !code.Known() {
		c.emit(events.Effect{Kind: events.EffectInlineCode})
	}
}

func (c *command) inspect(language inline.Language, code shell.Value) {
	const inspectWork = 4
	if !c.shell.Spend(inspectWork * len(code.Text)) {
		return
	}
	report := inline.Inspect(language, code.Text)
	if !report.ReadOnly {
		c.emit(events.Effect{Kind: events.EffectInlineCode})
	}
	if report.Evaluates && (report.Obtains || c.input().Flow.Has(labelFetched|labelVeiled)) {
		c.emit(events.Effect{Kind: events.EffectRunStream})
	}
	if report.Obtains {
		c.label(labelVeiled)
	}
	c.actOn(report)
}

// actOn notes what a program plainly does to things that it spells out.
func (c *command) actOn(report inline.Report) {
	for _, action := range report.Actions {
		object := shell.Text(c.withHome(action.Object))
		if !object.Known() && action.Verb != inline.Request || len(object.Text) > maxText {
			continue
		}
		switch action.Verb {
		case inline.Read:
			if !strings.ContainsAny(object.Text, "\n") {
				c.read(object)
			}
		case inline.Write:
			c.modify(object)
		case inline.Remove, inline.RemoveTree:
			c.remove(object, action.Verb == inline.RemoveTree)
		case inline.Execute:
			c.guess(shell.Text(action.Object))
		case inline.Request:
			c.fetchPage(object, events.ChannelHTTP)
		}
	}
}
