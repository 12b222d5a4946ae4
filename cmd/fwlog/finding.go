package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/verify"
)

// A finding is the result of `log verify`, whatever it was asked to check.
type finding struct {
	// OK says that there is no problem, and that a file is tied to a trusted key.
	OK bool `json:"ok"`
	// Problems are the reasons why the exit status is 1.
	Problems []string      `json:"problems"`
	Fault    *verify.Fault `json:"fault,omitzero"`
	// Pinned says that the log was held against a key from the command line.
	Pinned bool `json:"pinned"`
	// Anchors counts the saved heads that it passed through.
	Anchors int `json:"anchors,omitzero"`
	verify.Report
	// Unwritten says that calls were answered on a full disk, and that neither they
	// nor their gap are in the log yet.
	Unwritten    bool                 `json:"unwritten,omitzero"`
	Cosignatures []verify.Cosignature `json:"cosignatures"`
	// Bundle is set for a sound bundle, and Event for a sound proof.
	Bundle *bundleFacts `json:"bundle,omitzero"`
	Event  *events.Leaf `json:"event,omitzero"`

	// facts follow the report's own lines.
	facts []fact
	// untrusted marks a file that nothing ties to a trusted key.
	untrusted bool
	advice    string
}

type bundleFacts struct {
	Exported  time.Time        `json:"exported"`
	Selection events.Selection `json:"selection"`
	Copy      bool             `json:"copy"`
}

const unwrittenFact = "calls were answered while the disk was full; given room, the daemon records them or their gap"

// A fact is one labelled line of a finding.
type fact struct {
	label, text string
	style       term.Style
}

// newFinding returns an error if err says that the check could not be made.
func newFinding(report verify.Report, err error, opts verify.Options) (*finding, error) {
	fault, isFault := errors.AsType[*verify.Fault](err)
	if err != nil && !isFault {
		return nil, withCode(exitUnchecked, fmt.Errorf("could not verify: %w", err))
	}
	return &finding{Report: report, Fault: fault, Pinned: opts.Key != ""}, nil
}

func (f *finding) isCopy() bool { return f.Bundle != nil && f.Bundle.Copy }

func (f *finding) judge(strict bool) {
	if f.Fault != nil {
		f.Problems = append([]string{f.Fault.Error()}, f.Problems...)
	}
	for _, bad := range f.BadSignatures {
		f.Problems = append(f.Problems, fmt.Sprintf("event %d (%s) has no good signature of the approver, and counts for nothing: %s", bad.Seq, bad.Type, bad.Reason))
	}
	if strict && len(f.Gaps) > 0 {
		f.Problems = append(f.Problems, fmt.Sprintf("the log has %s, and --strict allows none", term.Count(len(f.Gaps), "gap")))
	}
	if strict && f.Unwritten {
		f.Problems = append(f.Problems, "events are missing from the log's end, and --strict allows no gap")
	}
	if strict && f.isCopy() {
		f.Problems = append(f.Problems, "this is a copy, which cannot show where the log ends, and --strict takes only a home's own export")
	}
	f.OK = len(f.Problems) == 0 && !f.untrusted
}

func (f *finding) print(w io.Writer, screen term.Screen) {
	for _, problem := range f.Problems {
		fmt.Fprintf(w, "%s %s\n", screen.Paint(term.Red, "FAILED:"), term.Escape(problem))
	}
	if f.OK {
		fmt.Fprintf(w, "%s %s\n", screen.Paint(term.Green, "ok:"), f.headline())
	} else if len(f.Problems) == 0 {
		fmt.Fprintf(w, "%s %s, under a key that nothing vouches for\n", screen.Paint(term.Yellow, "UNTRUSTED:"), f.headline())
	}
	for _, fact := range append(f.reportFacts(), f.facts...) {
		fmt.Fprintf(w, "  %s %s\n", screen.Paint(term.Dim, term.Pad(fact.label, len("successor"))), screen.Paint(fact.style, term.Escape(fact.text)))
	}
}

func (f *finding) headline() string {
	if f.Event != nil {
		return fmt.Sprintf("event %d is among the log's first %s", f.Event.Seq, term.Count(f.Size, "event"))
	}
	line := term.Count(f.Size-f.Skipped, "event") + " verified"
	if f.Skipped > 0 {
		line += " of " + term.Number(f.Size)
	}
	if f.Withheld > 0 {
		line += fmt.Sprintf(", %s without details", term.Number(f.Withheld))
	}
	if len(f.Gaps) > 0 {
		line += ", with " + term.Count(len(f.Gaps), "gap")
	}
	if f.isCopy() {
		line += ", in a copy that is proved only up to its last seal"
	}
	return line
}

func (f *finding) reportFacts() []fact {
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
		add("gap", term.Yellow, "%s", unwrittenFact)
	}
	for _, reset := range f.Resets {
		add("reset", term.Yellow, "event %d: the approver's key was reset, without its passphrase, at %s", reset.Seq, exactTime(reset.Time))
	}
	for _, torn := range f.TornWrites {
		add("torn", term.Plain, "event %d: a write that was never acknowledged was set aside at %s", torn.Seq, exactTime(torn.Time))
	}
	return facts
}

func (f *finding) keyFact() string {
	switch {
	case f.Pinned:
		return "is the one given"
	case f.Anchors > 0:
		return "is the one that signed the saved heads"
	case f.Event != nil:
		return "was not given, so the head's signature is not checked"
	case f.untrusted:
		return f.Key
	}
	return "is the log's own; pass --key with one kept elsewhere to rule out a replaced log"
}

func (f *finding) sealFact() string {
	if f.Sealed == 0 {
		return "nothing yet: the first seal comes when a session ends or the daemon stops"
	}
	text := fmt.Sprintf("until %s, by the seal at event %d", exactTime(f.SealedUntil), f.Sealed)
	if later := f.Size - f.Sealed - 1; later > 0 {
		text += fmt.Sprintf("; not yet sealed: %s after it", term.Count(later, "event"))
	}
	return text
}

func exactTime(t time.Time) string { return t.Local().Format(time.RFC3339) }
