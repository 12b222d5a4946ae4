package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/signer"
)

// addTeam adds the flags of a command that works only in a team.
func (f *auditFlags) addTeam(cmd *cobra.Command) {
	f.seatFlag.add(cmd)
	f.addState(cmd)
}

// auditTeam is audit for such a command.
func (a *app) auditTeam(ctx context.Context, flags *auditFlags) (*auditor, error) {
	if _, err := a.seat(flags.seatFlag); err != nil {
		return nil, err
	}
	return a.audit(ctx, flags)
}

func (a *app) fleetQueueCommand() *cobra.Command {
	var (
		flags  auditFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "queue [ID]",
		Short: "List the held calls that wait for a reviewer, or show one in full",
		Long: `List the calls, on any machine, that the team's policy holds for a reviewer. What a
call does is encrypted to the reviewers, so an auditor sees only its machine and rules.`,
		Example: "  fwlog fleet queue\n  fwlog fleet queue 3f9a1c",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			au, err := a.auditTeam(cmd.Context(), &flags)
			if err != nil {
				return err
			}
			defer au.conn.Close()
			for _, log := range au.Logs {
				if log.Fault() != nil && log.Intact() > 0 {
					a.notef("what waits on %s is not known, since its copy does not verify", log.Name())
				}
			}
			waiting := au.Waiting()
			if len(args) > 0 {
				w, err := au.FindWaiting(args[0])
				if waiting = []team.Waiting{w}; err != nil {
					return err
				}
			}
			reviews, err := au.Desk(au.conn).Reviews(cmd.Context(), waiting)
			if err != nil {
				return withCode(exitUnchecked, err)
			}
			if len(args) > 0 && !asJSON {
				return writeReview(a.stdout, term.Detect(a.stdout), reviews[0])
			}
			return a.listReviews(reviews, asJSON)
		},
	}
	flags.addTeam(cmd)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) listReviews(reviews []team.Review, asJSON bool) error {
	table := term.NewTable("ID", "HELD", "MACHINE", "SESSION", "RULES", "TOOL", "ACTION")
	for _, r := range reviews {
		action := "(" + r.Unseen + ")"
		if r.Item != nil {
			action = r.Item.Command
		}
		if r.Answer != nil {
			action = "(" + describeAnswer(r.Answer) + ") " + action
		}
		if !asJSON {
			table.Add(r.ID, term.Ago(r.Time, time.Now()), r.Machine, query.ShortID(r.Session), strings.Join(r.Rules, ","), r.Tool, action)
		} else if err := writeJSON(a.stdout, r); err != nil {
			return err
		}
	}
	switch {
	case asJSON:
	case len(reviews) == 0:
		a.notef("nothing is waiting")
	default:
		return table.Write(a.stdout, term.Detect(a.stdout))
	}
	return nil
}

func describeAnswer(answer *events.Order) string {
	verb := "rejected"
	if answer.Type == events.TypeTeamApproval {
		verb = "approved"
	}
	return verb + " by " + answer.By + ", and its machine has yet to record that"
}

func writeReview(w io.Writer, screen term.Screen, r team.Review) error {
	if r.Item == nil {
		return fmt.Errorf("%s of %s cannot be shown: %s", r.ID, r.Machine, r.Unseen)
	}
	if err := r.Item.Write(w, screen, time.Now()); err != nil {
		return err
	}
	text := fmt.Sprintf("  machine    %s (%s)\n", screen.Paint(term.Bold, term.Escape(r.Machine)), term.Escape(r.Origin))
	if r.Job != "" {
		text += "  job        " + term.Escape(r.Job) + "\n"
	}
	if r.Answer != nil {
		text += "  answer     " + term.Escape(describeAnswer(r.Answer)) + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

func (a *app) fleetApproveCommand() *cobra.Command {
	var flags auditFlags
	life := lifetime(24 * time.Hour)
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Let a call that waits for review run once",
		Long: `Show a held call of any machine but your own, and sign that it may run once. The
machine checks your signature, records your name, and lets the agent's next try through.`,
		Example: "  fwlog fleet approve 3f9a1c --for 1h",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withWaiting(cmd.Context(), &flags, args[0], func(desk team.Desk, w team.Waiting) error {
				return a.approveWaiting(cmd.Context(), desk, w, life)
			})
		},
	}
	flags.addTeam(cmd)
	cmd.Flags().Var(&life, "for", "how long until the approval expires, at most 7d")
	return cmd
}

func (a *app) withWaiting(ctx context.Context, flags *auditFlags, id string, answer func(team.Desk, team.Waiting) error) error {
	au, err := a.auditTeam(ctx, flags)
	if err != nil {
		return err
	}
	defer au.conn.Close()
	if !au.Seat.Role.Reviews() {
		return au.Seat.Lacks(team.Reviewer)
	}
	w, err := au.FindWaiting(id)
	if err != nil {
		return err
	}
	return answer(au.Desk(au.conn), w)
}

func (a *app) approveWaiting(ctx context.Context, desk team.Desk, w team.Waiting, life lifetime) error {
	// The membership may not say whose machine this is, and yet it is plainly theirs.
	if own, err := a.stateOrEmpty(ctx); err == nil && own.Authority.Origin == w.Origin {
		return fmt.Errorf("%s is the machine that you are working on, so another reviewer must decide", w.Machine)
	}
	expires := time.Now().Add(time.Duration(life))
	order, err := desk.Prepare(w.Approval(expires), desk.Seat.Name)
	if err != nil {
		return err
	}
	reviews, err := desk.Reviews(ctx, []team.Waiting{w})
	if err != nil {
		return err
	}
	err = a.signAndSend(ctx, desk, passphraseFlag{}, func(t *approver.Terminal) error {
		if err := writeReview(t, t.Screen, reviews[0]); err != nil {
			return err
		}
		if t.Printf("  expires    in %s\n\n", &life); reviews[0].Item.Partial() {
			return fmt.Errorf("%s cannot be approved until all of it can be shown", w.ID)
		}
		return nil
	}, order)
	if err == nil {
		a.printf("approved %s on %s, until %s; %s\n", w.ID, w.Machine, expires.Format(time.DateTime), queue.WordsFor("").Next)
	}
	return err
}

// signAndSend signs orders with the seat's key. A person who types its passphrase is
// first shown what they sign.
func (a *app) signAndSend(ctx context.Context, desk team.Desk, secret passphraseFlag, show func(*approver.Terminal) error, orders ...events.Order) error {
	passphrase, err := a.passphrase(ctx, secret, func(t *approver.Terminal) (string, error) {
		if err := show(t); err != nil {
			return "", err
		}
		return t.Secret(ctx, fmt.Sprintf("Passphrase of the reviewer %s: ", desk.Seat.Name))
	})
	if err != nil {
		return err
	}
	key, err := desk.Seat.ReviewerKey(passphrase)
	if errors.Is(err, signer.ErrPassphrase) {
		return fmt.Errorf("%w, so nothing was done", err)
	}
	for i := 0; i < len(orders) && err == nil; i++ {
		var token string
		if token, err = signer.SignOrder(key, orders[i]); err == nil {
			err = desk.Send(ctx, token)
		}
	}
	return err
}

func (a *app) fleetRejectCommand() *cobra.Command {
	var (
		flags  auditFlags
		secret passphraseFlag
		reason string
	)
	cmd := &cobra.Command{
		Use:     "reject ID",
		Short:   "Turn down a call that waits for review",
		Example: "  fwlog fleet reject 3f9a1c --reason \"releases are made by CI\"",
		Args:    cobra.MatchAll(cobra.ExactArgs(1), func(*cobra.Command, []string) error { return checkReason(reason) }),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withWaiting(cmd.Context(), &flags, args[0], func(desk team.Desk, w team.Waiting) error {
				order, err := desk.Prepare(w.Rejection(redact.Text(reason)), desk.Seat.Name)
				if err != nil {
					return err
				}
				what := fmt.Sprintf("%s on %s", w.ID, w.Machine)
				if err := a.signAndSend(cmd.Context(), desk, secret, saying("Rejecting "+what+"."), order); err != nil {
					return err
				}
				a.printf("rejected %s\n", what)
				return nil
			})
		},
	}
	flags.addTeam(cmd)
	secret.add(cmd, "your")
	cmd.Flags().StringVar(&reason, "reason", "", "the `text` that the agent is told when it tries again")
	return cmd
}

func saying(text string) func(*approver.Terminal) error {
	return func(t *approver.Terminal) error {
		t.Printf("%s\n", term.EscapeLines(text, ""))
		return nil
	}
}
