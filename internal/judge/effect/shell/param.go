package shell

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// maxEdited is the longest value that ${x%y} and its kin are worked out for,
// since matching a pattern can take quadratic time.
const maxEdited = 512

// parameter expands $x and ${x...}. Only arrays give more than one value.
func (s *Shell) parameter(param *syntax.ParamExp) []Value {
	var values variable
	if param.Param != nil {
		values = s.selectElements(param)
	}
	if values == nil && param.Param != nil {
		values = variable{Unknown(s.machine.Origin(param.Param.Value))}
	}
	if param.Short && param.Index == nil && !param.Length && len(param.Modifiers) == 0 {
		return orUnknown(values)
	}
	result := variable{Unknown(nil)}
	s.Nest(func() { result = s.operate(param, values) })
	return result
}

func orUnknown(values variable) variable {
	if values == nil {
		return variable{Unknown(nil)}
	}
	return values
}

func (s *Shell) selectElements(param *syntax.ParamExp) variable {
	name := param.Param.Value
	values := s.lookup(name)
	index := "0"
	if word, ok := param.Index.(*syntax.Word); ok {
		index = word.Lit()
	} else if param.Index != nil {
		index = ""
	}
	if name == "@" || name == "*" || index == "@" || index == "*" || len(values) == 0 {
		return values
	}
	if n, err := strconv.Atoi(index); err == nil && n >= 0 && n < len(values) {
		return values[n : n+1]
	}
	s.Spend(nodeWork * len(values))
	return variable{anyOf(values)}
}

func isDefault(op syntax.ParExpOperator) bool {
	return op == syntax.DefaultUnset || op == syntax.DefaultUnsetOrNull || op == syntax.AssignUnset || op == syntax.AssignUnsetOrNull
}

// operate applies what follows the name. Every word in it is followed, whether
// or not it would be used.
func (s *Shell) operate(param *syntax.ParamExp, values variable) variable {
	s.expression(param.Index)
	for _, subscript := range param.Subscripts {
		s.expression(subscript)
	}
	value := Join(orUnknown(values), " ")
	switch {
	case param.NestedParam != nil:
		value = s.word(&syntax.Word{Parts: []syntax.WordPart{param.NestedParam}})
		s.operands(param)
	case param.Exp != nil:
		return variable{s.expansion(param, value, s.word(param.Exp.Word))}
	case param.Repl != nil:
		orig, with := s.word(param.Repl.Orig), s.word(param.Repl.With)
		repl := &syntax.Replace{All: param.Repl.All, Orig: literalWord(orig), With: literalWord(with)}
		return variable{s.edit(&syntax.ParamExp{Repl: repl}, value, orig, with)}
	case param.Slice != nil:
		s.operands(param)
	case param.Length:
		return variable{Text(anyNumber)}
	case param.Excl:
		if v, ok := s.Var(value.Text); ok {
			return variable{v}
		}
	case param.Flags == nil && len(param.Modifiers) == 0:
		return orUnknown(values)
	}
	return variable{Unknown(value.Flow.Without(Verbatim))}
}

// operands follows the words of an expansion whose result is not worked out.
func (s *Shell) operands(param *syntax.ParamExp) {
	if param.Exp != nil {
		s.word(param.Exp.Word)
	}
	if param.Repl != nil {
		s.word(param.Repl.Orig)
		s.word(param.Repl.With)
	}
	if param.Slice != nil {
		s.expression(param.Slice.Offset)
		s.expression(param.Slice.Length)
	}
}

func (s *Shell) expansion(param *syntax.ParamExp, value, operand Value) Value {
	switch op := param.Exp.Op; {
	case isDefault(op) && value.Text == "":
		if param.Param != nil && (op == syntax.AssignUnset || op == syntax.AssignUnsetOrNull) {
			s.set(param.Param.Value, operand)
		}
		return operand
	case isDefault(op):
		value.Flow = value.Flow.Join(operand.Flow)
		return value
	case op == syntax.ErrorUnset || op == syntax.ErrorUnsetOrNull:
		return value
	case op == syntax.AlternateUnset || op == syntax.AlternateUnsetOrNull:
		return operand
	case op == syntax.OtherParamOps:
		return Unknown(value.Flow)
	default:
		return s.edit(&syntax.ParamExp{Exp: &syntax.Expansion{Op: op, Word: literalWord(operand)}}, value, operand)
	}
}

// edit has the expand package trim, replace or change the case of a value.
func (s *Shell) edit(param *syntax.ParamExp, value Value, operands ...Value) Value {
	all := Join(append(operands, value), "")
	if !all.Known() {
		return Unknown(all.Flow.Without(Verbatim))
	}
	if len(all.Text) > maxEdited || !s.Spend(maxEdited+len(all.Text)*len(all.Text)) {
		return Unknown(all.Flow).skipped()
	}
	param.Param = &syntax.Lit{Value: "v"}
	config := &expand.Config{Env: expand.ListEnviron("v=" + value.Text)}
	text, err := expand.Literal(config, &syntax.Word{Parts: []syntax.WordPart{param}})
	if err != nil {
		return Unknown(all.Flow)
	}
	if strings.Contains(value.Text, "*") && strings.Trim(text, "./") == "" {
		text = "*" // ${f%/*} of any file is some folder, not nothing
	}
	return Value{Text: text, Flow: all.Flow}
}

func literalWord(v Value) *syntax.Word {
	return &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: v.Text}}}
}
