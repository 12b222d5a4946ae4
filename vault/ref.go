package vault

import (
	"errors"
	"regexp"
	"strings"
)

// Scheme begins every reference.
const Scheme = "vault://"

const maxRef = 200

// Punctuation never ends a name, so a reference can end a sentence.
const namePattern = `\w(?:[\w./-]*\w)?`

var refPattern = regexp.MustCompile(Scheme + `(` + namePattern + `)(?:#(` + namePattern + `))?`)

// The text is not repeated: it may be a value, typed in the wrong place.
var errBadRef = errors.New("a secret's name is NAME or NAME#FIELD, of up to 200 letters, digits and _ . - /, such as github#token")

// A Ref names a value: vault://name, or vault://name#field. The fields of a
// name are separate values that share its bindings.
type Ref struct {
	Name, Field string
}

// ParseRef reads a reference, with or without its scheme.
func ParseRef(text string) (Ref, error) {
	text = strings.TrimPrefix(text, Scheme)
	if len(text) > maxRef {
		return Ref{}, errBadRef
	}
	match := refPattern.FindStringSubmatch(Scheme + text)
	if match == nil || match[0] != Scheme+text {
		return Ref{}, errBadRef
	}
	return Ref{match[1], match[2]}, nil
}

// FindRefs returns the references in text, in order.
func FindRefs(text string) []Ref {
	if !strings.Contains(text, Scheme) {
		return nil
	}
	var refs []Ref
	for _, match := range refPattern.FindAllStringSubmatch(text, -1) {
		refs = append(refs, Ref{match[1], match[2]})
	}
	return refs
}

// Expand replaces each reference in text with what value returns for it.
func Expand(text string, value func(Ref) string) string {
	return refPattern.ReplaceAllStringFunc(text, func(ref string) string {
		name, field, _ := strings.Cut(ref[len(Scheme):], "#")
		return value(Ref{name, field})
	})
}

func (r Ref) String() string {
	if r.Field == "" {
		return Scheme + r.Name
	}
	return Scheme + r.Name + "#" + r.Field
}

// MarshalText implements [encoding.TextMarshaler].
func (r Ref) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Ref) UnmarshalText(text []byte) error {
	ref, err := ParseRef(string(text))
	if err == nil {
		*r = ref
	}
	return err
}
