package fleet

import "github.com/fwlog/fwlog/events"

// Succeeds reports whether genesis begins a successor of the log with the verifier key
// oldKey, under the same private key.
func Succeeds(genesis *events.Genesis, oldKey string) bool {
	if genesis == nil {
		return false
	}
	heir := Log{Key: genesis.Key}
	heir.State.Report.Predecessor = genesis.Predecessor
	return heir.succeeds(oldKey)
}
