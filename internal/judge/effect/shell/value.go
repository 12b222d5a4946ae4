package shell

import (
	"slices"
	"strings"
)

// Hole stands in a [Value] for text that only running the command would tell.
// It is an ordinary character to the parser, so it survives eval.
const Hole = "\uFFFC"

// maxFlowFiles bounds the cost of joining two flows.
const maxFlowFiles = 64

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

// A Flow says where a value's content came from. It is never changed once made,
// and nil is the flow of text that was typed.
type Flow struct {
	Labels Label
	// Files are the first files that went into the value.
	Files []string
	// Secret is a file of secrets among them. It is kept apart so that no
	// number of other files can crowd it out.
	Secret string
}

// A Label is a set of properties that spread with data. The [Machine] gives
// them their meaning.
type Label uint8

// Has reports whether f has any of the labels.
func (f *Flow) Has(labels Label) bool { return f != nil && f.Labels&labels != 0 }

// Join returns the flow of a value made from both f and g.
func (f *Flow) Join(g *Flow) *Flow {
	if f == nil {
		return g
	}
	if g == nil || f == g {
		return f
	}
	joined := Flow{Labels: f.Labels | g.Labels, Files: slices.Clip(f.Files), Secret: f.Secret}
	if joined.Secret == "" {
		joined.Secret = g.Secret
	}
	for _, file := range g.Files {
		if len(joined.Files) < maxFlowFiles && !slices.Contains(joined.Files, file) {
			joined.Files = append(joined.Files, file)
		}
	}
	return &joined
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
