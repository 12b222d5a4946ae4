package retention

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/signer"
)

// An Erasure is the event that erases some details, and what a person should know of it.
type Erasure struct {
	Draft events.Draft
	// Events are the events as they are now.
	Events []events.Event
	// Stays are the paths and hosts that the state needs of them, and that remain.
	Stays []string
	// Copies are the places beyond the log that are known to hold the details, or may.
	Copies []string
}

// PlanErasure changes nothing. seqs must be in order, and each there once.
func (h Home) PlanErasure(seqs []uint64, reason string) (*Erasure, error) {
	standIns, err := h.Log.PlanErasure(seqs)
	if err != nil {
		return nil, err
	}
	e := new(Erasure)
	if e.Draft, err = events.NewDraft(events.Leaf{Erases: seqs}, &events.Erase{Reason: reason, StandIns: standIns}); errors.Is(err, events.ErrTooLarge) {
		return nil, errors.New("what the state needs of these events does not fit one event; erase fewer at a time")
	} else if err != nil {
		return nil, err
	}
	if e.Events, err = eventsAt(h.Log, seqs); err != nil {
		return nil, err
	}
	for i, ev := range e.Events {
		left, err := standIns[i].For(ev.Leaf)
		if err != nil {
			return nil, err
		}
		e.Stays = append(e.Stays, namesIn(left.Detail)...)
		for _, mark := range standIns[i].Marks() {
			e.Stays = append(e.Stays, mark.Path)
		}
	}
	e.Stays = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(e.Stays))), func(name string) bool { return name == "" })
	e.Copies = h.copiesOf(e.Events)
	return e, nil
}

func eventsAt(log *ledger.Reader, seqs []uint64) (found []events.Event, err error) {
	for _, seq := range seqs {
		for ev, err := range log.Events(seq, seq+1) {
			if err != nil {
				return nil, err
			}
			found = append(found, ev)
		}
	}
	return found, nil
}

// namesIn returns the paths and hosts in a stand-in, apart from its marks.
func namesIn(standIn events.Detail) (names []string) {
	switch d := standIn.(type) {
	case *events.Decision:
		names = append(names, d.Dir)
		for _, e := range d.Effects {
			names = append(append(names, e.Path, e.Host), e.Listed...)
		}
		for _, spend := range d.IfRun.Spend {
			names = append(names, spend.To)
		}
	case *events.Result:
		names = append(slices.Clone(d.Decoys), d.Page)
	case *events.Prompt:
		names = d.Scope.Paths
	}
	return names
}

func (h Home) copiesOf(erased []events.Event) (copies []string) {
	for _, name := range slices.Sorted(maps.Keys(h.State.Offsite.Remotes)) {
		r := h.State.Offsite.Remotes[name]
		if r.WithholdDetails || r.Removed != 0 && r.Removed < erased[0].Seq {
			continue
		}
		// The daemon may be sending them at this moment, and a removed remote leaves no progress.
		holds := "may hold"
		if remote.SavedProgress(h.Dir, r, h.State.Key()).Copied > erased[0].Seq {
			holds = "holds"
		}
		copies = append(copies, fmt.Sprintf("the remote %s %s them", name, holds))
	}
	for _, ev := range erased {
		if d, ok := ev.Detail.(*events.Decision); ok && d.Review {
			copies = append(copies, fmt.Sprintf("the team's reviewers may have been sent a preview of event %d", ev.Seq))
		}
		if session := h.State.Session(ev.Session); session != nil && session.Transcript != "" {
			if line := "the agent's own transcript may hold the text: " + session.Transcript; !slices.Contains(copies, line) {
				copies = append(copies, line)
			}
		}
	}
	for _, folder := range []string{"evidence", "torn"} {
		if entries, _ := os.ReadDir(h.Dir.Path(folder)); len(entries) > 0 {
			copies = append(copies, "the evidence in "+h.Dir.Path(folder)+", which fwlog never changes, may hold the text")
		}
	}
	return append(copies, "any export, backup or feed that was made since may hold them; fwlog keeps no list of those")
}

// RemoveFiles deletes what a home keeps of events beside its log: the previews of
// held calls, and the saved copies of the files that calls changed.
func RemoveFiles(dir home.Dir, key signer.DigestKey, log *ledger.Reader, seqs []uint64) error {
	erased, err := eventsAt(log, seqs)
	if err != nil {
		return err
	}
	previews, copies := queue.NewStore(dir, key), saved.Open(dir, key)
	for _, ev := range erased {
		if d, ok := ev.Detail.(*events.Decision); ok {
			if err := previews.Remove(ev.Session, d.Action); err != nil {
				return err
			}
			if err := copies.Remove(d.Saved.List); err != nil {
				return err
			}
		}
	}
	return nil
}
