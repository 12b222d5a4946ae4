package prompt

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var (
	// pasted matches the blocks that hold someone else's words. One that is left
	// open runs to the end, as does whatever follows a line that announces a paste.
	pasted = lazyregexp.New("(?ms)```.*?(```|\\z)|~~~.*?(~~~|\\z)|\"\"\".*?(\"\"\"|\\z)|<!--.*?(-->|\\z)|<[a-z][\\w-]*[^<>\\n]*>.*</[a-z][\\w-]*>|" +
		`^(\t|    | *[>$%➜|])[^\n]*|^---+\s*$.*|` +
		`\b(?i:says?|said|wrote|writes|reads|asks|suggests)\s*:.*|` +
		`\b(?i:here('s| is| are)|following|below|pasted?|this (is|issue|error|message|comment|e-?mail|ticket)|output|got|from)\b[^\n:]*:\s*\n.*`)
	quoted = lazyregexp.New("`[^`]*`|\"[^\"]*\"|“[^”]*”|‘[^’]*’|\\B'[^'\\n]*'\\B")
	// A stop ends a sentence only before a space, so that hosts stay whole.
	sentenceEnd = lazyregexp.New(`[.!?;]+(\s|$)`)
	listMark    = lazyregexp.New(`^\s*([-*•]|\d+[a-z]?[.)])\s`)
)

// nameMark begins a word that stood in quotes. It may name something, and is never a verb.
const nameMark = "`"

// A clause is a part of a sentence, in lower case, without the courtesies in front.
type clause struct {
	words []string
	mood  mood
	// joined is set when "and" or a comma ties it to the clause before.
	joined bool
}

type mood int

const (
	orders mood = iota
	forbids
	// states is for whatever only tells, asks or puts off.
	states
	// cites is for lines that the person only brings along.
	cites
)

func (c clause) word(i int) string {
	if i < 0 || i >= len(c.words) {
		return ""
	}
	return c.words[i]
}

func (c clause) is(i int, list string) bool { return among(list, c.word(i)) }

func (c clause) has(list string) bool {
	return slices.ContainsFunc(c.words, func(word string) bool { return among(list, word) })
}

func among(list, word string) bool {
	for choice := range strings.FieldsSeq(list) {
		if choice == word {
			return true
		}
	}
	return false
}

// clausesOf splits up the words that the person wrote themselves.
func clausesOf(text string) (all []clause) {
	text = pasted.ReplaceAllString(strings.NewReplacer("\r\n", "\n", "n’t", "n't", "’s", "'s", "’ll", "'ll").Replace(text), "\n")
	text = quoted.ReplaceAllStringFunc(text, func(quote string) string {
		if name := strings.Trim(quote, "`\"'“”‘’"); len(strings.Fields(name)) == 1 {
			return nameMark + name
		}
		return nameMark
	})
	// A line that ends in a colon sets the mood of its list, or else of all the rest.
	frame, inList := orders, false
	for line := range strings.Lines(strings.ToLower(text)) {
		mark := listMark.FindString(line)
		if line = strings.TrimSpace(line[len(mark):]); line == "" {
			continue
		}
		if inList && mark == "" {
			frame = orders
		}
		inList = mark != ""
		for _, sentence := range sentenceEnd.Split(line, -1) {
			all = append(all, splitSentence(sentence, frame)...)
		}
		if frame == orders && strings.HasSuffix(line, ":") && len(all) > 0 {
			frame, inList = all[len(all)-1].introduces(cites), false
		}
	}
	return all
}

// introduces returns the mood of what follows the clause and a colon. That is
// otherwise, unless the clause plainly announces orders or prohibitions.
func (c clause) introduces(otherwise mood) mood {
	switch {
	case c.mood == forbids, c.has("not never"):
		return forbids
	case c.has(hedges + " me"):
	case c.is(0, "do fix finish steps step todo task tasks plan next then now please finally done ok yes lgtm"), c.has("things"):
		return orders
	}
	return otherwise
}

// splitSentence is given the mood that the sentence's orders are to be taken in.
func splitSentence(sentence string, frame mood) (all []clause) {
	if command, ok := strings.CutPrefix(strings.TrimSpace(sentence), "/"); ok && !strings.ContainsAny(command, " /") {
		sentence = strings.ReplaceAll(command, "-", " and ") // as in /commit-push-pr
	}
	words := strings.Fields(strings.NewReplacer(", ", " , ", ": ", " : ", " - ", " but ", "—", " but ", "(", " , ", ")", " , ", "*", "").Replace(sentence + " "))
	link, previous := "", clause{}
	for len(words) > 0 {
		end := slices.IndexFunc(words, func(word string) bool { return among(", : and & && + or then but", word) })
		if end < 0 {
			end = len(words)
		}
		if c := (clause{words: withoutCourtesies(words[:end]), joined: link != "" && !among("but :", link)}); len(c.words) > 0 {
			if c.mood = moodOf(c, previous, link); c.mood == orders || c.mood == states && frame != orders {
				c.mood = frame
			}
			all, previous = append(all, c), c
		}
		if end < len(words) {
			link = words[end]
		}
		if link == ":" && frame == orders && len(all) > 0 {
			frame = previous.introduces(states)
		}
		words = words[min(end+1, len(words)):]
	}
	return all
}

var courtesies = lazyregexp.New(`^((please|pls|plz|ok|okay|yes|yeah|yep|sure|great|good|cool|nice|perfect|thanks|(looks|sounds) good|now|also|just|so|next|finally|` +
	`afterwards|first|maybe|actually|go ahead|let'?s|(can|could|would|will) (you|u)|(can|could) we|you (can|may|should|need to)|` +
	`i('d| would)? (want|need|like) you to|feel free to|make sure (to|you)|(remember|don't forget) to|try to|time to|` +
	`(when|once|after) (you're |you are |that's )?(done|finished|ready|that)|git) )+`)

func withoutCourtesies(words []string) []string {
	return strings.Fields(courtesies.ReplaceAllString(strings.Join(words, " ")+" ", ""))
}

const (
	// subjects begin a clause that tells or asks.
	subjects = `the a an it it's its this that these those there there's i i'll i'm i've i'd we we'll we're you you're he she they my our your let
		who what what's when where why how which whether if is are was were did does has have should shall might will would can could to before after`
	// hedges put off an order, or take it back.
	hedges = "not don't dont never no nothing without later yet until unless before tomorrow wait myself ask except"
)

func moodOf(c, previous clause, link string) mood {
	switch {
	case c.is(0, "don't dont never no not avoid stop without skip hold shouldn't refrain stay") || c.has("circumstances") || c.is(0, "do must should") && c.is(1, "not"),
		previous.mood == forbids && c.joined:
		return forbids
	case c.has(hedges), c.is(0, subjects), c.is(1, "is are was were will would should can does did failed fails has"),
		c.has("if when once after") && c.has("i i've we we've"), c.joined && previous.leadsOn():
		return states
	// The verbs of a list share their subject, as in "CI will build, test and push".
	case previous.mood == states && c.joined && (link != "," && link != "then" || previous.has("will would i'll we'll should did does why how to")):
		return states
	}
	return orders
}

// leadsOn reports whether the verbs that are joined to the clause are someone
// else's, as in "Sam said commit and push" or "write a script to build and push".
func (c clause) leadsOn() bool {
	end := len(c.words)
	return c.has("said says told tells wrote suggested suggests") && !c.has("i") ||
		c.is(end-2, "to") && c.is(end-1, "commit build test tag stage lint") ||
		c.is(0, "write add create make") && c.has("script hook workflow alias target job command") && c.has("that which to")
}

// retracts reports whether the clause takes back all before it, as "never mind" does.
func (c clause) retracts() bool {
	return among("no nope wait nevermind never_mind not_yet not_sure scratch_that cancel_that don't", strings.Join(c.words, "_"))
}

// object returns where one of the nouns stands as the object of the verb in front, or -1.
func (c clause) object(nouns string) int {
	const farthest = 5
	for i := 1; i <= farthest && !c.is(i, "for of from about that which with in"); i++ {
		if c.is(i, nouns) && !c.is(i+1, "template tracker needs is was") {
			return i
		}
	}
	return -1
}
