package main

import (
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/log/backup"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

func (a *app) backupCommand() *cobra.Command {
	var (
		out   string
		force bool
	)
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Write the log, its keys, the policy and the vault to one file, while agents work",
		Long: `Write all that 'fwlog log restore' needs to one zip file. It checks the log as it
goes, changes nothing, and holds up no agent. A copy of the home's files that is
made while agents work will not restore.

The file is not encrypted and holds private keys, so guard it as you do the home.
It lacks the seal key, and any key that is in a keychain. Name it fwlog.zip or
NAME.fwlog.zip, so that an agent must ask before it reads the file.`,
		Example: `  fwlog log backup --out /mnt/usb/fwlog.zip --force
  fwlog log backup --out - | age --recipient "$RECIPIENT" > fwlog.zip.age`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmptyFlags(cmd, "out"); err != nil {
				return err
			}
			if isStdio(out) && term.IsTerminal(a.stdout) {
				return usagef("a backup is not for reading on a terminal; pass --out FILE, or pipe it on")
			}
			if strings.EqualFold(filepath.Ext(out), ".gz") {
				return usagef("a backup is a zip file, and compressed already; end its name in .zip")
			}
			return a.backUp(cmd.Context(), out, force)
		},
	}
	cmd.Flags().StringVarP(&out, "out", "o", "", "the `file` to write, or - for stdout")
	cmd.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	_ = cmd.MarkFlagRequired("out") // so that keys reach no job's output by an oversight
	return cmd
}

func (a *app) backUp(ctx context.Context, out string, force bool) error {
	dir, err := a.home()
	if err != nil {
		return err
	}
	progress, total := term.NewProgress(a.stderr, "backing up"), ledger.ExpectedSize(string(dir))
	opts := ledger.ExportOptions{
		Cosignatures: witness.Cosignatures(witness.HomeRecords(dir)),
		Progress:     func(size uint64) { progress.Update(size, max(size, total)) },
	}
	var report verify.Report
	err = a.writeOutput(out, force, func(w io.Writer) (err error) {
		report, err = backup.Write(ctx, w, dir, opts)
		return err
	})
	progress.Clear()
	// Cron mails whatever a job prints.
	if err != nil || !term.IsTerminal(a.stderr) {
		return err
	}
	a.notef("backed up %s; the file holds private keys, so guard it as you do the home", term.Count(report.Size, "event"))
	if store.KeyPlace(dir) == store.KeyInKeychain {
		a.notef("the log's key is in the keychain, and not in the backup")
	}
	if custody, err := secrets.Store(dir).Custody(); err == nil && custody.Keychain != "" {
		a.notef("the vault's key is in the keychain, and not in the backup: without that keychain its values are lost")
	}
	return nil
}

func (a *app) restoreCommand() *cobra.Command {
	var (
		key    string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Rebuild a lost or damaged home from a backup",
		Long: `Rebuild the home from a file that 'fwlog log backup' wrote. The backup is checked
first. The home gets the files that it lacks, and keeps those that it has. A damaged
log is moved aside untouched, and an intact one is never replaced.

The log keeps its origin if the home shows that the backup lacks no event, and holds
its seal key. Otherwise a successor begins, as after 'fwlog log recover', and the
backup's events are kept beside the evidence.`,
		Example: `  fwlog log restore /mnt/usb/fwlog.zip
  fwlog log restore fwlog.zip --key laptop.vkey --home /tmp/trial`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if isStdio(args[0]) {
				return usagef("a backup cannot be read from a pipe; save it to a file first")
			}
			if cmd.Flags().Changed("key") {
				if key, err = verifierKey(key); err != nil {
					return err
				}
			}
			done, err := a.restoreBackup(cmd.Context(), args[0], key)
			switch {
			case err != nil:
				return err
			case asJSON:
				return writeJSON(a.stdout, done)
			}
			a.printRestored(done)
			a.notef("run 'fwlog doctor' to check the hooks, and 'fwlog vault list' for bindings that wait to be confirmed")
			return nil
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "the verifier `key` that the backup's log must have, or a file that holds it")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) restoreBackup(ctx context.Context, path, key string) (done ledger.Recovery, err error) {
	dir, err := a.home()
	if err != nil {
		return done, err
	}
	saved, err := backup.Open(ctx, path, key)
	if err != nil {
		return done, err
	}
	defer saved.Close()
	if err := saved.CheckHome(ctx, dir); err != nil {
		return done, err
	}
	if err := a.stopDaemon(ctx, dir); err != nil {
		return done, err
	}
	return saved.Restore(ctx, dir)
}
