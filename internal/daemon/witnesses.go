package daemon

import (
	"github.com/fwlog/fwlog/projections"
)

type witnessService struct{}

func newWitnessService(*daemon) *witnessService { return &witnessService{} }

func (*witnessService) committed(*projections.State) {}
func (*witnessService) busy() bool                   { return false }
func (*witnessService) close()                       {}
