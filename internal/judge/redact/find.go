package redact

import "strings"

// A Secret is a credential that was recognised in some text.
type Secret struct {
	Kind, Value string
	// Issuers are the domains that the secret belongs to, where that is known.
	Issuers []string
}

// Find returns the distinct secrets in s. Where [Text] hides whatever might be
// one, Find leaves out what is probably not: placeholders, examples and code.
// Of a private key it returns one line.
func Find(s string) []Secret {
	spans := scan(s)
	var found []Secret
	seen := make(map[string]bool)
	shapedEnd := 0
	for i, sp := range spans {
		text := s[sp.start:sp.end]
		if sp.shaped {
			shapedEnd = sp.end
		} else if sp.start < shapedEnd || holdsShaped(sp, spans[i+1:]) || !credible(sp.kind, text) {
			continue
		}
		if !seen[text] && !placeholder(text, sp.shaped) {
			seen[text] = true
			found = append(found, Secret{sp.kind, strings.Clone(text), sp.issuers})
		}
	}
	return found
}

func holdsShaped(outer span, later []span) bool {
	for _, sp := range later {
		if sp.start >= outer.end {
			break
		}
		if sp.shaped {
			return true
		}
	}
	return false
}

// credible reports whether a value that is known by its place alone looks made
// to be a secret.
func credible(kind, text string) bool {
	const longest = 4096
	if len(text) > longest || has(text, space|quote) || containsAny(text, "://", "{", "(", "[") {
		return false
	}
	switch role(kind) {
	case ordinary, cookie:
		return false
	case password:
		return len(text) >= 8 && has(text, letter) && has(text, digit)
	default:
		return len(text) >= 16 && has(text, letter) && has(text, digit) && distinct(text, alnum) >= 8 && !isIdentifier(text)
	}
}

// isIdentifier reports whether text reads like privateKey2048 or a.oauth2Token,
// in which digits are not strewn about as in a random key.
func isIdentifier(text string) bool {
	numbers := len(strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' }))
	return only(text, nameByte) && (numbers <= 2 && strings.Contains(text, ".") || numbers == 1 && has(text, lower) && len(text) < 24)
}

// placeholder reports whether text was written to stand for a secret.
func placeholder(text string, shaped bool) bool {
	folded := strings.ToLower(text)
	if containsAny(folded, "example", "xxxxxx", "000000000", "placeholder", "redacted", "changeme", "your_", "your-", "...", "***") {
		return true
	}
	if shaped {
		// The token on jwt.io's front page is quoted wherever JWTs are explained.
		const sampleSubject = ".eyJzdWIiOiIxMjM0NTY3ODkw"
		return distinct(text[len(text)/2:], alnum) < 3 || strings.Contains(text, sampleSubject)
	}
	return containsAny(folded, "password", "passw0rd", "dummy", "sample", "abc123", "123456") ||
		hasAnyPrefix(folded, "test", "fake", "mock", "invalid", "my-", "my_")
}

// distinct counts the members of set that text holds.
func distinct(text string, set class) (count int) {
	var seen [256]bool
	for _, c := range []byte(text) {
		if is(c, set) && !seen[c] {
			seen[c] = true
			count++
		}
	}
	return count
}
