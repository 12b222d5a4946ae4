// Package redact takes secrets out of text before it is logged or shown, and
// recognises them in what a tool returned.
//
// A secret is known by its shape (shapes.go), or by its place: after a name or
// a flag that says so (names.go, places.go), or in a URL (url.go). One pass over
// the text finds both, in linear time.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

// Mark stands where a secret was.
const Mark = "[redacted]"

// Text returns s with its secrets replaced by [Mark]. References to secrets,
// such as $TOKEN and vault://name, are kept.
func Text(s string) string { return replace(s, scan(s)) }

// Named returns the values that [Text] hides because of the name that they are
// given, which a variable could carry to a place where nothing gives them away.
func Named(s string) (values []string) {
	const shortest = 4
	for _, secret := range scan(s) {
		if secret.kind != "" && secret.end-secret.start >= shortest {
			values = append(values, s[secret.start:secret.end])
		}
	}
	return values
}

// Args is [Text] for a command that is already split into words.
func Args(words []string) []string {
	// Each word is scanned as text, for it may be a script or a document. The
	// line then shows what one word makes of the next.
	across := scan(asLine(words))
	out := slices.Clone(words)
	offset := 0
	for i, word := range words {
		spans := scan(word)
		// Further in, a value ends where the word's own syntax says.
		head := strings.IndexAny(word, " \t\n")
		if head <= 0 {
			head = len(word)
		}
		script := i > 0 && runsScript(words[i-1])
		for ; len(across) > 0 && across[0].start <= offset+len(word); across = across[1:] {
			if start := across[0].start - offset; start < head && !script {
				spans = append(spans, span{start: start, end: min(across[0].end-offset, len(word))})
			}
		}
		out[i] = replace(word, sorted(spans))
		offset += len(word) + 1
	}
	return out
}

// asLine joins words with spaces, having blanked out whatever in a word would
// end a value. Offsets are kept.
func asLine(words []string) string {
	var line []byte
	for _, word := range words {
		url := strings.Contains(word, "://")
		for _, c := range []byte(word) {
			if is(c, space|quote) || c == '\\' || is(c, operator) && !url {
				c = 0
			}
			line = append(line, c)
		}
		line = append(line, ' ')
	}
	return string(line)
}

func runsScript(flag string) bool {
	return flag == "-c" || flag == "-lc" || flag == "-ec" || flag == "eval"
}

// A span is where a secret lies in the scanned text.
type span struct {
	start, end int
	// kind is empty when the text is hidden only to be safe.
	kind    string
	issuers []string
	// shaped is set when the text itself shows that it is a secret.
	shaped bool
}

func sorted(spans []span) []span {
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return spans
}

func replace(s string, spans []span) string {
	if len(spans) == 0 {
		return s
	}
	var out strings.Builder
	out.Grow(len(s))
	done := 0
	for i, secret := range spans {
		if i == 0 || secret.start > done {
			out.WriteString(s[done:secret.start])
			out.WriteString(Mark)
		}
		done = max(done, secret.end)
	}
	out.WriteString(s[done:])
	return out.String()
}
