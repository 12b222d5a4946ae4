// Package sql says whether the statements in a text read, change or destroy data.
//
// It goes by keywords, so that one reader serves every dialect. Strings and
// comments are data.
package sql

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// A Report is what some statements come to.
type Report struct {
	// Writes is set unless all are known only to read.
	Writes bool
	// Wipes spells out the beginning of each that drops, empties or changes a whole table.
	Wipes []string
	// Includes are the files that the client is told to run as well.
	Includes []string
}

// Inspect reads the statements in text.
func Inspect(text string) Report {
	statements, includes := split(text, false)
	if statements == nil {
		// A string was left open, so the text may be in MySQL's dialect.
		statements, includes = split(text, true)
	}
	report := Report{Includes: includes, Writes: statements == nil}
	// made are the tables that the text itself creates, and so may drop.
	made := map[string]bool{}
	// undone is how many of the wipes came before the open transaction.
	undone := -1
	for _, s := range statements {
		switch s.word(0) {
		case "begin", "start":
			undone = len(report.Wipes)
		case "commit", "end":
			undone = -1
		case "rollback":
			if undone >= 0 && len(s) == 1 {
				report.Wipes, undone = report.Wipes[:undone], -1
			}
		case "create":
			if s.is(1, "temp temporary") {
				made[s.object(3)] = true
			} else if s.is(1, "table") && !s.is(2, "if") {
				made[s.word(2)] = true
			}
		}
		report.Writes = report.Writes || !s.reads()
		if wipe := s.wipe(); wipe != nil && (!made[wipe.object(1)] || wipe.is(0, "drop truncate") && slices.Contains(wipe, ",")) {
			report.Wipes = append(report.Wipes, wipe.String())
		}
	}
	return report
}

// A statement is a list of words and symbols. A string is the one symbol '.
type statement []string

func (s statement) word(i int) string {
	if i < 0 || i >= len(s) {
		return ""
	}
	return strings.ToLower(s[i])
}

func (s statement) is(i int, words string) bool {
	if i < 0 || i >= len(s) {
		return false
	}
	for word := range strings.SplitSeq(words, " ") {
		if len(word) == len(s[i]) && strings.EqualFold(word, s[i]) {
			return true
		}
	}
	return false
}

// object returns the first name from i on.
func (s statement) object(i int) string {
	for s.is(i, "table from only if not exists") {
		i++
	}
	return s.word(i)
}

// String returns enough of the statement to recognise it by.
func (s statement) String() string {
	const most = 8
	end := slices.IndexFunc(s, func(word string) bool { return strings.ContainsAny(word, "()='") })
	if end < 0 {
		end = len(s)
	}
	return strings.Join(s[:min(end, most)], " ")
}

func (s statement) reads() bool {
	if s.is(0, "show describe desc use set begin start commit rollback end") || s.explains() {
		return true
	}
	return s.is(0, "select with values table explain pragma (") && !slices.ContainsFunc(s, changing.MatchString)
}

var changing = lazyregexp.New(`(?i)^(insert|update|delete|merge|into|setval|dblink\w*|pg_terminate_backend)$`)

// explains reports whether the statement asks for a plan, and runs nothing.
func (s statement) explains() bool {
	return s.is(0, "explain") && !s.is(1, "analyze") && !s.is(2, "analyze")
}

// wipe returns the part of the statement that loses data wholesale, or nil.
func (s statement) wipe() statement {
	if s.explains() || s.is(0, "create grant revoke comment") {
		return nil
	}
	// Each change is read to the statement's end, so past so many it is taken for a wipe.
	const mostChanges = 64
	changes := 0
	for i := range s {
		// Elsewhere these words are names, or as in "on delete" and "for update".
		begins := i == 0 || s.is(i-1, "( ) analyze begin then loop")
		if begins && s.is(i, "alter delete update") {
			changes++
		}
		switch rest := s[i:]; {
		case !begins:
		case changes > mostChanges,
			rest.is(0, "drop") && rest.is(1, "table database schema keyspace owned collection"),
			rest.is(0, "truncate") && !rest.is(1, "("),
			rest.is(0, "alter") && rest.is(1, "table") && rest.dropsColumn(),
			rest.is(0, "delete update") && !rest.is(1, "( , )") && !rest.isNarrowed():
			return rest
		}
	}
	return nil
}

func (s statement) dropsColumn() bool {
	for i := range s {
		if s.is(i, "drop") && !s.is(i+1, "constraint index key primary foreign check default not identity expression") {
			return true
		}
	}
	return false
}

// isNarrowed reports whether a delete or an update picks some rows.
func (s statement) isNarrowed() bool {
	depth := 0
	for i := range s {
		switch word := s.word(i); {
		case word == "(":
			depth++
		case word == ")":
			if depth--; depth < 0 {
				return false
			}
		case depth > 0:
		case word == "where":
			return !always.MatchString(strings.ToLower(strings.Join(s[i+1:min(i+8, len(s))], " ")))
		case word == "limit" || word == "join":
			return true
		}
	}
	return false
}

// always matches the conditions that people write to get every row.
var always = lazyregexp.New(`^(true|1|1 = 1|id (> 0|> = 0|is not null))( returning.*| \).*)?$`)
