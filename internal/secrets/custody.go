package secrets

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/textfile"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/signer/keystore"
	"github.com/fwlog/fwlog/vault"
)

// keyName names the vault's key in a keychain, and is the purpose of its box.
const keyName = "vault"

// NewKeychainKey puts a new key in the system's keychain.
func NewKeychainKey() (vault.Key, vault.Custody, error) {
	key, custody := vault.NewKey(), vault.Custody{Keychain: rand.Text()}
	return key, custody, keystore.Keychain{Scope: custody.Keychain}.Put(keyName, key[:])
}

// KeychainKey fetches what [NewKeychainKey] stored.
func KeychainKey(custody vault.Custody) (vault.Key, error) {
	stored, err := keystore.Keychain{Scope: custody.Keychain}.Get(keyName)
	if errors.Is(err, keystore.ErrNotFound) {
		return vault.Key{}, fmt.Errorf("the vault's key is not in this keychain (%w); restore it, or begin a new vault with 'fwlog vault init --force'", err)
	}
	return asKey(stored, err)
}

// NewBoxedKey seals a new key under a passphrase of its own.
func NewBoxedKey(passphrase string) (vault.Key, vault.Custody, error) {
	key := vault.NewKey()
	box, err := signer.SealBox(passphrase, keyName, key[:])
	return key, vault.Custody{Box: &box}, err
}

// PassphraseKey returns the key of a vault that is not in a keychain.
func PassphraseKey(dir home.Dir, passphrase string) (vault.Key, error) {
	custody, err := Store(dir).Custody()
	if err != nil {
		return vault.Key{}, err
	}
	if custody.Box != nil {
		return asKey(custody.Box.Open(passphrase, keyName))
	}
	key, err := approver.VaultKey(dir, passphrase)
	if err == nil {
		_, err = Store(dir).Get(key)
	}
	if errors.Is(err, vault.ErrWrongKey) {
		err = errors.New("the vault was sealed before the approver was reset, and opens only with the forgotten passphrase; " +
			"'fwlog vault init --force' begins a new one and keeps the old files")
	}
	return key, err
}

func asKey(stored []byte, err error) (vault.Key, error) {
	if err != nil {
		return vault.Key{}, err
	}
	if len(stored) != len(vault.Key{}) {
		return vault.Key{}, vault.ErrWrongKey
	}
	return vault.Key(stored), nil
}

// ReadPassphrase returns the first line of a file.
func ReadPassphrase(path string) (string, error) {
	text, err := textfile.ReadFile(path, vault.MaxValue)
	if err != nil && (!errors.Is(err, textfile.ErrTooLong) || !strings.Contains(text, "\n")) {
		return "", fmt.Errorf("read the passphrase: %w", err)
	}
	line, _, _ := strings.Cut(text, "\n")
	if line = strings.TrimSuffix(line, "\r"); line == "" {
		return "", fmt.Errorf("the first line of %s is empty, and should be the passphrase", path)
	}
	return line, nil
}
