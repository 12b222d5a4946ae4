package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/signer/keystore"
)

// The places for the log key, as the command line spells them. A file works
// unattended.
const (
	KeyInFile     = "file"
	KeyInKeychain = "keychain"
)

// pointer names the home's items in the keychain. It is random, so that the home
// can be moved.
func pointer(dir home.Dir) string { return dir.Path("keychain") }

// LedgerOptions returns the options that open the home's ledger with its log key.
func LedgerOptions(dir home.Dir) (ledger.Options, error) {
	scope, err := os.ReadFile(pointer(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return ledger.Options{}, nil
	}
	if err != nil {
		return ledger.Options{}, fmt.Errorf("find the log key: %w", err)
	}
	return ledger.Options{Keys: keystore.Keychain{Scope: strings.TrimSpace(string(scope))}}, nil
}

// KeyPlace returns where the home keeps its log key.
func KeyPlace(dir home.Dir) string {
	if _, err := os.Stat(pointer(dir)); err == nil {
		return KeyInKeychain
	}
	return KeyInFile
}

// ChooseKeyPlace says where a home with no log is to keep its key. It tries the keychain
// first, so that a failure leaves the home as it was.
func ChooseKeyPlace(dir home.Dir, place string) error {
	if place == KeyInFile {
		if err := os.Remove(pointer(dir)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	keychain := keystore.Keychain{Scope: rand.Text()}
	if err := keychain.Put("probe", []byte("probe")); err != nil {
		return err
	}
	if err := errors.Join(keychain.Delete("probe"), durable.MkdirAll(string(dir), 0o700)); err != nil {
		return err
	}
	return durable.WriteFile(pointer(dir), []byte(keychain.Scope+"\n"), 0o600)
}
