package store

import (
	"crypto/rand"
	"os"

	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/signer/keystore"
)

// MoveKey moves the log key to place, where it must not be yet. Whenever it is cut
// short, the home names a place that holds the key.
func MoveKey(dir home.Dir, place string) error {
	from, err := LedgerOptions(dir)
	if err != nil {
		return err
	}
	if place == KeyInFile {
		return ledger.MoveLogKey(string(dir), from, ledger.Options{}, func() error {
			if err := os.Remove(pointer(dir)); err != nil {
				return err
			}
			return durable.SyncDir(string(dir))
		})
	}
	keychain := keystore.Keychain{Scope: rand.Text()}
	return ledger.MoveLogKey(string(dir), from, ledger.Options{Keys: keychain}, func() error {
		return durable.WriteFile(pointer(dir), []byte(keychain.Scope+"\n"), 0o600)
	})
}
