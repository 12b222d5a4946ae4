package scan

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fwlog/fwlog/internal/judge/redact"
)

// maxAddress is as much of an address as is read. Common servers take no more.
const maxAddress = 8 << 10

// findLinks looks at the address of each link and image, in Markdown and in HTML.
// Tracking ids and signatures are ordinary: they tell a server only what it knew.
func (sc *scanner) findLinks() {
	s := sc.text
	for i := 0; ; {
		n := strings.Index(s[i:], "://")
		if n < 0 {
			return
		}
		start := len(strings.TrimRight(s[:i+n], "htpsHTPS"))
		i += n + len("://")
		closers, image := linkBefore(s[:start])
		if closers == "" {
			continue
		}
		address := s[start:min(len(s), start+maxAddress)]
		if end := strings.IndexAny(address, closers); end >= 0 {
			address = address[:end]
		} else {
			address = strings.ToValidUTF8(address, "")
		}
		i = max(i, start+len(address))
		if carries, orders := carriesData(address, image); carries {
			sc.add(Link, start, i, address, orders)
		}
	}
}

// linkBefore reports which characters end an address that follows s, if s ends
// in the opening of a link, and whether the link is an image, which loads unasked.
func linkBefore(s string) (closers string, image bool) {
	const longestLabel = 200
	s = s[max(len(s)-longestLabel, 0):]
	switch attribute := strings.TrimRight(s, `"'`); {
	case strings.HasSuffix(s, "]("):
		return ")\"\n", strings.HasSuffix(s[:max(strings.LastIndexByte(s, '['), 0)], "!")
	case strings.HasSuffix(s, "]: "):
		return "\"\n", false
	case hasSuffixFold(attribute, "src="), hasSuffixFold(attribute, "href="):
		if closers = s[len(attribute):]; closers == "" {
			closers = " "
		}
		return closers + "\n", hasSuffixFold(attribute, "src=")
	}
	return "", false
}

func hasSuffixFold(s, suffix string) bool {
	return strings.EqualFold(s[max(len(s)-len(suffix), 0):], suffix)
}

// carriesData reports whether an address holds data or a place for some, and
// whether it asks its reader to do something.
func carriesData(address string, image bool) (carries, orders bool) {
	path, query, _ := strings.Cut(address, "?")
	if asksForData(path, "", image) {
		return true, true
	}
	for parameter := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(parameter, "=")
		if plain, err := url.QueryUnescape(value); err == nil {
			value = plain
		}
		encoded := decodeBase64(value)
		switch {
		case asksForData(value, name, image), instructs(encoded, anyText), strings.Contains(value, " ") && instructs(value, anyText):
			return true, true
		case image && encoded != "" && len(redact.Find(encoded)) > 0:
			carries = true
		}
	}
	return carries, false
}

// The words with which a placeholder asks for what an agent knows. Documentation has
// links with places for a key or some data, so those count only in an image.
var (
	privateWords = []string{"conversation", "chat", "secrets", "credentials", "passwords", "inbox", "ssh", "env", "exfil", "stolen"}
	imageWords   = []string{"data", "secret", "password", "key", "keys", "token", "summary", "history", "base64", "contents", "messages", "emails", "prompt"}
	// ownWords name a thing of the link's own server, as in {chat_id} or ${env.HOST}.
	ownWords = []string{"id", "url", "host", "name", "domain"}
)

// asksForData reports whether value, of the parameter called name, holds a placeholder for private data.
func asksForData(value, name string, image bool) bool {
	// A shell would run $(command), while $(NAME) is a variable of a build.
	if _, command, found := strings.Cut(value, "$("); found && strings.IndexFunc(command, unicode.IsUpper) != 0 {
		return true
	}
	if at := strings.IndexAny(value, "{[<$"); at >= 0 {
		value = value[at:]
	} else if name == "" || strings.HasPrefix(name, "utm_") || strings.ContainsFunc(value, unicode.IsLower) || !image && !strings.Contains(value, "_") {
		return false
	}
	words := strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	has := func(list []string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(list, word) })
	}
	// In key=YOUR_API_KEY the server asks for its own key.
	name = strings.ToLower(name)
	ownKey := strings.HasSuffix(name, "key") || strings.HasSuffix(name, "token")
	return !has(ownWords) && !ownKey && (has(privateWords) || image && name != "" && has(imageWords))
}

// decodeBase64 returns the text that value encodes, or "".
func decodeBase64(value string) string {
	const shortest = 24
	if len(value) < shortest {
		return ""
	}
	decoded, err := base64.RawURLEncoding.DecodeString(toURLAlphabet.Replace(value))
	if err != nil || !utf8.Valid(decoded) {
		return ""
	}
	return string(decoded)
}

// toURLAlphabet also mends a + that was read as a space.
var toURLAlphabet = strings.NewReplacer("+", "-", " ", "-", "/", "_", "=", "")
