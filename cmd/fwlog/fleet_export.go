package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/verify"
)

type fleetExportOptions struct {
	selectionFlags
	dir           string
	machines      []string
	force, asJSON bool
}

func (a *app) fleetExportCommand() *cobra.Command {
	var (
		flags auditFlags
		opts  fleetExportOptions
	)
	cmd := &cobra.Command{
		Use:   "export --out DIR",
		Short: "Write each machine's log, or part of it, to a bundle that verifies offline",
		Long: `Write a bundle and an anchor for each log, named after its machine and its id.
Check them anywhere with 'fwlog verify FILE --key KEY --anchor ANCHOR'.

The bundle is a copy, made without the machine's keys, so it passes only with the
anchor: the latest head that the cluster was seen to hold. That is your word for
where the log ends. Keep it, and pass it on, as carefully as the key.

--session writes only the logs that hold that session. --from and --to take one
log. A log that fails is written up to its fault, and the command then exits 1.`,
		Example: `  fwlog fleet export --out bundles
  fwlog fleet export --out incident-41 --machine ana-laptop --since 2d
  fwlog fleet export --out incident-41 --session 4f2a`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if isStdio(opts.dir) {
				return usagef("name the folder for the bundles with --out DIR")
			}
			period, err := opts.check(cmd)
			if err != nil {
				return err
			}
			saved, err := readAnchors(opts.anchors)
			if err != nil {
				return err
			}
			au, err := a.audit(cmd.Context(), &flags)
			if err != nil {
				return err
			}
			defer au.conn.Close()
			return a.exportFleet(cmd.Context(), au, period, saved, opts)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVarP(&opts.dir, "out", "o", "", "the `folder` to write to, which is made if need be")
	cmd.Flags().BoolVar(&opts.force, "force", false, "replace the files of an earlier export")
	machineFlag(cmd, &opts.machines)
	opts.add(cmd)
	jsonFlag(cmd, &opts.asJSON)
	flags.add(cmd)
	return cmd
}

// A logPart is what is to be exported of one log.
type logPart struct {
	*fleet.Log
	selection events.Selection
	// sessions are those in the selection's range, if the log had to be read for it.
	sessions []string
}

func (a *app) exportFleet(ctx context.Context, au *auditor, period *query.Filter, saved []verify.Anchor, opts fleetExportOptions) error {
	picked, err := au.pick(opts.machines)
	if err != nil {
		return err
	}
	if len(picked) == 0 {
		return withCode(exitUnchecked, errNoCopies)
	}
	parts, err := opts.parts(ctx, au, picked, period)
	if err != nil {
		_ = a.noteFaults(picked) // what was asked for may lie beyond one
		return err
	}
	for _, part := range parts {
		for _, name := range []string{part.FileName(), part.AnchorName()} {
			path := filepath.Join(opts.dir, name)
			if _, err := os.Lstat(path); err == nil && !opts.force {
				return existsError(path)
			}
		}
	}
	if err := durable.MkdirAll(opts.dir, 0o700); err != nil {
		return err
	}
	for _, part := range parts {
		if err := a.exportCopy(ctx, au, part, saved, opts); err != nil {
			return err
		}
	}
	return a.noteFaults(picked)
}

// parts turns times into each log's seqs, and the start of a session's id into all of it.
func (o fleetExportOptions) parts(ctx context.Context, au *auditor, logs []*fleet.Log, period *query.Filter) (parts []logPart, err error) {
	logs = slices.DeleteFunc(slices.Clone(logs), func(log *fleet.Log) bool { return log.Intact() == 0 })
	if max(o.selection.From, o.selection.Before) > 0 && len(logs) > 1 {
		return nil, usagef("each log numbers its own events, so --from and --to take one; give --machine its name or id, or use --since and --until")
	}
	var sessions []string
	for _, log := range logs {
		if err := o.fit(log.Intact(), "fwlog fleet tail"); err != nil {
			return nil, err
		}
		part := logPart{Log: log, selection: o.selection}
		if o.hasPeriod() || o.selection.Session != "" {
			outline, err := log.Outline(ctx, au.conn, period, o.selection)
			if err != nil {
				return nil, clusterError(err)
			}
			if part.sessions = outline.Sessions; o.hasPeriod() {
				part.selection.From, part.selection.Before = outline.Period.From, outline.Period.To
			}
		}
		parts, sessions = append(parts, part), append(sessions, part.sessions...)
	}
	if o.selection.Session == "" {
		return parts, nil
	}
	id, err := query.FindSession(slices.Compact(slices.Sorted(slices.Values(sessions))), o.selection.Session)
	if errors.Is(err, query.ErrAmbiguous) {
		return nil, withCode(exitUsage, err)
	} else if err != nil {
		return nil, fmt.Errorf("no session among those events begins with %q; 'fwlog fleet tail' shows each event's session", o.selection.Session)
	}
	for i := range parts {
		parts[i].selection.Session = id
	}
	return slices.DeleteFunc(parts, func(part logPart) bool { return !slices.Contains(part.sessions, id) }), nil
}

func (a *app) exportCopy(ctx context.Context, au *auditor, part logPart, saved []verify.Anchor, opts fleetExportOptions) error {
	path, anchorPath := filepath.Join(opts.dir, part.FileName()), ""
	err := a.writeOutput(path, opts.force, func(w io.Writer) error { return part.Export(ctx, au.conn, w, part.selection, saved) })
	if anchor := part.Anchor(); err == nil && anchor != "" {
		anchorPath = filepath.Join(opts.dir, part.AnchorName())
		err = a.writeOutput(anchorPath, opts.force, func(w io.Writer) error {
			_, err := io.WriteString(w, anchor)
			return err
		})
	}
	switch {
	case err != nil:
		return clusterError(err)
	case anchorPath == "":
		a.notef("%s gets no anchor, as its fault puts some of its events in doubt", part.Name())
	}
	if !part.selection.WithholdDetails && part.State.Report.Withheld > 0 {
		a.notef("%s withholds details from the cluster, so its bundle lacks them", part.Name())
	}
	if opts.asJSON {
		return writeJSON(a.stdout, struct {
			Name      string           `json:"name"`
			File      string           `json:"file"`
			Anchor    string           `json:"anchor,omitzero"`
			Key       string           `json:"key"`
			Size      uint64           `json:"size"`
			Selection events.Selection `json:"selection"`
		}{part.Name(), path, anchorPath, part.Key, part.Intact(), part.selection})
	}
	holds, trust := term.Count(part.Intact(), "event"), []string{"--key", part.Key}
	if part.selection != (events.Selection{}) {
		holds = describeSelection(part.selection, part.Intact())
	}
	if anchorPath != "" {
		trust = append(trust, "--anchor", anchorPath)
	}
	a.printf("%s  %s  %s\n", term.Escape(path), term.Escape(holds), term.Command(trust...))
	return nil
}

// clusterError tells a cluster that contradicts itself from one that could not be read.
func clusterError(err error) error {
	if errors.Is(err, fleet.ErrChanged) {
		return err
	}
	return withCode(exitUnchecked, err)
}
