package inline

import (
	"strings"
	"unicode/utf8"
)

const hole = "\uFFFC"

// maxInterpolation is how deeply code may be nested in strings.
const maxInterpolation = 8

type kind int

const (
	none kind = iota
	name
	number
	text // a string's content, with a hole for each interpolation
	pattern
	symbol
)

type token struct {
	kind kind
	text string
}

// A tokenList can be asked about positions beyond its ends.
type tokenList []token

func (l tokenList) kind(i int) kind {
	if i < 0 || i >= len(l) {
		return none
	}
	return l[i].kind
}

// text returns the name, number or symbol at i.
func (l tokenList) text(i int) string {
	if k := l.kind(i); k == none || k == text || k == pattern {
		return ""
	}
	return l[i].text
}

func (l tokenList) is(i int, want string) bool { return l.text(i) == want }

func (l tokenList) isAny(i int, list string) bool {
	for want := range strings.FieldsSeq(list) {
		if l.is(i, want) {
			return true
		}
	}
	return false
}

type lexer struct {
	language Language
	rest     string
	tokens   tokenList
	// doubtful is set when the real language might read the text otherwise.
	doubtful bool
	depth    int
}

// lex splits code into tokens, and reports whether it is sure of them. The code
// that a string interpolates follows the string, in parentheses.
func lex(language Language, code string) (tokenList, bool) {
	l := lexer{language: language, rest: code}
	l.code(false)
	return l.tokens, !l.doubtful
}

func (l *lexer) emit(kind kind, size int) {
	l.tokens = append(l.tokens, token{kind, l.rest[:size]})
	l.rest = l.rest[size:]
}

// code reads to the end of the text or, when interpolated, to the closing brace.
func (l *lexer) code(interpolated bool) {
	braces := 0
	for l.rest != "" {
		switch c := l.rest[0]; {
		case c == ' ' || c == '\t' || strings.HasPrefix(l.rest, "\r\n"):
			l.rest = l.rest[1:]
		case strings.HasPrefix(l.rest, "\\\n"):
			l.rest = l.rest[2:]
		case !interpolated && l.comment():
		case isNameByte(c):
			l.word()
		case c == '"' || c == '\'' && l.language != Awk || c == '`' && l.language == JavaScript:
			l.quoted("")
		case c == '/' && (l.language == JavaScript || l.language == Awk) && l.pattern():
		case c == '}' && interpolated && braces == 0:
			l.rest = l.rest[1:]
			return
		default:
			switch c {
			case '{':
				braces++
			case '}':
				braces--
			}
			// Both languages fold other spellings of a name into the plain one.
			l.doubtful = l.doubtful || c >= utf8.RuneSelf || c == '\\' || c == '\r' || c == '#' && interpolated
			l.emit(symbol, 1)
		}
	}
	l.doubtful = l.doubtful || interpolated
}

func isNameByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_'
}

func (l *lexer) word() {
	size := 1
	for size < len(l.rest) && isNameByte(l.rest[size]) {
		size++
	}
	word := strings.ToLower(l.rest[:size])
	switch {
	case word[0] <= '9':
		l.emit(number, size)
	case l.language == Python && size <= 2 && strings.Trim(word, "rbfut") == "" && size < len(l.rest) && strings.IndexByte(`"'`, l.rest[size]) >= 0:
		l.rest = l.rest[size:]
		l.quoted(word)
	default:
		l.emit(name, size)
	}
}

// comment skips a comment if one begins here.
func (l *lexer) comment() bool {
	opener := "#"
	if l.language == JavaScript {
		if rest, ok := strings.CutPrefix(l.rest, "/*"); ok {
			_, l.rest, _ = strings.Cut(rest, "*/")
			return true
		}
		l.doubtful = l.doubtful || strings.HasPrefix(l.rest, "<!--") || strings.HasPrefix(l.rest, "-->")
		opener = "//"
	}
	if !strings.HasPrefix(l.rest, opener) {
		return false
	}
	end := strings.IndexAny(l.rest, "\n\r\u2028\u2029")
	if end < 0 {
		end = len(l.rest)
	}
	l.doubtful = l.doubtful || l.language == Python && strings.Contains(l.rest[:end], "coding") && !strings.Contains(l.rest[:end], "utf-8")
	l.rest = l.rest[end:]
	return true
}

func (l *lexer) quoted(prefix string) {
	quote := l.rest[:1]
	if triple := strings.Repeat(quote, 3); l.language == Python && strings.HasPrefix(l.rest, triple) {
		quote = triple
	}
	opener := ""
	if quote == "`" {
		opener = "${"
	} else if strings.ContainsAny(prefix, "ft") {
		opener = "{"
	}
	l.rest = l.rest[len(quote):]
	at := len(l.tokens)
	l.tokens = append(l.tokens, token{kind: text})
	var content strings.Builder
	for l.rest != "" && !strings.HasPrefix(l.rest, quote) {
		size := 1
		switch {
		case opener == "{" && strings.HasPrefix(l.rest, "{{"):
			l.rest = l.rest[1:]
		case opener != "" && strings.HasPrefix(l.rest, opener) && l.depth < maxInterpolation:
			l.interpolation(opener)
			content.WriteString(hole)
			continue
		case opener != "" && strings.HasPrefix(l.rest, opener):
			l.doubtful = true
		case l.rest[0] == '\\' && len(l.rest) > 1 && (opener != "{" || l.rest[1] != '{'):
			size = 2
		}
		content.WriteString(l.rest[:size])
		l.rest = l.rest[size:]
	}
	var closed bool
	l.rest, closed = strings.CutPrefix(l.rest, quote)
	l.doubtful = l.doubtful || !closed
	l.tokens[at].text = content.String()
}

func (l *lexer) interpolation(opener string) {
	l.rest = l.rest[len(opener):]
	l.tokens = append(l.tokens, token{symbol, "+"}, token{symbol, "("})
	l.depth++
	l.code(true)
	l.depth--
	l.tokens = append(l.tokens, token{symbol, ")"})
}

// maxPattern bounds the search for the end of a regular expression.
const maxPattern = 512

// pattern reads a regular expression if the slash here begins one.
func (l *lexer) pattern() bool {
	last := len(l.tokens) - 1
	end, class := -1, false
	for i := 1; i < min(len(l.rest), maxPattern) && l.rest[i] != '\n' && end < 0; i++ {
		switch c := l.rest[i]; {
		case c == '\\':
			i++
		case c == '[' || c == ']':
			class = c == '['
		case c == '/' && !class:
			end = i
		}
	}
	certain := last < 0 || l.tokens.kind(last) == symbol && !l.tokens.isAny(last, ") ] } + -")
	statement := l.language == Awk && l.tokens.is(last, "}")
	if !certain && !statement {
		// Read as a division, the text is all inspected, unless a quote or a
		// comment in what was really a pattern would hide some.
		l.doubtful = l.doubtful || end > 0 && !l.tokens.is(last, "]") && l.tokens.kind(last) != number && hides(l.rest[1:end])
		return false
	}
	if end < 0 {
		l.doubtful = true
		return false
	}
	l.emit(pattern, end+1)
	return true
}

func hides(text string) bool {
	return strings.Count(text, `"`)%2+strings.Count(text, "'")%2+strings.Count(text, "`")%2 > 0 || strings.Contains(text, "#")
}
