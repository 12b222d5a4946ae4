package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/sys/textfile"
	"github.com/fwlog/fwlog/internal/team"
)

type joinOptions struct {
	passphraseFlag
	agents              []string
	job                 string
	reviewOnly, noTimer bool
}

func (a *app) teamJoinCommand() *cobra.Command {
	var opts joinOptions
	cmd := &cobra.Command{
		Use:   "join FILE",
		Short: "Join a team by its invitation: hooks, copy, witnesses, policy and heartbeat",
		Long: `Join a team by the file that its admin gave you, or by - for standard input.

A machine pins the team's key, installs the hooks, copies its whole log to the team's
cluster, obeys the team's policy, and sets a timer for its heartbeat. A reviewer or an
admin joins as a machine too, and chooses a passphrase for their own key. An auditor
only keeps the credentials. Joining again is harmless, and puts back what is missing.`,
		Example: "  fwlog team join ana-laptop" + invitationSuffix + "\n  printenv FWLOG_INVITATION | fwlog team join -",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if opts.job = redact.Text(cmp.Or(opts.job, team.Job(os.Getenv))); len(opts.job) > team.MaxJob {
				return usagef("the job's name has %d bytes, and may have %d; give a shorter one with --job", len(opts.job), team.MaxJob)
			}
			invitation, err := a.readInvitation(args[0])
			if err != nil {
				return withCode(exitUsage, err)
			}
			if opts.reviewOnly && !invitation.Role.Audits() {
				return usagef("--review-only is for a reviewer or an admin, and this invitation is for a %s", invitation.Role)
			}
			return a.join(cmd.Context(), invitation, opts)
		},
	}
	cmd.Flags().StringSliceVar(&opts.agents, "agent", nil, "the `agents` to hook: claude, codex, gemini, cursor (default those present)")
	cmd.Flags().StringVar(&opts.job, "job", "", "for a pool, the `name` of the job (default from the CI system's variables)")
	cmd.Flags().BoolVar(&opts.reviewOnly, "review-only", false, "for a reviewer or an admin, do not record this machine")
	cmd.Flags().BoolVar(&opts.noTimer, "no-timer", false, "set no timer; run 'fwlog team heartbeat' yourself")
	opts.add(cmd, "a reviewer's new")
	return cmd
}

func (a *app) readInvitation(path string) (*team.Invitation, error) {
	if path != "-" {
		return team.ReadInvitation(path)
	}
	text, err := textfile.Read(a.stdin, 16<<20)
	if err != nil {
		return nil, fmt.Errorf("read the invitation: %w", err)
	}
	return team.ParseInvitation(text)
}

func (a *app) join(ctx context.Context, in *team.Invitation, opts joinOptions) error {
	dir, err := a.home()
	if err != nil {
		return err
	}
	state, err := a.stateOrEmpty(ctx)
	if err != nil {
		return err
	}
	if err := in.CheckAdmitted(ctx); err != nil {
		return err
	}
	if in.Role.Audits() {
		if err := a.takeSeat(ctx, dir, in, opts.passphraseFlag); err != nil {
			return err
		}
		if member := &state.Authority.Team; member.Joined() && !in.IsOf(member.Member) {
			a.notef("this home goes on recording as %s", member.Name)
			return nil
		}
		if opts.reviewOnly || !in.Role.Records() {
			return nil
		}
	}
	return a.joinMachine(ctx, dir, in, opts)
}

func (a *app) takeSeat(ctx context.Context, dir home.Dir, in *team.Invitation, secret passphraseFlag) (err error) {
	if err := in.Succeed(team.SeatIn(dir)); err != nil {
		return err
	}
	var passphrase string
	if in.Seed != nil {
		passphrase, err = a.passphrase(ctx, secret, func(t *approver.Terminal) (string, error) {
			t.Printf("Choose the passphrase with which you will approve the team's held calls.\n")
			return t.NewPassphrase(ctx)
		})
	}
	if err == nil {
		_, err = in.Seat(team.SeatIn(dir), passphrase)
	}
	if err == nil {
		a.printf("joined as the %s %s; see 'fwlog fleet list'\n", in.Role, in.Name)
		a.notef("the invitation holds your keys in the clear, so delete it")
	}
	return err
}

func (a *app) joinMachine(ctx context.Context, dir home.Dir, in *team.Invitation, opts joinOptions) error {
	selection := hookSelection{agents: opts.agents, scope: string(install.User)}
	site, names, err := selection.resolve()
	if err != nil {
		return err
	}
	if _, err := a.ensureLog(ctx); err != nil {
		return err
	}
	state, err := a.state(ctx)
	if err != nil {
		return err
	}
	if err := a.checkCopyable(state, team.RemoteName); err != nil {
		return fmt.Errorf("%w; to join with a new log, run 'fwlog daemon stop' and move %s away", err, dir)
	}
	drafts, err := in.Join(dir, state, opts.job)
	if err != nil {
		return err
	}
	summary := fmt.Sprintf("Join a team as %s: obey its policy, and copy the whole log to %s.", in.Name, strings.Join(in.URLs, ", "))
	if err := approver.Propose(ctx, dir, summary, drafts...); err != nil {
		return err
	}
	a.printf("joined as %s: this machine obeys the team's policy, and copies its log to %s\n", in.Name, term.Escape(strings.Join(in.URLs, ", ")))

	var failure error
	if len(names) > 0 || len(site.Present()) > 0 {
		failure = a.install(ctx, installOptions{hookSelection: selection, unattended: in.Role == team.Pool})
	} else {
		a.notef("found no coding agent to hook; once there is one, run 'fwlog install'")
	}
	if in.Role != team.Pool && !opts.noTimer {
		a.installTimer(ctx, dir)
	}
	if err := a.heartbeat(ctx); errors.Is(err, errUnreached) {
		a.notef("%v", err)
	} else {
		failure = cmp.Or(failure, err)
	}
	return failure
}

func heartbeatTimer(dir home.Dir) (team.Timer, error) {
	hook, err := install.FindProgram(os.Args[0])
	if err != nil {
		return team.Timer{}, err
	}
	return team.NewTimer(runtime.GOOS, os.Getenv, filepath.Join(filepath.Dir(hook), "fwlog"), dir)
}

func (a *app) installTimer(ctx context.Context, dir home.Dir) {
	timer, err := heartbeatTimer(dir)
	if err == nil {
		err = timer.Install(ctx)
	}
	if err != nil {
		a.notef("the heartbeat's timer did not start (%v); have cron run '%s' every %.0f minutes, or the team will see this machine as silent",
			err, term.Command("fwlog", "team", "heartbeat", "--home", string(dir)), team.BeatEvery.Minutes())
		return
	}
	a.printf("a timer sends a heartbeat every %.0f minutes\n", team.BeatEvery.Minutes())
}
