package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/projections"
)

func (a *app) sessionClearCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "clear ID",
		Short:   "Lift a session's taint, as far as it is shown to you",
		Example: "  fwlog session clear 7c1e04b2",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withPerson(approver.MeetApprover, func(ctx context.Context, p *approver.Person) error { return a.clearSession(ctx, p, args[0]) })(cmd, args)
		},
	}
}

func (a *app) clearSession(ctx context.Context, p *approver.Person, id string) error {
	session, err := sessionToSteer(p.Shown, id)
	if err != nil {
		return err
	}
	name := term.Escape(session.ID)
	if !session.Untrusted.Active() && !session.Sensitive.Active() {
		a.printf("session %s has no taint to clear\n", name)
		return nil
	}
	p.Printf("Session %s will be trusted again, although its agent still remembers what it read.\n", name)
	showTaint(p, "untrusted", session.Untrusted)
	showTaint(p, "sensitive", session.Sensitive)
	if p.Shown.Team.Policy.Seq != 0 {
		p.Printf("For the rules that the team's policy binds, it stays as it is.\n")
	}
	through := p.Shown.Size - 1
	seq, err := p.Submit(ctx, events.Leaf{Session: session.ID, Agent: session.Agent}, &events.SessionClear{Through: through})
	if err != nil {
		return err
	}
	a.printf("cleared session %s up to event %d, in event %d\n", name, through, seq)
	if now, err := a.state(ctx); err == nil {
		if session := now.Session(session.ID); session.Untrusted.Active() || session.Sensitive.Active() {
			a.notef("it has been tainted again since it was shown to you; see 'fwlog session show %s'", term.Quote(session.ID))
		}
	}
	return nil
}

func showTaint(p *approver.Person, label string, taint projections.Taint) {
	if !taint.Active() {
		return
	}
	p.Printf("  %s  %s\n", label, term.Escape(queue.Since(taint.Cause)))
	if latest := taint.Latest; latest.Seq != taint.Cause.Seq {
		p.Printf("  %s  most recently in event %d: %s\n", term.Pad("", len(label)), latest.Seq, term.Escape(latest.What))
	}
}

// sessionToSteer finds a session for a command that acts on it. Too little of an
// id is a refusal there, and none a fault of usage.
func sessionToSteer(state *projections.State, name string) (*projections.Session, error) {
	if name == "" {
		return nil, usagef("the session's id is empty")
	}
	id, err := query.FindSession(state.SessionIDs(), name)
	return state.Session(id), err
}

// oneOrAll accepts a session's id, or the flag --all.
func oneOrAll(cmd *cobra.Command, usage string) {
	all := cmd.Flags().Bool("all", false, usage)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 1 || *all == (len(args) == 1) {
			return errors.New("name one session, or pass --all")
		}
		return nil
	}
}

// switchTarget returns the session that args name, the leaf of an event about
// it, and its name. For --all the session is nil.
func switchTarget(state *projections.State, args []string) (*projections.Session, events.Leaf, string, error) {
	if len(args) == 0 {
		return nil, events.Leaf{}, "all sessions", nil
	}
	session, err := sessionToSteer(state, args[0])
	if err != nil {
		return nil, events.Leaf{}, "", err
	}
	return session, events.Leaf{Session: session.ID, Agent: session.Agent}, "session " + term.Escape(session.ID), nil
}

func (a *app) sessionStopCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:     "stop {ID | --all}",
		Short:   "Refuse every further call of a session; this needs no passphrase",
		Example: "  fwlog session stop 7c1e04b2\n  fwlog session stop --all --reason \"looking into a leak\"",
		RunE:    func(cmd *cobra.Command, args []string) error { return a.stopSession(cmd.Context(), args, reason) },
	}
	oneOrAll(cmd, "stop all sessions, also those that begin later")
	cmd.Flags().StringVar(&reason, "reason", "", "the `text` that the agent is told")
	return cmd
}

func (a *app) stopSession(ctx context.Context, args []string, reason string) error {
	// Stopping everything must not wait for the log to be read.
	var state *projections.State
	resume := "--all"
	if len(args) > 0 {
		var err error
		if state, err = a.state(ctx); err != nil {
			return err
		}
		resume = term.Quote(args[0])
	}
	_, leaf, name, err := switchTarget(state, args)
	if err != nil {
		return err
	}
	seq, err := a.submit(ctx, leaf, &events.SessionStop{Reason: redact.Text(reason)})
	if err != nil {
		return err
	}
	a.printf("stopped %s in event %d; commands that are already running go on\n'fwlog session resume %s' undoes this\n", name, seq, resume)
	return nil
}

func (a *app) sessionResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume {ID | --all}",
		Short:   "Undo a stop",
		Example: "  fwlog session resume 7c1e04b2\n  fwlog session resume --all",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withPerson(approver.Meet, func(ctx context.Context, p *approver.Person) error { return a.resumeSession(ctx, p, args) })(cmd, args)
		},
	}
	oneOrAll(cmd, "undo every stop")
	return cmd
}

func (a *app) resumeSession(ctx context.Context, p *approver.Person, args []string) error {
	session, leaf, name, err := switchTarget(p.Shown, args)
	if err != nil {
		return err
	}
	if stop, byTeam := p.Shown.TeamStop(session); byTeam {
		return fmt.Errorf("the team's reviewer %s stopped that, in event %d; only a reviewer can undo it, with 'fwlog fleet resume'", stop.By, stop.Seq)
	}
	if stops := len(p.Shown.Authority.Team.Stops); stops > 0 && session == nil {
		a.notef("this leaves %s of the team's, which only a reviewer can undo", term.Count(stops, "stop"))
	}
	stop := latestStop(p.Shown, session)
	if stop.IsZero() {
		a.printf("there is no stop to undo for %s\n", name)
		return nil
	}
	if stop.What != "" {
		stop.What = ": " + term.Escape(stop.What)
	}
	p.Printf("Resuming %s. The latest stop is event %d%s\n", name, stop.Seq, stop.What)
	if p.Enrolled() {
		if err := p.Unlock(ctx); err != nil {
			return err
		}
		// Someone may have pulled the switch again while the prompt waited.
		now, err := a.state(ctx)
		if err != nil {
			return err
		}
		if latestStop(now, now.Session(leaf.Session)).Seq > stop.Seq {
			return errors.New("there has been another stop since; run this again to see it")
		}
	}
	seq, err := p.Submit(ctx, leaf, &events.SessionResume{})
	if err != nil {
		return err
	}
	a.printf("resumed %s in event %d\n", name, seq)
	return nil
}

// latestStop returns the stop in force for session, or for nil the latest in
// force for any.
func latestStop(state *projections.State, session *projections.Session) projections.Cause {
	latest, _ := state.OwnStop(session)
	if session == nil {
		for _, session := range state.Sessions() {
			if stop, _ := state.OwnStop(session); stop.Seq > latest.Seq {
				latest = stop
			}
		}
	}
	return latest
}
