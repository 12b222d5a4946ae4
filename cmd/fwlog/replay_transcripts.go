package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/fwlog/fwlog/internal/agent/transcript"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/projections"
)

func (a *app) replayTranscripts(ctx context.Context, opts replayOptions) (err error) {
	const where = "the agents keep theirs in ~/.claude/projects, ~/.codex/sessions and ~/.gemini/tmp"
	state := new(projections.State)
	if opts.policy == "" {
		// The log tells which policy stands while policy.toml is broken or unapplied.
		if state, err = a.stateOrEmpty(ctx); err != nil {
			return err
		}
	}
	policyText, err := a.policyToTry(opts.policy, state)
	if err != nil {
		return err
	}
	reader, err := transcript.Open(opts.transcripts)
	if err != nil {
		return withCode(exitUnchecked, fmt.Errorf("%w; %s", err, where))
	}
	sessions := func(yield func(*transcript.Session) bool) {
		for session := range reader.Sessions() {
			if query.SessionBegins(session.ID, opts.session) && !yield(session) {
				return
			}
		}
	}

	var friction transcript.Friction
	out, progress := bufio.NewWriter(a.stdout), term.NewProgress(a.stderr, "replaying")
	for call, err := range transcript.Judge(ctx, sessions, policyText, os.Getenv("HOME"), state.Allowances...) {
		if err == nil && opts.json {
			err = writeJSON(out, call)
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
		if friction.Add(call); !opts.json {
			progress.Update(uint64(friction.All.Calls), 0)
		}
	}
	progress.Clear()
	if err := out.Flush(); err != nil {
		return err
	}

	for _, err := range reader.Unreadable {
		a.notef("left out: %v", err)
	}
	if reader.Lines == reader.Skipped && friction.All.Calls == 0 {
		return withCode(exitUnchecked, fmt.Errorf("found no transcript in %s (%s, %s skipped); %s",
			opts.transcripts, term.Count(reader.Files, "file"), term.Count(reader.Skipped, "line"), where))
	}
	if !opts.json {
		err = a.printFriction(&friction)
	}
	a.notef("read %s in %s, and skipped %s not understood; nothing was written",
		term.Count(reader.Lines, "line"), term.Count(reader.Files, "file"), term.Count(reader.Skipped, "line"))
	return err
}

func (a *app) printFriction(f *transcript.Friction) error {
	sessions, untrusted := f.Sessions()
	a.printf("%s in %s; %s read outside content.\n", term.Count(f.All.Calls, "tool call"), term.Count(sessions, "session"), term.Number(untrusted))
	if f.All.Interrupted == 0 {
		a.printf("fwlog would have interrupted none of them.\n")
		return nil
	}
	a.printf("fwlog would have interrupted %s (%.2f%%): asked about %s, and denied %s.\n", term.Count(f.All.Interrupted, "call"),
		f.All.Percent(), term.Number(f.All.Interrupted-f.Denied), term.Number(f.Denied))
	a.printf("Of %s in clean sessions, it would have interrupted %s (%.2f%%).\n\n",
		term.Count(f.CleanShell.Calls, "shell call"), term.Number(f.CleanShell.Interrupted), f.CleanShell.Percent())
	table := term.NewTable("RULE", "ASKED", "DENIED", "LATEST")
	for _, count := range f.Rules() {
		table.AddCells(term.Cell{Text: count.Rule},
			term.Cell{Text: term.Number(count.Asked), Right: true}, term.Cell{Text: term.Number(count.Denied), Right: true},
			term.Cell{Text: term.Truncate(cmp.Or(count.Latest.Command, count.Latest.Tool), 120)})
	}
	if err := table.Write(a.stdout, term.Detect(a.stdout)); err != nil {
		return err
	}
	const mostOffers = 5
	for _, offer := range f.Offers.Best(mostOffers) {
		words := []string{"allow", "add", "--project", offer.Workspace}
		for _, grant := range offer.Grants {
			words = append(words, "--grant", string(grant.Kind)+"="+grant.Target)
		}
		a.printf("\nTo allow %s (%s):\n  %s\n", term.Escape(offer.Covers), term.Count(offer.Calls, "call"), query.Command(a.homeFlag, words...))
	}
	a.printf("\n'fwlog explain RULE' says how to quiet a rule, and --json lists every call.\n")
	return nil
}
