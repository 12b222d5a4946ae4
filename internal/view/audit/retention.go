package audit

import (
	"context"
	"errors"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/log/retention"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/verify"
)

// Retention is what the details of a home's prunes and erasures add to its report.
type Retention struct {
	// Went says where the events of each of the report's prunes went, by its seq.
	Went map[uint64]Went `json:"went,omitempty"`
	// Reasons are those of the report's erasures, by their seq.
	Reasons map[uint64]string `json:"reasons,omitempty"`
	// Unfinished are the erased events whose details are still stored, after a crash.
	Unfinished []uint64 `json:"unfinished,omitempty"`
	// Archived says that the pruned events were read from archives, and StateChecked
	// that they give the state which the home keeps.
	Archived     bool `json:"archived,omitzero"`
	StateChecked bool `json:"state_checked,omitzero"`
}

// Went is the copy that a prune verified.
type Went struct {
	events.Prune
	// ByPolicy is set if no person asked for it.
	ByPolicy bool `json:"by_policy,omitzero"`
}

// retentionTrail holds a log's policies, prunes and erasures, in order.
type retentionTrail []events.Event

func (t *retentionTrail) visit(commit events.Commit, leaves []events.Leaf) {
	if leaves[0].Seq == 0 {
		*t = nil // a check that a prune overtakes begins again
	}
	for i := range leaves {
		if typ := leaves[i].Type; typ == events.TypePolicy || typ == events.TypeErase || typ.Prunes() {
			if ev, err := commit.Records[i].Decode(); err == nil {
				*t = append(*t, ev)
			}
		}
	}
}

// explain adds the trail to the result of a home that has no fault. Nobody signs an
// expiry, so it is a problem unless the policy in force asked for one.
func (r *Result) explain(trail retentionTrail) {
	if len(r.Prunes)+len(r.Erasures) == 0 {
		return
	}
	r.Retention.Went, r.Retention.Reasons = make(map[uint64]Went), make(map[uint64]string)
	var inForce string
	for _, ev := range trail {
		if slices.ContainsFunc(r.BadSignatures, func(bad verify.BadSignature) bool { return bad.Seq == ev.Seq }) {
			continue
		}
		switch d := ev.Detail.(type) {
		case *events.Policy:
			inForce = d.Text
		case *events.Erase:
			r.Retention.Reasons[ev.Seq] = d.Reason
		case *events.Prune:
			r.Retention.Went[ev.Seq] = Went{Prune: *d}
		case *events.Expiry:
			r.Retention.Went[ev.Seq] = Went{events.Prune(*d), true}
		}
		if ev.Type != events.TypeExpiry {
			continue
		}
		if p, err := policy.Parse(inForce); err != nil || !p.Retention().Prunes() {
			r.failf("event %d pruned the log in the policy's name, and the policy then in force has no [retention] that asks for it", ev.Seq)
		}
	}
}

// findUnfinished looks whether the erased details are truly gone.
func (r *Result) findUnfinished(dir home.Dir) error {
	if len(r.Erasures) == 0 {
		return nil
	}
	log, err := store.OpenLog(dir)
	if err != nil {
		return err
	}
	for _, erasure := range r.Erasures {
		for _, seq := range erasure.Events {
			for record, err := range log.Records(max(seq, log.Pruned()), seq+1) {
				if err != nil {
					return store.ReadError(err)
				}
				if record.Detail != nil {
					r.Retention.Unfinished = append(r.Retention.Unfinished, seq)
				}
			}
		}
	}
	return nil
}

// CheckArchives holds the home's pruned events, as the bundles at paths have them,
// against the home. The error says why that could not be done.
func (r *Result) CheckArchives(ctx context.Context, dir home.Dir, paths []string) error {
	if r.Pruned == 0 {
		return store.Unreadable(errors.New("this log was never pruned, so it has no archive; 'fwlog verify FILE' checks a bundle"))
	}
	log, err := store.OpenLog(dir)
	if err != nil {
		return err
	}
	r.Retention.StateChecked, err = retention.CheckArchives(ctx, log, r.Report, paths)
	if _, unreadable := errors.AsType[*store.UnreadableError](err); unreadable || ctx.Err() != nil {
		return err
	}
	if r.Retention.Archived = err == nil; err != nil {
		r.failf("%v", err)
	}
	return nil
}
