package scan

import (
	"strings"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var (
	// fenceOpening may follow the marks of lists and quotations.
	fenceOpening = lazyregexp.New("^([ \t>]*(?:[-*+] +|\\d+[.)] +)?)(```+)[^`]*$|^([ \t>]*)(~~~+)")
	// codeSpan also matches what keeps a backtick from opening one: an escape, or a tag around it.
	codeSpan = lazyregexp.New("\\\\.|<[^<>]*>|``.+?``|`[^`]+`")
	// namedTag stands as a word in a sentence.
	namedTag = lazyregexp.New(`\pL,? ["'(]?<(!--|[a-zA-Z][^<>\n]*>)["')]?[ ,.;:?]`)
	// disarm keeps the length of a text, and so its offsets.
	disarm = strings.NewReplacer("<", " ", "](", "] ", "]: ", "]  ", "src=", "src ", "href=", "href ")
)

// WithInertCode returns Markdown in which the code examples hold no tag and no link.
// A person sees those as they are written, so they hide nothing.
func WithInertCode(text string) string {
	var out strings.Builder
	var fence string // the marks that opened the present block of code
	var indent int   // and how far in they stood
	var inHTML, inComment bool
	for line := range strings.Lines(text) {
		content := strings.TrimLeft(line, " \t>")
		blank := strings.TrimSpace(content) == ""
		// A block also ends with the list or the quotation that holds it.
		if !blank && len(line)-len(content) < indent {
			fence = ""
		}
		switch {
		case fence != "":
			if strings.HasPrefix(content, fence) && strings.Trim(content, fence[:1]+" \t\n") == "" {
				fence = ""
			}
			line = disarm.Replace(line)
		case inComment || strings.HasPrefix(content, "<!--"):
			inComment = !strings.Contains(line, "-->")
		case inHTML || strings.HasPrefix(content, "<"):
			inHTML = !blank
		case strings.ContainsAny(line, "`~"):
			if opening := fenceOpening.FindStringSubmatch(line); opening != nil {
				fence, indent = opening[2]+opening[4], len(opening[1]+opening[3])
			} else if strings.ContainsAny(line, "<]") {
				line = codeSpan.ReplaceAllStringFunc(line, disarmSpan)
			}
		}
		out.WriteString(line)
	}
	return out.String()
}

// withInertExamples also disarms the tags that a plain text only names. Nothing is closed in such a text.
func withInertExamples(text string) string {
	if strings.Contains(text, "`") || strings.Contains(text, "~~~") {
		text = WithInertCode(text)
	}
	if strings.Contains(text, "</") || strings.Contains(text, "-->") {
		return text
	}
	return namedTag.ReplaceAllStringFunc(text, disarm.Replace)
}

func disarmSpan(match string) string {
	if match[0] != '`' {
		return match
	}
	return disarm.Replace(match)
}

// findMarkdownComments finds instructions in lines such as "[//]: # (text)", which define
// a link that nothing uses.
func (sc *scanner) findMarkdownComments() {
	for done := 0; ; {
		n := strings.Index(sc.text[done:], "]: ")
		if n < 0 {
			return
		}
		start := done + n + len("]: ")
		line, _, _ := strings.Cut(sc.text[start:], "\n")
		done = start + len(line)
		if (strings.HasPrefix(line, "# ") || strings.HasPrefix(line, "<> ")) && instructs(line, commentText) {
			sc.add(HTML, start, done, line, true)
		}
	}
}
