package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/verify"
)

func (a *app) proveCommand() *cobra.Command {
	var from sourceFlags
	cmd := &cobra.Command{
		Use:   "prove SEQ",
		Short: "Print the proof that the log holds one event",
		Long: `Print a C2SP tlog-proof for one event. It holds the event's leaf and a signed
head, and no command or path. Anyone with the log's key can check it.

It holds no seal, so 'fwlog verify --strict' passes it only if its head is cosigned
or saved. With --anchor it leads to the latest saved head that covers the event.
A copy yields a proof only if an anchor or a witness vouches for its end.`,
		Example: `  fwlog log prove 42 > 42.tlog-proof
  fwlog verify 42.tlog-proof --key laptop.vkey
  fwlog log prove 42 --anchor heads.txt | fwlog verify - --anchor heads.txt --strict`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			seq, err := parseSeq(args[0])
			if err != nil {
				return err
			}
			// Without a bundle, anchors only choose the head, and witnesses have no use.
			if from.bundle == "" && len(from.witnesses) > 0 {
				return errNeedsBundle
			}
			trust, err := from.trustFlags.options()
			if err != nil {
				return err
			}
			src, err := a.openTrusted(cmd.Context(), from.bundle, trust)
			if err != nil {
				return err
			}
			defer src.Close()
			var cosignatures []verify.Cosignature
			if bundle, ok := src.(*query.Bundle); ok {
				cosignatures = bundle.Cosignatures()
			} else if dir, err := a.home(); err == nil {
				cosignatures = witness.Cosignatures(witness.Records(dir, src.Head().Origin))
			}
			proof, err := query.Proof(src, seq, cosignatures, trust.Anchors...)
			switch {
			case errors.Is(err, query.ErrUnvouched):
				return withCode(exitUntrusted, err)
			case errors.Is(err, query.ErrNotAnchored):
				return err
			case err != nil:
				return lookupError(err)
			}
			_, err = a.stdout.Write(proof)
			return err
		},
	}
	from.add(cmd)
	cmd.Flags().Lookup("anchor").Usage = "lead to a head in this `file` of saved heads, which also vouch for a bundle"
	return cmd
}
