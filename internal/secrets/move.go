package secrets

import (
	"context"
	"errors"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/signer/keystore"
	"github.com/fwlog/fwlog/vault"
)

// Move puts the values under a new key, kept where [Client.Create] would keep it
// for backend. c.Person must be set, and c.PassphraseFile is the new passphrase.
// The old key goes only once the vault no longer needs it.
func (c Client) Move(ctx context.Context, backend string) (vault.Custody, error) {
	opener := c
	opener.PassphraseFile = ""
	old, err := opener.key(ctx)
	if err != nil {
		return vault.Custody{}, err
	}
	key, custody, err := c.newKey(ctx, backend)
	if err != nil {
		return custody, err
	}
	if _, err := c.Person.Submit(ctx, events.Leaf{}, &events.KeyMove{Key: keyName, To: backend}); err != nil {
		return custody, errors.Join(err, dropKey(custody))
	}
	if _, err := LockMethod.Call(ctx, c.Home, client.None{}); err != nil {
		return custody, errors.Join(err, dropKey(custody))
	}
	replaced, err := Store(c.Home).Rekey(old, key, custody)
	if err != nil {
		return custody, err // the new key stays, as the write may have taken effect
	}
	if err := dropKey(replaced); err != nil {
		c.Notef("the old key is still in the keychain, and opens only copies of the vault from before: %v", err)
	}
	return custody, nil
}

func dropKey(custody vault.Custody) error {
	if custody.Keychain == "" {
		return nil
	}
	return keystore.Keychain{Scope: custody.Keychain}.Delete(keyName)
}
