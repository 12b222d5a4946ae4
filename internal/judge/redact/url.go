package redact

import "strings"

// webhooks are the addresses whose path is itself the secret.
var webhooks = []string{"hooks.slack.com/services/", "discord.com/api/webhooks/", "discordapp.com/api/webhooks/", "api.telegram.org/bot"}

// url hides the password and the query's values of the URL whose "://" is at at.
func (sc *scanner) url(at, after int) {
	if strings.HasSuffix(sc.text[:at], "vault") {
		return
	}
	if host := sc.userInfo(after); at >= sc.queryEnd {
		sc.query(at, host)
	}
}

// bareURL hides the query at i of an address that has no scheme, as curl takes one.
func (sc *scanner) bareURL(i int) {
	start := sc.skipBack(i, nameByte|base64Sign)
	if host, _, _ := strings.Cut(sc.text[start:i], "/"); len(host) < i-start || strings.Contains(host, ".") {
		if name := sc.skip(i+1, base64URL); name > i+1 && sc.at(name) == '=' && sc.at(name+1) != '=' {
			sc.query(i, i)
		}
	}
}

// query hides what is secret in the address that starts at at, from its host on.
func (sc *scanner) query(at, host int) {
	open := sc.enclosing(at)
	end := host
	for end < len(sc.text) && !sc.endsURL(end, open) {
		end++
	}
	sc.queryEnd = end
	address, query, _ := strings.Cut(sc.text[host:end], "?")
	for _, prefix := range webhooks {
		if path, ok := strings.CutPrefix(address, prefix); ok && !isReference(path, 0) {
			name, _, _ := strings.Cut(prefix, "/")
			sc.spans = append(sc.spans, span{host + len(prefix), host + len(address), "webhook", []string{name}, false})
		}
	}
	start := end - len(query)
	for field := range strings.SplitSeq(query, "&") {
		name, text, named := strings.Cut(field, "=")
		// A page's number tells nobody anything, and helps whoever reads the log.
		number := len(text) <= 4 && only(text, digit)
		switch {
		case named && !number && !isReference(text, 0):
			sc.spans = append(sc.spans, span{start: start + len(name) + 1, end: start + len(field)})
		case !named && len(name) >= 16 && !isReference(name, 0):
			sc.spans = append(sc.spans, span{start: start, end: start + len(field)})
		}
		start += len(field) + 1
	}
}

func (sc *scanner) endsURL(i int, open byte) bool {
	c, next := sc.text[i], sc.at(i+1)
	switch {
	case is(c, quote):
		// In ?key="x" the quote belongs to the shell's word.
		return c == open || open != 0 && !is(next, alnum) || open == 0 && !is(next, alnum) && next != '$' && next != '&'
	case c == '&':
		return next == '&' || is(next, space)
	case c == ')', c == ',', c == ';':
		return is(next, space) || c == ';' && open == 0
	case c == '\\':
		return next == 'n' || next == '"'
	}
	return is(c, space|operator) || sc.substitutes(i)
}

// userInfo hides the secret in the user:password@ at i, and returns where the
// host starts. People leave such characters as @, / and # unescaped in it.
func (sc *scanner) userInfo(i int) (host int) {
	colon, sign := -1, -1
	for end := i; end < len(sc.text); end++ {
		c := sc.text[end]
		if is(c, space|quote) || c == ':' && sc.at(end+1) == '/' && sc.at(end+2) == '/' {
			break
		}
		if c == '/' || c == '?' || c == '#' {
			if colon < 0 || sign >= 0 || only(sc.text[colon+1:end], digit) || sc.text[colon+1] == '$' || sc.text[i] == '[' {
				break
			}
		}
		if c == ':' && colon < 0 && sign < 0 {
			colon = end
		} else if c == '@' {
			sign = end
		}
	}
	if sign < 0 {
		return i
	}
	secret := span{start: colon + 1, end: sign, kind: string(password)}
	if user := sc.text[i:sign]; colon < 0 {
		if len(user) < 20 || !has(user, digit) {
			return sign + 1
		}
		secret.start, secret.kind = i, string(token)
	}
	if !isReference(sc.text[secret.start:secret.end], 0) {
		if name := sc.text[sign+1 : sc.skip(sign+1, nameByte)]; name != "" {
			secret.issuers = []string{strings.ToLower(name)}
		}
		sc.spans = append(sc.spans, secret)
	}
	// "x-access-token:" and the like name a user here, not a field.
	sc.valueEnd = max(sc.valueEnd, sign)
	return sign + 1
}
