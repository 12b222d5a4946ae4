package secrets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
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
	// Person, when set, is at the terminal already, and is not asked twice for the
	// approver's passphrase.
	Person *approver.Person
	// Offer, when set, lets whoever is present approve the hold of a use.
	Offer func(ctx context.Context, id string) error
	// Notef tells the person something that is not a result.
	Notef func(format string, args ...any)
}

// Use returns values once their use is in the log. Where a binding asks for an
// approval, it waits for that.
func (c Client) Use(ctx context.Context, use Use) (Reply, error) {
	if _, err := Store(c.Home).Custody(); err != nil {
		return Reply{}, Explain(err)
	}
	use.Dir, _ = os.Getwd() // a program can run in a folder that is gone
	req := &Keyed[Use]{Request: use}
	for {
		reply, err := callKeyed(ctx, c, UseMethod, req)
		if err != nil || reply.Held == nil {
			return reply, err
		}
		if err := c.await(ctx, reply.Held); err != nil {
			return Reply{}, errors.Join(err, c.withdraw(context.WithoutCancel(ctx), reply.Held))
		}
	}
}

// How long a use waits for its approval, and how often it looks.
const (
	maxWait   = 15 * time.Minute
	pollEvery = 200 * time.Millisecond
)

// await returns once the hold has been answered, one way or the other.
func (c Client) await(ctx context.Context, hold *projections.Hold) error {
	if hold.Review {
		c.Notef("this use waits for one of the team's reviewers, for up to %s", term.Duration(maxWait))
	} else {
		c.Notef("this use waits for an approval, for up to %s: fwlog queue approve %s", term.Duration(maxWait), hold.ID)
	}
	if c.Offer != nil && !hold.Review {
		if err := c.Offer(ctx, hold.ID); err != nil {
			return err
		}
	}
	for end := time.After(maxWait); ; {
		if held, err := HeldMethod.Call(ctx, c.Home, hold.ID); !held || err != nil {
			return err
		}
		select {
		case <-time.After(pollEvery):
		case <-end:
			return errors.New("nobody approved the use in time, so the program was not started")
		case <-ctx.Done():
			return approver.ErrCancelled
		}
	}
}

// withdraw takes a hold out of the queue, as its approval could serve no other process.
func (c Client) withdraw(ctx context.Context, hold *projections.Hold) error {
	draft, err := events.NewDraft(events.Leaf{Session: hold.Session, Agent: hold.Agent},
		&events.Rejection{Action: hold.Action, Reason: "the command stopped waiting"})
	if err == nil {
		_, err = client.Submit(ctx, c.Home, draft)
	}
	return err
}

// Provision binds on the strength of the passphrase in a file, where there is
// nobody to sign.
func (c Client) Provision(ctx context.Context, bindings []events.Binding) error {
	// Losing the log must not be a way to be rid of the approver.
	if approver.Latest(c.Home) != nil {
		return ErrHasApprover
	}
	if err := approver.OutsideAgents(ctx, c.Home); err != nil {
		return err
	}
	_, err := callKeyed(ctx, c, ProvisionMethod, &Keyed[[]events.Binding]{Request: bindings})
	return err
}

// Put stores values.
func (c Client) Put(ctx context.Context, put Put) error {
	_, err := callKeyed(ctx, c, PutMethod, &Keyed[Put]{Request: put})
	return err
}

// Unlock has the daemon keep the key for a while.
func (c Client) Unlock(ctx context.Context, period time.Duration) error {
	_, err := callKeyed(ctx, c, UnlockMethod, &Keyed[Unlock]{Request: Unlock{Seconds: int64(period / time.Second)}})
	return err
}

// callKeyed calls method, and once more with the key if the daemon lacks it. The
// key stays in req.
func callKeyed[R any](ctx context.Context, c Client, method client.Method[Keyed[R], Reply], req *Keyed[R]) (Reply, error) {
	reply, err := method.Call(ctx, c.Home, *req)
	if err != nil || !reply.Locked {
		return reply, err
	}
	key, err := c.key(ctx)
	if err != nil {
		return reply, err
	}
	req.Key = &key
	return method.Call(ctx, c.Home, *req)
}

// key fetches the vault's key from wherever it is kept.
func (c Client) key(ctx context.Context) (vault.Key, error) {
	custody, err := Store(c.Home).Custody()
	if err != nil {
		return vault.Key{}, Explain(err)
	}
	if custody.Keychain != "" {
		key, err := KeychainKey(custody)
		return key, explainKeychain(err)
	}
	if custody.Approver && c.Person != nil && c.Person.Enrolled() {
		key, err := c.Person.VaultKey(ctx)
		if err != nil {
			return key, err
		}
		// If not, an earlier approver's passphrase may yet open it.
		if _, err := Store(c.Home).Get(key); err == nil {
			return key, nil
		}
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

// explainKeychain adds the ways on from a keychain that does not give up the key.
func explainKeychain(err error) error {
	const move = "'fwlog vault move --backend file'"
	switch {
	case err == nil, errors.Is(err, keystore.ErrNotFound):
		return err
	case errors.Is(err, keystore.ErrNoCgo):
		return fmt.Errorf("the vault's key is in the keychain, but %w; no secret is lost: run %s with a build that has cgo, "+
			"such as the one that made the vault, and this one can open it too", err, move)
	}
	return fmt.Errorf("the vault's key is in the keychain, but %w; unlock the keychain, or in a session that has it run "+
		"'fwlog vault unlock', or %s to do without it", err, move)
}

func (c Client) passphrase(ctx context.Context, custody vault.Custody) (string, error) {
	if c.PassphraseFile != "" {
		return ReadPassphrase(c.PassphraseFile)
	}
	person, leave, err := c.meet(ctx)
	if err != nil {
		return "", fmt.Errorf("the vault is locked; run 'fwlog vault unlock --for 8h' at your own terminal, or pass --passphrase-file (%w)", err)
	}
	defer leave()
	if custody.Approver {
		return person.Secret(ctx, "Approver's passphrase, to open the vault: ")
	}
	return person.Secret(ctx, "Vault's passphrase: ")
}

func (c Client) meet(ctx context.Context) (person *approver.Person, leave func(), err error) {
	if c.Person != nil {
		return c.Person, func() {}, nil
	}
	person, err = approver.Meet(ctx, c.Home)
	return person, func() { person.Close() }, err
}
