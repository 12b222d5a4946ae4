package redact

import "strings"

// A role is what a name says about the value that follows it. It is also the
// kind of a secret that is known by its name alone.
type role string

const (
	ordinary      role = ""
	password      role = "password"
	token         role = "token"
	authorization role = "authorization"
	cookie        role = "cookie"
)

// NamesSecret reports whether a name, such as API_TOKEN, says that its value is a secret.
func NamesSecret(name string) bool { return roleOf(name) != ordinary }

// roleOf reads a name such as DB_PASSWORD, x-api-key or clientSecret. The last
// word decides, so that token_count is ordinary.
func roleOf(name string) role {
	variable := !has(name, lower)
	for range 4 {
		rest, last := cutLastWord(name)
		if r := roleOfWord(rest, last, variable); r != ordinary {
			return r
		}
		// Variables are often qualified at the end: API_TOKEN_STAGING.
		if rest == "" || !variable && !oneOf(last, "value", "base", "confirmation") || variable && describes(last) {
			break
		}
		name = rest
	}
	return ordinary
}

func roleOfWord(rest, word string, variable bool) role {
	var buffer [24]byte
	tail := append(buffer[:0], word[max(0, len(word)-len(buffer)):]...)
	for i := range tail {
		tail[i] |= 'a' - 'A'
	}
	ends := func(suffix string) bool {
		return len(tail) >= len(suffix) && string(tail[len(tail)-len(suffix):]) == suffix
	}
	_, before := cutLastWord(rest)

	var r role
	switch string(tail) {
	case "authorization":
		r = authorization
	case "cookie", "cookies":
		r = cookie
	case "pass", "pw", "storepass", "keypass", "sshpass", "passin", "passout", "requirepass", "passcode":
		r = password
	case "pwd":
		if rest != "" || word == "Pwd" {
			r = password
		}
	case "auth", "credential", "credentials", "apikey", "accesskey", "secretkey", "privatekey", "authkey", "jwt", "bearer":
		r = token
	case "pat":
		if rest != "" && variable {
			r = token
		}
	case "key":
		if oneOf(before, secretKeys...) || variable && rest != "" && !oneOf(before, openKeys...) {
			r = token
		}
	default:
		if ends("password") || ends("passwd") || ends("passphrase") {
			r = password
		} else if ends("token") || ends("secret") {
			r = token
		}
	}
	if r != ordinary && oneOf(before, harmless...) {
		return ordinary
	}
	return r
}

var (
	// These words come before "key".
	secretKeys = []string{
		"api", "access", "secret", "private", "auth", "encryption", "signing", "master", "license",
		"account", "client", "app", "application", "subscription", "admin", "service", "shared",
	}
	openKeys = []string{"public", "pub", "publishable", "cache", "primary", "foreign", "sort", "partition", "object", "project", "issue"}
	// These come before any secret's name, and make it a switch or a cursor.
	harmless = []string{"no", "ask", "with", "use", "has", "is", "skip", "show", "page", "next", "continuation", "cancellation", "eos", "bos", "pad"}
)

// describes reports whether a variable that ends in word is about a secret
// rather than the secret itself.
func describes(word string) bool {
	return oneOf(word, "file", "path", "dir", "url", "uri", "endpoint", "host", "port", "domain", "name", "id", "arn",
		"user", "username", "type", "mode", "method", "provider", "header", "prefix", "length", "len", "size", "count",
		"limit", "rate", "ttl", "timeout", "expiry", "enabled", "required", "sock", "helper", "command", "env", "region")
}

// cutLastWord splits off a name's last run of letters, minding camel case.
func cutLastWord(name string) (rest, word string) {
	end := len(name)
	for end > 0 && !is(name[end-1], letter) {
		end--
	}
	start := end
	for start > 0 && is(name[start-1], lower) {
		start--
	}
	if start == end {
		for start > 0 && is(name[start-1], upper) {
			start--
		}
	} else if start > 0 && is(name[start-1], upper) {
		start--
	}
	return strings.TrimRight(name[:start], "-_."), name[start:end]
}

func oneOf(word string, options ...string) bool {
	for _, option := range options {
		if len(word) == len(option) && strings.EqualFold(word, option) {
			return true
		}
	}
	return false
}
