package inline

import (
	"slices"
	"strings"
)

// InspectScript is [Inspect] for a stranger's file, of which more is asked: its constants
// are put in where they are used, and its imports are listed.
func InspectScript(language Language, code string) Report {
	if language != Python && language != JavaScript {
		return Inspect(language, code)
	}
	tokens, clean := lex(language, code)
	tokens = withConstants(tokens)
	report := inspectTokens(language, code, tokens, clean)
	report.Actions = append(report.Actions, pathReads(tokens)...)
	if language == Python {
		report.Imports = importsInPython(tokens)
	} else {
		report.Imports = importsInJavaScript(tokens)
	}
	return report
}

// longestConstant bounds the tokens of a path or an address, and so the growth of a program.
const longestConstant = 24

// pathWords are those from which a path is put together.
var pathWords = set("os path join resolve expanduser Path pathlib home homedir HOME environ getenv process env str require new URL . , / + ( ) [ ]")

// withConstants replaces each name that is only ever given one path, address or command.
func withConstants(tokens tokenList) tokenList {
	assigns := func(i int) bool {
		return tokens.kind(i) == name && tokens.is(i+1, "=") && !tokens.isAny(i+2, "= >") && !tokens.isAny(i-1, ". ( ,")
	}
	assignments := map[string]int{}
	for i, t := range tokens {
		if assigns(i) {
			assignments[t.text]++
		}
	}
	values := map[string]tokenList{}
	for i, t := range tokens {
		if assigns(i) && assignments[t.text] == 1 {
			values[t.text] = constantAt(tokens, i+2, values)
		}
	}
	out := make(tokenList, 0, len(tokens))
	for i, t := range tokens {
		value := values[tokens.text(i)]
		switch {
		case value == nil || tokens.is(i-1, ".") || tokens.isAny(i+1, "= ("):
			out = append(out, t)
		case tokens.is(i+1, "."):
			out = append(append(append(out, token{symbol, "("}), value...), token{symbol, ")"})
		default:
			out = append(out, value...)
		}
	}
	return out
}

// constantAt returns the expression that begins at start, or nil if it is not made of
// strings, the home and other constants. Of an address, the beginning is enough.
func constantAt(tokens tokenList, start int, known map[string]tokenList) (value tokenList) {
	depth := 0
	for i := start; i < len(tokens) && len(value) <= longestConstant; i++ {
		word := tokens.text(i)
		switch {
		case word == ";", word == "\n" && depth == 0 && value != nil:
			return spelled(value)
		case word == "\n":
		case tokens.kind(i) == text, pathWords[word]:
			value = append(value, tokens[i])
		case known[word] != nil:
			value = append(value, known[word]...)
		case value.kind(0) == text && strings.Contains(value[0].text, "://"):
			return tokenList{{text, value[0].text + hole}}
		default:
			return nil
		}
		switch word {
		case "(":
			depth++
		case ")":
			depth--
		}
	}
	return spelled(value)
}

// spelled returns an expression if it is short, is no list, and holds a string or the home.
func spelled(value tokenList) tokenList {
	if len(value) > longestConstant || value.is(0, "[") || len(namesIn(value)) == 0 && value.kind(0) != text {
		return nil
	}
	return value
}

// pathReads returns the reads in the manner of Python's pathlib, where the path comes first:
// (Path.home() / "notes").read_text().
func pathReads(tokens tokenList) (reads []Action) {
	for i := range tokens {
		if !tokens.isAny(i, "read_text read_bytes open") || !tokens.is(i-1, ".") || !tokens.is(i-2, ")") {
			continue
		}
		for open := i - 3; open >= max(i-2*longestConstant, 0); open-- {
			if !tokens.is(open, "(") {
				continue
			}
			// One string alone is in a call of Path, which counts as a read already.
			if args, end := arguments(tokens[:i-1], open); end == i-2 && len(args[0]) > 1 && !slices.Contains(args[0], hole) {
				reads = append(reads, Action{Read, strings.Join(args[0], "/")})
			}
		}
	}
	return reads
}

// importsInJavaScript returns the modules that are named by a relative path.
func importsInJavaScript(tokens tokenList) (paths []string) {
	for i, t := range tokens {
		if isImported(tokens, i) && strings.HasPrefix(t.text, ".") && !strings.Contains(t.text, hole) {
			paths = append(paths, t.text)
		}
	}
	return paths
}

// importsInPython returns each module as a path, which begins with a dot if the import is
// relative. What "from" takes out of a package may be a module too.
func importsInPython(tokens tokenList) (paths []string) {
	for i := 0; i < len(tokens); i++ {
		if !tokens.isAny(i, "import from") || i > 0 && !tokens.isSeparator(i-1) {
			continue
		}
		var from string
		if tokens.is(i, "from") {
			from, i = moduleAt(tokens, i+1)
			paths, from = append(paths, from), from+"/"
		}
		for bracketed := tokens.is(i+1, "("); i < len(tokens) && !tokens.is(i, ")") && (bracketed || !tokens.isSeparator(i)); {
			if i++; tokens.kind(i) == name && !tokens.is(i, "as") && !tokens.is(i-1, "as") {
				var module string
				module, i = moduleAt(tokens, i)
				paths = append(paths, from+module)
			}
		}
	}
	return paths
}

// moduleAt reads a dotted name, and returns where it ends.
func moduleAt(tokens tokenList, i int) (path string, end int) {
	var parts []string
	for dots := "."; tokens.is(i, "."); i, dots = i+1, ".." {
		parts = append(parts, dots)
	}
	for tokens.kind(i) == name && !tokens.is(i, "import") {
		if parts, i = append(parts, tokens[i].text), i+1; !tokens.is(i, ".") {
			break
		}
		i++
	}
	return strings.Join(parts, "/"), i
}
