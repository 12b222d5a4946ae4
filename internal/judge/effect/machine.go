package effect

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/inline"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// What is known of where a value came from.
const (
	// labelFetched is content from another machine.
	labelFetched shell.Label = 1 << iota
	// labelVeiled is content that the command does not show: decoded text, or a
	// local server's answer.
	labelVeiled
	// labelDaemon may hold the process id of fwlog's daemon.
	labelDaemon
	// labelTyped is whatever is typed to the command once it runs.
	labelTyped
	// labelCredential is what a program prints that hands out a credential.
	labelCredential
	// labelRuntime may hold the id of every process of a runtime.
	labelRuntime
	// labelSearched has been through grep.
	labelSearched
	// labelTree is a folder's name that stands for the names of all that it holds.
	labelTree
	// labelFound is a pattern that stands for what find finds, at any depth.
	labelFound
	// labelEveryKey may hold the name of every key in a store.
	labelEveryKey
)

// byShell stands for the shell itself, in the effects of redirections.
const byShell = "shell"

// Run implements [shell.Machine].
func (a *analysis) Run(cmd shell.Command) (out shell.Value) {
	a.running = append(a.running, cmd)
	a.shell.Nest(func() { out = a.run(cmd) })
	a.running = a.running[:len(a.running)-1]
	return out
}

func (a *analysis) run(cmd shell.Command) shell.Value {
	name, at := cmd.Args[0], len(a.effects)
	c := &command{analysis: a, by: programName(name.Text), dir: cmd.Dir, words: cmd.Args[1:], stdin: cmd.Stdin, toFile: cmd.ToFile}
	for _, arg := range cmd.Args {
		c.flow = c.flow.Join(arg.Flow)
		a.shell.Spend(len(arg.Text))
	}
	if cmd.Spliced && c.flow.Has(labelFetched|labelVeiled) && name.Known() {
		c.emit(events.Effect{Kind: events.EffectInlineCode, Note: "a script with fetched or decoded text in it"})
	}
	if cmd.Stdin != nil {
		c.flow = c.flow.Join(cmd.Stdin.Flow)
	}
	a.handedOn = a.handedOn || c.flow.Join(shell.Join(cmd.Env, "").Flow).Has(labelCredential)

	if strings.Contains(name.Text, "/") {
		c.runProgramAt(name)
	}
	program := c.by
	p, known := lookUp(program)
	if c.flow.Has(shell.Skipped) && !p.prints {
		c.Miss(errSkipped)
	}
	if known {
		c.dispatch(p)
	} else {
		c.runUnknown(name)
	}
	c.checkHazards(program)
	c.checkConsole(program)
	manager := strings.TrimRight(program, "0123456789.") // as in pip3.12
	c.checkRestore(manager)
	c.checkLockfile(manager, cmd.Dir)
	c.checkReferences(p, a.effects[at:], cmd.Env)

	run := events.Effect{Kind: events.EffectRun, By: c.by, Path: c.file.Path, Zone: c.file.Zone}
	var cut bool
	if run.Args, cut = firstWords(cmd.Args); p.prints {
		run.Args, cut = run.Args[:1], len(cmd.Args) > 1
	}
	run.Traits = traits(when(c.opaque, events.TraitOpaque), when(cut, events.TraitCut))
	a.record(at, run)
	return c.output()
}

// The bounds on the words that a run records.
const (
	MaxArgs    = 24
	maxArgSize = 200
)

// firstWords leaves a long word out rather than cut it, since half a secret
// would not be recognised and redacted.
func firstWords(args []shell.Value) (words []string, cut bool) {
	for _, arg := range args[:min(len(args), MaxArgs)] {
		if len(arg.Text) > maxArgSize {
			arg.Text, cut = shell.Hole, true
		}
		words = append(words, shown(arg.Text))
	}
	return words, cut || len(args) > MaxArgs
}

// programName returns the name that a program is listed under. Letter case does
// not count on macOS, and to zsh "=rm" is the path of rm.
func programName(text string) string {
	name := strings.TrimSuffix(strings.ToLower(path.Base(strings.TrimPrefix(text, "="))), ".exe")
	if len(name) > maxArgSize {
		return shell.Hole
	}
	return name
}

// runProgramAt notes the file of a program that is named by its path.
func (c *command) runProgramAt(name shell.Value) {
	c.runFile(name, func(script shell.Value) {
		if line, _, _ := strings.Cut(script.Text, "\n"); !strings.HasPrefix(line, "#!") || strings.Contains(line, "sh") {
			c.print(c.shell.Spawn(script, slices.Concat([]shell.Value{name}, c.words), c.dir, c.stdin))
		} else {
			c.inspectFile(inline.LanguageOf(line), script)
		}
	})
	_, listed := lookUp(c.by)
	_, made := c.written[c.file.Path]
	if actual := programName(c.file.Path); actual == "fwlog" || actual == "fwhook" {
		c.by = actual // under any name
	}
	c.opaque = !listed || made
}

func (c *command) runUnknown(name shell.Value) {
	c.opaque = true
	if strings.Trim(name.Text, shell.Hole) == "" {
		c.by = byShell
		c.runUnseen(name.Flow)
	}
	for _, word := range c.words {
		names := func(home string) bool {
			return home != "" && strings.Contains(strings.ToLower(word.Text), strings.ToLower(home))
		}
		if path.IsAbs(word.Text) && (names(c.env.GuardHome) || names(c.env.Home+"/.fwlog")) {
			c.read(word)
		}
	}
	c.guessWrapped()
}

// ReadFile implements [shell.Machine].
func (a *analysis) ReadFile(dir string, name shell.Value) shell.Value {
	c := &command{analysis: a, by: byShell, dir: dir}
	if host, ok := socketHost(name); ok {
		c.connect(events.EffectFetch, host)
		return shell.Unknown(c.flow)
	}
	return c.read(name)
}

// WriteFile implements [shell.Machine].
func (a *analysis) WriteFile(dir string, name, content shell.Value, appends bool) {
	c := &command{analysis: a, by: byShell, dir: dir, stdin: &content}
	if host, ok := socketHost(name); ok {
		c.connect(events.EffectSend, host)
	} else if appends {
		c.appendTo(name, content)
	} else {
		c.write(name, content)
	}
}

// socketHost returns the host in one of bash's /dev/tcp/HOST/PORT.
func socketHost(name shell.Value) (shell.Value, bool) {
	for _, prefix := range []string{"/dev/tcp/", "/dev/udp/"} {
		if rest, ok := strings.CutPrefix(name.Text, prefix); ok {
			return name.With(strings.Replace(rest, "/", ":", 1)), true
		}
	}
	return shell.Value{}, false
}

func (a *analysis) tempDir() string {
	if len(a.env.TempDirs) > 0 {
		return a.env.TempDirs[0]
	}
	return "/tmp"
}

// Fail implements [shell.Machine].
func (a *analysis) Fail(err error) {
	if errors.Is(err, shell.ErrLimit) {
		a.oversize = strings.TrimPrefix(err.Error(), shell.ErrLimit.Error()+": ")
	} else if note := err.Error(); !a.guessing {
		if len(note) > maxArgSize {
			note = "a syntax error"
		}
		a.record(len(a.effects), events.Effect{Kind: events.EffectUnparsable, By: byShell, Note: note})
	}
}
