package secrets

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/signer/keystore"
	"github.com/fwlog/fwlog/vault"
)

// Create begins the vault, and says where its key is. backend is "keychain",
// "file", or "" for the keychain if there is one. With replace, it sets an existing
// vault aside.
func (c Client) Create(ctx context.Context, backend string, replace bool) (vault.Custody, error) {
	store := Store(c.Home)
	_, err := store.Custody()
	exists := !errors.Is(err, vault.ErrNoVault)
	if exists && !replace {
		return vault.Custody{}, fmt.Errorf("%w in %s; 'fwlog vault list' shows it, and --force sets it aside for a new one", vault.ErrExists, store)
	}
	key, custody, err := c.newKey(ctx, backend)
	if err != nil {
		return custody, err
	}
	if _, err := ResetMethod.Call(ctx, c.Home, client.None{}); err != nil {
		return custody, err
	}
	if exists {
		aside := string(store) + time.Now().UTC().Format("-20060102T150405.000")
		if err := durable.Rename(string(store), aside); err != nil {
			return custody, err
		}
		c.Notef("the old vault is kept in %s", aside)
	}
	return custody, store.Create(key, custody)
}

func (c Client) newKey(ctx context.Context, backend string) (vault.Key, vault.Custody, error) {
	if backend != "file" {
		key, custody, err := NewKeychainKey()
		if err == nil {
			return key, custody, nil
		}
		if backend != "" || !errors.Is(err, keystore.ErrNoKeychain) {
			return key, custody, fmt.Errorf("%w; start or unlock the keychain, or keep the key under a passphrase with --backend file", err)
		}
		c.Notef("%v; using --backend file", err)
	}
	if c.PassphraseFile == "" {
		return c.newKeyAtTerminal(ctx)
	}
	passphrase, err := ReadPassphrase(c.PassphraseFile)
	if err != nil {
		return vault.Key{}, vault.Custody{}, err
	}
	key, err := approver.VaultKey(c.Home, passphrase)
	if errors.Is(err, approver.ErrNoKey) || errors.Is(err, signer.ErrPassphrase) {
		return NewBoxedKey(passphrase)
	}
	return key, vault.Custody{Approver: true}, err
}

func (c Client) newKeyAtTerminal(ctx context.Context) (vault.Key, vault.Custody, error) {
	person, leave, err := c.meet(ctx)
	if err != nil {
		return vault.Key{}, vault.Custody{}, fmt.Errorf("a file vault needs a passphrase: run this at your own terminal, or pass --passphrase-file (%w)", err)
	}
	defer leave()
	if person.Enrolled() {
		key, err := person.VaultKey(ctx)
		return key, vault.Custody{Approver: true}, err
	}
	person.Printf("There is no approver yet, so the vault is sealed on its own.\nTo have the approver open it instead, press Ctrl-C and run 'fwlog approver init' first.\n")
	passphrase, err := person.NewPassphrase(ctx)
	if err != nil {
		return vault.Key{}, vault.Custody{}, err
	}
	return NewBoxedKey(passphrase)
}
