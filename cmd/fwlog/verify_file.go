package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/bundle"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/verify"
)

// verifyFile checks a bundle or a proof.
func (a *app) verifyFile(ctx context.Context, path string, opts verify.Options, required []*verify.Witness) (found *finding, err error) {
	in, err := a.openInput(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	progress := term.NewProgress(a.stderr, "verifying")
	defer progress.Clear()
	opts.Progress = func(size uint64) { progress.Update(size, 0) }

	text := bundle.Text(in)
	const roomForSpace = 16
	start, _ := text.Peek(len(verify.ProofPrefix) + roomForSpace) // the check meets any error again
	if strings.HasPrefix(strings.TrimSpace(string(start)), verify.ProofPrefix) {
		found, err = verifyProof(text, opts, required)
	} else {
		found, err = verifyBundle(ctx, text, opts)
	}
	if err == nil && found.Fault == nil && opts.Key == "" && len(opts.Anchors) == 0 {
		found.untrusted = true
		found.advice = "pass --key with what 'fwlog log key' printed on that machine"
	}
	return found, err
}

func verifyBundle(ctx context.Context, r io.Reader, opts verify.Options) (*finding, error) {
	report, err := verify.Bundle(ctx, r, opts)
	if errors.Is(err, verify.ErrAnchorSkipped) {
		err = fmt.Errorf("%w; export the whole log, or the range again with --anchor", err)
	}
	found, err := newFinding(report.Report, err, opts)
	if err != nil || found.Fault != nil {
		return found, err
	}
	found.Bundle, found.Cosignatures = &bundleFacts{report.Exported, report.Selection, report.Copy}, report.Cosignatures
	if report.Copy {
		found.facts = append(found.facts, fact{"copy", "has no manifest, so anyone with the events could have cut it or left details out", term.Yellow})
	} else {
		found.facts = append(found.facts, fact{"bundle", describeSelection(report.Selection, report.Size) + ", exported " + exactTime(report.Exported), term.Plain})
	}
	return found, nil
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

func verifyProof(r io.Reader, opts verify.Options, required []*verify.Witness) (*finding, error) {
	if len(opts.Anchors) > 0 {
		return nil, usagef("a proof holds one head, and cannot be held against others; check it with --key")
	}
	proved, err := verify.Proof(r, opts.Key)
	found, err := newFinding(verify.Report{Origin: proved.Head.Origin, Key: opts.Key, Head: string(proved.Head.Note), Size: proved.Head.Size}, err, opts)
	if err != nil || found.Fault != nil {
		return found, err
	}
	found.Event = &proved.Leaf
	for _, witness := range required {
		if cosignature, err := witness.Open(proved.Note); err == nil {
			found.Cosignatures = append(found.Cosignatures, cosignature)
		}
	}
	leaf := proved.Leaf
	words := strings.Fields(fmt.Sprint(leaf.Type, " ", leaf.Tool, " ", leaf.Verdict, " ", strings.Join(leaf.Rules, ",")))
	if leaf.Session != "" {
		words = append(words, "in session", leaf.Session)
	}
	found.facts = append(found.facts, fact{"event", strings.Join(words, " ") + " at " + exactTime(leaf.Time), term.Plain})
	return found, nil
}
