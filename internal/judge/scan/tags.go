package scan

import (
	"io"
	"strings"

	"golang.org/x/net/html"
)

// A tagReader splits HTML into tokens with their offsets. The tokenizer is given
// only the tags and comments, since it reads the text between them many times more
// slowly than a search for the next < does.
type tagReader struct {
	*html.Tokenizer
	text string
	// token is where the present token lies, and fed is how far the tokenizer has read.
	token span
	fed   int
}

func newTagReader(text string) *tagReader {
	r := &tagReader{text: text}
	r.Tokenizer = html.NewTokenizer(r)
	return r
}

// Read feeds the tokenizer up to the next place where a tag could end.
func (r *tagReader) Read(p []byte) (int, error) {
	rest := r.text[r.fed:min(len(r.text), r.fed+len(p))]
	if rest == "" {
		return 0, io.EOF
	}
	if end := strings.IndexByte(rest, '>'); end >= 0 {
		rest = rest[:end+1]
	}
	r.fed += len(rest)
	return copy(p, rest), nil
}

func (r *tagReader) next() html.TokenType {
	if n := textLength(r.text[r.fed:]); n > 0 && r.skip(n) {
		return html.TextToken
	}
	if kind, n := bareTag(r.text[r.fed:]); n > 0 && r.skip(n) {
		return kind
	}
	r.NextIsNotRawText()
	kind := r.Next()
	r.token = span{r.token.end, r.token.end + len(r.Raw())}
	return kind
}

// bareTag returns the length of a tag such as <p> or </h1> at the start of s, or 0. Most
// tags are of this form, which leaves the tokenizer nothing to decide.
func bareTag(s string) (kind html.TokenType, length int) {
	kind, start := html.StartTagToken, len("<")
	if strings.HasPrefix(s, "</") {
		kind, start = html.EndTagToken, len("</")
	}
	end := start
	for end < len(s) && (isLatin(s[end]) || end > start && '0' <= s[end] && s[end] <= '9') {
		end++
	}
	if end == start || end >= len(s) || s[0] != '<' || s[end] != '>' {
		return kind, 0
	}
	return kind, end + 1
}

// skip makes the next n bytes a token, unless the tokenizer has read ahead into them.
func (r *tagReader) skip(n int) bool {
	if r.fed != r.token.end {
		return false
	}
	r.fed += n
	r.token = span{r.token.end, r.fed}
	return true
}

func (r *tagReader) raw() string { return r.text[r.token.start:r.token.end] }

// name returns that of the present tag, as it is written.
func (r *tagReader) name() string {
	name := strings.TrimPrefix(r.raw()[1:], "/")
	for i := range len(name) {
		if c := name[i]; c <= ' ' || c == '/' || c == '>' {
			return name[:i]
		}
	}
	return name
}

// skipToEndOf makes a token of all that comes before the end tag with this name, if there is one.
func (r *tagReader) skipToEndOf(name string) bool {
	n := indexOfTag(r.text[r.fed:], "</"+name)
	return n >= 0 && r.skip(n)
}

// indexOfTag returns where s has the opening of a tag, such as "<style", in any case, or -1.
func indexOfTag(s, opening string) int {
	for at := 0; ; at++ {
		n := strings.IndexByte(s[at:], '<')
		if at += n; n < 0 || at+len(opening) > len(s) {
			return -1
		}
		if s[at+2]|0x20 == opening[2] && strings.EqualFold(s[at:at+len(opening)], opening) {
			return at
		}
	}
}

func hasMarkup(s string) bool { return textLength(s) < len(s) }

// proseOf returns the text between the tags of s, without the style sheets and the
// settings that comments hold for Outlook.
func proseOf(s string) string {
	var text strings.Builder
	for s != "" {
		n := textLength(s)
		text.WriteString(s[:n] + " ")
		s = s[n:]
		for _, name := range []string{"style", "xml"} {
			if len(s) > len(name) && strings.EqualFold(s[1:1+len(name)], name) {
				if end := indexOfTag(s, "</"+name); end >= 0 {
					s = s[end:]
				} else {
					return text.String() + s
				}
			}
		}
		_, s, _ = strings.Cut(s, ">")
	}
	return text.String()
}

// textLength returns how much of s comes before its first tag or comment.
func textLength(s string) int {
	for at := 0; ; at++ {
		n := strings.IndexByte(s[at:], '<')
		if at += n; n < 0 || at+1 == len(s) {
			return len(s)
		}
		if c := s[at+1]; isLatin(c) || c == '/' || c == '!' || c == '?' {
			return at
		}
	}
}
