package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// patterns recognise commands by their words, and are kept by program.
//
// A table spells one a line: the program, its subcommands in order, and options
// that may stand anywhere. Within a term, "|" parts the choices and "*" stands
// for any text. "..." skips words, "$" allows no further one, and "!" in front
// means that the term must not occur.
type patterns map[string][]pattern

type pattern struct{ verbs, present, absent []term }

type term []string

func (t term) matches(word string) bool {
	return slices.ContainsFunc(t, func(choice string) bool {
		ok, _ := path.Match(choice, strings.ReplaceAll(word, "/", "\x00"))
		return ok
	})
}

func parsePatterns(table string) patterns {
	all := patterns{}
	for line := range strings.Lines(table) {
		terms := strings.Fields(line)
		if len(terms) == 0 {
			continue
		}
		var p pattern
		for _, text := range terms[1:] {
			switch choices := strings.Split(strings.TrimPrefix(text, "!"), "|"); text[0] {
			case '!':
				p.absent = append(p.absent, choices)
			case '-':
				p.present = append(p.present, choices)
			default:
				p.verbs = append(p.verbs, choices)
			}
		}
		for name := range strings.SplitSeq(terms[0], "|") {
			all[name] = append(all[name], p)
		}
	}
	return all
}

// launchers run the script or module that their first operand names.
const launchers = "python php node ruby bun tsx java sail symfony ddev lando spring"

// match reports whether a command fits one of the patterns.
func (all patterns) match(name string, words []string) bool {
	if at := slices.IndexFunc(words, isOperand); at >= 0 && listed(launchers, strings.TrimRight(name, "0123456789.")) {
		if all.match(programName(words[at]), words[at+1:]) {
			return true
		}
	}
	if len(all[name]) == 0 {
		return false
	}
	spellings := respell(words)
	occurs := func(t term) bool { return slices.ContainsFunc(spellings, t.matches) }
	return slices.ContainsFunc(all[name], func(p pattern) bool {
		return p.begins(words) && !slices.ContainsFunc(p.absent, occurs) && !slices.ContainsFunc(p.present, func(t term) bool { return !occurs(t) })
	})
}

func isOperand(word string) bool { return !strings.HasPrefix(word, "-") }

// begins reports whether words hold the pattern's subcommands. A word that
// follows an option may be its value, and is passed over.
func (p pattern) begins(words []string) bool {
	verbs, skipping := p.verbs, false
	for i, word := range words {
		if len(verbs) > 0 && verbs[0][0] == "..." {
			verbs, skipping = verbs[1:], true
		}
		switch {
		case len(verbs) == 0:
			return true
		case !isOperand(word):
		case verbs[0].matches(word):
			verbs, skipping = verbs[1:], false
		case !skipping && (i == 0 || isOperand(words[i-1]) || strings.Contains(words[i-1], "=")):
			return false
		}
	}
	return len(verbs) == 0 || verbs[0][0] == "$"
}

// respell returns the words, and the other ways to write the options among them.
func respell(words []string) []string {
	const longestCluster = len("-abc")
	all := slices.Clone(words)
	for i, word := range words {
		name, _, attached := strings.Cut(word, "=")
		switch {
		case isOperand(word):
		case attached:
			all = append(all, name)
		case i+1 < len(words):
			all = append(all, word+"="+words[i+1])
		}
		if !isOperand(word) && len(word) <= longestCluster && !strings.HasPrefix(word, "--") {
			for _, letter := range word[1:] {
				all = append(all, "-"+string(letter))
			}
		}
	}
	return all
}

func texts(values []shell.Value) []string {
	all := make([]string, len(values))
	for i, v := range values {
		all[i] = v.Text
	}
	return all
}
