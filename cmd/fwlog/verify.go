package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/log/sequencer"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

type verifyFlags struct {
	key                keyFlag
	anchors, witnesses []string
	remote             string
	strict, asJSON     bool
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
anchor, a witness or a remote shows that the log was not rolled back.

Exit status: 0 sound, 1 not sound, 2 usage, 3 could not check, 4 a bundle or
proof is intact, but tied to no trusted key.`,
		Example: `  fwlog verify
  fwlog verify --key laptop.vkey --anchor /mnt/usb/heads.txt --strict
  fwlog verify laptop.jsonl --key laptop.vkey --witness witness.vkey
  fwlog verify --json | jq .sealed_until`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("remote") && (flags.remote == "" || len(args) > 0) {
				return usagef("--remote checks the home's log, and no file; to name one remote, write --remote=NAME")
			}
			found, err := a.verify(cmd.Context(), args, flags)
			if err != nil {
				return err
			}
			return a.conclude(found, flags)
		},
	}
	flags.key.add(cmd)
	cmd.Flags().StringArrayVar(&flags.anchors, "anchor", nil, "a `file` of saved heads, all of which the log must have passed through")
	cmd.Flags().StringArrayVar(&flags.witnesses, "witness", nil, "require a cosignature under this `key`, or the one in this file")
	remoteFlag(cmd, &flags.remote)
	cmd.Flags().BoolVar(&flags.strict, "strict", false, "fail on gaps, on a bundle with no manifest, and on events that a required witness has not cosigned")
	jsonFlag(cmd, &flags.asJSON)
	return cmd
}

func (a *app) verify(ctx context.Context, args []string, flags verifyFlags) (found *finding, err error) {
	var opts verify.Options
	if opts.Key, err = flags.key.resolve(); err != nil {
		return nil, err
	}
	if opts.Anchors, err = readAnchors(flags.anchors); err != nil {
		return nil, err
	}
	required := make([]*verify.Witness, len(flags.witnesses))
	for i, value := range flags.witnesses {
		if required[i], err = witnessKey("--witness", value); err != nil {
			return nil, err
		}
	}

	if len(args) > 0 {
		found, err = a.verifyFile(ctx, args[0], opts, required)
	} else {
		found, err = a.verifyHome(ctx, opts)
	}
	switch {
	case err != nil:
	case found.Fault == nil:
		found.Anchors = len(opts.Anchors)
		found.weighWitnesses(required, flags.strict)
		if flags.remote != "" {
			err = a.verifyRemotes(ctx, flags.remote, found)
		}
	case flags.remote != "":
		found.advice = "the copies were not read, as the local log fails by itself; 'fwlog remote restore' rebuilds it from one"
	}
	return found, err
}

func (a *app) verifyHome(ctx context.Context, opts verify.Options) (*finding, error) {
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	records := a.witnessRecords()
	cosignatures := witness.Cosignatures(records)
	for _, cosignature := range cosignatures {
		opts.Anchors = append(opts.Anchors, cosignature.Anchor())
	}
	progress, total := term.NewProgress(a.stderr, "verifying"), ledger.ExpectedSize(string(dir))
	defer progress.Clear()
	opts.Progress = func(size uint64) { progress.Update(size, max(size, total)) }
	report, err := ledger.Verify(ctx, string(dir), opts)
	if errors.Is(err, ledger.ErrNoLog) {
		return nil, store.NoLog(dir)
	}
	found, err := newFinding(report, err, opts)
	if err != nil {
		return nil, err
	}
	if found.Fault != nil && found.Fault.Kind != verify.WrongKey {
		found.advice = "if the daemon refuses this log, 'fwlog log recover' keeps its files as evidence and carries on in a successor;\n" +
			"with a remote copy, first try 'fwlog remote restore'"
	}
	found.Cosignatures, found.Unwritten = cosignatures, sequencer.Unwritten(dir)
	for _, record := range records {
		if record.Diverged != "" {
			found.Problems = append(found.Problems, "witness "+record.URL+": "+record.Diverged)
		}
	}
	return found, nil
}

// conclude prints a finding, and returns the error that gives its exit code.
func (a *app) conclude(found *finding, flags verifyFlags) error {
	found.judge(flags.strict)
	if flags.asJSON {
		if err := writeJSON(a.stdout, found); err != nil {
			return err
		}
	} else {
		found.print(a.stdout, term.Detect(a.stdout))
	}
	if found.advice != "" {
		a.notef("%s", found.advice)
	}
	switch {
	case len(found.Problems) > 0:
		return errReported
	case !found.OK:
		return withCode(exitUntrusted, errReported)
	}
	return nil
}
