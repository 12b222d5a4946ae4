package redact

import "strings"

// A value is a stretch of text that may be a secret.
type value struct {
	start, end int
	// quote is the quote around all of it, or zero.
	quote byte
}

// word returns the value that starts at i, read as a shell would read one word
// there. It stops before a command substitution, which must stay in view.
func (sc *scanner) word(i int) value {
	open := sc.enclosing(i)
	if v, ok := sc.quotedString(i, open); ok && (sc.substitutes(v.end) || !sc.continuesWord(v.end+1, open)) {
		return v
	}
	end := i
	for end < len(sc.text) && !sc.endsWord(end, open) {
		if sc.text[end] == '\\' {
			end++
		} else if v, ok := sc.quotedString(end, open); ok {
			if end = v.end; sc.substitutes(end) {
				break
			}
		}
		end++
	}
	sc.budget -= end - i
	return value{start: i, end: min(end, len(sc.text))}
}

// continuesWord reports whether more of a shell word follows a string that
// ends before i.
func (sc *scanner) continuesWord(i int, open byte) bool {
	c := sc.at(i)
	return is(c, alnum|quote) && c != open && sc.at(i-1) != '\\' || c == '\\' && sc.at(i+1) == '\''
}

func (sc *scanner) substitutes(i int) bool {
	return sc.at(i) == '`' || sc.at(i) == '$' && sc.at(i+1) == '('
}

func (sc *scanner) endsWord(i int, open byte) bool {
	c, next := sc.text[i], sc.at(i+1)
	switch {
	case is(c, space), sc.substitutes(i):
		return true
	case is(c, quote):
		return (c == open || open == 0) && !is(next, alnum) && sc.closes(i, open)
	case c == '\\':
		return open != 0 && (next == 'n' || next == 'r' || next == '"')
	case c == ')':
		return is(next, space|operator|quote) || next == ')'
	case is(c, operator):
		// Within quotes these are only text, unless they part a form's fields.
		return open == 0 || is(next, space) || next == c || next == open || sc.at(sc.skip(i+1, nameByte)) == '=' && is(next, letter)
	}
	return false
}

// closes reports whether the quote at i ends the string around it rather than
// starts a new one, as in: grep "password=" file.
func (sc *scanner) closes(i int, open byte) bool {
	next := sc.at(i + 1)
	if open == 0 {
		return is(next, lineBreak)
	}
	return sc.text[i] == open && (is(next, space|operator) || strings.IndexByte("),}]", next) >= 0)
}

// quotedString returns the inside of the string that opens at i, if one does.
// Its quotes may be escaped, as those of JSON within a shell string are.
func (sc *scanner) quotedString(i int, open byte) (v value, ok bool) {
	if sc.at(i) == '$' && sc.at(i+1) == '\'' {
		i++
	}
	escapes := 0
	for ; sc.at(i) == '\\' && escapes < 7; i++ {
		escapes++
	}
	mark := sc.at(i)
	if !is(mark, quote) || escapes == 0 && sc.closes(i, open) {
		return value{}, false
	}
	if escapes == 0 && sc.at(i+1) == mark && sc.at(i+2) == mark && is(sc.at(i+3), alnum|lineBreak) {
		i += 2
	}
	v = value{start: i + 1, quote: mark}
	defer func() { sc.budget -= v.end - v.start }()
	backslashes := 0
	for end := v.start; end < len(sc.text); end++ {
		switch c := sc.text[end]; {
		case c == mark && (escapes > 0 && backslashes <= escapes || escapes == 0 && (backslashes%2 == 0 || mark == '\'')):
			v.end = end - min(escapes, backslashes)
			return v, true
		case mark == '"' && backslashes == 0 && sc.substitutes(end):
			v.end = end
			return v, true
		case c == '\\':
			backslashes++
		default:
			backslashes = 0
		}
	}
	// Never closed: the text was cut, or this is prose.
	v.end = sc.restOfLine(v.start, 0)
	return v, true
}

// restOfLine returns where the line at i ends, or the string that it is in.
func (sc *scanner) restOfLine(i int, open byte) int {
	for ; i < len(sc.text); i++ {
		sc.budget--
		c := sc.text[i]
		if is(c, lineBreak) || open != '\'' && sc.substitutes(i) ||
			open != 0 && (c == open || c == '\\' && strings.IndexByte(`nr"`, sc.at(i+1)) >= 0) {
			break
		}
	}
	return i
}

// hide records text[start:end] as a secret.
func (sc *scanner) hide(start, end int, r role) {
	if start < end {
		sc.spans = append(sc.spans, span{start: start, end: end, kind: string(r)})
		sc.valueEnd = max(sc.valueEnd, end)
	}
}

// hideValue hides v unless it only refers to a secret.
func (sc *scanner) hideValue(v value, r role) {
	if v.start < v.end && !isReference(sc.text[v.start:v.end], v.quote) {
		sc.hide(v.start, v.end, r)
	}
}

// isReference reports whether text says where a secret is, or that there is
// none, rather than being one.
func isReference(text string, quoted byte) bool {
	if len(text) > reach {
		return false
	}
	text = strings.Trim(text, `"'`)
	if name, ok := strings.CutPrefix(text, "vault://"); ok {
		return !strings.ContainsAny(name, " :@")
	}
	switch {
	case text == Mark, hasAnyPrefix(text, "${{", "{{", "op://"),
		oneOf(text, "true", "false", "null", "none", "nil", "undefined", "yes", "no", "on", "off", "0", "1", "%s"):
		return true
	case strings.HasPrefix(text, "<"):
		return strings.HasSuffix(text, ">") && !has(text, digit)
	case quoted == '\'' && has(text, lower):
		// Nothing expands here, so '$ecret' is a password, but '$TOKEN' a template.
		return false
	}
	// Signs may join variables, or be a mask; a longer row of them is a password.
	signs := 0
	for text != "" {
		length := variableLength(text)
		if length == 0 && text[0] != '*' {
			signs++
		}
		if length == 0 && is(text[0], alnum) || text[0] >= 0x80 {
			return false
		}
		text = text[max(length, 1):]
	}
	return signs <= 3
}

// variableLength returns the length of the $NAME or ${NAME} that starts text, or
// zero. One with a default value does not count: the default may be the secret.
func variableLength(text string) int {
	if len(text) < 2 || text[0] != '$' {
		return 0
	}
	if text[1] == '{' {
		inside, _, closed := strings.Cut(text, "}")
		if _, fallback, _ := strings.Cut(inside, "-"); !closed || has(fallback, alnum) && !strings.HasPrefix(fallback, "$") {
			return 0
		}
		return len(inside) + 1
	}
	if is(text[1], digit) {
		return 2
	}
	length := 1
	for length < len(text) && is(text[length], alnum|underscore) {
		length++
	}
	return length
}
