package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/log/carry"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/ledger"
)

func (a *app) recoverCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Carry on after damage in a new log, keeping the damaged files as evidence",
		Long: `A damaged log is never repaired or written to again. recover moves its files aside
untouched and begins a successor that names it.

Installed hooks, remotes, witnesses, the approver, the policy and the vault's
values carry over. Earlier sessions are untrusted, approvals are void, and vault
bindings wait for the approver to confirm them.

With a remote that holds details, try 'fwlog remote restore' first, and with a
backup 'fwlog log restore': either may get the same log back.`,
		Example: "  fwlog verify || fwlog log recover",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.recoverLog(cmd.Context(), asJSON) },
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) recoverLog(ctx context.Context, asJSON bool) error {
	dir, err := a.home()
	if err != nil {
		return err
	}
	if err := a.stopDaemon(ctx, dir); err != nil {
		return err
	}
	recovery, kit, err := carry.Recover(ctx, dir)
	switch {
	case errors.Is(err, ledger.ErrNoLog):
		return store.NoLog(dir)
	case errors.Is(err, ledger.ErrIntact):
		return errors.New("the log is intact, so there is nothing to recover; if hooks fail, run 'fwlog doctor'")
	case err != nil:
		return err
	}
	if kit.Doubt != nil {
		defer a.notef("only what is left of the log could be carried over (%v);\ncheck the policy, stops and remotes in 'fwlog status', and rotate the vault's secrets so that they are recognised again", kit.Doubt)
	}
	if asJSON {
		return writeJSON(a.stdout, struct {
			Key      string `json:"key"`
			Reason   string `json:"reason"`
			Evidence string `json:"evidence"`
			Intact   uint64 `json:"intact"`
		}{recovery.Key, recovery.Reason, recovery.Evidence, recovery.Intact})
	}
	a.printf("damage     %s\n", term.Escape(recovery.Reason))
	a.printf("evidence   %s\n", term.Escape(recovery.Evidence))
	a.printf("successor  %s\n", recovery.Key)
	a.notef("agents can work again; sessions from before are untrusted, and approvals are void")
	if len(kit.Bindings) > 0 {
		a.notef("%s must be confirmed again; see 'fwlog vault list'", term.Count(len(kit.Bindings), "vault binding"))
	}
	return nil
}
