package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/team"
)

func (a *app) fleetCommand() *cobra.Command {
	cmd := group("fleet", "Audit a team's machines, review their held calls, and stop them",
		"  fwlog fleet list\n  fwlog fleet queue\n  fwlog fleet list --server tls://n1.example --nkey auditor.nk",
		a.fleetListCommand(), a.fleetVerifyCommand(), a.fleetTailCommand(), a.fleetFeedCommand(), a.fleetExportCommand(),
		a.fleetUICommand(),
		a.fleetQueueCommand(), a.fleetApproveCommand(), a.fleetRejectCommand(), a.fleetStopCommand(), a.fleetResumeCommand(),
		a.fleetInitCommand(), a.fleetEnrolCommand())
	cmd.Long = `Work on every machine's log in a cluster. Each command first verifies what has
arrived since the last. Keys are pinned on first sight, in ~/.local/state/fwlog/fleet.

An admin, reviewer or auditor who has run 'fwlog team join' needs no flags. For a
cluster that was set up without 'fwlog team', give --server and a login.

` + loginHelp
	return cmd
}

var errNoCopies = errors.New("the cluster holds no log yet; run 'fwlog remote add' on a machine")

// serverFlags say how to reach a cluster.
type serverFlags struct {
	accessFlags
	server string
}

func (f *serverFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.server, "server", "s", "", "the cluster's `URL`, or several with commas between (default $NATS_URL)")
	f.accessFlags.add(cmd)
}

func (f *serverFlags) dial(ctx context.Context) (*remote.Conn, []string, error) {
	server := cmp.Or(f.server, os.Getenv("NATS_URL"))
	if server == "" {
		return nil, nil, usagef("name the cluster with --server URL, or in NATS_URL")
	}
	access, err := f.access(server)
	if err != nil {
		return nil, nil, err
	}
	conn, err := remote.Dial(ctx, access)
	if err != nil {
		return nil, nil, withCode(exitUnchecked, err)
	}
	return conn, access.URLs, nil
}

// auditFlags are those of every command that reads a cluster.
type auditFlags struct {
	serverFlags
	seatFlag
	state string
	full  bool
}

func (f *auditFlags) add(cmd *cobra.Command) {
	f.serverFlags.add(cmd)
	f.seatFlag.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("server", "team")
	f.addState(cmd)
}

func (f *auditFlags) addState(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.state, "state", "", "the `file` that keeps the pinned keys and how far each log is verified")
}

// An auditor is a connection to a cluster, and an audit of it that is up to date.
type auditor struct {
	*fleet.Audit
	conn *remote.Conn
	// checked counts the events that were verified in this run.
	checked uint64
	// save keeps the audit for the next run.
	save func() error
}

// connect reaches the cluster by a team's seat, unless --server names it. $NATS_URL may
// be meant for other programs, so it counts only where there is no seat.
func (a *app) connect(ctx context.Context, flags *auditFlags) (conn *remote.Conn, urls []string, seat *team.Seat, err error) {
	if flags.server == "" {
		seat, err = a.seat(flags.seatFlag)
	}
	if flags.server != "" || errors.Is(err, errNoSeat) && os.Getenv("NATS_URL") != "" {
		conn, urls, err = flags.dial(ctx)
		return conn, urls, nil, err
	}
	if errors.Is(err, errNoSeat) {
		return nil, nil, nil, usagef("%w; or name the cluster with --server URL, or in NATS_URL", err)
	} else if err != nil {
		return nil, nil, nil, err
	}
	if conn, err = seat.Dial(ctx); err != nil {
		return nil, nil, nil, withCode(exitUnchecked, err)
	}
	return conn, seat.URLs, seat, nil
}

// audit connects, verifies what is new and saves that. The caller closes conn.
func (a *app) audit(ctx context.Context, flags *auditFlags) (*auditor, error) {
	conn, urls, seat, err := a.connect(ctx, flags)
	if err != nil {
		return nil, err
	}
	au := &auditor{conn: conn}
	if err := a.updateAudit(ctx, au, urls, seat, flags); err != nil {
		conn.Close()
		if errors.Is(err, remote.ErrNoStream) {
			err = fmt.Errorf("%w; check that these are an auditor's credentials, and that a machine has run 'fwlog remote add'", err)
		}
		return nil, withCode(exitUnchecked, err)
	}
	if pinned := au.Pinned(); pinned > 0 {
		a.notef("pinned %s on first sight", term.Count(pinned, "key"))
	}
	return au, nil
}

func (a *app) updateAudit(ctx context.Context, au *auditor, urls []string, seat *team.Seat, flags *auditFlags) error {
	extent, err := au.conn.Extent(ctx)
	if err != nil {
		return err
	}
	path := flags.state
	if path == "" {
		dir, err := fleet.StateDir()
		if err != nil {
			return err
		}
		if path, err = fleet.Locate(dir, urls, extent.Created); err != nil {
			return err
		}
	}
	if au.Audit, err = fleet.Load(path); err != nil {
		return err
	}
	progress := term.NewProgress(a.stderr, "verifying")
	defer progress.Clear()
	au.checked, err = au.Update(ctx, au.conn, extent, flags.full, func(checked uint64) { progress.Update(checked, 0) })
	if err != nil {
		return err
	}
	au.Seat, au.save = seat, func() error { return au.Save(path, urls) }
	if err := au.UpdateTeam(ctx, au.conn); err != nil {
		return err
	}
	return au.save()
}

func machineFlag(cmd *cobra.Command, names *[]string) {
	cmd.Flags().StringSliceVar(names, "machine", nil, "only the logs with this `name`, origin or beginning of an id")
}

// pick returns the logs that --machine selects.
func (au *auditor) pick(names []string) ([]*fleet.Log, error) {
	logs, unknown := au.Select(names)
	if len(unknown) > 0 {
		return nil, fmt.Errorf("the cluster holds no log of %s; see 'fwlog fleet list'", strings.Join(unknown, " or "))
	}
	return logs, nil
}

// noteFaults says which of logs fail verification, and returns an error if any does.
func (a *app) noteFaults(logs []*fleet.Log) error {
	var err error
	for _, log := range logs {
		if fault := log.Fault(); fault != nil {
			a.notef("%s (%s): %v", log.Name(), log.Origin, fault)
			err = errReported
		}
	}
	return err
}
