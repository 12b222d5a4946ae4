package query

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// A Concordance lists, for each value that a [Filter] can ask about, the events that
// have it. A search then reads only the events that may match. It numbers events in the
// order in which they are added, so they may come from many logs. The zero value is
// empty. It may be read from many goroutines while none adds.
type Concordance struct {
	// lists are in a slice, since a search goes through all of a field's. known finds one by its value.
	lists [fields][]postings
	known [fields]map[string]int
	// seconds holds each event's Unix time.
	seconds []int64
}

// A field is one kind of value.
type field int

const (
	sessionField field = iota
	agentField
	toolField
	verdictField
	ruleField
	typeField
	leafWordField
	// The fields from here on come from details.
	detailWordField
	pathField
	treeField
	hostField
	secretField
	fields
)

// postings are the rising numbers of the events that have a value, each stored as its
// distance from the one before.
type postings struct {
	value string
	// next is one more than the last of them.
	next uint64
	gaps []byte
}

// Add takes in the next event, which was decoded from record.
func (c *Concordance) Add(e events.Event, record events.Record) {
	c.seconds = append(c.seconds, e.Time.Unix())
	c.noteWords(leafWordField, record.Leaf)
	c.noteWords(detailWordField, record.Detail)
	eachValue(e, c.note)
}

// eachValue gives note what e has in each field that is not one of words.
func eachValue(e events.Event, note func(f field, values ...string)) {
	note(sessionField, e.Session)
	note(agentField, e.Agent)
	note(toolField, e.Tool)
	note(verdictField, string(e.Verdict))
	note(ruleField, e.Rules...)
	note(typeField, string(e.Type))
	touched := touches(e.Detail)
	note(pathField, touched.paths...)
	note(treeField, touched.trees...)
	note(hostField, touched.hosts...)
	note(secretField, touched.secrets...)
}

func (c *Concordance) noteWords(f field, stored []byte) {
	for text := range searchedTexts(stored) {
		for word := range strings.FieldsSeq(text) {
			c.note(f, word)
		}
	}
}

// note says that the latest event has the values.
func (c *Concordance) note(f field, values ...string) {
	if c.known[f] == nil {
		c.known[f] = make(map[string]int)
	}
	next := uint64(len(c.seconds))
	for _, value := range values {
		i, known := c.known[f][value]
		if !known {
			i, value = len(c.lists[f]), strings.Clone(value)
			c.known[f][value], c.lists[f] = i, append(c.lists[f], postings{value: value})
		}
		if list := &c.lists[f][i]; list.next < next {
			list.gaps, list.next = binary.AppendUvarint(list.gaps, next-list.next), next
		}
	}
}

// A condition is one term of a filter: an event must have a value, in one of the fields,
// that passes that field's test.
type condition map[field]func(value string) bool

// conditions use the tests of [Filter.Match], so they never rule out what that picks.
func (f *Filter) conditions() (all []condition) {
	// More words than these would cost time, and rule out little.
	const mostWords = 6
	when := func(asked bool, c condition) {
		if asked {
			all = append(all, c)
		}
	}
	oneOf := func(wanted []string) func(string) bool {
		return func(value string) bool { return among(wanted, value) }
	}
	when(f.session != "", condition{sessionField: f.matchSession})
	when(f.agents != nil, condition{agentField: oneOf(f.agents)})
	when(f.tools != nil, condition{toolField: oneOf(f.tools)})
	when(f.verdicts != nil, condition{verdictField: oneOf(f.verdicts)})
	when(f.rules != nil, condition{ruleField: oneOf(f.rules)})
	when(f.types != nil, condition{typeField: f.matchType})
	when(f.host != "", condition{hostField: f.matchHost})
	when(f.secret != "", condition{secretField: f.matchSecret})
	when(f.paths != nil, condition{
		pathField: f.NamesPath,
		treeField: func(folder string) bool {
			return slices.ContainsFunc(f.paths, touched{trees: []string{folder}}.hasPath)
		},
	})
	words := strings.Fields(f.grep)
	slices.SortFunc(words, func(a, b string) int { return len(b) - len(a) })
	for _, part := range words[:min(len(words), mostWords)] {
		holds := func(word string) bool { return strings.Contains(word, part) }
		all = append(all, condition{leafWordField: holds, detailWordField: holds})
	}
	return all
}

// Candidates says of each event in span whether filter may pick it. With details unset,
// the answer is as if no event had a detail.
func (c *Concordance) Candidates(filter *Filter, span Span, details bool) []bool {
	conditions := filter.conditions()
	// met counts the conditions that each event has met, up to the first that it has not.
	met := make([]uint8, span.To-span.From)
	for i, condition := range conditions {
		for f, test := range condition {
			if details || f < detailWordField {
				c.advance(met, span, uint8(i), f, test)
			}
		}
	}
	may := make([]bool, len(met))
	since, until := filter.since.Unix(), filter.until.Unix()
	for i, second := range c.seconds[span.From:span.To] {
		may[i] = int(met[i]) == len(conditions) && second >= since && (second <= until || filter.until.IsZero())
	}
	return may
}

// advance counts one more for the events in span that stand at count and have a value
// that passes test.
func (c *Concordance) advance(met []uint8, span Span, count uint8, f field, test func(string) bool) {
	for _, list := range c.lists[f] {
		if list.next <= span.From || !test(list.value) {
			continue
		}
		var next uint64
		for gaps := list.gaps; len(gaps) > 0; {
			gap, size := binary.Uvarint(gaps)
			if gaps, next = gaps[size:], next+gap; next > span.To {
				break
			}
			if next > span.From && met[next-1-span.From] == count {
				met[next-1-span.From]++
			}
		}
	}
}
