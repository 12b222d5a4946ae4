package events

import (
	"bytes"
	"strconv"
)

// parsePlain reads a leaf exactly as [Draft.Record] writes nearly all of
// them: these members in this order, no spaces, and strings of printable ASCII
// with no escapes. It is several times as fast as the general decoder, which
// would otherwise be most of the cost of verifying a log. It decides nothing:
// all else goes to that decoder, and a fuzz test holds the two to one result.
func (l *Leaf) parsePlain(stored []byte) bool {
	c := cursor{rest: stored}
	l.Version = Version
	c.expect(`{"v":1,"seq":`)
	l.Seq = c.number()
	c.expect(`,"id":`)
	c.check(l.ID.UnmarshalText(c.text()))
	c.expect(`,"time":`)
	when := c.text()
	// Package time also takes a one-digit hour and a decimal comma.
	c.require(len(when) >= 20 && when[13] == ':' && when[19] != ',' && when[len(when)-1] == 'Z')
	c.check(l.Time.UnmarshalText(when))
	c.expect(`,"type":`)
	l.Type = Type(usual(c.text()))
	l.Session = c.optionalText(`,"session":`)
	l.Agent = c.optionalText(`,"agent":`)
	c.expect(`,"detail":`)
	c.hash(&l.DetailHash)
	if c.skip(`,"prev":`) {
		c.hash(&l.Prev)
	}
	l.Critical = c.skip(`,"critical":true`)
	l.Tool = c.optionalText(`,"tool":`)
	l.Call = c.optionalText(`,"call":`)
	l.Verdict = Verdict(c.optionalText(`,"verdict":`))
	l.Enforced = c.skip(`,"enforced":true`)
	if c.skip(`,"rules":[`) {
		for more := true; more; more = c.skip(`,`) {
			l.Rules = append(l.Rules, string(c.text()))
		}
		c.expect(`]`)
	}
	if c.skip(`,"policy":`) {
		c.hash(&l.Policy)
	}
	return string(c.rest) == `}`
}

// A cursor reads through rest, and empties it at the first surprise.
type cursor struct{ rest []byte }

func (c *cursor) require(ok bool) {
	if !ok {
		c.rest = nil
	}
}

func (c *cursor) check(err error)       { c.require(err == nil) }
func (c *cursor) expect(literal string) { c.require(c.skip(literal)) }

func (c *cursor) skip(literal string) bool {
	if len(c.rest) < len(literal) || string(c.rest[:len(literal)]) != literal {
		return false
	}
	c.rest = c.rest[len(literal):]
	return true
}

// number reads up to the next comma.
func (c *cursor) number() uint64 {
	digits := c.rest[:max(bytes.IndexByte(c.rest, ','), 0)]
	c.rest = c.rest[len(digits):]
	n, err := strconv.ParseUint(string(digits), 10, 64)
	c.require(err == nil && (len(digits) == 1 || digits[0] != '0'))
	return n
}

func (c *cursor) text() []byte {
	c.expect(`"`)
	end := 0
	for end < len(c.rest) && plainInText[c.rest[end]] {
		end++
	}
	text := c.rest[:end]
	c.rest = c.rest[end:]
	c.expect(`"`)
	return text
}

var plainInText = func() (plain [256]bool) {
	for b := ' '; b <= '~'; b++ {
		plain[b] = b != '"' && b != '\\'
	}
	return plain
}()

func (c *cursor) optionalText(member string) string {
	if !c.skip(member) {
		return ""
	}
	return usual(c.text())
}

// usual returns text as a string, which takes no memory for the words in most leaves.
func usual(text []byte) string {
	for _, word := range [...]string{string(TypeDecision), string(TypeResult), string(Allow), "claude", "Bash", "Read", "Edit"} {
		if string(text) == word {
			return word
		}
	}
	return string(text)
}

func (c *cursor) hash(h *Hash) {
	const digits = 2 * len(Hash{})
	c.expect(`"`)
	if c.require(len(c.rest) > digits && h.UnmarshalText(c.rest[:digits]) == nil); c.rest != nil {
		c.rest = c.rest[digits:]
	}
	c.expect(`"`)
}
