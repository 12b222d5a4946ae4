package sql

import (
	"strings"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var (
	dollarTag = lazyregexp.New(`^\$\w{0,63}\$`)
	include   = lazyregexp.New(`^(?:\\ir?|\\include|\\\.|\.read|(?i:source))\s+['"]?([^\s'";]+)`)
)

// split returns the statements in text, and the files that it includes. With
// escapes, a backslash keeps a quote from ending a string. There are no
// statements, not even an empty list, if a string is left open without that.
func split(text string, escapes bool) (all []statement, includes []string) {
	all = []statement{}
	var current statement
	end := func() {
		if current.is(0, "copy") && current.is(len(current)-1, "stdin") {
			_, text, _ = strings.Cut(text, "\n\\.") // the rows of a dump
		}
		if len(current) > 0 {
			all, current = append(all, current), nil
		}
	}
	for text != "" {
		switch c := text[0]; {
		case c <= ' ':
			text = text[1:]
		case c == ';':
			text = text[1:]
			end()
		case strings.HasPrefix(text, "--"), c == '#' && len(current) == 0:
			_, text, _ = strings.Cut(text, "\n")
		case strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text[2:], "*/")
		case c == '\\', len(current) == 0 && (c == '.' || c|0x20 == 's' && include.MatchString(text)):
			var line string
			line, text, _ = strings.Cut(text, "\n")
			end()
			if match := include.FindStringSubmatch(line); match != nil {
				includes = append(includes, match[1])
			} else if verb, _, _ := strings.Cut(line, " "); verb == `\copy` || verb == `\gexec` || verb == ".import" || verb == ".restore" {
				all = append(all, statement{verb})
			}
		case c == '\'' || c == '"' || c == '`':
			size := quoted(text, escapes)
			if size < 0 && !escapes {
				return nil, nil
			} else if size < 0 {
				size = len(text)
			}
			word := "'"
			if c != '\'' {
				word = text[:size] // with its quotes it is no keyword
			}
			current, text = append(current, word), text[size:]
		case c == '$' && dollarTag.MatchString(text):
			tag := dollarTag.FindString(text)
			text = text[len(tag):]
			// The body of DO runs now. Any other is a string, or a function's.
			if current.is(0, "do") {
				body, rest, _ := strings.Cut(text, tag)
				inner, _ := split(strings.ReplaceAll(body, "$", " "), true)
				all, text = append(all, inner...), rest
			} else {
				_, text, _ = strings.Cut(text, tag)
			}
			current = append(current, "'")
		default:
			size := max(strings.IndexFunc(text, func(r rune) bool { return !inWord(r) }), 0)
			if size == 0 && inWord(rune(c)) {
				size = len(text)
			}
			size = max(size, 1)
			if word := text[:size]; strings.EqualFold(word, "go") && strings.TrimSpace(text[size:min(size+1, len(text))]) == "" {
				end() // SQL Server's clients end a batch so
			} else {
				current = append(current, word)
			}
			text = text[size:]
		}
	}
	end()
	return all, includes
}

func inWord(r rune) bool {
	return r == '_' || r == '.' || r > 0x7f || '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z'
}

// quoted returns the length of the string that text begins with, or -1 if it does not end.
func quoted(text string, escapes bool) int {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\' && escapes:
			i++
		case text[i] == text[0]:
			return i + 1
		}
	}
	return -1
}
