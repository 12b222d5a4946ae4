package main

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/ledger"
)

// allRemotes is what a bare --remote means. No remote can have that name.
const allRemotes = "*"

func remoteFlag(cmd *cobra.Command, which *string) {
	cmd.Flags().StringVar(which, "remote", "", "also hold the log against its remote copies, or with =`NAME` or =URL against one")
	cmd.Flags().Lookup("remote").NoOptDefVal = allRemotes
}

type verifyFlags struct {
	trustFlags
	witnessAfter, remote string
	archives             []string
	strict, asJSON       bool
}

func (a *app) verifyCommand() *cobra.Command {
	var flags verifyFlags
	cmd := &cobra.Command{
		Use:   "verify [BUNDLE | PROOF]",
		Short: "Prove that the log, a bundle or a proof is whole and unchanged",
		Long: `Check every event, head and seal of the log, and name the first bad place.
It changes nothing, and works with or without the daemon. A bundle or a proof
(- for stdin) needs no home.

Without --key, it shows that the log agrees with its own key. With a key that
was kept elsewhere, it also shows that sealed history was not rewritten. An
anchor, a witness or a remote shows that the log was not rolled back behind what
it saw. An old home has its old cosignatures, so ask for a recent one with
--witness-after.

A copy, as 'fwlog fleet export' writes one, passes only if an anchor or a witness
vouches for its last head. With --strict, so does a proof.

Exit status: 0 sound, 1 not sound, 2 usage, 3 could not check, 4 a bundle or
proof is intact, but lacks a trusted key, or that anchor or witness.`,
		Example: `  fwlog verify
  fwlog verify --key laptop.vkey --anchor /mnt/usb/heads.txt --strict
  fwlog verify laptop.jsonl --key laptop.vkey --witness witness.vkey --witness-after 1d
  fwlog verify --json | jq .sealed_until`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("remote") && (flags.remote == "" || len(args) > 0) {
				return usagef("--remote checks the home's log, and no file; to name one remote, write --remote=NAME")
			}
			if len(flags.archives) > 0 && len(args) > 0 {
				return usagef("--archive checks the home's log, and no file; give the flag once for each archive")
			}
			if err := refuseEmptyFlags(cmd, "witness-after"); err != nil {
				return err
			}
			return a.verify(cmd.Context(), args, flags)
		},
	}
	flags.key.add(cmd)
	cmd.Flags().StringArrayVar(&flags.anchors, "anchor", nil, "a `file` of saved heads, all of which the log must have passed through")
	cmd.Flags().StringArrayVar(&flags.witnesses, "witness", nil, "require a cosignature under this `key`, or the one in this file")
	cmd.Flags().StringVar(&flags.witnessAfter, "witness-after", "", "require those cosignatures to be from this `time` on: 2h, 3d, 2026-12-01 or RFC 3339")
	remoteFlag(cmd, &flags.remote)
	cmd.Flags().StringArrayVar(&flags.archives, "archive", nil, "also check the pruned events, in this `file` or in the archives of this folder")
	cmd.Flags().BoolVar(&flags.strict, "strict", false, "allow no gap, no event that a required witness has not cosigned, and no proof that rests on the log key alone")
	jsonFlag(cmd, &flags.asJSON)
	return cmd
}

func (f verifyFlags) demands() (demands audit.Demands, err error) {
	if f.witnessAfter != "" {
		if len(f.witnesses) == 0 {
			return demands, usagef("--witness-after needs --witness, with the key of the witness whose clock is meant")
		}
		if demands.WitnessAfter, err = query.ParseSince(f.witnessAfter, time.Now()); err != nil {
			return demands, usagef("--witness-after: %w", err)
		}
	}
	demands.Strict = f.strict
	demands.Options, err = f.options()
	return demands, err
}

func (a *app) verify(ctx context.Context, args []string, flags verifyFlags) error {
	demands, err := flags.demands()
	if err != nil {
		return err
	}
	var result *audit.Result
	if len(args) > 0 {
		result, err = a.verifyFile(ctx, args[0], demands)
	} else {
		result, err = a.verifyHome(ctx, demands, flags.archives...)
	}
	switch {
	case err != nil || flags.remote == "":
	case result.Fault != nil:
		result.Advice = "the copies were not read, as the local log fails by itself; 'fwlog remote restore' rebuilds it from one"
	default:
		err = a.verifyRemotes(ctx, flags.remote, result)
	}
	if err != nil {
		return err
	}
	if !flags.asJSON {
		finding{result, demands.Witnesses}.print(a.stdout, term.Detect(a.stdout))
	} else if err := writeJSON(a.stdout, result); err != nil {
		return err
	}
	if result.Advice != "" {
		a.notef("%s", result.Advice)
	}
	switch {
	case len(result.Problems) > 0:
		return errReported
	case result.Untrusted:
		return withCode(exitUntrusted, errReported)
	}
	return nil
}

func (a *app) verifyFile(ctx context.Context, path string, demands audit.Demands) (*audit.Result, error) {
	in, err := a.openInput(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	progress := term.NewProgress(a.stderr, "verifying")
	defer progress.Clear()
	demands.Progress = func(size uint64) { progress.Update(size, 0) }
	return audit.File(ctx, in, demands)
}

func (a *app) verifyHome(ctx context.Context, demands audit.Demands, archives ...string) (*audit.Result, error) {
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	// A check keeps a few megabytes and drops the whole log, so by default the collector would hardly rest.
	defer debug.SetGCPercent(debug.SetGCPercent(200))
	progress, total := term.NewProgress(a.stderr, "verifying"), ledger.ExpectedSize(string(dir))
	defer progress.Clear()
	demands.Progress = func(size uint64) { progress.Update(size, max(size, total)) }
	result, err := audit.Home(ctx, dir, demands)
	if err == nil && result.Fault == nil && len(archives) > 0 {
		err = result.CheckArchives(ctx, dir, archives)
	}
	return result, err
}

// verifyRemotes adds to result how the home's log stands to its copies.
func (a *app) verifyRemotes(ctx context.Context, which string, result *audit.Result) error {
	dir, state, err := a.homeAndState(ctx)
	if err != nil {
		return err
	}
	var args []string
	if which != allRemotes {
		args = []string{which}
	}
	sites, err := new(accessFlags).sites(dir, state, args)
	if errors.Is(err, remote.ErrNone) {
		err = errors.New("this log names no remote; if it should, it was rolled back or replaced: name the server with --remote=URL")
	}
	if err != nil {
		return withCode(exitUnchecked, err)
	}
	switch unread := result.Compare(ctx, dir, state, sites); {
	case unread == nil:
	case result.OK:
		return withCode(exitUnchecked, unread)
	default:
		a.notef("%v", unread)
	}
	return nil
}
