package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// A program describes one or more programs, or subcommands, that behave alike.
// Its lists are separated by spaces.
type program struct {
	names string
	// valued lists the options that take a value. Subcommands inherit it.
	valued string
	// spelling returns the usual form of an option that has several, and any other word as it is.
	spelling func(word string) string
	// front is set when the options end at the first operand, as where the rest
	// is another command.
	front bool
	// helpsLate is set when it reads all its words, "--help" too, before it acts.
	helpsLate bool
	// verbs are its subcommands.
	verbs []program
	// does works out the effects, unless one of verbs matches. Nil does nothing.
	does func(*command)
	// before looks at the options in front of a subcommand.
	before func(*command)

	// prints is set when its words are only text to print, and are not recorded.
	prints bool
	// quotesReferences is set when "vault://" in its words is mere text, or is
	// dealt with by does.
	quotesReferences bool
}

// programs holds every table's entries by name. It is filled in init because
// the tables lead back to it.
var programs = map[string]program{}

func init() {
	for _, p := range slices.Concat(
		printers, readers, filePrograms, archivers, wrappers, interpreters, httpClients, remotePrograms,
		gitPrograms, forges, packageManagers, cloudPrograms, containerPrograms, databaseClients, taskRunners,
		systemPrograms, macPrograms, guardPrograms,
	) {
		for name := range strings.FieldsSeq(p.names) {
			programs[name] = p
		}
	}
}

// lookUp also finds a program that is named with its version, as python3.12 is.
func lookUp(name string) (program, bool) {
	p, ok := programs[name]
	if !ok {
		p, ok = programs[strings.TrimRight(name, "0123456789.")]
	}
	return p, ok
}

// verb returns the subcommand of that name.
func (p program) verb(name string) (program, bool) {
	if at := slices.IndexFunc(p.verbs, func(sub program) bool { return listed(sub.names, name) }); at >= 0 {
		return p.verbs[at], true
	}
	return program{}, false
}

// A command is one program, or one of the agent's tools, about to run.
type command struct {
	*analysis
	// by is the program with its subcommand.
	by  string
	dir string
	// words follow the name, and args are those after the subcommand, parsed.
	words []shell.Value
	args
	// outer are the options before the subcommand.
	outer  args
	stdin  *shell.Value
	toFile bool

	// flow is all that its output may hold, and out that output where it is known.
	flow *shell.Flow
	out  *shell.Value
	// file is the program or script that it runs.
	file   place.Place
	opaque bool
	// inPlace is set while its writes keep most of what a file holds.
	inPlace bool
	// named are the keys of the packages whose locked versions it replaces.
	named []string

	git gitCommand
}

// dispatch finds the subcommand, and works out what it does.
func (c *command) dispatch(p program) {
	words, valued := c.words, p.valued
	if p.spelling != nil {
		words = slices.Clone(words)
		for i, word := range words {
			words[i].Text = p.spelling(word.Text)
		}
	}
	for len(p.verbs) > 0 {
		if c.args = parseArgs(words, valued, true); c.has("--help") {
			return
		}
		verb := c.operand(0).Text
		if p.before != nil {
			p.before(c)
		}
		sub, ok := p.verb(verb)
		if !ok {
			break
		}
		c.by += " " + verb
		c.outer.options = append(c.outer.options, c.options...)
		p, words = sub, c.from(1)
		valued += " " + p.valued
	}
	c.args = parseArgs(words, valued, p.front)
	if p.does != nil && !c.onlyAsks(p) {
		p.does(c)
	}
}

// onlyAsks reports whether the command prints its help or version and no more.
// On macOS, "rm -r x --help" removes x first, so without subcommands there may be
// no operand in front.
func (c *command) onlyAsks(p program) bool {
	if len(p.verbs) > 0 || strings.Contains(c.by, " ") {
		return c.has("--help -help") || c.has("--version") && last(c.words).Text == "--version"
	}
	if !c.has("--help --version") {
		return false
	}
	at := slices.IndexFunc(c.words, func(word shell.Value) bool { return listed("--help --version", word.Text) })
	// After an option that the table does not know, the word may be its value.
	return len(c.operands) == 0 || at == 0 || at > 0 && p.helpsLate && c.words[at-1].Known() && !strings.HasPrefix(c.words[at-1].Text, "-")
}

// given reports whether any of the options stands before or after the subcommand.
func (c *command) given(names string) bool { return c.has(names) || c.outer.has(names) }

func (c *command) emit(e events.Effect) {
	e.By = c.by
	if c.describe(&e); e.Kind == events.EffectReadCredential {
		c.label(labelCredential)
	}
	c.noteOrigin(e)
	c.record(len(c.effects), e)
}

// print sets the command's output.
func (c *command) print(v shell.Value) { c.out = &v }

func (c *command) printLine(text string) { c.print(shell.Value{Text: text + "\n", Flow: c.flow}) }

func (c *command) label(labels shell.Label) { c.flow = c.flow.Join(&shell.Flow{Labels: labels}) }

// input returns what is piped or redirected to the command.
func (c *command) input() shell.Value {
	if c.stdin == nil {
		return shell.Value{}
	}
	return *c.stdin
}

// variable returns a variable's value, or nothing.
func (c *command) variable(name string) shell.Value {
	v, _ := c.shell.Var(name)
	return v
}

// chdir moves the command to a folder, if one is given.
func (c *command) chdir(dir shell.Value) {
	if dir.Text != "" {
		c.dir = shell.Chdir(c.dir, dir.Text)
	}
}

// exec follows another command that this one runs.
func (c *command) exec(words []shell.Value) {
	if len(words) > 0 {
		out := c.Run(shell.Command{Args: words, Dir: c.dir, Stdin: c.stdin, ToFile: c.toFile})
		c.flow = c.flow.Join(out.Flow)
		c.print(out)
	}
}

// execScript follows a shell script that this command runs.
func (c *command) execScript(script shell.Value, args ...shell.Value) {
	if script.Text != "" {
		c.print(c.shell.Spawn(script, args, c.dir, c.stdin))
	}
}

// opaque is what a program does whose effects cannot be seen.
func opaque(c *command) { c.opaque = true }

// emits returns what a program does whose every use is one kind of effect.
func emits(kind events.EffectKind) func(*command) {
	return func(c *command) { c.emit(events.Effect{Kind: kind}) }
}

// onlyWith returns does for when one of the options is given.
func onlyWith(options string, does func(*command)) func(*command) {
	return func(c *command) {
		if c.given(options) {
			does(c)
		}
	}
}

// forReal returns does for when the command is no rehearsal.
func forReal(does func(*command)) func(*command) {
	return func(c *command) {
		if !c.given("--dry-run --dryrun") || listed("none false", c.value("--dry-run").Text) {
			does(c)
		}
	}
}
