package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/term"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

type verifyFlags struct {
	key            string
	strict, asJSON bool
}

func (a *app) verifyCommand() *cobra.Command {
	var flags verifyFlags
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Prove that the log is whole and unchanged",
		Long: `Check every event, head and seal of the log, and name the first bad place.
It changes nothing, and works with or without the daemon.

Without --key, it shows that the log agrees with its own key. With a key that
was kept elsewhere, it also shows that sealed history was not rewritten.

Exit status: 0 the log is sound, 1 it is not, 2 usage, 3 could not check.`,
		Example: `  fwlog verify
  fwlog verify --key laptop.vkey --strict
  fwlog verify --json | jq .sealed_until`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var opts verify.Options
			// An empty --key, as from an unset variable, must not pass for no key.
			if cmd.Flags().Changed("key") {
				var err error
				if opts.Key, err = verifierKey(flags.key); err != nil {
					return err
				}
			}
			found, err := a.verifyHome(cmd.Context(), opts)
			if err != nil {
				return err
			}
			return a.conclude(found, flags)
		},
	}
	cmd.Flags().StringVar(&flags.key, "key", "", "the verifier `key` that the log must have, or a file that holds it")
	cmd.Flags().BoolVar(&flags.strict, "strict", false, "fail if the log has gaps")
	jsonFlag(cmd, &flags.asJSON)
	return cmd
}

func (a *app) verifyHome(ctx context.Context, opts verify.Options) (*finding, error) {
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	progress, total := term.NewProgress(a.stderr, "verifying"), ledger.ExpectedSize(string(dir))
	defer progress.Clear()
	opts.Progress = func(size uint64) { progress.Update(size, max(size, total)) }
	report, err := ledger.Verify(ctx, string(dir), opts)
	if errors.Is(err, ledger.ErrNoLog) {
		return nil, noLogError(dir)
	}
	found, err := newFinding(report, err, opts)
	if err != nil {
		return nil, err
	}
	if found.Fault != nil && found.Fault.Kind != verify.WrongKey {
		found.advice = "if the daemon refuses this log, 'fwlog log recover' keeps its files as evidence and carries on in a successor"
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
	case !found.OK:
		return errReported
	case found.untrusted:
		return withCode(exitUntrusted, errReported)
	}
	return nil
}
