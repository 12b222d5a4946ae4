package daemon

import (
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/projections"
)

type holdService struct{}

func newHoldService(*daemon) *holdService { return &holdService{} }

func (*holdService) committed(*projections.State) {}
func (*holdService) busy() bool                   { return false }
func (*holdService) close()                       {}

// held is called once a hold is recorded, before the agent is told.
func (*holdService) held(agent.Event, events.Event) {}
