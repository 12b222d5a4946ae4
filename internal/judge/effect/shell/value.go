package shell

import (
	"strings"
)

// Hole stands in a [Value] for text that only running the command would tell.
// It is an ordinary character to the parser, so it survives eval.
const Hole = "\uFFFC"

// A Value is what is known of a word, a variable or a stream.
type Value struct {
	Text string
	// Glob is set when Text is a pattern that stands for the files it matches.
	Glob bool
	Flow *Flow
}

// Text returns a value that is exactly s.
func Text(s string) Value { return Value{Text: s} }

// Unknown returns a value of which only the flow is known.
func Unknown(flow *Flow) Value { return Value{Text: Hole, Flow: flow} }

// Known reports whether all of v's text is known.
func (v Value) Known() bool { return !strings.Contains(v.Text, Hole) }

// With returns v with other text, for a part of v or something made from it.
func (v Value) With(text string) Value {
	v.Text = text
	return v
}

// Join returns the values as one, with sep between them.
func Join(values []Value, sep string) Value {
	if len(values) == 1 {
		return values[0]
	}
	var joined builder
	for i, v := range values {
		if i > 0 {
			joined.text.WriteString(sep)
		}
		joined.add(v)
	}
	return joined.value()
}

// A builder concatenates values.
type builder struct {
	text strings.Builder
	glob bool
	flow *Flow
}

func (b *builder) add(v Value) {
	b.text.WriteString(v.Text)
	b.glob = b.glob || v.Glob
	b.flow = b.flow.Join(v.Flow)
}

func (b *builder) value() Value { return Value{Text: b.text.String(), Glob: b.glob, Flow: b.flow} }
