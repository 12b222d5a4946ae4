// Package shell follows a command line as bash would, without running anything.
//
// It does the shell's own part: quoting, expansion, variables, functions,
// pipes, redirections and cd. Each program that would start is handed to a
// [Machine], which says what is known of its output. Every branch is taken, and
// what cannot be known becomes a [Hole].
package shell

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// The limits on a command line.
const (
	MaxCommand = 1 << 20
	MaxNesting = 200
)

// Work is counted in bytes handled, so that time and memory are linear in the
// input however much functions, loops and variables multiply it.
const (
	baseWork    = 16 << 20
	workPerByte = 64
	nodeWork    = 16
	parseWork   = 8
	// loopWork is what all loops together may spend on further rounds. After
	// that, one last round stands for the rest.
	loopWork = 4 << 20
)

// ErrLimit is wrapped by the errors for input that is past a limit.
var ErrLimit = errors.New("too large to judge")

// A Machine stands for everything outside the shell.
type Machine interface {
	// Run is called for each program, and returns its output.
	Run(Command) Value
	// ReadFile and WriteFile are called for redirections. ReadFile also fetches
	// what was written to a process substitution.
	ReadFile(dir string, name Value) Value
	WriteFile(dir string, name, content Value, appends bool)
	// Getenv returns a variable that the shell inherited, if it is known.
	Getenv(name string) (string, bool)
	// Origin returns the flow of an inherited variable whose value is not known.
	Origin(name string) *Flow
	// Fail is called for text that cannot be followed.
	Fail(error)
}

// A Command is one program about to start.
type Command struct {
	// Args has at least the program's name.
	Args []Value
	// Env has the values of the assignments before the name.
	Env []Value
	// Dir is absolute unless it begins with a [Hole].
	Dir string
	// Stdin is nil when nothing is piped or redirected to the program.
	Stdin *Value
	// ToFile is set when the output is redirected to a file.
	ToFile bool
	// Spliced is set within a script that was built from unknown text.
	Spliced bool
}

// A Shell is the state of one command line as it is followed.
type Shell struct {
	machine Machine
	scope
	vars    map[string]variable
	journal []change
	funcs   map[string]*function

	stdin  *Value
	toFile bool
	// script is the text being followed, for the flow of its holes.
	script     Value
	spliced    bool
	background bool
	// sinks are the >(...) of the current statement, which run after it.
	sinks []sink
	pipes int

	depth, work, loopWork int
}

// New returns a shell in dir, with the allowance of work for a command line of
// size bytes.
func New(machine Machine, dir string, size int) *Shell {
	return &Shell{machine: machine, scope: scope{dir: dir}, work: baseWork + workPerByte*size, loopWork: loopWork}
}

// Eval follows script in the current shell, and returns its output.
func (s *Shell) Eval(script Value) Value {
	if len(script.Text) > MaxCommand {
		s.machine.Fail(fmt.Errorf("%w: the command is longer than 1 MiB", ErrLimit))
		return Unknown(script.Flow)
	}
	if !s.Spend(parseWork * len(script.Text)) {
		return Unknown(script.Flow)
	}
	stmts, err := parse(script.Text)
	if err != nil {
		s.machine.Fail(err)
	}
	outer, spliced := s.script, s.spliced
	s.script, s.spliced = script, !script.Known()
	defer func() { s.script, s.spliced = outer, spliced }()
	return s.nested(stmts)
}

// Source is like [Shell.Eval] with stdin as the script's input.
func (s *Shell) Source(script Value, stdin *Value) Value {
	outer := s.stdin
	s.stdin = stdin
	defer func() { s.stdin = outer }()
	return s.Eval(script)
}

// Spawn follows script in a new shell in dir, with args as $0, $1 and so on.
func (s *Shell) Spawn(script Value, args []Value, dir string, stdin *Value) (out Value) {
	s.isolated(func() {
		s.dir, s.args = dir, args
		out = s.Source(script, stdin)
	})
	return out
}

// Spend counts work that the machine does, and reports whether to go on.
func (s *Shell) Spend(work int) bool {
	if s.work < 0 {
		return false
	}
	if s.work -= work + nodeWork; s.work < 0 {
		s.machine.Fail(fmt.Errorf("%w: the command expands to too much", ErrLimit))
	}
	return s.work >= 0
}

// Allow adds to the allowance, for work that the disk multiplies rather than the
// command, and that the machine bounds itself.
func (s *Shell) Allow(work int) {
	if s.work >= 0 {
		s.work += work
	}
}

// Nest calls run one level deeper, unless that is past [MaxNesting].
func (s *Shell) Nest(run func()) {
	// The line itself and its innermost program are levels too.
	if s.depth > MaxNesting+1 {
		s.machine.Fail(errNesting)
		return
	}
	s.depth++
	run()
	s.depth--
}

var errNesting = fmt.Errorf("%w: nesting is deeper than %d", ErrLimit, MaxNesting)

var bashParsers = sync.Pool{New: func() any { return syntax.NewParser() }}

// parse reads text as bash, or else as zsh, which agents use on macOS. With an
// error it returns the statements before it, since the shell runs those.
func parse(text string) ([]*syntax.Stmt, error) {
	text = strings.ToValidUTF8(text, "\uFFFD")
	bash := bashParsers.Get().(*syntax.Parser)
	defer bashParsers.Put(bash)
	stmts, err := statements(bash, text)
	if err == nil {
		return stmts, nil
	}
	if strings.Contains(err.Error(), "nesting is deeper") {
		return stmts, errNesting
	}
	if all, err := statements(syntax.NewParser(syntax.Variant(syntax.LangZsh)), text); err == nil {
		return all, nil
	}
	// Both bash and zsh let the end of the text close a here-document.
	if _, word, ok := strings.Cut(err.Error(), "unclosed here-document "); ok {
		if all, err := statements(bash, text+"\n"+strings.Trim(word, "`'\"")+"\n"); err == nil {
			return all, nil
		}
	}
	return stmts, err
}

func statements(parser *syntax.Parser, text string) (stmts []*syntax.Stmt, failure error) {
	for stmt, err := range parser.StmtsSeq(strings.NewReader(text)) {
		if err != nil {
			failure = err
		} else if failure == nil {
			stmts = append(stmts, stmt)
		}
	}
	return stmts, failure
}
