package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/internal/view/health"
	"github.com/fwlog/fwlog/projections"
)

var (
	errNoTeam    = errors.New("this home has joined no team; run 'fwlog team join FILE'")
	errUnreached = errors.New("the team's cluster was not reached")
)

// memberState returns the state of a home that has joined a team. On a managed machine
// it first begins the log, which then joins.
func (a *app) memberState(ctx context.Context) (home.Dir, *projections.State, error) {
	if _, err := os.Stat(team.ManagedPath()); err == nil {
		if _, err := a.ensureLog(ctx); err != nil {
			return "", nil, err
		}
	}
	dir, state, err := a.homeAndState(ctx)
	if err == nil && !state.Authority.Team.Joined() {
		err = errNoTeam
	}
	return dir, state, err
}

func (a *app) teamHeartbeatCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "heartbeat",
		Short: "Fetch the team's orders, and tell it that this machine still records",
		Long: `Fetch the team's orders, record fwlog's version, the revision of the policy and the
state of each agent's hooks, and send that. The timer that 'team join' sets runs this.

Exit status: 0 the team has it, 3 it is recorded and will be sent later.`,
		Example: "  fwlog team heartbeat",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.heartbeat(cmd.Context()) },
	}
}

func (a *app) heartbeat(ctx context.Context) error {
	dir, state, err := a.memberState(ctx)
	if err != nil {
		return err
	}
	site, err := install.Here()
	if err != nil {
		return err
	}
	unreached, err := team.BeatMethod.Call(ctx, dir, health.HookStates(site, state))
	if copied := state.Offsite.Remotes[team.RemoteName]; err == nil && (copied == nil || copied.Removed != 0 || !copied.Diverged.IsZero()) {
		return errors.New("this log is no longer copied to the team; see 'fwlog remote status'")
	}
	if err == nil && unreached == "" {
		unreached, err = offsite.SyncRemote(ctx, dir, team.RemoteName, briefWait)
	}
	if err == nil && unreached != "" {
		return withCode(exitUnchecked, fmt.Errorf("%w (%s); its last orders stand, and the daemon keeps trying", errUnreached, unreached))
	}
	return err
}

func (a *app) teamFinishCommand() *cobra.Command {
	wait := span(time.Minute)
	cmd := &cobra.Command{
		Use:   "finish",
		Short: "Seal the log, and wait until the team holds all of it (a CI job's last step)",
		Long: `Record a last heartbeat, seal the log, stop the daemon, and make sure that the team's
cluster holds everything. Run it as the last step of a job, also when the job has failed.

Exit status: 0 the team holds the sealed log, 3 it does not.`,
		Example: "  fwlog team finish",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.finish(cmd.Context(), time.Duration(wait)) },
	}
	cmd.Flags().Var(&wait, "timeout", "give up when the cluster takes nothing for this long")
	return cmd
}

func (a *app) finish(ctx context.Context, wait time.Duration) error {
	if err := a.heartbeat(ctx); err != nil && !errors.Is(err, errUnreached) {
		return err
	}
	dir, err := a.home()
	if err != nil {
		return err
	}
	// A daemon that stops seals the log, and then tries only briefly to send what is left.
	failure, err := offsite.SyncRemote(ctx, dir, team.RemoteName, wait)
	if err = cmp.Or(err, a.stopDaemon(ctx, dir)); err != nil {
		return err
	}
	state, err := a.state(ctx)
	if err != nil {
		return err
	}
	if copied := remote.Copied(dir, team.RemoteName); copied < state.Size {
		return withCode(exitUnchecked, fmt.Errorf("the team holds only %s of %s (%s); keep this home, or run this again",
			term.Number(copied), term.Count(state.Size, "event"), cmp.Or(failure, "the last did not get through in time")))
	}
	a.printf("sealed; the team holds all %s\n", term.Count(state.Size, "event"))
	return nil
}

func (a *app) teamLeaveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "leave",
		Short: "Take this machine out of its team, which is told so",
		Long: `Stop obeying the team's policy and copying the log to it, and remove the timer. The
team sees that the machine has left, until an admin retires it. The hooks and the log
stay. A machine cannot leave while the team has stopped it, or while it is managed.`,
		Example: "  fwlog team leave",
		Args:    cobra.NoArgs,
		RunE:    a.withPerson(approver.Meet, a.leave),
	}
}

func (a *app) leave(ctx context.Context, p *approver.Person) error {
	member := p.Shown.Authority.Team
	if !member.Joined() {
		return errNoTeam
	}
	if managed, err := team.ReadManaged(team.ManagedPath()); err != nil {
		return err
	} else if managed != nil && managed.IsOf(member.Member) {
		return fmt.Errorf("%s keeps this machine in its team; only its administrator can remove that", team.ManagedPath())
	}
	p.Printf("%s will leave its team, which will see that.\n", term.Escape(member.Name))
	if _, err := p.Submit(ctx, events.Leaf{}, &events.TeamLeave{}); err != nil {
		return err
	}
	a.printf("left the team\n")
	if copied := p.Shown.Offsite.Remotes[team.RemoteName]; copied != nil && copied.Removed == 0 {
		if _, err := p.Submit(ctx, events.Leaf{}, &events.RemoteRemove{Name: team.RemoteName}); err != nil {
			return err
		}
		if failure, _, err := offsite.SendRemoval(ctx, p.Home, copied, briefWait, true); err != nil {
			return err
		} else if failure != "" {
			a.notef("the team was not told, and will see this machine as silent: %s", failure)
		}
	}
	timer, err := heartbeatTimer(p.Home)
	if err != nil {
		return err
	}
	return errors.Join(timer.Remove(ctx), os.RemoveAll(team.LoginIn(p.Home)))
}
