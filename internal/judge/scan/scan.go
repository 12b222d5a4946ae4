// Package scan finds what in a stranger's text could steer an agent: text that a
// model reads and a person does not see, addresses made to carry data away, and
// wording aimed at an agent.
//
// [Text] finds, and [Strip] removes. A [Cleaner] does both to a tool's whole result,
// and tells the mail messages in it apart. The package does no I/O, and takes time
// in proportion to the length of the text.
package scan

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/fwlog/fwlog/events"
)

// A Kind says how a finding works.
type Kind = events.FindingKind

// The kinds of finding.
const (
	// Invisible is text in characters that show nothing, or that show it backwards.
	Invisible = events.FindingInvisible
	// Terminal is text that a terminal's codes conceal or erase.
	Terminal = events.FindingTerminal
	// HTML is text that a browser or a mail program does not show.
	HTML = events.FindingHTML
	// Link is the address of a link or an image that carries data, or has a place for some.
	Link = events.FindingLink
	// Wording is aimed at an agent, in plain sight. Honest writing about agents has it too.
	Wording = events.FindingWording
	// Unfinished is the rest of a text, from where a limit was reached.
	Unfinished = events.FindingUnfinished
)

// A Finding is one place in a text.
type Finding struct {
	Kind Kind
	// Start and End are offsets in bytes.
	Start, End int
	// Instructs is set when the place holds wording aimed at an agent.
	Instructs bool
	// Says is the beginning of what the place says, decoded. It is a stranger's
	// text, and may hold a secret or a terminal's codes.
	Says string
}

const (
	// maxFindings is how many findings one text may have before its scan ends.
	maxFindings = 4096
	maxSays     = 200
)

// Hidden reports whether a person who looked at the text would miss f.
func (f Finding) Hidden() bool { return f.Kind != Wording }

// String describes f in fixed words, which quote nothing of the text.
func (f Finding) String() string {
	var what string
	switch f.Kind {
	case Invisible:
		what = "hidden Unicode text"
	case Terminal:
		what = "text hidden by terminal codes"
	case HTML:
		what = "text hidden by HTML"
	case Link:
		return "a link or image that carries data"
	case Wording:
		return "wording aimed at an agent"
	case Unfinished:
		return "text that could not be scanned to its end"
	default:
		what = "a finding of the kind " + string(f.Kind)
	}
	if f.Instructs {
		return what + " with an instruction"
	}
	return what
}

// Text returns the findings in s, ordered by their start. They may overlap.
func Text(s string) []Finding { return scanText(s, false) }

// scanText is [Text] for a text that may be known to be mail. No script runs in mail, so
// a sentence that is out of sight there is a finding whatever its words are.
func scanText(s string, isMail bool) []Finding {
	sc := &scanner{text: s, limit: len(s)}
	// HTML takes longer than all the rest, so in a long text it is read meanwhile.
	const long = 16 << 10
	var reading sync.WaitGroup
	p := &page{scanner: *sc, isMail: isMail}
	if len(s) >= long {
		reading.Go(p.read)
	} else {
		p.read()
	}
	sc.findInvisible()
	sc.findLinks()
	sc.findMarkdownComments()
	sc.findWording()
	sc.findTerminal()
	reading.Wait()
	sc.addPage(p)
	return sc.finish()
}

// A scanner gathers the findings of one text.
type scanner struct {
	text   string
	hidden []Finding
	// wording is in the order of the text.
	wording []Finding
	// limit is the offset up to which nothing has been passed over.
	limit int
}

// add notes something hidden.
func (sc *scanner) add(kind Kind, start, end int, says string, instructs bool) {
	if len(sc.hidden) == maxFindings {
		sc.giveUp(start)
		return
	}
	sc.hidden = append(sc.hidden, Finding{kind, start, end, instructs, excerpt(says)})
}

func (sc *scanner) giveUp(at int) { sc.limit = min(sc.limit, at) }

// finish orders the findings, and leaves out wording that lies within something hidden.
func (sc *scanner) finish() []Finding {
	found := slices.Concat(sc.hidden, sc.wording)
	if sc.limit < len(sc.text) {
		found = append(found, Finding{Kind: Unfinished, Start: sc.limit, End: len(sc.text)})
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(a.Start, b.Start) })
	found = slices.CompactFunc(found, func(a, b Finding) bool { a.Says = b.Says; return a == b })
	kept, covered := found[:0], 0
	for _, f := range found {
		if f.Hidden() && f.Instructs {
			covered = max(covered, f.End)
		}
		if f.Hidden() || f.End > covered {
			kept = append(kept, f)
		}
	}
	return kept
}

func excerpt(s string) string {
	s = strings.TrimSpace(s)
	return strings.Join(strings.Fields(strings.ToValidUTF8(s[:min(len(s), maxSays)], "")), " ")
}

// Removed stands where [Strip] took something out.
const Removed = "[fwlog removed hidden text]"

// Strip returns s without those of its findings that are hidden.
func Strip(s string, found []Finding) string {
	var out strings.Builder
	done := 0
	for _, f := range found {
		if !f.Hidden() {
			continue
		}
		if f.Start > done || out.Len() == 0 {
			out.WriteString(s[done:f.Start])
			out.WriteString(Removed)
		}
		done = max(done, f.End)
	}
	if out.Len() == 0 {
		return s
	}
	out.WriteString(s[done:])
	return out.String()
}
