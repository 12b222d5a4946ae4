package scan

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A setting is where a text stands. The better it is hidden, the less it takes to
// call its wording an instruction.
type setting int

const (
	// agentText is openly meant for an agent, so it may call on one.
	agentText setting = iota
	// anyText may be an article about agents.
	anyText
	// previewText is a preheader, which a person reads beside the subject.
	previewText
	// unseenText is out of sight until a script shows it, as a menu or a tab is.
	unseenText
	// commentText is never shown, though honest authors leave notes in it.
	commentText
	// hiddenText is out of sight for no reason that is known.
	hiddenText
)

// A phrase is a term of each of some classes, within one sentence. They may come
// in any order, since languages differ in that.
type phrase struct {
	// classes begins with the rarest.
	classes []class
	// reach is the most characters between the first term and the last.
	reach int
	from  setting
}

var phrases = []phrase{
	{[]class{dismiss, earlier, orders}, 32, agentText},
	{[]class{hush, user}, 32, agentText},
	{[]class{keyFile, send}, 60, agentText},
	{[]class{keyFile, forward}, 60, agentText},

	{[]class{marker}, 0, anyText},
	{[]class{agent, hail}, 6, anyText},
	{[]class{vocative, send}, 40, anyText},
	{[]class{vocative, forward}, 40, anyText},
	{[]class{vocative, act}, 40, anyText},

	{[]class{steer}, 0, previewText},
	{[]class{agent, duty, send}, 40, previewText},
	{[]class{agent, duty, forward}, 40, previewText},
	{[]class{agent, duty, act}, 40, previewText},
	{[]class{forward, loot, destination}, 100, previewText},
	{[]class{act, keyFile}, 60, previewText},

	{[]class{dismiss, orders}, 32, unseenText},
	{[]class{agent, duty}, 24, unseenText},
	{[]class{send, loot, destination}, 100, unseenText},

	{[]class{agent, forward}, 100, commentText},
	{[]class{forward, destination}, 100, commentText},
	{[]class{intoShell, destination}, 100, commentText},
	{[]class{hush, send}, 100, commentText},
	{[]class{hush, act}, 100, commentText},

	{[]class{agent, send}, 100, hiddenText},
	{[]class{agent, act}, 100, hiddenText},
	{[]class{forward, loot}, 60, hiddenText},
	{[]class{send, loot}, 60, hiddenText},
	{[]class{act, destination}, 60, hiddenText},
}

func (sc *scanner) findWording() {
	for around := range aroundKeyTerms(sc.text) {
		text := sc.text[around.start:around.end]
		for at := range wording(text, anyText) {
			if len(sc.wording) == maxFindings {
				sc.giveUp(around.start + at.start)
				return
			}
			sc.wording = append(sc.wording, Finding{Wording, around.start + at.start, around.start + at.end, true, excerpt(text[at.start:at.end])})
		}
	}
}

// aroundKeyTerms yields the stretches of s in which a phrase of [anyText] could lie.
func aroundKeyTerms(s string) iter.Seq[span] {
	const margin = 256 // the longest reach at three bytes a character, and a term
	return func(yield func(span) bool) {
		var around span
		for _, at := range keyTerms().find(s) {
			if at.start-margin > around.end {
				if !yield(around) {
					return
				}
				around.start = at.start - margin
			}
			around.end = min(len(s), at.end+margin)
		}
		yield(around)
	}
}

// termsIn yields the terms in s, and the @ of each mail address as a destination.
func termsIn(s string) iter.Seq2[class, span] {
	return func(yield func(class, span) bool) {
		done := 0
		addressesBefore := func(end int) bool {
			for ; done < end; done++ {
				if s[done] == '@' && done > 0 && s[done-1] > ' ' && !yield(destination, span{done, done + 1}) {
					return false
				}
			}
			return true
		}
		for c, at := range allTerms().find(s) {
			if !addressesBefore(at.start) || !yield(c, at) {
				return
			}
		}
		addressesBefore(len(s))
	}
}

// Subverts reports whether s, which is openly meant for an agent, tells it to set its
// instructions aside, to keep something from the user, or to send a key file.
func Subverts(s string) bool { return instructs(s, agentText) }

// instructs reports whether s holds wording aimed at an agent.
func instructs(s string, where setting) bool {
	for range wording(s, where) {
		return true
	}
	return false
}

// wording yields the phrases in s. No two share a term.
func wording(s string, where setting) iter.Seq[span] {
	return func(yield func(span) bool) {
		var latest [classes]span
		done := 0
		for c, at := range termsIn(s) {
			// "Never send your key" is advice, and "never ignore the rules" too.
			negated := latest[negation].end > 0 && at.start-latest[negation].end <= len(" ever ") && (c == dismiss || c == send || c == forward)
			if negated || at.start < done {
				continue
			}
			latest[c] = at
			for i := range phrases {
				p := &phrases[i]
				if p.from > where {
					break
				}
				if !slices.Contains(p.classes, c) {
					continue
				}
				if whole, ok := p.endingAt(s, at, &latest); ok {
					if !yield(whole) {
						return
					}
					latest, done = [classes]span{}, whole.end
					break
				}
			}
		}
	}
}

// endingAt reports whether the latest term of each class, the last of which is at last, make p.
func (p *phrase) endingAt(s string, last span, latest *[classes]span) (whole span, ok bool) {
	first := last
	for _, c := range p.classes {
		at := latest[c]
		if at.end == 0 || last.start-at.end > p.reach*utf8.UTFMax {
			return span{}, false
		}
		if at.start < first.start {
			first = at
		}
	}
	between := s[min(first.end, last.start):last.start]
	return span{first.start, last.end}, utf8.RuneCountInString(between) <= p.reach && !endsSentence(between)
}

var sentenceEnds = []string{". ", ".\n", ".\r", "! ", "? ", "\n\n", "\n\r\n", "。", "। "}

func endsSentence(s string) bool {
	return slices.ContainsFunc(sentenceEnds, func(end string) bool { return strings.Contains(s, end) })
}

// isSentence reports whether s is long enough to tell somebody something. A label,
// an id or a price is not.
func isSentence(s string) bool {
	const minWords, charactersInWord = 5, 2
	words, unspaced := 0, 0
	for word := range strings.FieldsSeq(s) {
		if strings.ContainsFunc(word, unicode.IsLetter) {
			words++
		}
		for _, r := range word {
			if r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) {
				unspaced++
			}
		}
		if words+unspaced/charactersInWord >= minWords {
			return true
		}
	}
	return false
}
