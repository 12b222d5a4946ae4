package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/bundle"
	"github.com/fwlog/fwlog/verify"
)

// A Bundle is what a bundle holds, beside its log.
type Bundle struct {
	Exported  time.Time        `json:"exported"`
	Selection events.Selection `json:"selection"`
	Copy      bool             `json:"copy"`
	// Vouched and Lacking are those of a [verify.BundleReport].
	Vouched uint64 `json:"vouched,omitzero"`
	Lacking uint64 `json:"lacking,omitzero"`
}

// File checks a bundle or a proof, whichever in holds.
func File(ctx context.Context, in io.Reader, demands Demands) (r *Result, err error) {
	text := bundle.Text(in)
	const roomForSpace = 16
	start, _ := text.Peek(len(verify.ProofPrefix) + roomForSpace) // the check meets any error again
	if strings.HasPrefix(strings.TrimSpace(string(start)), verify.ProofPrefix) {
		r, err = checkProof(text, demands)
	} else {
		r, err = checkBundle(ctx, text, demands)
	}
	if err != nil {
		return nil, err
	}
	if r.Fault == nil && demands.Key == "" && len(demands.Anchors) == 0 {
		r.distrust("pass --key with what 'fwlog log key' printed on that machine")
	}
	r.weigh(demands)
	return r, nil
}

// distrust keeps an intact file from passing, and adds to the advice.
func (r *Result) distrust(advice string) {
	r.OK, r.Untrusted, r.Advice = false, true, strings.TrimSpace(r.Advice+"\n"+advice)
}

func checkBundle(ctx context.Context, in io.Reader, demands Demands) (*Result, error) {
	report, err := verify.Bundle(ctx, in, demands.Options)
	if errors.Is(err, verify.ErrAnchorSkipped) {
		err = fmt.Errorf("%w; export the whole log, or the range again with --anchor", err)
	}
	r, err := newResult(report.Report, err, demands)
	if err != nil || r.Fault != nil {
		return r, err
	}
	r.Bundle = &Bundle{report.Exported, report.Selection, report.Copy, report.Vouched, report.Lacking}
	if r.Cosignatures, r.Unvouched = report.Cosignatures, report.Unvouched(); r.Unvouched {
		r.distrust("pass --anchor with the file that 'fwlog fleet export' wrote beside the copy, or --witness if one cosigned its last head")
	}
	return r, nil
}

func checkProof(in io.Reader, demands Demands) (*Result, error) {
	proved, err := verify.Proof(in, demands.Key)
	anchored := false
	if err == nil {
		anchored, err = proved.Anchored(demands.Anchors)
	}
	report := verify.Report{Origin: proved.Head.Origin, Key: demands.Key, Head: string(proved.Head.Note), Size: proved.Head.Size}
	r, err := newResult(report, err, demands)
	if err != nil || r.Fault != nil {
		return r, err
	}
	if r.Event, r.Anchors = &proved.Leaf, 0; anchored {
		r.Anchors = 1
	}
	for _, w := range demands.Witnesses {
		if cosignature, err := w.Open(proved.Note); err == nil {
			r.Cosignatures = append(r.Cosignatures, cosignature)
		}
	}
	r.Unvouched = !anchored && len(r.Cosignatures) == 0
	if r.Unvouched && (demands.Strict || len(demands.Anchors) > 0) {
		r.distrust("pass --witness, or an --anchor that holds the proof's head; 'fwlog log prove --anchor FILE' leads a proof to a saved head")
	}
	return r, nil
}
