package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fwlog/fwlog/internal/log/sequencer"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

// UnwrittenFact explains [Result.Unwritten].
const UnwrittenFact = "calls were answered while the disk was full; given room, the daemon records them or their gap"

// smallLog is a number of events that are checked in a moment, so nothing need be trusted.
const smallLog = 10_000

// Home checks a home's log, also against every head that a witness has cosigned. It
// changes nothing, and needs no daemon and no network.
func Home(ctx context.Context, dir home.Dir, demands Demands) (*Result, error) {
	records := witness.HomeRecords(dir)
	cosignatures := witness.Cosignatures(records)
	opts := demands.Options
	opts.Anchors = slices.Clone(opts.Anchors)
	for _, cosignature := range cosignatures {
		opts.Anchors = append(opts.Anchors, cosignature.Anchor())
	}
	var (
		report  verify.Report
		trusted ledger.Trusted
		err     error
	)
	if demands.OnlyNew && ledger.ExpectedSize(string(dir)) > smallLog {
		report, trusted, err = ledger.Recheck(ctx, string(dir), opts)
	} else {
		report, err = ledger.Verify(ctx, string(dir), opts)
	}
	if errors.Is(err, ledger.ErrNoLog) {
		return nil, store.NoLog(dir)
	}
	r, err := newResult(report, err, demands)
	if err != nil {
		return nil, err
	}
	if IsDamage(r.Err()) {
		r.Advice = "if the daemon refuses this log, 'fwlog log recover' keeps its files as evidence and carries on in a successor;\n" +
			"with a remote copy or a backup, first try 'fwlog remote restore' or 'fwlog log restore'"
	}
	if r.Trusted = trusted; r.Fault == nil {
		if err := r.explainRetention(dir); err != nil {
			return nil, err
		}
	}
	r.Cosignatures, r.Unwritten = cosignatures, sequencer.Unwritten(dir)
	for _, record := range records {
		if record.Diverged != "" {
			r.failf("witness %s: %s", record.URL, record.Diverged)
		}
	}
	r.weigh(demands)
	return r, nil
}

// IsDamage reports whether err says that a log's files are damaged, which is what
// recovery is for. Another log than the one asked for is not a damaged one.
func IsDamage(err error) bool {
	if fault, ok := errors.AsType[*verify.Fault](err); ok {
		return fault.Kind != verify.WrongKey
	}
	_, damaged := errors.AsType[*ledger.DamageError](err)
	return damaged
}

// DescribeTrusted says what the check did not read again, if anything.
func (r *Result) DescribeTrusted() string {
	if r.Trusted.Size == 0 {
		return ""
	}
	return fmt.Sprintf("it read %s, and trusted the daemon's checks of the others, made since %s, as their files' sizes and times are the same",
		term.Count(r.Size-r.Trusted.Size, "new event"), r.Trusted.Since.Local().Format(time.DateOnly))
}
