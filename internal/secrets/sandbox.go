package secrets

import (
	"errors"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/vault"
)

// claimForRun is the claim of a sandbox that is about to start its program.
func (k *Keeper) claimForRun(use Use) (c claim, err error) {
	c = claim{Use: use, to: events.Binding{Process: use.Process}, decision: events.Leaf{Session: use.Run, Agent: events.SandboxAgent}}
	k.Scanner.log.Read(func(state *projections.State) {
		if run := state.Session(use.Run); run == nil || run.Agent != events.SandboxAgent || run.Ended {
			err = errors.New("the log knows of no such sandbox that is running")
		}
		for _, binding := range state.Vault.Bindings {
			if binding.Host != "" && slices.ContainsFunc(use.Refs, func(ref vault.Ref) bool { return ref.Name == binding.Name }) {
				c.hosts = append(c.hosts, binding)
			}
		}
	})
	return c, err
}

// isForProxy reports whether the value of ref stays outside the sandbox.
func (c claim) isForProxy(ref vault.Ref) bool {
	return slices.ContainsFunc(c.hosts, func(binding events.Binding) bool { return binding.Name == ref.Name })
}
