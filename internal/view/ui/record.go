package ui

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/internal/view/query"
)

// trust is what bears on whether the record can be believed, beside the verdict.
type trust struct {
	// Seal is the latest seal, and Unsealed counts the events after it.
	Seal     *events.Leaf
	Unsealed uint64
	Gaps     int
	Doubts   []doubt
	Copies   []Copy
}

// A doubt is something that an intact log admits to.
type doubt struct {
	Seq        uint64
	Kind, Text string
}

func doubts(x *query.Index, checked *audit.Result, copies []Copy) []doubt {
	var all []doubt
	if checked != nil && checked.Unwritten {
		all = append(all, doubt{x.State.Size - 1, "Not yet written", audit.UnwrittenFact})
	}
	if later := x.State.Unknown; !later.IsZero() {
		all = append(all, doubt{later.Seq, "Later version", "this version cannot tell what this event does to the state; upgrade fwlog"})
	}
	if x.State.IsSuccessor() {
		all = append(all, doubt{0, "Successor", "this log carries on from one that was damaged or lost"})
	}
	for _, gap := range x.State.Gaps {
		all = append(all, doubt{gap.Seq, "Gap", query.DescribeGap(gap.Gap)})
	}
	for _, reset := range x.State.Resets {
		all = append(all, doubt{reset.Seq, "Approver reset", "the approver's key was replaced without the old passphrase"})
	}
	for _, seq := range x.Void {
		all = append(all, doubt{seq, "Bad signature", "this event lacks a good signature of the approver's, and has no effect"})
	}
	for _, c := range copies {
		if c.Fault {
			all = append(all, doubt{x.State.Size - 1, "Copy disagrees", c.Name + ": " + c.Problem})
		}
	}
	slices.SortFunc(all, func(a, b doubt) int { return cmp.Compare(b.Seq, a.Seq) })
	return all
}

func newTrust(m *machine, x *query.Index, now status) trust {
	t := trust{Unsealed: x.State.Size, Gaps: len(x.State.Gaps), Copies: m.Copies(&x.State)}
	t.Doubts = doubts(x, now.Result, t.Copies)
	if seal := x.Seal; seal.Seal != nil {
		t.Seal, t.Unsealed = &seal, x.State.Size-seal.Seq-1
	}
	return t
}

type recordView struct {
	Genesis events.Leaf
	Head    string
	// Verify repeats the check in a terminal.
	Verify, Recover, AddRemote string
	// Machine and Sessions are set for a log of a fleet.
	Machine  *machineLine
	Sessions []sessionLine
}

func (s *Server) record(_ *http.Request, f *frame) (view, error) {
	v := &recordView{
		Head:   string(f.Log.Head().Note),
		Verify: s.command("verify"), Recover: s.command("log", "recover"), AddRemote: s.command("remote", "add", "URL"),
	}
	if s.opts.Bundle != "" {
		v.Verify = query.Command("", "verify", s.opts.Bundle, "--key", "VKEY")
	}
	if s.fleet != nil {
		f.Title, f.Section = f.Log.Name, "machines"
		v.Verify, v.Machine = s.command("fleet", "verify"), f.Fleet.byID[f.Log.ID]
		v.Sessions = f.latestSessions([]*machine{f.Log})
	}
	f.Log.read(func(x *query.Index) { v.Genesis = x.Genesis })
	return v, nil
}
