package judge

import (
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// packageIndex returns the digest of the index that the log names, if it names one.
func (j *Judge) packageIndex() (digest events.Hash) {
	j.log.Read(func(state *projections.State) { digest = state.PackageIndex.Digest })
	return digest
}
