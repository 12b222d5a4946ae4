package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// maxBraceWords is how many words of one brace expansion are followed.
const maxBraceWords = 5000

// fields appends the words that word expands to.
func (s *Shell) fields(list []Value, word *syntax.Word) []Value {
	if word == nil {
		return list
	}
	braced := syntax.Word{Parts: word.Parts}
	if !syntax.SplitBraces(&braced) {
		return s.expandParts(list, word.Parts, true)
	}
	n := 0
	for word, err := range expand.BracesSeq(nil, &braced) {
		if n++; n > maxBraceWords && isCount(braced.Parts) {
			return append(list, everyNumber)
		} else if n > maxBraceWords || err != nil || s.work < 0 {
			return append(list, Unknown(nil).skipped())
		}
		list = s.expandParts(list, joinLiterals(word.Parts), true)
	}
	return list
}

// isCount reports whether a word is a range such as {1..9999}, and nothing else.
func isCount(parts []syntax.WordPart) bool {
	return !slices.ContainsFunc(parts, func(part syntax.WordPart) bool {
		if lit, ok := part.(*syntax.Lit); ok {
			return lit.Value != ""
		}
		braces, ok := part.(*syntax.BraceExp)
		return !ok || !braces.Sequence
	})
}

// joinLiterals merges the leading literals that brace expansion left apart, so
// that a tilde is seen with what follows it.
func joinLiterals(parts []syntax.WordPart) []syntax.WordPart {
	var text strings.Builder
	for len(parts) > 0 {
		lit, ok := parts[0].(*syntax.Lit)
		if !ok {
			break
		}
		text.WriteString(lit.Value)
		parts = parts[1:]
	}
	return append([]syntax.WordPart{&syntax.Lit{Value: text.String()}}, parts...)
}

// word expands a word where the shell does not split it.
func (s *Shell) word(word *syntax.Word) Value {
	if word == nil {
		return Value{}
	}
	return Join(s.expandParts(nil, word.Parts, false), " ")
}

// A fieldList gathers the words that one word expands to.
type fieldList struct {
	done []Value
	// parts make up the word in progress. It exists if there are any.
	parts []Value
}

func (l *fieldList) add(v Value) { l.parts = append(l.parts, v) }

func (l *fieldList) end() {
	if len(l.parts) > 0 {
		l.done, l.parts = append(l.done, Join(l.parts, "")), l.parts[:0]
	}
}

// addEach adds values as separate words, as "$@" does.
func (l *fieldList) addEach(values []Value) {
	for i, v := range values {
		if i > 0 {
			l.end()
		}
		l.add(v)
	}
}

// addSplit adds the result of an unquoted substitution.
func (l *fieldList) addSplit(v Value) {
	if strings.TrimLeft(v.Text, blanks) != v.Text {
		l.end()
	}
	l.addEach(split(v))
	if strings.TrimRight(v.Text, blanks) != v.Text {
		l.end()
	}
}

const blanks = " \t\n"

func split(v Value) []Value {
	var words []Value
	for text := range strings.FieldsFuncSeq(v.Text, func(r rune) bool { return strings.ContainsRune(blanks, r) }) {
		words = append(words, Value{Text: text, Glob: v.Glob || isPattern(text), Flow: v.Flow})
	}
	return words
}

func (s *Shell) expandParts(done []Value, parts []syntax.WordPart, splits bool) []Value {
	var room [4]Value
	list := fieldList{done: done, parts: room[:0]}
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text := part.Value
			if i == 0 && strings.HasPrefix(text, "~") {
				var home Value
				home, text = s.tilde(text)
				list.add(home)
			}
			if text != "" {
				v := s.literal(unescape(text, ""))
				v.Glob = isPattern(text)
				list.add(v)
			}
		case *syntax.SglQuoted:
			list.add(s.singleQuoted(part))
		case *syntax.DblQuoted:
			if len(part.Parts) == 0 {
				list.add(Value{})
			}
			for _, inner := range part.Parts {
				if lit, ok := inner.(*syntax.Lit); ok {
					list.add(s.literal(unescape(lit.Value, "$`\"\\")))
				} else {
					list.addEach(s.substitute(inner))
				}
			}
		default:
			if v := Join(s.substitute(part), " "); splits {
				list.addSplit(v)
			} else {
				list.add(v)
			}
		}
	}
	list.end()
	s.Spend(nodeWork * (len(list.done) - len(done) - 1))
	return list.done
}

// literal returns text from the script itself. Holes that were spliced into the
// script keep their flow.
func (s *Shell) literal(text string) Value {
	s.Spend(len(text))
	if s.spliced && strings.Contains(text, Hole) {
		return Value{Text: text, Flow: s.script.Flow}
	}
	return Text(text)
}

func (s *Shell) singleQuoted(quoted *syntax.SglQuoted) Value {
	if !quoted.Dollar {
		return s.literal(quoted.Value)
	}
	text, err := expand.Literal(nil, &syntax.Word{Parts: []syntax.WordPart{quoted}})
	if err != nil {
		return Unknown(nil)
	}
	return s.literal(text)
}

// tilde expands the "~" or "~user" that text begins with.
func (s *Shell) tilde(text string) (home Value, rest string) {
	user, _, _ := strings.Cut(text[1:], "/")
	rest = text[1+len(user):]
	home = s.scalar("HOME")
	switch user {
	case "", path.Base(home.Text):
	case "+":
		home = s.scalar("PWD")
	case "-":
		home = s.scalar("OLDPWD")
	case "root":
		home = Text("/root")
	default:
		if !syntax.ValidName(strings.ReplaceAll(user, "-", "_")) {
			return Text("~"), text[1:]
		}
		home = Text("/home/" + user)
	}
	return home, rest
}

// unescape removes the backslashes before the given characters, or with none
// given, before any.
func unescape(text, special string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var plain strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (special == "" || strings.IndexByte(special, text[i+1]) >= 0) {
			i++
		}
		plain.WriteByte(text[i])
	}
	return plain.String()
}

func isPattern(text string) bool {
	open := strings.IndexByte(text, '[')
	return strings.ContainsAny(text, "*?") || open >= 0 && strings.Contains(text[open:], "]")
}

// substitute expands anything but a literal or a quotation.
func (s *Shell) substitute(part syntax.WordPart) (values []Value) {
	switch part := part.(type) {
	case *syntax.ParamExp:
		values = s.parameter(part)
	case *syntax.CmdSubst:
		out := s.capture(part.Stmts)
		values = []Value{out.With(strings.TrimRight(out.Text, "\n"))}
	case *syntax.ArithmExp:
		s.Nest(func() { s.expression(part.X) })
		values = []Value{Text(anyNumber)}
	case *syntax.ProcSubst:
		values = []Value{s.processSubstitution(part)}
	case *syntax.ExtGlob:
		values = []Value{{Text: "*", Glob: true}}
	default:
		values = []Value{Unknown(nil)}
	}
	for _, v := range values {
		if !s.Spend(len(v.Text)) {
			return []Value{Unknown(nil)}
		}
	}
	return values
}
