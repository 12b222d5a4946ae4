package secrets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/signer/keystore"
	"github.com/fwlog/fwlog/vault"
)

// A Client is the command line's side of the vault. It comes by the key whenever
// the daemon lacks it.
type Client struct {
	Home home.Dir
	// PassphraseFile, when set, is read in place of asking a person.
	PassphraseFile string
	// Notef tells the person something that is not a result.
	Notef func(format string, args ...any)
}

// Use returns values once their use is in the log.
func (c Client) Use(ctx context.Context, use Use) (map[vault.Ref][]byte, error) {
	if _, err := Store(c.Home).Custody(); err != nil {
		return nil, Explain(err)
	}
	use.Dir, _ = os.Getwd() // a program can run in a folder that is gone
	reply, err := callKeyed(ctx, c, UseMethod, use)
	return reply.Values, err
}

// Put stores values.
func (c Client) Put(ctx context.Context, put Put) error {
	_, err := callKeyed(ctx, c, PutMethod, put)
	return err
}

// Unlock has the daemon keep the key for a while.
func (c Client) Unlock(ctx context.Context, period time.Duration) error {
	_, err := callKeyed(ctx, c, UnlockMethod, Unlock{Seconds: int64(period / time.Second)})
	return err
}

// callKeyed calls method, and once more with the key if the daemon lacks it.
func callKeyed[R any](ctx context.Context, c Client, method client.Method[Keyed[R], Reply], request R) (Reply, error) {
	reply, err := method.Call(ctx, c.Home, Keyed[R]{Request: request})
	if err != nil || !reply.Locked {
		return reply, err
	}
	key, err := c.key(ctx)
	if err != nil {
		return reply, err
	}
	return method.Call(ctx, c.Home, Keyed[R]{Key: &key, Request: request})
}

// key fetches the vault's key from wherever it is kept.
func (c Client) key(ctx context.Context) (vault.Key, error) {
	custody, err := Store(c.Home).Custody()
	if err != nil {
		return vault.Key{}, Explain(err)
	}
	if custody.Keychain != "" {
		key, err := KeychainKey(custody)
		if err != nil && !errors.Is(err, keystore.ErrNotFound) {
			err = fmt.Errorf("the vault's key is in the keychain, but %w; unlock the keychain, run 'fwlog vault unlock' in a session that has it, "+
				"or begin a vault that needs none with 'fwlog vault init --backend file --force'", err)
		}
		return key, err
	}
	passphrase, err := c.passphrase(ctx, custody)
	if err != nil {
		return vault.Key{}, err
	}
	key, err := PassphraseKey(c.Home, passphrase)
	if errors.Is(err, signer.ErrPassphrase) {
		err = fmt.Errorf("%w, so the vault stays locked", err)
	}
	return key, err
}

func (c Client) passphrase(ctx context.Context, custody vault.Custody) (string, error) {
	if c.PassphraseFile != "" {
		return ReadPassphrase(c.PassphraseFile)
	}
	person, err := approver.Meet(ctx, c.Home)
	if err != nil {
		return "", fmt.Errorf("the vault is locked; run 'fwlog vault unlock --for 8h' at your own terminal, or pass --passphrase-file (%w)", err)
	}
	defer person.Close()
	if custody.Approver {
		return person.Secret(ctx, "Approver's passphrase, to open the vault: ")
	}
	return person.Secret(ctx, "Vault's passphrase: ")
}
