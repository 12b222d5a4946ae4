package events

import (
	"bytes"
	"strconv"
)

// parsePlainLeaf reads a leaf exactly as [Draft.Record] writes nearly all of
// them: these members in this order, no spaces, and strings of printable ASCII
// with no escapes. It is several times as fast as the general decoder, which
// would otherwise be most of the cost of verifying a log. It decides nothing:
// all else goes to that decoder, and a fuzz test holds the two to one result.
func parsePlainLeaf(stored []byte) (leaf Leaf, ok bool) {
	c := cursor{rest: stored}
	leaf.Version = Version
	c.expect(`{"v":1,"seq":`)
	leaf.Seq = c.number()
	c.expect(`,"id":`)
	c.check(leaf.ID.UnmarshalText(c.text()))
	c.expect(`,"time":`)
	when := c.text()
	// Package time also takes a one-digit hour and a decimal comma.
	c.require(len(when) >= 20 && when[13] == ':' && when[19] != ',' && when[len(when)-1] == 'Z')
	c.check(leaf.Time.UnmarshalText(when))
	c.expect(`,"type":`)
	leaf.Type = Type(c.text())
	leaf.Session = c.optionalText(`,"session":`)
	leaf.Agent = c.optionalText(`,"agent":`)
	c.expect(`,"detail":`)
	c.hash(&leaf.DetailHash)
	if c.skip(`,"prev":`) {
		c.hash(&leaf.Prev)
	}
	leaf.Critical = c.skip(`,"critical":true`)
	leaf.Tool = c.optionalText(`,"tool":`)
	leaf.Call = c.optionalText(`,"call":`)
	leaf.Verdict = Verdict(c.optionalText(`,"verdict":`))
	leaf.Enforced = c.skip(`,"enforced":true`)
	if c.skip(`,"rules":[`) {
		for more := true; more; more = c.skip(`,`) {
			leaf.Rules = append(leaf.Rules, string(c.text()))
		}
		c.expect(`]`)
	}
	if c.skip(`,"policy":`) {
		c.hash(&leaf.Policy)
	}
	return leaf, string(c.rest) == `}`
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
	for i, b := range c.rest {
		if b == '"' {
			text := c.rest[:i]
			c.rest = c.rest[i+1:]
			return text
		}
		if b < ' ' || b > '~' || b == '\\' {
			break
		}
	}
	c.rest = nil
	return nil
}

func (c *cursor) optionalText(member string) string {
	if !c.skip(member) {
		return ""
	}
	return string(c.text())
}

func (c *cursor) hash(h *Hash) {
	const digits = 2 * len(Hash{})
	c.expect(`"`)
	if c.require(len(c.rest) > digits && h.UnmarshalText(c.rest[:digits]) == nil); c.rest != nil {
		c.rest = c.rest[digits:]
	}
	c.expect(`"`)
}
