package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (s *Shell) call(call *syntax.CallExpr) (out Value) {
	args := make([]Value, 0, len(call.Args))
	for _, word := range call.Args {
		args = s.fields(args, word)
	}
	if len(args) == 0 {
		for _, a := range call.Assigns {
			s.assign(a)
		}
		return Value{}
	}
	if !args[0].Known() {
		args = s.withDefaultProgram(args, call.Args[0])
	}
	var env []Value
	for _, a := range call.Assigns {
		if a.Name != nil {
			v := s.word(a.Value)
			env = append(env, v.With(a.Name.Value+"="+v.Text))
		}
	}
	s.WithEnv(env, func() { out = s.dispatch(args, env) })
	return out
}

// withDefaultProgram takes ${CC:-cc} as a command's name to be cc, which tells
// more than a hole does.
func (s *Shell) withDefaultProgram(args []Value, name *syntax.Word) []Value {
	parts := name.Parts
	if quoted, ok := parts[0].(*syntax.DblQuoted); ok && len(parts) == 1 {
		parts = quoted.Parts
	}
	if len(parts) != 1 || args[0].Flow != nil {
		return args
	}
	if param, ok := parts[0].(*syntax.ParamExp); ok && param.Exp != nil && param.Exp.Word != nil && isDefault(param.Exp.Op) {
		if words := split(Text(param.Exp.Word.Lit())); len(words) > 0 {
			return append(words, args[1:]...)
		}
	}
	return args
}

func (s *Shell) dispatch(args, env []Value) Value {
	if f := s.funcs[args[0].Text]; f != nil {
		if !f.running {
			return s.callFunc(f, args)
		}
		if s.background {
			s.machine.Fail(errForkBomb)
		}
	}
	for len(args) > 1 && (args[0].Text == "builtin" || args[0].Text == "command") && !strings.HasPrefix(args[1].Text, "-") {
		args = args[1:]
	}
	if out, ok := s.builtin(args[0].Text, args[1:]); ok {
		return out
	}
	return s.run(args, env)
}

func (s *Shell) run(args, env []Value) Value {
	return s.machine.Run(Command{Args: args, Env: env, Dir: s.dir, Stdin: s.stdin, ToFile: s.toFile, Spliced: s.spliced})
}

// builtin carries out the commands that only change the shell's own state.
func (s *Shell) builtin(name string, args []Value) (out Value, ok bool) {
	switch name {
	case "cd", "chdir":
		s.cd(operands(args))
	case "pushd":
		s.dirStack = append(slices.Clip(s.dirStack), s.dir)
		s.Spend(len(s.dirStack))
		s.cd(operands(args))
	case "popd":
		if last := len(s.dirStack) - 1; last >= 0 {
			s.dir, s.dirStack = s.dirStack[last], s.dirStack[:last]
		}
	case "eval":
		return s.Eval(Join(operands(args), " ")), true
	case "trap":
		if args = operands(args); len(args) > 1 && args[0].Text != "-" {
			s.isolated(func() { s.Eval(args[0]) })
		}
	case "alias":
		s.alias(operands(args))
	case "read", "mapfile", "readarray":
		s.read(args)
	case "unset":
		for _, arg := range operands(args) {
			s.set(arg.Text)
			delete(s.funcs, arg.Text)
		}
	case "set":
		if at := slices.IndexFunc(args, func(v Value) bool { return v.Text == "--" }); at >= 0 {
			s.args = append([]Value{Text("sh")}, args[at+1:]...)
		}
		return Value{}, len(args) > 0 // alone, it prints the variables
	case "shift":
		n, err := strconv.Atoi(Join(args, " ").Text)
		if err != nil || n < 0 {
			n = 1
		}
		if n < len(s.args) {
			s.args = s.args[n:] // this spoils $0, which is rarely used
		}
	case "printf":
		if len(args) < 2 || args[0].Text != "-v" {
			return Value{}, false
		}
		s.set(args[1].Text, s.run(append([]Value{Text(name)}, args[2:]...), nil))
	case "shopt", "setopt":
		// It is never taken back, since the branch that does so may not run.
		if (name == "setopt" || len(args) > 0 && strings.Contains(args[0].Text, "s")) && slices.ContainsFunc(args, isDotGlob) {
			s.globsHidden = true
		}
	case ":", "true", "false", "exit", "return", "break", "continue", "wait", "test", "[":
	default:
		return Value{}, false
	}
	return Value{}, true
}

// isDotGlob knows bash's name for the option, and zsh's in any of its spellings.
func isDotGlob(option Value) bool {
	name := strings.ToLower(strings.ReplaceAll(option.Text, "_", ""))
	return name == "dotglob" || name == "globdots"
}

// GlobsHidden reports whether a "*" may now match a name that begins with a dot.
func (s *Shell) GlobsHidden() bool { return s.globsHidden }

// operands returns args without the leading flags.
func operands(args []Value) []Value {
	for len(args) > 0 && len(args[0].Text) > 1 && args[0].Text[0] == '-' {
		args = args[1:]
	}
	return args
}

func (s *Shell) cd(args []Value) {
	target := s.scalar("HOME")
	if len(args) > 0 {
		target = args[0]
	}
	if target.Text == "-" {
		target = s.scalar("OLDPWD")
	}
	s.oldDir, s.dir = s.dir, Chdir(s.dir, target.Text)
}

func (s *Shell) alias(definitions []Value) {
	for _, definition := range definitions {
		if name, text, ok := strings.Cut(definition.Text, "="); ok && s.Spend(parseWork*len(text)) {
			body, _ := parse(text + ` "$@"`) // a fault in an alias only shows if it is used
			s.define(name, body...)
		}
	}
}

// read gives variables the input when that is a single word, such as the name
// that stands for all that find prints.
func (s *Shell) read(args []Value) {
	line := s.input()
	if line.Text = strings.TrimSpace(line.Text); line.Text == "" || strings.ContainsAny(line.Text, " \t\n") {
		line = Unknown(line.Flow)
	}
	s.set("REPLY", line)
	for _, arg := range args {
		if syntax.ValidName(arg.Text) {
			s.set(arg.Text, line)
		}
	}
}

// declare follows export, local and their kin. The machine is shown what is
// exported, as that reaches every later program.
func (s *Shell) declare(decl *syntax.DeclClause) {
	exported := []Value{Text(decl.Variant.Value)}
	for _, a := range decl.Args {
		if a.Name == nil {
			for _, word := range s.fields(nil, a.Value) {
				if name, text, ok := strings.Cut(word.Text, "="); ok {
					s.set(name, word.With(text))
				}
				exported = append(exported, word)
			}
			continue
		}
		name := a.Name.Value
		if decl.Variant.Value == "local" {
			s.locals = append(s.locals, change{name, s.vars[name]})
		}
		s.assign(a)
		v := s.scalar(name)
		exported = append(exported, v.With(name+"="+v.Text))
		s.Spend(len(v.Text))
	}
	if decl.Variant.Value == "export" {
		s.run(exported, nil)
	}
}
