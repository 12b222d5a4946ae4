package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/projections"
)

// briefWait is how long add and remove wait to see how the remote takes it.
const briefWait = 5 * time.Second

func (a *app) remoteCommand() *cobra.Command {
	return group("remote", "Keep a live copy of the log in a NATS server or cluster",
		"  fwlog remote add nats://127.0.0.1:4222\n  fwlog remote status",
		a.remoteAddCommand(), a.remoteStatusCommand(), a.remoteSyncCommand(), a.remoteRemoveCommand(), a.remoteRestoreCommand())
}

func (a *app) remoteAddCommand() *cobra.Command {
	var (
		flags accessFlags
		name  string
	)
	cmd := &cobra.Command{
		Use:   "add URL[,URL...]",
		Short: "Start copying the log to a NATS server or cluster",
		Long: `Start copying the log, from its first event, to a NATS server or cluster with
JetStream. The daemon does that in the background, and no hook waits for it.
Adding a remote again changes its key files, its login or its other nodes.

` + loginHelp + `
The log records where the key files are. A password or token is kept in the
home's keys folder.`,
		Example: `  fwlog remote add nats://127.0.0.1:4222
  fwlog remote add tls://n1.example,tls://n2.example --name team --nkey ~/.fwlog/keys/team.nk`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			access, err := flags.access(strings.Join(args, ","))
			if err != nil {
				return err
			}
			if name = strings.ToLower(name); cmd.Flags().Changed("name") {
				if err := remote.CheckName(name); err != nil {
					return withCode(exitUsage, err)
				}
			}
			return a.addRemote(cmd.Context(), access, name)
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "what to call the remote (default its first `name` and port)")
	cmd.Flags().BoolVar(&flags.files.WithholdDetails, "withhold-details", false, "leave out commands and paths; such a copy verifies, but cannot restore the log")
	flags.add(cmd)
	return cmd
}

func (a *app) addRemote(ctx context.Context, access remote.Access, name string) error {
	dir, err := a.home()
	if err != nil {
		return err
	}
	state, err := a.stateOrEmpty(ctx)
	if err != nil {
		return err
	}
	if access.Name, err = remote.ChooseName(dir, state, access, name); err != nil {
		return err
	}
	if err := a.checkCopyable(state, access.Name); err != nil {
		return fmt.Errorf("%w; nothing was added. A witness can still be added", err)
	}
	unreachable := remote.Probe(ctx, access)
	if unreachable != nil && !errors.Is(unreachable, remote.ErrUnreachable) {
		return fmt.Errorf("%w; nothing was added (see 'fwlog remote add --help')", unreachable)
	}
	if _, err := a.ensureLog(ctx); err != nil {
		return err
	}
	if !remote.InForce(state, access.RemoteAdd) {
		what := "the whole log, with commands and paths,"
		if access.WithholdDetails {
			what = "the log, without commands and paths,"
		}
		summary := fmt.Sprintf("Copy %s to %s from now on.", what, strings.Join(access.URLs, ", "))
		if err := a.submitSigned(ctx, &access.RemoteAdd, summary); err != nil {
			return err
		}
	} else if unreachable != nil {
		return fmt.Errorf("%w; %s is as it was", unreachable, access.Name) // an untried login must not replace one
	}
	if err := remote.SaveLogin(dir, access); err != nil {
		return err
	}
	if unreachable != nil {
		a.printf("added %s\n", access.Name)
		a.notef("%v; the daemon keeps trying, and 'fwlog remote status' shows how it goes", unreachable)
		return nil
	}
	if _, err := offsite.RemoteSyncMethod.Call(ctx, dir, offsite.SyncRequest{Name: access.Name, WaitMillis: briefWait.Milliseconds()}); err != nil {
		return err
	}
	return a.showRemotes(ctx, false, access.Name)
}

// checkCopyable refuses a new remote for a log that no longer holds its beginning.
func (a *app) checkCopyable(state *projections.State, name string) error {
	if log, err := a.openLog(); err == nil && log.Pruned() > 0 && state.Offsite.Remotes[name] == nil {
		return fmt.Errorf("a copy begins at event 0, and events 0-%d were pruned here", log.Pruned()-1)
	}
	return nil
}

func (a *app) remoteRemoveCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "remove [NAME]",
		Short: "Stop copying to a remote, once it has been told so",
		Long: `Stop copying to a remote. The removal is an event, and the remote is sent the log
up to and including it, so that its auditors can tell a removal from a silence.
If it is out of reach, the daemon sends that later. The copy stays where it is.`,
		Example: "  fwlog remote remove team",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.removeRemote(cmd.Context(), args, force) },
	}
	cmd.Flags().BoolVar(&force, "force", false, "if the remote is out of reach, give up on telling it")
	return cmd
}

func (a *app) removeRemote(ctx context.Context, args []string, force bool) error {
	dir, state, err := a.homeAndState(ctx)
	if err != nil {
		return err
	}
	picked, err := pickRemote(dir, state, args)
	if err != nil {
		return err
	}
	name := picked.Remote.Name
	if name == team.RemoteName && state.Authority.Team.Joined() {
		return errors.New("that is the cluster of this machine's team; 'fwlog team leave' takes it out of both")
	}
	r := state.Offsite.Remotes[name]
	if r == nil {
		a.printf("forgot %s, which this log never named\n", name)
		return remote.Forget(dir, name)
	}
	if r.Removed == 0 {
		summary := fmt.Sprintf("Stop copying the log to %s (%s).", name, strings.Join(r.URLs, ", "))
		if err := a.submitSigned(ctx, &events.RemoteRemove{Name: name}, summary); err != nil {
			return err
		}
	}
	switch failure, abandoned, err := offsite.SendRemoval(ctx, dir, r, briefWait, force); {
	case err != nil:
		return err
	case failure == "":
		a.printf("removed %s, which holds the log up to its removal\n", name)
	case abandoned:
		a.printf("removed %s\n", name)
		a.notef("it was not told: %s", failure)
	default:
		a.printf("removed %s\n", name)
		a.notef("it is yet to be told: %s; the daemon keeps trying, unless you run 'fwlog remote remove %s --force'", failure, name)
	}
	return nil
}

func (a *app) homeAndState(ctx context.Context) (home.Dir, *projections.State, error) {
	dir, err := a.home()
	if err != nil {
		return "", nil, err
	}
	state, err := a.state(ctx)
	return dir, state, err
}
