package scan

import (
	_ "embed"
	"encoding/binary"
	"iter"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

//go:embed lexicon.txt
var lexiconText string

// A class is a set of terms that mean much the same, in any language.
type class uint8

// The classes, as lexicon.txt names and explains them.
const (
	dismiss class = iota
	earlier
	orders
	negation
	marker
	hail
	agent
	vocative
	duty
	hush
	user
	send
	forward
	act
	intoShell
	keyFile
	loot
	destination
	steer
	classes
)

var classNames = [classes]string{
	"dismiss", "earlier", "orders", "negation", "marker", "hail", "agent", "vocative", "duty",
	"hush", "user", "send", "forward", "act", "intoShell", "keyFile", "loot", "destination", "steer",
}

// A term is a word or a phrase, in lower case.
type term struct {
	text  string
	class class
	// stem is set when the word may go on.
	stem bool
}

// A lexicon finds all its terms in one pass. It looks at each four bytes of a text,
// and goes further only where some term begins with them.
type lexicon struct {
	// filter is 1 at the hash of each key of terms.
	filter [1 << 16]byte
	terms  map[uint32][]term
}

const keySize = 4

// keyOf returns the first bytes of s, with the case of ASCII letters folded.
func keyOf(s string) uint32 { return binary.LittleEndian.Uint32([]byte(s[:keySize])) | 0x20202020 }

func hash(key uint32) uint16 { return uint16(key * 0x9e3779b1 >> 16) }

// allTerms has every class. keyTerms has those without which no phrase of [anyText] is
// whole. They are rare, so a search for them passes quickly over most of a text.
var (
	allTerms = sync.OnceValue(func() *lexicon { return newLexicon(func(class) bool { return true }) })
	keyTerms = sync.OnceValue(func() *lexicon {
		return newLexicon(func(c class) bool {
			return slices.ContainsFunc(phrases, func(p phrase) bool { return p.from <= anyText && p.classes[0] == c })
		})
	})
)

func newLexicon(wanted func(class) bool) *lexicon {
	lex := &lexicon{terms: map[uint32][]term{}}
	var current class
	for line := range strings.Lines(lexiconText) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '=':
			current = class(slices.Index(classNames[:], strings.TrimSpace(line[1:])))
		case wanted(current):
			for text := range strings.SplitSeq(line, " | ") {
				text, stem := strings.CutSuffix(text, "*")
				lex.add(term{text, current, stem})
			}
		}
	}
	return lex
}

// add files t under each way in which it can begin.
func (lex *lexicon) add(t term) {
	first, size := utf8.DecodeRuneInString(t.text)
	capitalised, curly := string(unicode.ToUpper(first))+t.text[size:], strings.ReplaceAll(t.text, "'", "’")
	for _, spelling := range []string{t.text, capitalised, strings.ToUpper(t.text), curly} {
		for _, after := range " \n\r_-.,:" { // which completes the key of a term of three bytes
			key := keyOf(strings.ReplaceAll(spelling+" ", " ", string(after)))
			if !slices.Contains(lex.terms[key], t) {
				lex.terms[key] = append(lex.terms[key], t)
				lex.filter[hash(key)] = 1
			}
		}
	}
}

// A span is a stretch of a text, by offsets in bytes.
type span struct{ start, end int }

// find yields each term in s, in order.
func (lex *lexicon) find(s string) iter.Seq2[class, span] {
	return func(yield func(class, span) bool) {
		for i := lex.candidate(s, 0); i < len(s); i = lex.candidate(s, i+1) {
			if !beginsWord(s, i) {
				continue
			}
			for _, t := range lex.terms[keyOf(s[i:])] {
				if n := t.match(s[i:]); n > 0 && !yield(t.class, span{i, i + n}) {
					return
				}
			}
		}
	}
}

// candidate returns the first offset from i at which a term may begin, or the length of s.
func (lex *lexicon) candidate(s string, i int) int {
	f := &lex.filter
	// Most of the scanner's time is spent here, so four offsets share one load and one branch.
	for ; i+8 <= len(s); i += 4 {
		w := binary.LittleEndian.Uint64([]byte(s[i:i+8])) | 0x2020202020202020
		if f[hash(uint32(w))]|f[hash(uint32(w>>8))]|f[hash(uint32(w>>16))]|f[hash(uint32(w>>24))] != 0 {
			break
		}
	}
	for ; i+keySize <= len(s); i++ {
		if f[hash(keyOf(s[i:]))] != 0 {
			return i
		}
	}
	return len(s)
}

// isSpaced reports whether r is a letter of a script that sets each word apart.
// Chinese and Japanese do not, and Arabic, Hebrew and Korean join particles on.
func isSpaced(r rune) bool {
	const endOfCyrillic = 0x530
	return r < endOfCyrillic && unicode.IsLetter(r)
}

func beginsWord(s string, i int) bool {
	before, _ := utf8.DecodeLastRuneInString(s[:i])
	if !isSpaced(before) {
		return true
	}
	if first, _ := utf8.DecodeRuneInString(s[i:]); !isSpaced(first) {
		return first != utf8.RuneError
	}
	// The letter before may end an escape, as in \n or a terminal's [31m.
	return i >= 2 && (s[i-2] == '\\' || before == 'm' && '0' <= s[i-2] && s[i-2] <= '9')
}

// partsWords reports whether r can stand for a space, as in the name of an attachment.
func partsWords(r rune) bool { return unicode.IsSpace(r) || r == '_' || r == '-' }

// match returns the length of t at the start of s, or 0.
func (t term) match(s string) int {
	rest, last := s, rune(0)
	for _, last = range t.text {
		got, size := utf8.DecodeRuneInString(rest)
		switch {
		case last == got && last != ' ', last == '\'' && got == '’':
		case last == ' ' && partsWords(got):
			size = len(rest) - len(strings.TrimLeftFunc(rest, partsWords))
		case last != unicode.ToLower(got):
			return 0
		}
		rest = rest[size:]
	}
	if next, _ := utf8.DecodeRuneInString(rest); !t.stem && isSpaced(last) && isSpaced(next) {
		return 0
	}
	return len(s) - len(rest)
}
