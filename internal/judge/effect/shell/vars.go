package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A scope is the state, besides variables, that a subshell cannot change for
// its parent.
type scope struct {
	dir, oldDir string
	dirStack    []string
	// args are $0, $1 and so on.
	args []Value
	// locals are the variables to put back when the current function returns.
	locals []change
	// globsHidden is set once patterns may match names that begin with a dot.
	globsHidden bool
}

// A variable has one value, or an array's. It is nil when nothing is known.
type variable []Value

// A change remembers what a variable held before an assignment.
type change struct {
	name string
	old  variable
}

// anyNumber stands for a number that cannot be known. Unlike a hole, a number
// cannot turn a path or a host into quite another.
const anyNumber = "1"

// Var returns a variable's value, if it is known to be set.
func (s *Shell) Var(name string) (Value, bool) {
	if values := s.lookup(name); len(values) > 0 {
		return values[0], true
	}
	return Value{}, false
}

// HasAssigned reports whether the command line has given any variable a value so far.
func (s *Shell) HasAssigned() bool { return len(s.vars) > 0 }

// WithEnv calls run with the "NAME=value" assignments in force.
func (s *Shell) WithEnv(assignments []Value, run func()) {
	var saved []change
	for _, a := range assignments {
		name, text, _ := strings.Cut(a.Text, "=")
		saved = append(saved, change{name, s.vars[name]})
		s.put(name, variable{a.With(text)})
	}
	run()
	s.undo(saved)
}

func (s *Shell) lookup(name string) variable {
	if v := s.vars[name]; v != nil {
		return v
	}
	switch name {
	case "PWD":
		return variable{Text(s.dir)}
	case "OLDPWD":
		if s.oldDir != "" {
			return variable{Text(s.oldDir)}
		}
	case "BASH_SOURCE":
		if len(s.args) > 0 {
			return variable{s.args[0]}
		}
	case "IFS":
		return variable{Text(" ")}
	case "$", "!", "?", "#", "RANDOM", "SECONDS", "UID", "BASHPID", "EPOCHSECONDS":
		return variable{Text(anyNumber)}
	case "@", "*":
		return append(variable{}, s.args[min(1, len(s.args)):]...)
	}
	if n, err := strconv.Atoi(name); err == nil && n >= 0 && n < len(s.args) {
		return variable{s.args[n]}
	} else if err == nil && len(s.args) > 0 {
		return variable{}
	}
	if text, ok := s.machine.Getenv(name); ok {
		return variable{Text(text)}
	}
	return nil
}

func (s *Shell) put(name string, v variable) {
	if s.vars == nil {
		s.vars = make(map[string]variable)
	}
	s.vars[name] = v
}

func (s *Shell) set(name string, values ...Value) {
	s.journal = append(s.journal, change{name, s.vars[name]})
	s.put(name, append(variable{}, values...))
}

func (s *Shell) undo(changes []change) {
	for _, c := range slices.Backward(changes) {
		s.put(c.name, c.old)
	}
}

func (s *Shell) assign(a *syntax.Assign) {
	if a.Name == nil || a.Naked {
		return
	}
	name := a.Name.Value
	var values []Value
	if a.Array != nil || a.Index != nil {
		if a.Append || a.Index != nil {
			values = slices.Clone(s.vars[name])
			s.Spend(nodeWork * len(values))
		}
		if s.expression(a.Index); a.Array == nil {
			s.set(name, append(values, s.word(a.Value))...)
			return
		}
		for _, elem := range a.Array.Elems {
			values = s.fields(values, elem.Value)
		}
		s.set(name, values...)
		return
	}
	value := s.word(a.Value)
	if a.Append {
		value = Join([]Value{s.scalar(name), value}, "")
		s.Spend(len(value.Text))
	}
	s.set(name, value)
}

func (s *Shell) scalar(name string) Value {
	values := s.lookup(name)
	if values == nil {
		return Unknown(nil)
	}
	return Join(values[:min(1, len(values))], "")
}

// isolated calls run as in a subshell.
func (s *Shell) isolated(run func()) {
	outer, mark := s.scope, len(s.journal)
	run()
	s.undo(s.journal[mark:])
	s.scope, s.journal = outer, s.journal[:mark]
}

// blur forgets the variables that were overwritten since the journal had mark
// entries, because the code that did so may not have run.
func (s *Shell) blur(mark int) {
	changes := s.journal[mark:]
	if len(changes) == 0 || !s.Spend(len(changes)) {
		return
	}
	seen := make(map[string]bool, len(changes))
	for _, c := range changes {
		now := s.vars[c.name]
		if !seen[c.name] && len(c.old) == 1 && len(now) == 1 && c.old[0].Text != "" && c.old[0].Text != now[0].Text {
			s.put(c.name, variable{either(c.old[0], now[0])})
		}
		seen[c.name] = true
	}
}

// either returns a value that covers both a and b: their common beginning, then
// a hole.
func either(a, b Value) Value {
	n := 0
	for n < min(len(a.Text), len(b.Text)) && a.Text[n] == b.Text[n] {
		n++
	}
	common := a.Text[:strings.LastIndexByte(a.Text[:n], '/')+1]
	return Value{Text: common + Hole, Flow: a.Flow.Join(b.Flow)}
}

// oneOf follows branches of which any one, or none, may run.
func (s *Shell) oneOf(branches ...func() Value) Value {
	var out builder
	start, end := s.dir, s.dir
	for _, branch := range branches {
		mark := len(s.journal)
		s.dir = start
		if v := branch(); v.Text != "" {
			out.add(v)
		}
		if s.blur(mark); s.dir != start {
			end = Hole
		}
	}
	s.dir = end
	return out.value()
}

// maxDir is the longest path that the kernel takes.
const maxDir = 4096

// Chdir returns the directory that target names, seen from dir.
func Chdir(dir, target string) string {
	if !path.IsAbs(target) && !strings.HasPrefix(target, Hole) {
		target = dir + "/" + target
	}
	if !strings.Contains(target, Hole) { // ".." must not cancel a hole
		target = path.Clean(target)
	}
	if len(target) > maxDir {
		return Hole
	}
	return target
}
