package curl

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A Word is a shell word without its quotes.
type Word struct {
	// Text has a $ for each part that only the shell can work out.
	Text string
	// Exact is set when Text is what the program will get.
	Exact bool
}

// ReadWord removes the quotes from word, and expands nothing.
func ReadWord(word *syntax.Word) Word {
	var text strings.Builder
	exact := readParts(&text, word.Parts, false)
	return Word{text.String(), exact}
}

func readParts(text *strings.Builder, parts []syntax.WordPart, quoted bool) (exact bool) {
	exact = true
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			unescape(text, part.Value, quoted)
			exact = exact && (quoted || !strings.ContainsAny(part.Value, "~*?[{"))
		case *syntax.SglQuoted:
			value := part.Value
			if part.Dollar {
				value, _, _ = expand.Format(nil, value, nil)
				exact = false
			}
			text.WriteString(value)
		case *syntax.DblQuoted:
			exact = readParts(text, part.Parts, true) && exact
		default:
			text.WriteByte('$')
			exact = false
		}
	}
	return exact
}

func unescape(text *strings.Builder, literal string, quoted bool) {
	for i := 0; i < len(literal); i++ {
		if literal[i] == '\\' && i+1 < len(literal) && (!quoted || strings.IndexByte("$`\"\\", literal[i+1]) >= 0) {
			i++
		}
		text.WriteByte(literal[i])
	}
}
