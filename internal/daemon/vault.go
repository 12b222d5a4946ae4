package daemon

import (
	"context"
	"os"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/proc"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/vault"
)

// vaultService connects the vault's keeper to the socket and to the judge.
type vaultService struct {
	keeper *secrets.Keeper
	// program and home go into the commands that are rewritten.
	program, home string
	resets        int
}

func newVaultService(d *daemon) *vaultService {
	scanner := secrets.NewScanner(d.log, d.digestKey)
	keeper := &secrets.Keeper{Store: secrets.Store(d.Home), Scanner: scanner, Commit: d.commit, Now: d.Now}
	scanner.IsLocked = keeper.Locked
	// The judge is made later, since it needs the scanner.
	keeper.Rule = func(in judge.Input, uses []events.Effect) (judge.Ruling, error) { return d.judge.RuleUse(in, uses) }

	handle(d, secrets.UseMethod, func(_ context.Context, req request, use secrets.Keyed[secrets.Use]) (secrets.Reply, error) {
		var callers []events.Process
		for process := range proc.Ancestors(req.peer.PID) {
			callers = append(callers, process.Process)
		}
		return keeper.Use(use, callers)
	})
	handle(d, secrets.PutMethod, func(_ context.Context, _ request, put secrets.Keyed[secrets.Put]) (secrets.Reply, error) {
		return keeper.Put(put)
	})
	handle(d, secrets.UnlockMethod, func(_ context.Context, _ request, unlock secrets.Keyed[secrets.Unlock]) (secrets.Reply, error) {
		return keeper.Unlock(unlock)
	})
	handle(d, secrets.ProvisionMethod, func(_ context.Context, _ request, bindings secrets.Keyed[[]events.Binding]) (secrets.Reply, error) {
		return keeper.Provision(bindings)
	})
	handle(d, secrets.HeldMethod, func(_ context.Context, _ request, id string) (bool, error) {
		return keeper.Held(id), nil
	})
	handle(d, secrets.RemoveMethod, func(_ context.Context, _ request, refs []vault.Ref) (client.None, error) {
		return client.None{}, keeper.Remove(refs)
	})
	handle(d, secrets.LockMethod, func(context.Context, request, client.None) (client.None, error) {
		return client.None{}, keeper.Lock()
	})
	handle(d, secrets.ResetMethod, func(context.Context, request, client.None) (client.None, error) {
		return client.None{}, keeper.Reset()
	})
	handle(d, secrets.UntilMethod, func(context.Context, request, client.None) (time.Time, error) {
		return keeper.Until(), nil
	})

	program, err := os.Executable()
	if err != nil {
		program = "fwlog"
	}
	return &vaultService{keeper: keeper, program: program, home: string(d.Home)}
}

// committed forgets the key at a reset, or whoever reset could bind any secret.
func (s *vaultService) committed(state *projections.State) {
	if len(state.Resets) != s.resets {
		s.resets = len(state.Resets)
		s.keeper.Forget()
	}
}

// busy is asked every second, which also erases the key soon after its time.
func (s *vaultService) busy() bool { return !s.keeper.Until().IsZero() }

func (s *vaultService) close() { s.keeper.Forget() }

// rewrite returns the command to run in place of a call that may run, or "".
func (s *vaultService) rewrite(call effect.Call, decision events.Event) string {
	return s.keeper.Expect(decision, call.Command, s.program, s.home)
}
