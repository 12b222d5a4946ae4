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

// A Bundle is what a bundle says of itself.
type Bundle struct {
	Exported  time.Time        `json:"exported"`
	Selection events.Selection `json:"selection"`
	Copy      bool             `json:"copy"`
}

// ErrProofAnchored refuses to hold a proof against saved heads.
var ErrProofAnchored = errors.New("a proof holds one head, and cannot be held against others; check it with --key")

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
		r.OK, r.Untrusted = false, true
		r.Advice = "pass --key with what 'fwlog log key' printed on that machine"
	}
	r.weigh(demands)
	return r, nil
}

func checkBundle(ctx context.Context, in io.Reader, demands Demands) (*Result, error) {
	report, err := verify.Bundle(ctx, in, demands.Options)
	if errors.Is(err, verify.ErrAnchorSkipped) {
		err = fmt.Errorf("%w; export the whole log, or the range again with --anchor", err)
	}
	r, err := newResult(report.Report, err, demands)
	if err == nil && r.Fault == nil {
		r.Bundle, r.Cosignatures = &Bundle{report.Exported, report.Selection, report.Copy}, report.Cosignatures
	}
	return r, err
}

func checkProof(in io.Reader, demands Demands) (*Result, error) {
	if len(demands.Anchors) > 0 {
		return nil, ErrProofAnchored
	}
	proved, err := verify.Proof(in, demands.Key)
	report := verify.Report{Origin: proved.Head.Origin, Key: demands.Key, Head: string(proved.Head.Note), Size: proved.Head.Size}
	r, err := newResult(report, err, demands)
	if err != nil || r.Fault != nil {
		return r, err
	}
	r.Event = &proved.Leaf
	for _, w := range demands.Witnesses {
		if cosignature, err := w.Open(proved.Note); err == nil {
			r.Cosignatures = append(r.Cosignatures, cosignature)
		}
	}
	return r, nil
}
