package shell

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// nested follows a list of statements one level deeper.
func (s *Shell) nested(stmts []*syntax.Stmt) (out Value) {
	s.Nest(func() { out = s.stmts(stmts) })
	return out
}

func (s *Shell) subshell(stmts []*syntax.Stmt) (out Value) {
	s.isolated(func() { out = s.nested(stmts) })
	return out
}

func (s *Shell) stmts(stmts []*syntax.Stmt) Value {
	if len(stmts) == 1 {
		return s.stmt(stmts[0])
	}
	var out builder
	for _, stmt := range stmts {
		s.collect(&out, s.stmt(stmt))
	}
	return out.value()
}

func (s *Shell) collect(out *builder, v Value) {
	if s.Spend(len(v.Text)) {
		out.add(v)
	}
}

func (s *Shell) stmt(stmt *syntax.Stmt) (out Value) {
	if stmt == nil || !s.Spend(0) {
		return Value{}
	}
	if !stmt.Background && !stmt.Disown {
		return s.redirected(stmt)
	}
	outer := s.background
	s.background = true
	s.isolated(func() { out = s.redirected(stmt) })
	s.background = outer
	return out
}

func (s *Shell) command(cmd syntax.Command) Value {
	switch cmd := cmd.(type) {
	case nil:
		return s.input() // $(<file)
	case *syntax.CallExpr:
		return s.call(cmd)
	case *syntax.BinaryCmd:
		return s.chain(cmd)
	case *syntax.Subshell:
		return s.subshell(cmd.Stmts)
	case *syntax.Block:
		return s.nested(cmd.Stmts)
	case *syntax.IfClause:
		return s.ifClause(cmd)
	case *syntax.CaseClause:
		return s.caseClause(cmd)
	case *syntax.ForClause:
		return s.forClause(cmd)
	case *syntax.WhileClause:
		return s.guarded(cmd.Cond, s.branch(cmd.Do))
	case *syntax.RepeatClause:
		s.word(cmd.Count)
		return s.nested(cmd.Do)
	case *syntax.TryClause:
		return Join([]Value{s.command(cmd.Try), s.command(cmd.Always)}, "")
	case *syntax.TimeClause:
		return s.nested([]*syntax.Stmt{cmd.Stmt})
	case *syntax.CoprocClause:
		s.subshell([]*syntax.Stmt{cmd.Stmt})
	case *syntax.FuncDecl:
		s.declareFunc(cmd)
	case *syntax.DeclClause:
		s.declare(cmd)
	case *syntax.TestClause:
		s.expression(cmd.X)
	case *syntax.ArithmCmd:
		s.expression(cmd.X)
	case *syntax.LetClause:
		for _, x := range cmd.Exprs {
			s.expression(x)
		}
	default:
		s.machine.Fail(fmt.Errorf("unknown shell construct %T", cmd))
	}
	return Value{}
}

func (s *Shell) input() Value {
	if s.stdin == nil {
		return Value{}
	}
	return *s.stdin
}

func (s *Shell) branch(stmts []*syntax.Stmt) func() Value {
	return func() Value { return s.nested(stmts) }
}

func isPipe(op syntax.BinCmdOperator) bool { return op == syntax.Pipe || op == syntax.PipeAll }

// chain follows a pipeline or a list of && and ||. The parser nests those to
// the left, so they are unrolled: a long line is not a deep one.
func (s *Shell) chain(last *syntax.BinaryCmd) Value {
	links := []*syntax.BinaryCmd{last}
	for {
		left := links[len(links)-1].X
		cmd, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(cmd.Op) != isPipe(last.Op) || len(left.Redirs) > 0 {
			break
		}
		links = append(links, cmd)
	}
	slices.Reverse(links)
	if isPipe(last.Op) {
		return s.pipeline(links)
	}
	var out builder
	s.collect(&out, s.stmt(links[0].X))
	mark := len(s.journal)
	for _, link := range links {
		if link.Op == syntax.AndStmt {
			s.collect(&out, s.stmt(link.Y))
		} else if v := s.oneOf(func() Value { return s.stmt(link.Y) }); v.Text != "" {
			s.collect(&out, v)
		}
	}
	s.blur(mark)
	return out.value()
}

func (s *Shell) pipeline(links []*syntax.BinaryCmd) (out Value) {
	stdin, toFile := s.stdin, s.toFile
	s.toFile = false
	s.isolated(func() { out = s.stmt(links[0].X) })
	for i, link := range links {
		piped := out
		s.stdin, s.toFile = &piped, toFile && i == len(links)-1
		s.isolated(func() { out = s.stmt(link.Y) })
	}
	s.stdin = stdin
	return out
}

func (s *Shell) ifClause(clause *syntax.IfClause) Value {
	condition, branches := clause.Cond, []func() Value{s.branch(clause.Then)}
	for clause = clause.Else; clause != nil; clause = clause.Else {
		branches = append(branches, s.branch(slices.Concat(clause.Cond, clause.Then)))
	}
	return s.guarded(condition, branches...)
}

// guarded follows a condition and then its branches. A condition prints too.
func (s *Shell) guarded(condition []*syntax.Stmt, branches ...func() Value) Value {
	flow := s.nested(condition).Flow
	out := s.oneOf(branches...)
	out.Flow = out.Flow.Join(flow)
	return out
}

func (s *Shell) caseClause(clause *syntax.CaseClause) Value {
	s.word(clause.Word)
	var branches []func() Value
	for _, item := range clause.Items {
		for _, pattern := range item.Patterns {
			s.word(pattern)
		}
		branches = append(branches, s.branch(item.Stmts))
	}
	return s.oneOf(branches...)
}

func (s *Shell) forClause(clause *syntax.ForClause) Value {
	iter, ok := clause.Loop.(*syntax.WordIter)
	if !ok || iter.Name == nil {
		if loop, ok := clause.Loop.(*syntax.CStyleLoop); ok {
			s.expression(loop.Init)
			s.expression(loop.Cond)
			s.expression(loop.Post)
		}
		return s.nested(clause.Do)
	}
	var items []Value
	for _, item := range iter.Items {
		items = s.fields(items, item)
	}
	if len(iter.Items) == 0 {
		items = s.lookup("@")
	}
	if len(items) == 0 {
		items = []Value{Unknown(nil)}
	}
	var out builder
	for i, item := range items {
		exhausted := s.loopWork <= 0
		if exhausted {
			item = restOfLoop(items[i:])
		}
		before := s.work
		s.set(iter.Name.Value, item)
		s.collect(&out, s.nested(clause.Do))
		if s.loopWork -= max(before-s.work, 0); exhausted {
			break
		}
	}
	return out.value()
}

// restOfLoop returns the one item that stands for the rounds that are not followed.
func restOfLoop(items []Value) Value {
	switch {
	case len(items) == 1:
		return items[0]
	case slices.ContainsFunc(items, func(item Value) bool { return item != everyNumber && strings.Trim(item.Text, "0123456789") != "" }):
		return anyOf(items).skipped()
	}
	return everyNumber
}

// everyNumber stands for the rest of a long count. Within a path it matches each
// file that one of those numbers could name.
var everyNumber = Value{Text: "[0-9]*", Glob: true}

// anyOf returns a value that covers all the items.
func anyOf(items []Value) Value {
	all := items[0]
	for _, item := range items[1:] {
		if strings.Trim(all.Text+item.Text, "0123456789") != "" {
			all = either(all, item)
		}
	}
	return all
}

// expression follows the substitutions within an arithmetic or test expression.
// It keeps its own stack because a long sum is a deep tree.
func (s *Shell) expression(root syntax.Node) {
	type pending struct {
		node  syntax.Node
		depth int
	}
	for stack := []pending{{root, s.depth}}; len(stack) > 0; {
		top := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if top.depth > MaxNesting+1 {
			s.machine.Fail(errNesting)
			return
		}
		push := func(node syntax.Node, deeper int) { stack = append(stack, pending{node, top.depth + deeper}) }
		switch node := top.node.(type) {
		case *syntax.Word:
			s.word(node)
		case *syntax.BinaryArithm:
			if name, ok := node.X.(*syntax.Word); ok && node.Op == syntax.Assgn {
				s.set(name.Lit(), Text(anyNumber))
			}
			push(node.X, 0)
			push(node.Y, 0)
		case *syntax.BinaryTest:
			push(node.X, 0)
			push(node.Y, 0)
		case *syntax.UnaryArithm:
			push(node.X, 0)
		case *syntax.UnaryTest:
			push(node.X, 0)
		case *syntax.ParenArithm:
			push(node.X, 1)
		case *syntax.ParenTest:
			push(node.X, 1)
		case *syntax.FlagsArithm:
			push(node.X, 0)
		case *syntax.CallArithm:
			for _, arg := range node.Args {
				push(arg, 1)
			}
		}
	}
}

// A function is a shell function or an alias.
type function struct {
	body    []*syntax.Stmt
	running bool
}

func (s *Shell) define(name string, body ...*syntax.Stmt) {
	if s.funcs == nil {
		s.funcs = make(map[string]*function)
	}
	s.funcs[name] = &function{body: body}
}

func (s *Shell) declareFunc(decl *syntax.FuncDecl) {
	if decl.Name != nil {
		s.define(decl.Name.Value, decl.Body)
	}
	for _, name := range decl.Names {
		s.define(name.Value, decl.Body)
	}
	if decl.Name == nil && len(decl.Names) == 0 {
		s.nested([]*syntax.Stmt{decl.Body}) // zsh runs a function with no name at once
	}
}

func (s *Shell) callFunc(f *function, args []Value) Value {
	outerArgs, outerLocals := s.args, s.locals
	s.args, s.locals, f.running = args, nil, true
	out := s.nested(f.body)
	s.undo(s.locals)
	s.args, s.locals, f.running = outerArgs, outerLocals, false
	return out
}

var errForkBomb = errors.New("a function starts itself in the background")
