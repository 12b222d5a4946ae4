package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/internal/view/health"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the log, the policy, the agents and what waits, on one screen",
		Long: `status reads the end of the log and starts no daemon. It exits 1 when the log is
damaged or cannot be written, or a remote or witness has seen another history.
'fwlog verify' checks the whole log, and 'fwlog doctor' the hooks.`,
		Example: "  fwlog status\n  fwlog status --json | jq .pending",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := a.home()
			if err != nil {
				return err
			}
			now := time.Now()
			s, err := health.Summarize(cmd.Context(), dir, now)
			if err != nil {
				return err
			}
			if asJSON {
				err = writeJSON(a.stdout, s)
			} else {
				err = status{s, now}.table().Write(a.stdout, term.Detect(a.stdout))
			}
			if err == nil && s.Faulty() {
				return errReported
			}
			return err
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

// A status puts a home's summary into words.
type status struct {
	*health.Summary
	now time.Time
}

func (s status) table() *term.Table {
	table := term.NewTable()
	row := func(label, format string, args ...any) { table.Add(label, fmt.Sprintf(format, args...)) }
	warn := func(when bool, format string, args ...any) {
		if when {
			table.AddCells(term.Cell{}, term.Cell{Text: fmt.Sprintf(format, args...), Style: term.Yellow})
		}
	}
	row("home", "%s", s.Home)
	row("log", "%s, %s", term.Count(s.Events, "event"), s.sealed())
	warn(s.Successor, "it carries on from a damaged log")
	warn(s.Gaps > 0, "it has %s; see 'fwlog verify'", term.Count(s.Gaps, "gap"))
	warn(s.Unwritten, audit.UnwrittenFact)
	row("size", "%s", s.size())
	warn(s.Overdue, "past the policy's [retention]; the daemon prunes hourly, and says in daemon.log if it cannot")
	switch {
	case s.Daemon != nil:
		row("daemon", "%s", describeDaemon(*s.Daemon))
	case s.DaemonHung:
		row("daemon", "%v", client.ErrNoAnswer)
	default:
		row("daemon", "not running; the next hook call starts it")
	}

	source := "policy.toml"
	if s.Policy.IsZero() {
		source = "built in"
	}
	row("policy", "%s, mode %s", source, s.Mode)
	warn(s.Mode == "shadow", "verdicts are recorded, and nothing is stopped")
	warn(s.PolicyError != "", "policy.toml is broken, so the last good policy is in force: %s", s.PolicyError)
	warn(s.Unapplied, "policy.toml has an unapplied edit; run 'fwlog policy apply'")
	warn(!s.PausedUntil.IsZero(), "paused until %s", term.Time(s.PausedUntil, s.now))
	warn(s.Stopped && (s.Team == nil || s.Team.StoppedBy == ""), "all sessions are stopped; run 'fwlog session resume --all'")
	if t := s.Team; t != nil {
		row("team", "a member as %s, with revision %d of its policy", t.Name, t.Revision)
		warn(t.StoppedBy != "", "the reviewer %s has stopped all sessions, and only a reviewer can undo that", t.StoppedBy)
		warn(t.Waiting > 0, "%s waiting for a reviewer", term.Count(t.Waiting, "hold"))
	}

	if s.Approver {
		row("approver", "enrolled")
	} else {
		row("approver", "none, so holds cannot be approved; run 'fwlog approver init'")
	}
	for _, reset := range s.Resets {
		warn(true, "the passphrase was RESET at %s, without the old key's signature", term.Time(reset, s.now))
	}
	warn(s.Pending > 0, "%s waiting; run 'fwlog queue review'", term.Count(s.Pending, "hold"))

	row("undo", "%s", s.saved())
	row("agents", "%s", cmp.Or(s.agents(), "none; run 'fwlog install'"))
	row("today", "%s: %d asked, %d held, %d denied (UTC)", term.Count(s.Today.Calls, "call"), s.Today.Asked, s.Today.Held, s.Today.Denied)
	for _, f := range s.Followers() {
		row(string(f.Kind), "%s: %s", f.Name, f.Describe(s.now))
	}
	return table
}

func (s status) sealed() string {
	if s.SealedUntil.IsZero() {
		return "not sealed yet"
	}
	return "sealed until " + term.Time(s.SealedUntil, s.now)
}

func (s status) size() string {
	text := fmt.Sprintf("%s, growing by %s a day", term.Size(s.Size.Bytes+s.Size.PrunedBytes), term.Size(s.Size.BytesPerDay))
	if s.Size.First > 0 {
		text += fmt.Sprintf("; events 0-%d are pruned", s.Size.First-1)
	}
	return text
}

func (s status) saved() string {
	if s.Saved == nil {
		return "how much is saved is not known"
	}
	text := term.Size(s.Saved.Bytes) + " saved"
	if !s.Saved.On {
		return text + "; saving is turned off"
	}
	if s.Saved.MaxBytes != policy.Unlimited {
		text += ", of at most " + term.Size(s.Saved.MaxBytes)
	}
	if s.Saved.Days != policy.Unlimited {
		text += ", for " + term.Count(s.Saved.Days, "day")
	}
	return text
}

func (s status) agents() string {
	names := slices.AppendSeq(slices.Clone(s.Installed), maps.Keys(s.LastCall))
	slices.Sort(names)
	names = slices.Compact(names)
	for i, name := range names {
		if last, ok := s.LastCall[name]; ok {
			names[i] += " (last call " + term.Ago(last, s.now) + ")"
		} else {
			names[i] += " (no call yet)"
		}
	}
	return strings.Join(names, ", ")
}
