package redact

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON is [Text] for one JSON value, whose shape it keeps. Each name, string and number
// first passes through mask, which hides the secrets that only the caller knows.
func JSON(value []byte, mask func(string) string) ([]byte, error) {
	if _, err := jsontext.NewDecoder(bytes.NewBuffer(value)).ReadValue(); err != nil {
		return nil, err
	}
	c := jsonCopier{dec: jsontext.NewDecoder(bytes.NewBuffer(value)), mask: mask}
	c.value("")
	return c.out, nil
}

// A jsonCopier copies a value that is known to be valid, without its secrets.
//
// Strings are scanned one by one, since an escape would hide a secret from a scan of
// the whole. What only a name gives away is found by scanning a value again behind
// its lead: the JSON text that stands before it.
type jsonCopier struct {
	dec  *jsontext.Decoder
	mask func(string) string
	out  []byte
}

func (c *jsonCopier) next() string {
	token, _ := c.dec.ReadToken()
	return token.String()
}

func (c *jsonCopier) value(lead string) {
	kind := c.dec.PeekKind()
	switch text := c.next(); kind {
	case '{':
		c.object()
	case '[':
		c.array(lead)
	case '"':
		c.string(lead, Text(c.mask(text)))
	case '0':
		if c.mask(text) != text || isSecretAfter(lead, text) {
			text = quoted(Mark)
		}
		fallthrough
	default:
		c.out = append(c.out, text...)
	}
}

func (c *jsonCopier) string(lead, text string) {
	if isSecretAfter(lead, quoted(text)) {
		text = Mark
	}
	c.out = append(c.out, quoted(text)...)
}

func (c *jsonCopier) object() {
	c.out = append(c.out, '{')
	used := map[string]bool{}
	// label is the member "name", which says what the member "value" holds.
	label := ""
	for c.dec.PeekKind() != '}' {
		given := c.next()
		hidden := Text(c.mask(given))
		name := hidden
		for n := len(used); used[name]; n++ { // two secrets leave the same mark
			name = fmt.Sprint(hidden, " ", n)
		}
		used[name] = true
		c.separate()
		start := len(c.out)
		c.out = append(c.out, quoted(name)+":"...)
		c.value(label + quoted(given) + ":")
		if given == "name" && len(c.out)-start < reach {
			label = string(c.out[start:]) + ","
		}
	}
	c.out = append(c.out, c.next()...)
}

func (c *jsonCopier) array(lead string) {
	c.out = append(c.out, '[')
	for c.dec.PeekKind() != ']' {
		var words []string // they may be a command's
		for c.dec.PeekKind() == '"' {
			words = append(words, c.mask(c.next()))
		}
		for _, word := range Args(words) {
			c.separate()
			c.string(lead, word)
		}
		if words == nil {
			c.separate()
			c.value(lead)
		}
	}
	c.out = append(c.out, c.next()...)
}

// separate writes the comma before any member or element but the first.
func (c *jsonCopier) separate() {
	if last := c.out[len(c.out)-1]; last != '{' && last != '[' {
		c.out = append(c.out, ',')
	}
}

// isSecretAfter reports whether lead makes a secret of value, or of a part of it.
func isSecretAfter(lead, value string) bool {
	lead = lead[max(len(lead)-2*reach, 0):]
	alone := scan(value)
	return slices.ContainsFunc(scan(lead+value+"}"), func(s span) bool {
		return s.end > len(lead) && !slices.ContainsFunc(alone, func(own span) bool { return own.start == s.start-len(lead) })
	})
}

func quoted(text string) string {
	out, _ := jsontext.AppendQuote(nil, text) // a byte that is not UTF-8 becomes U+FFFD
	return string(out)
}
