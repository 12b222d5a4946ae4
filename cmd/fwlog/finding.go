package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/verify"
)

// A finding puts the result of a check into words.
type finding struct {
	*audit.Result
	// required are the witnesses whose keys the person gave.
	required []*verify.Witness
}

// A fact is one labelled line of a finding.
type fact struct {
	label, text string
	style       term.Style
}

func (f finding) print(w io.Writer, screen term.Screen) {
	for _, problem := range f.Problems {
		fmt.Fprintf(w, "%s %s\n", screen.Paint(term.Red, "FAILED:"), term.Escape(problem))
	}
	if f.OK {
		fmt.Fprintf(w, "%s %s\n", screen.Paint(term.Green, "ok:"), f.headline())
	} else if len(f.Problems) == 0 {
		fmt.Fprintf(w, "%s %s, %s\n", screen.Paint(term.Yellow, "UNTRUSTED:"), f.headline(), f.doubt())
	}
	for _, fact := range slices.Concat(f.reportFacts(), f.retentionFacts(), f.fileFacts(), f.offsiteFacts()) {
		fmt.Fprintf(w, "  %s %s\n", screen.Paint(term.Dim, term.Pad(fact.label, len("successor"))), screen.Paint(fact.style, term.Escape(fact.text)))
	}
}

func (f finding) headline() string {
	if f.Event != nil {
		return fmt.Sprintf("event %d is among the log's first %s", f.Event.Seq, term.Count(f.Size, "event"))
	}
	line := term.Count(f.Size-f.Skipped, "event") + " verified"
	if f.Retention.Archived {
		line = term.Count(f.Size, "event") + " verified"
	} else if f.Skipped > 0 {
		line += " of " + term.Number(f.Size)
	}
	if f.Withheld > 0 {
		line += fmt.Sprintf(", %s without details", term.Number(f.Withheld))
	}
	if len(f.Gaps) > 0 {
		line += ", with " + term.Count(len(f.Gaps), "gap")
	}
	return line
}

// doubt says why an intact file does not pass.
func (f finding) doubt() string {
	switch {
	case f.lacksKey():
		return "under a key that nothing vouches for"
	case f.IsCopy():
		return "in a copy whose end nothing vouches for"
	}
	return "under a head that nothing vouches for"
}

func (f finding) lacksKey() bool { return f.Untrusted && !f.Pinned && f.Anchors == 0 }

func (f finding) reportFacts() []fact {
	var facts []fact
	add := func(label string, style term.Style, format string, args ...any) {
		facts = append(facts, fact{label, fmt.Sprintf(format, args...), style})
	}
	if f.Origin != "" {
		add("log", term.Plain, "%s", f.Origin)
	}
	if f.Fault == nil {
		add("key", term.Plain, "%s", f.keyFact())
	}
	if f.Fault == nil && f.Event == nil {
		add("sealed", term.Plain, "%s", f.sealFact())
	}
	if f.Anchors > 0 {
		add("anchors", term.Plain, "it passed through %s", term.Count(f.Anchors, "saved head"))
	}
	if before := f.Predecessor; before != nil {
		old := "a log whose key is not known"
		if len(before.Keys) > 0 {
			old = before.Keys[len(before.Keys)-1]
		}
		add("successor", term.Yellow, "begun after the damage or loss of %s", old)
	}
	for _, gap := range f.Gaps {
		lost := "an unknown number of events"
		if gap.Lost > 0 {
			lost = term.Count(gap.Lost, "event")
		}
		add("gap", term.Yellow, "event %d: %s lost between %s and %s", gap.Seq, lost, exactTime(gap.From), exactTime(gap.To))
	}
	if f.Unwritten {
		add("gap", term.Yellow, "%s", audit.UnwrittenFact)
	}
	for _, reset := range f.Resets {
		add("reset", term.Yellow, "event %d: the approver's key was reset, without its passphrase, at %s", reset.Seq, exactTime(reset.Time))
	}
	for _, torn := range f.TornWrites {
		add("torn", term.Plain, "event %d: a write that was never acknowledged was set aside at %s", torn.Seq, exactTime(torn.Time))
	}
	return facts
}

func (f finding) fileFacts() []fact {
	switch leaf := f.Event; {
	case f.IsCopy():
		return f.copyFacts()
	case f.Bundle != nil:
		return []fact{{"bundle", describeSelection(f.Bundle.Selection, f.Size) + ", exported " + exactTime(f.Bundle.Exported), term.Plain}}
	case leaf != nil:
		words := strings.Fields(fmt.Sprint(leaf.Type, " ", leaf.Tool, " ", leaf.Verdict, " ", strings.Join(leaf.Rules, ",")))
		if leaf.Session != "" {
			words = append(words, "in session", leaf.Session)
		}
		facts := []fact{{"event", strings.Join(words, " ") + " at " + exactTime(leaf.Time), term.Plain}}
		if f.Unvouched {
			facts = append(facts, fact{"head", "rests on the log key alone, so a thief of that key could have made this proof; see --strict", term.Yellow})
		}
		return facts
	}
	return nil
}

// copyFacts give only what was found in a copy, since nobody signs its first line.
func (f finding) copyFacts() []fact {
	selection, lacking := f.Bundle.Selection, f.Bundle.Lacking
	if lacking > 0 {
		selection.Session = ""
	}
	facts := []fact{{"copy", describeSelection(selection, f.Size), term.Plain}}
	if lacking > 0 {
		facts = append(facts, fact{"details", term.Number(lacking) + " missing, withheld from the cluster or taken out since", term.Yellow})
	}
	if f.Skipped > 0 {
		facts = append(facts, fact{"skipped", term.Count(f.Skipped, "event") + ", by its writer or by anyone since; a gap or a reset among them would not show", term.Yellow})
	}
	if f.Unvouched {
		return append(facts, fact{"end", "anyone could have cut it, and a thief of the log key could have written what follows the last seal or saved head", term.Yellow})
	}
	return append(facts, fact{"end", "is vouched for; the log may have gone on since", term.Plain})
}

func (f finding) offsiteFacts() (facts []fact) {
	if f.Fault != nil {
		return nil
	}
	for _, c := range f.Cosignatures {
		name, _, _ := strings.Cut(c.Key, "+")
		text := fmt.Sprintf("%s cosigned events 0-%d at %s", name, c.Size-1, exactTime(c.Time))
		if f.Bundle != nil && !slices.ContainsFunc(f.required, c.By) {
			text += ", under a key that only the bundle vouches for; see --witness"
		}
		facts = append(facts, fact{"witness", text, term.Plain})
	}
	for _, c := range f.Copies {
		facts = append(facts, fact{"remote", fmt.Sprintf("%s holds events 0-%d as they are here", c.Name, c.Size-1), term.Plain})
	}
	return facts
}

func (f finding) keyFact() string {
	switch {
	case f.Pinned:
		return "is the one given"
	case f.Anchors > 0:
		return "is the one that signed the saved heads"
	case f.Event != nil:
		return "was not given, so the head's signature is not checked"
	case f.lacksKey():
		return f.Key
	}
	return "is the log's own; pass --key with one kept elsewhere to rule out a replaced log"
}

func (f finding) sealFact() string {
	switch {
	case f.Sealed == 0 && f.IsCopy():
		return "nothing in this copy"
	case f.Sealed == 0:
		return "nothing yet: the first seal comes when a session ends or the daemon stops"
	}
	text := fmt.Sprintf("until %s, by the seal at event %d", exactTime(f.SealedUntil), f.Sealed)
	if later := f.Size - f.Sealed - 1; later > 0 {
		text += fmt.Sprintf("; not yet sealed: %s after it", term.Count(later, "event"))
	}
	return text
}

func describeSelection(s events.Selection, size uint64) string {
	before := cmp.Or(s.Before, size)
	text := fmt.Sprintf("events %d-%d", s.From, before-1)
	switch {
	case s.From >= before:
		text = "an empty range"
	case s.From == 0 && before == size:
		text = "the whole log"
	}
	switch {
	case s.WithholdDetails:
		text += ", without details"
	case s.Session != "":
		text += ", with every detail of the session " + s.Session + " and none of another's"
	}
	return text
}

func exactTime(t time.Time) string { return t.Local().Format(time.RFC3339) }
