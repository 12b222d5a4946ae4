package daemon

import (
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/projections"
)

type vaultService struct{}

func newVaultService(*daemon) *vaultService { return &vaultService{} }

func (*vaultService) committed(*projections.State) {}
func (*vaultService) busy() bool                   { return false }
func (*vaultService) close()                       {}

// rewrite returns the command to run in place of a call that may run, or "".
func (*vaultService) rewrite(agent.Event, events.Event) string { return "" }
