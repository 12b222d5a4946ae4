package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/term"
)

type fleetExportOptions struct {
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
		Short: "Write each machine's log to a bundle that verifies offline",
		Long: `Write one bundle for each log, named after its machine and its id. Check one
anywhere with 'fwlog verify FILE --key KEY'. It is a copy, made without the
machine's keys, and so is proved up to its last seal.

A log that fails is written up to its fault, and the command then exits 1.`,
		Example: `  fwlog fleet export --out bundles
  fwlog fleet export --out incident-41 --machine ana-laptop`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if isStdio(opts.dir) {
				return usagef("name the folder for the bundles with --out DIR")
			}
			au, err := a.audit(cmd.Context(), &flags)
			if err != nil {
				return err
			}
			defer au.conn.Close()
			return a.exportFleet(cmd.Context(), au, opts)
		},
	}
	cmd.Flags().StringVarP(&opts.dir, "out", "o", "", "the `folder` to write to, which is made if need be")
	cmd.Flags().BoolVar(&opts.force, "force", false, "replace the bundles of an earlier export")
	machineFlag(cmd, &opts.machines)
	jsonFlag(cmd, &opts.asJSON)
	flags.add(cmd)
	return cmd
}

func (a *app) exportFleet(ctx context.Context, au *auditor, opts fleetExportOptions) error {
	picked, err := au.pick(opts.machines)
	if err != nil {
		return err
	}
	if len(picked) == 0 {
		return withCode(exitUnchecked, errNoCopies)
	}
	logs := slices.DeleteFunc(slices.Clone(picked), func(log *fleet.Log) bool { return log.Intact() == 0 })
	for _, log := range logs {
		path := filepath.Join(opts.dir, log.FileName())
		if _, err := os.Lstat(path); err == nil && !opts.force {
			return existsError(path)
		}
	}
	if err := durable.MkdirAll(opts.dir, 0o700); err != nil {
		return err
	}
	for _, log := range logs {
		if err := a.exportCopy(ctx, au, log, opts); err != nil {
			return err
		}
	}
	return a.noteFaults(picked)
}

func (a *app) exportCopy(ctx context.Context, au *auditor, log *fleet.Log, opts fleetExportOptions) error {
	path := filepath.Join(opts.dir, log.FileName())
	err := a.writeOutput(path, opts.force, func(w io.Writer) error { return log.Export(ctx, au.conn, w) })
	switch {
	case errors.Is(err, fleet.ErrChanged):
		return err
	case err != nil:
		return withCode(exitUnchecked, err)
	case opts.asJSON:
		return writeJSON(a.stdout, struct {
			Name string `json:"name"`
			File string `json:"file"`
			Key  string `json:"key"`
			Size uint64 `json:"size"`
		}{log.Name(), path, log.Key, log.Intact()})
	}
	a.printf("%s  %s  --key %s\n", term.Escape(path), term.Count(log.Intact(), "event"), log.Key)
	return nil
}
