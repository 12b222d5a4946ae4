package audit

import (
	"context"
	"errors"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/log/retention"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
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

// explainRetention adds what the details say to the result of a home that has no fault.
func (r *Result) explainRetention(dir home.Dir) error {
	if len(r.Prunes)+len(r.Erasures) == 0 {
		return nil
	}
	log, err := store.OpenLog(dir)
	if err != nil {
		return err
	}
	r.Retention.Went, r.Retention.Reasons = make(map[uint64]Went), make(map[uint64]string)
	details, err := r.retentionDetails(log)
	if err != nil {
		return store.ReadError(err)
	}
	for _, erasure := range r.Erasures {
		if d, ok := details[erasure.Seq].(*events.Erase); ok {
			r.Retention.Reasons[erasure.Seq] = d.Reason
		}
	}
	for _, prune := range r.Prunes {
		switch d := details[prune.Seq].(type) {
		case *events.Prune:
			r.Retention.Went[prune.Seq] = Went{Prune: *d}
		case *events.Expiry:
			r.Retention.Went[prune.Seq] = Went{events.Prune(*d), true}
			// Nobody signs an expiry.
			if inForce, ok := details[prune.Policy].(*events.Policy); !ok || !asksToPrune(inForce) {
				r.failf("event %d pruned the log in the policy's name, and the policy then in force has no [retention] that asks for it", prune.Seq)
			}
		}
	}
	return r.findUnfinished(log)
}

func asksToPrune(applied *events.Policy) bool {
	p, err := policy.Parse(applied.Text)
	return err == nil && p.Retention().Prunes()
}

// retentionDetails returns those of the erasures, the prunes and their policies, by seq.
func (r *Result) retentionDetails(log *ledger.Reader) (map[uint64]events.Detail, error) {
	details := make(map[uint64]events.Detail)
	for _, prune := range r.Prunes {
		details[prune.Seq], details[prune.Policy] = nil, nil
	}
	for _, erasure := range r.Erasures {
		details[erasure.Seq] = nil
	}
	for seq := range details {
		for ev, err := range log.Events(max(seq, log.Pruned()), seq+1) {
			if err != nil {
				return nil, err
			}
			details[seq] = ev.Detail
		}
	}
	kept, err := log.Kept()
	for _, commit := range kept {
		for _, record := range commit.Records {
			if ev, err := record.Decode(); err == nil {
				details[ev.Seq] = ev.Detail
			}
		}
	}
	return details, err
}

// findUnfinished looks whether the erased details are truly gone. No checkpoint
// passes an erasure before they are.
func (r *Result) findUnfinished(log *ledger.Reader) error {
	for _, erasure := range r.Erasures {
		if erasure.Seq < r.Trusted.Size {
			continue
		}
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
