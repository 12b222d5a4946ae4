package daemon

import (
	"github.com/fwlog/fwlog/projections"
)

type remoteService struct{}

func newRemoteService(*daemon) *remoteService { return &remoteService{} }

func (*remoteService) committed(*projections.State) {}
func (*remoteService) busy() bool                   { return false }
func (*remoteService) close()                       {}
