// Package audit says what a check of a home, a bundle or a proof comes to. The
// verify command, the doctor and the dashboard all conclude here, so they agree.
package audit

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

// witnessLag is how long after a required cosignature the log may go on, as the
// next one was then still on its way.
const witnessLag = time.Minute

// Demands are what a log is held to, beyond being whole.
type Demands struct {
	// Each of the options' witnesses must have cosigned the log.
	verify.Options
	// WitnessAfter, if set, is the earliest time at which they may have.
	WitnessAfter time.Time
	// Strict allows no gap, no event that awaits a cosignature, and no proof that
	// rests on the log key alone.
	Strict bool
	// OnlyNew lets the check of a home trust what has been checked before; see [ledger.Recheck].
	OnlyNew bool
}

// A Result is what a check found. It is the JSON form of the verify command.
type Result struct {
	// OK says that there is no problem, and that a file is not Untrusted.
	OK bool `json:"ok"`
	// Problems are the reasons why the log is not sound.
	Problems []string      `json:"problems"`
	Fault    *verify.Fault `json:"fault,omitzero"`
	// Pinned says that the log was held against a key from elsewhere.
	Pinned bool `json:"pinned"`
	// Anchors counts the saved heads that it passed through.
	Anchors int `json:"anchors,omitzero"`
	verify.Report
	Retention Retention `json:"retention,omitzero"`
	// Unwritten says that calls were answered on a full disk, and that neither they
	// nor their gap are in the log yet.
	Unwritten    bool                 `json:"unwritten,omitzero"`
	Cosignatures []verify.Cosignature `json:"cosignatures"`
	// Bundle is set for a sound bundle, and Event for a sound proof.
	Bundle *Bundle      `json:"bundle,omitzero"`
	Event  *events.Leaf `json:"event,omitzero"`
	// Unvouched marks a copy or a proof whose last head is neither a given anchor nor
	// cosigned by a given witness. A thief of the log key could have made it.
	Unvouched bool `json:"unvouched,omitzero"`

	// Trusted is the part of a home that was not read again.
	Trusted ledger.Trusted `json:"-"`
	// Copies are the remotes that were read, and agree with the log.
	Copies []Copy `json:"-"`
	// Untrusted marks an intact file that is tied to no trusted key, or that needs to
	// be vouched for and is not.
	Untrusted bool `json:"-"`
	// Advice names the next step, if there is one.
	Advice string `json:"-"`
}

// newResult returns an error if err says that the check could not be made.
func newResult(report verify.Report, err error, demands Demands) (*Result, error) {
	fault, isFault := errors.AsType[*verify.Fault](err)
	if err != nil && !isFault {
		return nil, store.Unreadable(fmt.Errorf("could not verify: %w", err))
	}
	r := &Result{OK: true, Report: report, Fault: fault, Pinned: demands.Key != ""}
	if isFault {
		r.failf("%v", fault)
	} else {
		r.Anchors = len(demands.Anchors)
	}
	return r, nil
}

func (r *Result) failf(format string, args ...any) {
	r.OK, r.Problems = false, append(r.Problems, fmt.Sprintf(format, args...))
}

// IsCopy reports whether the file was a bundle without a manifest.
func (r *Result) IsCopy() bool { return r.Bundle != nil && r.Bundle.Copy }

// Err returns the first problem as an error, which is the fault if there is one.
func (r *Result) Err() error {
	switch {
	case r.Fault != nil:
		return r.Fault
	case len(r.Problems) > 0:
		return errors.New(r.Problems[0])
	}
	return nil
}

// weigh holds what the check saw against the demands.
func (r *Result) weigh(demands Demands) {
	if r.Fault == nil {
		for _, w := range demands.Witnesses {
			r.requireCosignature(w, demands)
		}
	}
	for _, bad := range r.BadSignatures {
		r.failf("event %d (%s) has no good signature of the approver, and counts for nothing: %s", bad.Seq, bad.Type, bad.Reason)
	}
	if !demands.Strict {
		return
	}
	if len(r.Gaps) > 0 {
		r.failf("the log has %s, and --strict allows none", term.Count(len(r.Gaps), "gap"))
	}
	if r.Unwritten {
		r.failf("events are missing from the log's end, and --strict allows no gap")
	}
}

func (r *Result) requireCosignature(w *verify.Witness, demands Demands) {
	var latest verify.Cosignature
	for _, c := range r.Cosignatures {
		if c.By(w) && cmp.Or(cmp.Compare(c.Size, latest.Size), c.Time.Compare(latest.Time)) > 0 {
			latest = c
		}
	}
	switch {
	case latest.Size == 0:
		r.failf("there is no good cosignature under the key given for %s", w.Name())
	case latest.Size < r.Size && (demands.Strict || r.LastTime.Sub(latest.Time) > witnessLag):
		r.failf("%s has not cosigned events %d-%d", w.Name(), latest.Size, r.Size-1)
	case latest.Time.Before(demands.WitnessAfter.Truncate(time.Second)): // a witness counts in seconds
		r.failf("%s last cosigned at %s, which is before %s: the log may have been rolled back, or have gone on since",
			w.Name(), latest.Time.Local().Format(time.RFC3339), demands.WitnessAfter.Local().Format(time.RFC3339))
	default:
		return
	}
	r.Advice = "on the log's machine, 'fwlog witness sync' asks for a cosignature of the latest head"
}
