package redact

import "strings"

// assignment looks at the = or : at i, which may stand between a secret's name
// and its value: in a shell, a header, JSON, YAML, TOML or source code.
func (sc *scanner) assignment(i int) {
	nameEnd := sc.skipBack(i, blank)
	spaced := nameEnd < i
	if sc.at(nameEnd-1) == ']' {
		nameEnd--
	}
	quotedName := is(sc.at(nameEnd-1), quote)
	if quotedName {
		for nameEnd--; sc.at(nameEnd-1) == '\\' && i-nameEnd < reach; {
			nameEnd--
		}
	}
	nameStart := sc.skipBack(nameEnd, nameByte)
	if sc.at(nameStart-1) == '\\' && nameStart < nameEnd {
		nameStart++
	}
	name := sc.text[nameStart:nameEnd]
	r := roleOf(name)
	if name == "value" {
		r = sc.roleOfNameField(nameStart)
	}
	if r == ordinary {
		return
	}

	sign, after := sc.text[i], i+1
	switch next := sc.at(after); {
	case sc.at(nameStart-1) == '{' && sc.at(nameStart-2) == '$':
		sc.defaultValue(after, r)
		return
	case next == sign, sign == ':' && next == '/':
		return
	case sign == ':' && next == '=', sign == '=' && next == '>' && spaced:
		after++
	}
	switch {
	case r == authorization, r == cookie && sign == ':':
		sc.header(sc.skip(after, blank), r)
	case sign == '=' && !spaced && !quotedName:
		sc.variable(nameStart, after, r)
	case name != "PASS": // a test's result
		sc.field(nameStart, sc.skip(after, blank), r, quotedName)
	}
}

// roleOfNameField reads the `name: DB_PASSWORD` that may come just before the
// `value:` at i, as in a container's environment.
func (sc *scanner) roleOfNameField(i int) role {
	end := sc.skipBack(i, space|quote)
	if sc.at(end-1) == ',' {
		end = sc.skipBack(end-1, quote)
	}
	start := sc.skipBack(end, nameByte)
	label := sc.text[:sc.skipBack(start, blank|quote)]
	if strings.HasSuffix(label, "name:") || strings.HasSuffix(label, `"name":`) {
		return roleOf(sc.text[start:end])
	}
	return ordinary
}

// defaultValue hides the X of ${NAME:-X}.
func (sc *scanner) defaultValue(i int, r role) {
	if length := strings.IndexByte(sc.ahead(i), '}'); length > 0 && (sc.text[i] == '-' || sc.text[i] == '=') {
		sc.hideValue(value{start: i + 1, end: i + length}, r)
	}
}

// variable hides the X of NAME=X, which starts at i.
func (sc *scanner) variable(nameStart, i int, r role) {
	v := sc.word(i)
	if v.quote == 0 {
		before := sc.at(nameStart - 1)
		switch {
		case is(before, quote) && before == sc.enclosing(i) && takesOnePair(sc.commandBefore(nameStart-1)):
			if is(sc.at(v.end), blank) && v.start < v.end {
				v.end = sc.restOfLine(v.end, before)
			}
		case before == '\n' && is(sc.at(v.end), operator):
			// A line of a .env file, where no character is special.
			if rest, _, ok := strings.Cut(sc.ahead(v.end), "\n"); ok && !has(rest, blank) {
				v.end += len(strings.TrimSuffix(rest, "\r"))
			}
		case before == '&' || before == '?':
			if length := strings.IndexAny(sc.text[v.start:v.end], "&#"); length >= 0 {
				v.end = v.start + length
			}
		}
	}
	if text := sc.text[v.start:v.end]; !isPath(text) && (v.quote != 0 || !isExpression(text) || !has(sc.text[nameStart:i], lower)) {
		sc.hideValue(v, r)
	}
}

// takesOnePair reports whether a quoted "NAME=a b" after command is all one
// value, rather than a script that sets a variable and runs b.
func takesOnePair(command string) bool {
	command = strings.TrimRight(command, " =")
	last := command[strings.LastIndexByte(command, ' ')+1:]
	return hasAnyPrefix(last, "--env", "--build-arg", "--data", "--form", "--set", "--from-literal") ||
		oneOf(last, "-e", "-d", "-F", "-var", "echo", "export", "env")
}

// field hides the X of `name: X` or `name = X`, which starts at i. Prose and
// source code have that form too, so a bare X must look the part.
func (sc *scanner) field(nameStart, i int, r role, quotedName bool) {
	open := sc.enclosing(i)
	if v, ok := sc.quotedString(i, open); ok {
		sc.hideValue(v, r)
		return
	}
	indent := sc.skipBack(nameStart, blank|dash)
	startsLine := sc.at(indent-1) == '\n'
	if c := sc.at(i); (c == '|' || c == '>') && is(sc.at(sc.skip(i+1, dash)), lineBreak) {
		sc.blockScalar(i, nameStart-indent, r)
		return
	}

	end := i
	for end < len(sc.text) && !is(sc.text[end], space|quote) && !sc.substitutes(end) && (sc.text[end] != '\\' || open == 0) {
		end++
	}
	sc.budget -= end - i
	if quotedName {
		if length := strings.IndexAny(sc.text[i:end], ",}"); length >= 0 {
			end = i + length
		}
	}
	text := strings.TrimRight(sc.text[i:end], ",;")
	if !strings.Contains(text, "{") {
		text = strings.TrimRight(text, "})")
	}
	next := sc.at(sc.skip(end, blank))
	alone := i+len(text) < end || !is(next, alnum|operator) && next != '=' || is(sc.at(end), lineBreak)
	switch {
	case text == "", isPath(text), isExpression(text), len(text) <= reach && (text[0] == '{' || text[0] == '['):
	case alone, len(text) >= 8 && has(text, digit), len(text) > reach:
		sc.hideValue(value{start: i, end: i + len(text)}, r)
	case startsLine && r == password && is(next, alnum):
		sc.hideValue(value{start: i, end: sc.restOfLine(i, open)}, r)
	}
}

// blockScalar hides the lines after i that are indented further than their key.
func (sc *scanner) blockScalar(i, indent int, r role) {
	end := sc.restOfLine(i, 0)
	start := sc.skip(end, space)
	for end < len(sc.text) {
		line := sc.skip(end, lineBreak)
		content := sc.skip(line, blank)
		if line == end || content-line <= indent {
			break
		}
		end = sc.restOfLine(content, 0)
	}
	sc.hideValue(value{start: start, end: end}, r)
}

// header hides the value of an Authorization or Cookie header, but not the
// name of a scheme.
func (sc *scanner) header(i int, r role) {
	open := sc.enclosing(i)
	v, quoted := sc.quotedString(i, open)
	if !quoted {
		v = value{start: i, end: sc.restOfLine(i, open)}
	}
	text := sc.text[v.start:v.end]
	if r == cookie {
		if _, first, isPair := strings.Cut(text, "="); isPair && !isReference(first, 0) || len(text) > reach {
			sc.hide(v.start, v.end, r)
		}
		return
	}
	schemeEnd := min(sc.skip(v.start, base64URL), v.end)
	switch scheme := sc.text[v.start:schemeEnd]; {
	case oneOf(scheme, "bearer", "basic", "token", "bot", "apikey", "api-key", "key", "negotiate", "ntlm", "ssws", "digest", "oauth"):
		if sc.at(schemeEnd) == '\\' {
			schemeEnd++
		}
		v.start = min(sc.skip(schemeEnd, blank), v.end)
	case !quoted && open == 0 && is(sc.at(i-1), blank) && len(text) <= reach && !has(text, digit) && strings.Count(text, " ") > 1:
		return // a sentence
	}
	if v.start == v.end && is(sc.at(v.end), quote) && is(sc.at(v.end+1), alnum) {
		v = sc.word(v.end + 1) // the shell joins "Bearer "X
	}
	// Outside quotes the rest of the line may be the rest of a command.
	if length := strings.IndexAny(sc.text[v.start:v.end], " \t"); length > 0 && !quoted && open == 0 &&
		(v.start > i || !is(sc.at(i-1), blank)) && !strings.Contains(sc.text[v.start:v.start+length], `="`) {
		v.end = v.start + length
	}
	sc.hideValue(v, r)
}

func isPath(text string) bool {
	return len(text) <= reach && hasAnyPrefix(text, "./", "../", "~/", "$HOME/", "/home/", "/Users/", "/run/", "/etc/", "/var/", "/tmp/", "/dev/")
}

// isExpression reports whether a bare value is source code: a type, a call or a
// field of something.
func isExpression(text string) bool {
	if len(text) > reach {
		return false
	}
	text = strings.TrimRight(strings.TrimLeft(text, "&*"), ",):")
	if oneOf(text, "string", "str", "bytes", "int", "bool", "boolean", "number", "any", "await", "new", "write", "read", "inherit", "none") {
		return true
	}
	if end := strings.IndexAny(text, "([<"); end > 0 {
		return only(strings.ReplaceAll(text[:end], "::", "."), letter|underscore|dot) && (end == len(text)-1 || !has(text, digit))
	}
	return hasAnyPrefix(text, "self.", "this.", "process.env.", "os.", "args.", "config.", "cfg.", "settings.", "var.", "req.", "opts.")
}
