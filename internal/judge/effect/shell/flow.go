package shell

import "cmp"

// A Flow says where a value's content came from. It is never changed once made,
// and nil is the flow of text that was typed.
type Flow struct {
	Labels Label
	// Secret is the first file of secrets that went into the value.
	Secret string
	// Variable is the first inherited variable that did, of those that the [Machine] follows.
	Variable string
	files    *fileSet
}

// A fileSet is one file, or the union of two sets. So joining costs the same
// however many files there are.
type fileSet struct {
	name        string
	left, right *fileSet
}

// A Label is a set of properties that spread with data. All but [Skipped] and [Verbatim] get
// their meaning from the [Machine].
type Label uint16

// Skipped labels a hole that stands for text which could have been known, had
// working it out not been past a limit.
const Skipped Label = 1 << 15

// Verbatim labels a hole whose text is still whole. Cutting a part out of it
// takes the label off.
const Verbatim Label = 1 << 14

// Only returns a flow with those of the labels that f has, and no files.
func (f *Flow) Only(labels Label) *Flow {
	if !f.Has(labels) {
		return nil
	}
	return &Flow{Labels: f.Labels & labels, Variable: f.Variable}
}

// Without returns f with some labels taken off.
func (f *Flow) Without(labels Label) *Flow {
	if !f.Has(labels) {
		return f
	}
	rest := *f
	rest.Labels &^= labels
	return &rest
}

func (v Value) skipped() Value {
	v.Flow = v.Flow.Join(&Flow{Labels: Skipped})
	return v
}

// FromFile returns the flow of a file's content.
func FromFile(name string) *Flow { return &Flow{files: &fileSet{name: name}} }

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
	return &Flow{f.Labels | g.Labels, cmp.Or(f.Secret, g.Secret), cmp.Or(f.Variable, g.Variable), f.files.union(g.files)}
}

func (s *fileSet) union(other *fileSet) *fileSet {
	switch {
	case s == nil:
		return other
	case other == nil || s == other || *s == *other || s.right == other:
		return s
	}
	return &fileSet{left: s, right: other}
}

// OnlyFile returns the file that went into the value, if just one did.
func (f *Flow) OnlyFile() string {
	if f == nil || f.files == nil {
		return ""
	}
	return f.files.name
}

// Files returns every file that went into a value, in order. It counts as work.
func (s *Shell) Files(f *Flow) (names []string) {
	if f == nil || f.files == nil {
		return nil
	}
	met := map[fileSet]bool{}
	for stack := []*fileSet{f.files}; len(stack) > 0 && s.Spend(0); {
		set := *stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		switch {
		case met[set]:
		case set.left == nil:
			names = append(names, set.name)
		default:
			stack = append(stack, set.right, set.left)
		}
		met[set] = true
	}
	return names
}
