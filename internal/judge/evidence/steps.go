package evidence

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// maxLine is far longer than a line that runs a check.
const maxLine = 64 << 10

// A step is one command of a line. A loop or the like is one step of one word.
type step struct {
	// words and variables are in one spelling, however they were quoted.
	words, variables []string
	// dir is empty if it is not known.
	dir string
	// hidden says why the line could succeed although the step fails or never runs.
	hidden string
	// meddles is set when it can change what later steps mean, or whether they run.
	meddles bool
	// writes is set when its output goes to a file other than a log.
	writes bool
}

func (s step) String() string { return strings.Join(slices.Concat(s.variables, s.words), " ") }

// The reasons for which a step's status is hidden.
const (
	bySequence   = "a later command hides its exit status"
	byPipe       = "a pipe hides its exit status"
	byOr         = "|| hides its exit status"
	inBackground = "it runs in the background"
)

// A walker lists a line's steps.
type walker struct {
	steps []step
	at    Place
	// substituted is set within $(...). One within another is not followed.
	substituted bool
	shell
}

// A shell is what one step leaves to the next.
type shell struct {
	dir string
	// unchecked is set once a cd may have failed without ending the line.
	unchecked bool
	pipefail  bool
}

func stepsOf(text string, at Place) ([]step, error) {
	if len(text) > maxLine {
		return nil, errors.New("it is longer than 64 KiB")
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, err
	}
	w := walker{at: at, shell: shell{dir: at.Dir}}
	w.list(file.Stmts, "", true)
	return w.steps, nil
}

// list and the methods below it are told why the status of what they walk is hidden,
// if it is, and whether it is sure to have run if the line succeeds.
func (w *walker) list(stmts []*syntax.Stmt, hidden string, sure bool) {
	for i, stmt := range stmts {
		if i < len(stmts)-1 {
			w.stmt(stmt, cmp.Or(hidden, bySequence), sure)
		} else {
			w.stmt(stmt, hidden, sure)
		}
	}
}

func (w *walker) stmt(stmt *syntax.Stmt, hidden string, sure bool) {
	from := len(w.steps)
	switch {
	case stmt.Background || stmt.Coprocess:
		w.subshell(func() { w.command(stmt.Cmd, inBackground, sure) })
		for i := range w.steps[from:] {
			w.steps[from+i].meddles = true // it goes on beside all that follows
		}
	case stmt.Negated:
		w.add(step{words: []string{"!", source(stmt.Cmd)}, meddles: true}, hidden)
	default:
		w.command(stmt.Cmd, hidden, sure)
	}
	writes, assigns := w.besides(stmt)
	for i := from; (writes || assigns) && i < len(w.steps); i++ {
		w.steps[i].writes = w.steps[i].writes || writes
		w.steps[i].meddles = w.steps[i].meddles || assigns
	}
}

// besides reports whether a statement's redirections and expansions may change a file,
// and whether they may set a variable. The statements within it answer for themselves.
func (w *walker) besides(stmt *syntax.Stmt) (writes, assigns bool) {
	run := func(stmts []*syntax.Stmt) {
		inner := walker{at: w.at, substituted: true, shell: w.shell}
		if writes = writes || w.substituted; writes {
			return
		}
		inner.list(stmts, "", true)
		writes = slices.ContainsFunc(inner.steps, func(s step) bool { return !s.changesNothing() })
	}
	syntax.Walk(stmt, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			return node == stmt
		case *syntax.Redirect:
			writes = writes || writesFile(node)
		case *syntax.CmdSubst:
			run(node.Stmts)
		case *syntax.ProcSubst:
			run(node.Stmts)
		case *syntax.ParamExp:
			assigns = assigns || node.Exp != nil && (node.Exp.Op == syntax.AssignUnset || node.Exp.Op == syntax.AssignUnsetOrNull)
		}
		return true
	})
	return writes, assigns
}

func (w *walker) command(cmd syntax.Command, hidden string, sure bool) {
	switch cmd := cmd.(type) {
	case nil: // only a redirection
		w.add(step{}, hidden)
	case *syntax.CallExpr:
		w.call(cmd, hidden, sure)
	case *syntax.BinaryCmd:
		w.binary(cmd, hidden, sure)
	case *syntax.Block:
		w.list(cmd.Stmts, hidden, sure)
	case *syntax.Subshell:
		w.subshell(func() { w.list(cmd.Stmts, hidden, sure) })
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			w.stmt(cmd.Stmt, hidden, sure)
		}
	default:
		w.add(step{words: []string{source(cmd)}, meddles: true}, hidden)
	}
}

var failingExit = lazyregexp.New(`^(exit( [1-9]\d?| \$\?)?|false)$`)

func (w *walker) binary(cmd *syntax.BinaryCmd, hidden string, sure bool) {
	switch {
	case cmd.Op == syntax.AndStmt:
		w.stmt(cmd.X, hidden, sure)
		w.stmt(cmd.Y, hidden, sure && hidden == "")
	case cmd.Op == syntax.OrStmt && failingExit.MatchString(source(cmd.Y)):
		w.stmt(cmd.X, hidden, sure)
	case cmd.Op == syntax.OrStmt:
		w.stmt(cmd.X, byOr, sure)
		w.stmt(cmd.Y, byOr, false)
	default: // a pipe
		left := byPipe
		if w.pipefail {
			left = hidden
		}
		w.subshell(func() { w.stmt(cmd.X, left, sure) })
		w.subshell(func() { w.stmt(cmd.Y, hidden, sure) })
	}
}

func (w *walker) subshell(walk func()) {
	outer := w.shell
	walk()
	w.shell = outer
}

const meddlers = `. source eval exec exit return logout kill trap alias hash enable set shopt setopt unset read mapfile readarray let
	builtin command pushd popd`

var (
	strictMode = lazyregexp.New(`^set( -[eux]+| -[eux]*o pipefail)+$`)
	// activation enters a Python environment, without which its tests would not run.
	activation = lazyregexp.New(`^(\.|source) \S*/bin/activate$`)
	fromHome   = lazyregexp.New(`^(~|"?\$HOME|"?\$\{HOME\})("?(/[\pL\pN_./ -]*)?"?)$`)
	duration   = lazyregexp.New(`^\d+[smh]?$`)
)

func (w *walker) call(call *syntax.CallExpr, hidden string, sure bool) {
	var s step
	for _, assign := range call.Assigns {
		s.variables = append(s.variables, source(assign))
	}
	for _, word := range call.Args {
		s.words = append(s.words, spell(word))
	}
	if len(s.words) > 2 && s.words[0] == "timeout" && duration.MatchString(s.words[1]) {
		s.words = s.words[2:]
	}
	switch line := s.String(); {
	case len(s.words) == 0 || strings.HasPrefix(s.words[0], expands):
		s.meddles = true
	case s.words[0] == "cd":
		folder, known := w.folder(call.Args[1:])
		if known && sure && (path.IsAbs(folder) || !w.unchecked) {
			w.dir = join(w.dir, folder)
		} else {
			w.dir = ""
		}
		w.unchecked = hidden != ""
		return
	case strictMode.MatchString(line):
		w.pipefail = w.pipefail || sure && strings.Contains(line, "pipefail")
		return
	case !activation.MatchString(line):
		s.meddles = among(meddlers, s.words[0]) || strings.HasPrefix(line, "printf -v")
	}
	w.add(s, hidden)
}

// folder returns the one folder that cd is given, if it can be known.
func (w *walker) folder(args []*syntax.Word) (folder string, known bool) {
	if len(args) != 1 {
		return "", false
	}
	if folder = spell(args[0]); !strings.HasPrefix(folder, expands) {
		return folder, !strings.HasPrefix(folder, "-")
	}
	if m := fromHome.FindStringSubmatch(source(args[0])); m != nil && w.at.Home != "" {
		return w.at.Home + strings.ReplaceAll(m[2], `"`, ""), true
	}
	if strings.Trim(source(args[0]), `"`) == "$(git rev-parse --show-toplevel)" && w.at.RootOf != nil && w.dir != "" && !w.unchecked {
		return w.at.RootOf(w.dir), true
	}
	return "", false
}

func (w *walker) add(s step, hidden string) {
	s.dir, s.hidden = w.dir, hidden
	w.steps = append(w.steps, s)
}

// join returns where a folder is as seen from dir, or "" if that is not known.
func join(dir, folder string) string {
	switch {
	case path.IsAbs(folder):
		return path.Clean(folder)
	case dir == "":
		return ""
	}
	return path.Join(dir, folder)
}

// expands begins a word whose text is not known until it runs.
const expands = "\x00"

// spell returns a word without its quotes, or if it expands, as it was written.
func spell(word *syntax.Word) string {
	for node := range syntax.Preorder(word) {
		switch node.(type) {
		case *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		default:
			return expands + source(word)
		}
	}
	// With no folder to read, a pattern stays as it is.
	fields, err := expand.Fields(nil, word)
	if err != nil || len(fields) != 1 || strings.HasPrefix(source(word), "~") {
		return expands + source(word)
	}
	return fields[0]
}

func writesFile(r *syntax.Redirect) bool {
	target := spell(r.Word)
	toDescriptor := r.Op == syntax.DplOut && strings.Trim(target, "0123456789-") == ""
	return strings.Contains(r.Op.String(), ">") && !toDescriptor && !isLog(target)
}

func source(node syntax.Node) string {
	var text strings.Builder
	if node != nil {
		_ = syntax.NewPrinter(syntax.SingleLine(true)).Print(&text, node) // a builder takes all
	}
	return text.String()
}
