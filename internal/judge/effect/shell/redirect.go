package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// An output is a file that a statement is redirected to.
type output struct {
	name            Value
	stdout, appends bool
}

// A sink is a >(...) whose statements read what is written to name.
type sink struct {
	name  Value
	stmts []*syntax.Stmt
}

// redirected follows a statement together with its redirections.
func (s *Shell) redirected(stmt *syntax.Stmt) Value {
	stdin, toFile, sinks, dir := s.stdin, s.toFile, s.sinks, s.dir
	s.sinks = nil
	var outputs []output
	for _, r := range stmt.Redirs {
		if o, ok := s.redirect(r); ok {
			outputs = append(outputs, o)
			s.toFile = s.toFile || o.stdout && o.name.Text != "/dev/null"
			if o.name = s.clobbered(stmt, r, o.name); o.name.Text != "" {
				outputs = append(outputs, o)
			}
		}
	}
	out := s.command(stmt.Cmd)
	rest := out
	for _, o := range outputs {
		if o.stdout {
			s.machine.WriteFile(dir, o.name, out, o.appends)
			rest = Value{}
		} else {
			s.machine.WriteFile(dir, o.name, Unknown(nil), o.appends)
		}
	}
	for _, sink := range s.sinks {
		written := s.machine.ReadFile(dir, sink.name)
		s.stdin = &written
		s.subshell(sink.stmts)
	}
	s.stdin, s.toFile, s.sinks = stdin, toFile, sinks
	return rest
}

// clobbered returns the file that zsh writes for ">! file", which bash reads as a
// write to "!" and one more argument. Either shell may run it, so both count.
func (s *Shell) clobbered(stmt *syntax.Stmt, r *syntax.Redirect, name Value) Value {
	lit, _ := r.Word.Parts[0].(*syntax.Lit)
	if lit == nil || !strings.HasPrefix(lit.Value, "!") {
		return Value{}
	}
	if name.Text != "!" {
		rest := append([]syntax.WordPart{&syntax.Lit{Value: lit.Value[1:]}}, r.Word.Parts[1:]...)
		return s.word(&syntax.Word{Parts: rest})
	}
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		if next := slices.IndexFunc(call.Args, func(arg *syntax.Word) bool { return arg.Pos().After(r.Pos()) }); next >= 0 {
			return s.word(call.Args[next])
		}
	}
	return Value{}
}

// redirect applies an input redirection, or returns an output one.
func (s *Shell) redirect(r *syntax.Redirect) (output, bool) {
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		body := s.hereDocument(r)
		s.stdin = &body
		return output{}, false
	}
	if r.Op == syntax.WordHdoc {
		text := s.word(r.Word)
		text.Text += "\n"
		s.stdin = &text
		return output{}, false
	}
	name := Join(s.fields(nil, r.Word), " ")
	switch r.Op {
	case syntax.RdrIn:
		content := s.machine.ReadFile(s.dir, name)
		s.stdin = &content
		return output{}, false
	case syntax.DplIn, syntax.DplOut:
		if strings.Trim(name.Text, "0123456789-") == "" {
			return output{}, false
		}
	}
	if name.Text == "/dev/stdout" {
		return output{}, false
	}
	return output{
		name:    name,
		stdout:  r.Op != syntax.RdrInOut && (r.N == nil || r.N.Value == "1"),
		appends: r.Op == syntax.AppOut || r.Op == syntax.AppAll || r.Op == syntax.AppClob || r.Op == syntax.AppAllClob,
	}, true
}

func (s *Shell) hereDocument(r *syntax.Redirect) Value {
	if r.Hdoc == nil {
		return Value{}
	}
	delimiter := r.Word.Lit()
	quoted := delimiter == "" || strings.Contains(delimiter, `\`)
	var body builder
	for _, part := range r.Hdoc.Parts {
		if lit, ok := part.(*syntax.Lit); !ok {
			s.collect(&body, Join(s.substitute(part), " "))
		} else if quoted {
			s.collect(&body, s.literal(lit.Value))
		} else {
			s.collect(&body, s.literal(unescape(lit.Value, "$`\\")))
		}
	}
	v := body.value()
	if r.Op == syntax.DashHdoc {
		var stripped strings.Builder
		for line := range strings.Lines(v.Text) {
			stripped.WriteString(strings.TrimLeft(line, "\t"))
		}
		v.Text = stripped.String()
	}
	return v
}

// processSubstitution returns the name of the pipe, which the machine treats as
// any other file.
func (s *Shell) processSubstitution(subst *syntax.ProcSubst) Value {
	const firstPipe = 63
	name := Text("/dev/fd/" + strconv.Itoa(firstPipe+s.pipes))
	s.pipes++
	if subst.Op == syntax.CmdOut {
		s.sinks = append(s.sinks, sink{name, subst.Stmts})
	} else {
		s.machine.WriteFile(s.dir, name, s.capture(subst.Stmts), false)
	}
	return name
}

// capture follows statements whose output the shell itself reads.
func (s *Shell) capture(stmts []*syntax.Stmt) Value {
	toFile := s.toFile
	s.toFile = false
	defer func() { s.toFile = toFile }()
	return s.subshell(stmts)
}
