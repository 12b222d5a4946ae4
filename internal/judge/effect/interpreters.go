package effect

import (
	"errors"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/inline"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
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
	{names: "php", valued: "-r -d -S -t", front: true, does: interprets(inline.Script, "-r")},
	{names: "lua luajit rscript julia elixir", valued: "-e", front: true, does: interprets(inline.Script, "-e")},
	{names: "swift groovy expect tclsh", valued: "-e -c", front: true, does: interprets(inline.Other, "-e -c")},
	{
		names: "pwsh powershell", valued: "-c -Command -command -EncodedCommand", front: true,
		does: interprets(inline.Other, "-c -Command -command -EncodedCommand"),
	},
	{names: "deno", does: opaque, verbs: []program{
		{names: "eval", does: func(c *command) { c.runCode(inline.JavaScript, c.operand(0)) }},
		{names: "run", front: true, does: func(c *command) {
			if strings.HasPrefix(c.operand(0).Text, "npm:") {
				c.vet(node, c.operand(0).Text)
			}
			interprets(inline.JavaScript, "")(c)
		}},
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
		script := c.pipedScript()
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
	c.loadedVariables = c.loadedVariables || !strings.HasSuffix(name.Text, "/bin/activate")
	c.runFile(name, func(script shell.Value) { c.print(c.shell.Source(script, c.stdin)) })
}

// moduleOption matches Python's -m, which may follow other letters and have its value attached.
var moduleOption = lazyregexp.New(`^-[bBdEiIOPqsSuv]*m(.*)$`)

// pythonModule returns the module that Python is to run and the words after it, which are its own.
func (c *command) pythonModule() (words []shell.Value, found bool) {
	for i := 0; i < len(c.words) && strings.HasPrefix(c.words[i].Text, "-") && c.words[i].Text != "-c"; i++ {
		switch match := moduleOption.FindStringSubmatch(c.words[i].Text); {
		case listed("-W -X", c.words[i].Text):
			i++
		case match != nil && match[1] != "":
			return append([]shell.Value{c.words[i].With(match[1])}, c.words[i+1:]...), true
		case match != nil:
			return c.words[i+1:], true
		}
	}
	return nil, false
}

func runPython(c *command) {
	switch module, found := c.pythonModule(); {
	case !found:
		interprets(inline.Python, "-c")(c)
	case len(module) == 0:
	case module[0].Text == "json.tool":
		c.readAll(parseArgs(module[1:], "--indent", false).operands)
	case listed("pip pipx pipenv pdm twine uv poetry base64 awscli", module[0].Text):
		c.exec(module)
	default:
		c.opaque = true
		name := strings.ReplaceAll(module[0].Text, ".", "/")
		file := c.entryPoint(inline.Python, shell.Text(name))
		if file.Text == name {
			file.Text += ".py"
		}
		if c.suspects(c.places().Locate(c.dir, file.Text).Path) {
			c.runFile(file, func(code shell.Value) { c.inspectFile(inline.Python, code) })
		}
	}
}

// interprets returns what an interpreter does, given the options that take code.
func interprets(language inline.Language, options string) func(*command) {
	return func(c *command) {
		if language == inline.JavaScript {
			c.followImports(language, texts(c.values("-r --require --import --loader")))
		}
		script := c.operand(0)
		switch code := c.values(options); {
		case len(code) > 0:
			if code[0].Text == "e" && len(c.operands) > 0 { // node -pe CODE
				code, c.operands = c.operands[:1], c.from(1)
			}
			c.runCode(language, shell.Join(code, "\n"))
			c.codeOperands(language)
		case language == inline.JavaScript && c.has("-c --check"), language == inline.Script && c.has("-l -i"):
		case strings.HasPrefix(script.Text, "npm:"):
			c.install(node, script.With(strings.TrimPrefix(script.Text, "npm:")))
		case strings.Contains(script.Text, "://"):
			c.fetchPage(script, events.ChannelHTTP)
			c.emit(events.Effect{Kind: events.EffectRunStream})
		case script.Text != "" && script.Text != "-" && script.Text != "/dev/stdin":
			c.runFile(c.entryPoint(language, script), func(code shell.Value) { c.inspectFile(language, code) })
		case c.stdin != nil:
			c.runCode(language, c.pipedScript())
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
		c.showVariables(code.Text)
	} else if c.runUnseen(code.Flow); code.Flow == nil && !code.Known() {
		c.emit(events.Effect{Kind: events.EffectInlineCode})
	}
}

// inspectFile is inspect for the script that the command runs. One in a language
// of which nothing can be told is as opaque as any program.
func (c *command) inspectFile(language inline.Language, code shell.Value) {
	if language != inline.Other && language != inline.Perl {
		c.inspect(language, code)
	} else {
		c.doubt(Doubt{Does: inOtherLanguage})
	}
}

const inspectWork = 4

func (c *command) inspect(language inline.Language, code shell.Value) {
	if !c.shell.Spend(inspectWork * len(code.Text)) {
		return
	}
	inspect := inline.Inspect
	if c.env.survey != nil {
		inspect = inline.InspectScript
	}
	report := inspect(language, code.Text)
	if doubt := c.doubtAbout(report); doubt != "" {
		c.emit(events.Effect{Kind: events.EffectInlineCode, Path: c.file.Path, Zone: c.file.Zone, Scope: strings.Join(report.Starts, " and "), Note: doubt})
	}
	if report.Evaluates && (report.Obtains || c.input().Flow.Has(labelFetched|labelVeiled)) {
		c.emit(events.Effect{Kind: events.EffectRunStream})
	}
	if report.Obtains {
		c.label(labelVeiled)
	}
	c.checkWipes(report)
	c.actOn(report)
	c.doubt(unexplained(language, report))
	c.followImports(language, report.Imports)
}

// staysLocal reports whether a program names addresses, all of them on this machine.
func staysLocal(report inline.Report) bool {
	addresses := slices.DeleteFunc(slices.Clone(report.Names), func(name string) bool { return !strings.Contains(name, "://") })
	return len(addresses) > 0 && !slices.ContainsFunc(addresses, func(url string) bool {
		return requestTo(shell.Text(url)).Network != events.NetworkLoopback
	})
}

// doubtAbout says what a program shows that its plain actions do not account for, or is "".
func (c *command) doubtAbout(report inline.Report) string {
	switch {
	case report.Signs != 0 && (report.Signs != inline.Requests || !staysLocal(report)):
		return report.Signs.String()
	case report.Writes && slices.ContainsFunc(report.Names, c.mayLieOutside):
		return "it may write outside the workspace, or to a guarded file"
	}
	return ""
}

// mayLieOutside reports whether a program's string, taken as a path, is one that
// it could not write to unasked.
func (c *command) mayLieOutside(name string) bool {
	// Most strings that begin with a slash are parts of addresses.
	const roots = "/etc /usr /home /Users /root /var /opt /Library /private /mnt /Volumes /srv /bin"
	if strings.HasPrefix(name, shell.Hole) || len(name) > maxArgSize || name[0] == '/' && !hasAnyPrefix(name, roots) && !place.Under(name, c.env.Home) {
		return false
	}
	p := c.places().Locate(c.dir, c.withHome(name))
	return p.Zone != events.ZoneWorkspace && p.Zone != events.ZoneTemp || p.Role != "" && p.Role != events.RoleSecret
}

var errNestedCode = errors.New("the calls in its code are nested too deeply to follow")

// actOn notes what a program plainly does to things that it spells out.
func (c *command) actOn(report inline.Report) {
	if report.Cut {
		c.Miss(errNestedCode)
	}
	for _, action := range report.Actions {
		object := shell.Text(c.withHome(action.Object))
		if !object.Known() && action.Verb != inline.Request && action.Verb != inline.Delete {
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
		case inline.Delete:
			c.fetchPage(object, events.ChannelHTTP)
			c.checkDeletion(requestTo(object), "DELETE", object.Text, "")
		}
	}
}
