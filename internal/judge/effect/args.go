package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// args are a program's words, sorted into options and operands. Every list of
// names that its methods take is separated by spaces.
type args struct {
	options  []option
	operands []shell.Value
	// literal is how many of the operands came after "--".
	literal int
}

type option struct {
	name  string
	value shell.Value
}

// parseArgs reads words as getopt does. valued lists the options that take a
// value. With front set, the options end at the first operand.
func parseArgs(words []shell.Value, valued string, front bool) (a args) {
	for len(words) > 0 {
		word := words[0]
		switch {
		case word.Text == "--":
			a.operands, a.literal = append(a.operands, words[1:]...), len(words)-1
			return a
		case len(word.Text) > 1 && word.Text[0] == '-':
			words = a.option(word, words[1:], valued)
		case front:
			a.operands = words
			return a
		default:
			a.operands, words = append(a.operands, word), words[1:]
		}
	}
	return a
}

// option takes one word of options, and returns the words that it left of rest.
func (a *args) option(word shell.Value, rest []shell.Value, valued string) []shell.Value {
	next := func() (value shell.Value) {
		if len(rest) > 0 {
			value, rest = rest[0], rest[1:]
		}
		return value
	}
	name, text, attached := strings.Cut(word.Text, "=")
	switch {
	case !attached && listed(valued, name):
		value := next()
		a.options = append(a.options, option{name, value})
		return rest
	case name == "-" || name[1] == '-' || len(name) > 2 && listed(valued, name):
		a.options = append(a.options, option{name, word.With(text)})
		return rest
	}
	// It is a cluster of letters, or a long option of a program that uses one dash.
	if len(name) > 2 {
		a.options = append(a.options, option{name, word.With(text)})
	}
	var met [256]bool
	for i := 1; i < len(word.Text) && word.Text[i] != '='; i++ {
		if met[word.Text[i]] {
			continue
		}
		met[word.Text[i]] = true
		letter := option{name: "-" + word.Text[i:i+1]}
		if listed(valued, letter.name) {
			if letter.value = word.With(word.Text[i+1:]); letter.value.Text == "" {
				letter.value = next()
			}
			a.options = append(a.options, letter)
			break
		}
		a.options = append(a.options, letter)
	}
	return rest
}

// listed reports whether word is in a list that is separated by white space.
func listed(list, word string) bool {
	if word == "" || strings.ContainsAny(word, " \t\n") {
		return false
	}
	for from := 0; ; from++ {
		at := strings.Index(list[from:], word)
		if at < 0 {
			return false
		}
		from += at
		if end := from + len(word); (from == 0 || list[from-1] <= ' ') && (end == len(list) || list[end] <= ' ') {
			return true
		}
	}
}

// has reports whether any of the options is given.
func (a args) has(names string) bool {
	return slices.ContainsFunc(a.options, func(o option) bool { return listed(names, o.name) })
}

// hasPart is like has for one long option, which git and GNU programs also take
// by the first letters of its name.
func (a args) hasPart(name string) bool {
	return slices.ContainsFunc(a.options, func(o option) bool { return len(o.name) > 2 && strings.HasPrefix(name, o.name) })
}

// values returns what the options are set to, in order.
func (a args) values(names string) (values []shell.Value) {
	for _, o := range a.options {
		if listed(names, o.name) {
			values = append(values, o.value)
		}
	}
	return values
}

// value returns what the last of the options is set to, or nothing.
func (a args) value(names string) shell.Value { return last(a.values(names)) }

// operand returns the operand at i, or nothing.
func (a args) operand(i int) shell.Value {
	return last(a.operands[min(i, len(a.operands)):min(i+1, len(a.operands))])
}

// from returns the operands from i on.
func (a args) from(i int) []shell.Value { return a.operands[min(i, len(a.operands)):] }

// mentions reports whether any operand is one of the words.
func (a args) mentions(words string) bool {
	return slices.ContainsFunc(a.operands, func(v shell.Value) bool { return listed(words, v.Text) })
}

func last(values []shell.Value) shell.Value {
	if len(values) == 0 {
		return shell.Value{}
	}
	return values[len(values)-1]
}

// orDefault returns v, or text if v is empty.
func orDefault(v shell.Value, text string) shell.Value {
	if v.Text == "" {
		return shell.Text(text)
	}
	return v
}

func hasAnyPrefix(text, prefixes string) bool {
	for prefix := range strings.FieldsSeq(prefixes) {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
