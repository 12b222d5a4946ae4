package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/replay"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/projections"
)

type replayOptions struct {
	session, policy, transcripts string
	from                         sourceFlags
	at                           uint64
	check, json                  bool
}

func (a *app) replayCommand() *cobra.Command {
	var opts replayOptions
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Rebuild past state, or judge past calls again",
		Long: "Rebuild the state from the log alone, or judge past calls again. Nothing is written.\n" +
			"--check exits 1 if a verdict differs, and 3 if a bundle leaves out what some verdict needs.",
		Example: `  fwlog replay --transcripts ~/.claude/projects   what would fwlog have done last month?
  fwlog replay --session 3f2a --at 214            a session as it stood after event 214
  fwlog replay --check                            recompute every recorded verdict
  fwlog replay --policy new.toml                  which past verdicts would change?`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmptyFlags(cmd, "transcripts", "policy", "session"); err != nil {
				return err
			}
			if opts.transcripts != "" {
				return a.replayTranscripts(cmd.Context(), opts)
			}
			return a.replayLog(cmd.Context(), opts, cmd.Flags().Changed("at"))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&opts.session, "session", "", "only the session `ID` (its start will do)")
	flags.Uint64Var(&opts.at, "at", 0, "stop after the event `SEQ`")
	flags.BoolVar(&opts.check, "check", false, "recompute every recorded verdict")
	flags.StringVar(&opts.policy, "policy", "", "judge by the policy in `FILE`")
	flags.StringVar(&opts.transcripts, "transcripts", "", "judge the sessions that Claude Code, Codex or Gemini CLI saved at `PATH`; needs no log")
	opts.from.add(cmd)
	jsonFlag(cmd, &opts.json)
	cmd.MarkFlagsMutuallyExclusive("check", "policy")
	for _, other := range []string{"check", "at", "bundle", "key"} {
		cmd.MarkFlagsMutuallyExclusive("transcripts", other)
	}
	return cmd
}

// replayed returns the events of src before end, which show progress as they are read.
func (a *app) replayed(ctx context.Context, src query.Source, end uint64) replay.Log {
	first := func() (*projections.State, error) {
		state, err := query.FirstState(src)
		return state, store.ReadError(err)
	}
	return replay.Log{First: first, Events: func(yield func(events.Event, error) bool) {
		progress := term.NewProgress(a.stderr, "replaying")
		defer progress.Clear()
		for ev, err := range query.Events(ctx, src, 0, end) {
			progress.Update(ev.Seq, end)
			if !yield(ev, store.ReadError(err)) {
				return
			}
		}
	}}
}

func (a *app) replayLog(ctx context.Context, opts replayOptions, stopsEarly bool) error {
	src, err := a.openSource(ctx, opts.from)
	if err != nil {
		return err
	}
	defer src.Close()
	end := src.Head().Size
	if stopsEarly {
		if opts.at >= end {
			return fmt.Errorf("there is no event %d; the last is %d", opts.at, end-1)
		}
		if first := query.Pruned(src); opts.at < first {
			return fmt.Errorf("event %d was pruned, and this home begins at event %d; pass its archive with --bundle", opts.at, first)
		}
		end = opts.at + 1
	}
	if opts.check || opts.policy != "" {
		a.notePruned(src)
	}
	log := a.replayed(ctx, src, end)
	if !opts.check && opts.policy == "" {
		return a.replayState(log, opts)
	}
	if opts.session != "" {
		fold, err := replay.Rebuild(log)
		if err != nil {
			return err
		}
		if opts.session, err = sessionNamed(fold.State, opts.session); err != nil {
			return err
		}
	}
	if opts.check {
		return a.replayCheck(log, opts)
	}
	return a.replayPolicy(log, opts)
}

func (a *app) replayState(log replay.Log, opts replayOptions) error {
	fold, err := replay.Rebuild(log)
	if err != nil {
		return err
	}
	state := fold.State
	if !opts.json {
		inForce := "the built-in policy"
		if state.Policy.Text != "" {
			inForce = fmt.Sprintf("the policy of event %d", state.Policy.Seq)
		}
		a.printf("After event %d (%s), under %s:\n\n", max(state.Size, 1)-1, fold.Time.Local().Format(time.DateTime), inForce)
	}
	if opts.session != "" {
		return a.showSession(state, opts.session, fold.Time.Local(), opts.json)
	}
	if state.SessionCount() == 0 {
		a.notef("no session had begun")
		return nil
	}
	return a.listSessions(state, fold.Time, opts.json, true)
}

func (a *app) replayCheck(log replay.Log, opts replayOptions) error {
	audit, err := replay.Check(log, opts.session, func(d replay.Difference) error {
		if opts.json {
			return writeJSON(a.stdout, d)
		}
		answer := func(x replay.Answer) string { return strings.Join(append([]string{x.String()}, x.Rules...), " ") }
		problem := d.What
		if problem == "" {
			problem = fmt.Sprintf("recorded as %s, but comes out as %s", answer(d.Recorded), answer(d.Replayed))
		}
		a.printf("event %d: %s\n  %s\n", d.Seq, term.Escape(problem), term.Truncate(term.Escape(d.Tool+" "+d.Command), 200))
		return nil
	})
	if err != nil {
		return err
	}
	if opts.json {
		if err := writeJSON(a.stdout, audit); err != nil {
			return err
		}
	} else {
		a.printf("%s recomputed, %s\n", term.Count(audit.Decisions-audit.Unchecked-audit.Erased, "verdict"), term.Count(audit.Differences, "difference"))
	}
	if audit.OtherEngine > 0 {
		a.notef("%s from another version of the rules would come out otherwise today, which is no fault", term.Count(audit.OtherEngine, "verdict"))
	}
	if audit.Erased > 0 {
		a.notef("%s could not be confirmed, because details were erased; 'fwlog verify' says which", term.Count(audit.Erased, "verdict"))
	}
	unchecked := fmt.Errorf("%s could not be confirmed, because the bundle leaves out events or details; export the whole log", term.Count(audit.Unchecked, "verdict"))
	switch {
	case audit.Differences > 0:
		return errReported
	case audit.Unchecked > 0:
		return withCode(exitUnchecked, unchecked)
	}
	return nil
}

func (a *app) replayPolicy(log replay.Log, opts replayOptions) error {
	_, trial, err := trialPolicy(opts.policy)
	if err != nil {
		return err
	}
	c, err := replay.Compare(log, trial, opts.session, func(d replay.Difference) error {
		if opts.json {
			return writeJSON(a.stdout, d)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if c.Withheld > 0 {
		a.notef("%s could not be judged, because their details are withheld or erased", term.Count(c.Withheld, "call"))
	}
	if opts.json {
		return writeJSON(a.stdout, c)
	}
	if trial.Shadow() && c.Changed > 0 {
		defer a.notef("a verdict in brackets is only recorded: this policy is in shadow mode")
	}
	return a.printComparison(c)
}

func (a *app) printComparison(c replay.Comparison) error {
	a.printf("%s of %s would change\n", term.Number(c.Changed), term.Count(c.Decisions, "verdict"))
	if c.Changed == 0 {
		return nil
	}
	a.printf("\n")
	table := term.NewTable("RULE", "WAS", "WOULD BE", "CALLS", "FIRST")
	for _, s := range c.Shifts {
		table.Add(s.Rule, s.From, s.To, term.Number(s.Calls), term.Truncate(fmt.Sprintf("event %d: %s", s.Seq, s.Example), 200))
	}
	return table.Write(a.stdout, term.Detect(a.stdout))
}
