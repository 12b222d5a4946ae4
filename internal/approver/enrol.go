package approver

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/signer"
)

// A KeyChange is an event that names a new key. ID and Replaces are as [ID] gives them.
type KeyChange struct {
	Seq          uint64
	ID, Replaces string
}

// Enrol has the person choose a passphrase, and makes them the log's first approver.
func (p *Person) Enrol(ctx context.Context) (KeyChange, error) {
	if p.Enrolled() {
		return KeyChange{}, errors.New("an approver is already enrolled; 'fwlog approver rotate' changes the passphrase, and 'fwlog approver reset' replaces a forgotten one")
	}
	key := signer.NewApprover()
	file, err := p.newKeyFile(ctx, key)
	if err != nil {
		return KeyChange{}, err
	}
	// The signature names the log, so there has to be one. The daemon begins it.
	if _, err := client.StatusMethod.Call(ctx, p.Home, client.None{}); err != nil {
		return KeyChange{}, err
	}
	if err := p.Refresh(ctx); err != nil {
		return KeyChange{}, err
	}
	return p.announce(ctx, file, key, &events.ApproverEnrol{})
}

// Rotate changes the passphrase and the key, on the old key's word.
func (p *Person) Rotate(ctx context.Context) (KeyChange, error) {
	if err := p.Unlock(ctx); err != nil {
		return KeyChange{}, err
	}
	file, err := p.newKeyFile(ctx, p.key.Rotated())
	if err != nil {
		return KeyChange{}, err
	}
	return p.announce(ctx, file, p.key.Approver, &events.ApproverRotate{})
}

// Reset replaces the key without the old key's word, once the person has agreed
// to what that costs.
func (p *Person) Reset(ctx context.Context) (KeyChange, error) {
	p.Printf(`A reset replaces the approver's key without the old key's consent.
  - Approvals, a pause, vault bindings, passkeys and clearings of taint are void.
  - The applied policy and all taint stay.
  - The log, 'fwlog status' and 'fwlog verify' point the reset out from now on.
`)
	if _, err := os.Stat(p.Home.Path("vault", "vault.json")); err == nil {
		p.Printf("  - A file vault that is sealed under the old key can no longer be opened. Its files are kept.\n")
	}
	if yes, err := p.Confirm(ctx, "Reset the approver?"); !yes || err != nil {
		return KeyChange{}, cmp.Or(err, ErrCancelled)
	}
	key := signer.NewApprover()
	file, err := p.newKeyFile(ctx, key)
	if err != nil {
		return KeyChange{}, err
	}
	file.Reset = true
	return p.announce(ctx, file, key, &events.ApproverReset{})
}

func (p *Person) newKeyFile(ctx context.Context, key *signer.Approver) (*KeyFile, error) {
	passphrase, err := p.NewPassphrase(ctx)
	if err != nil {
		return nil, err
	}
	return NewKeyFile(key, passphrase, p.Shown.Authority.Key)
}

// announce saves a new key and then has the log name it. The file stays even if
// that fails, since an event whose answer was lost may still have been stored.
func (p *Person) announce(ctx context.Context, file *KeyFile, signedBy *signer.Approver, detail events.Detail) (KeyChange, error) {
	draft, err := events.NewDraft(events.Leaf{Approver: file.Public}, detail)
	if err != nil {
		return KeyChange{}, err
	}
	if draft, err = signedBy.Sign(draft, p.Shown.Authority.Origin, p.Shown.Size-1); err != nil {
		return KeyChange{}, err
	}
	if err := file.Save(p.Home); err != nil {
		return KeyChange{}, err
	}
	seq, err := client.Submit(ctx, p.Home, draft)
	if err != nil {
		return KeyChange{}, err
	}
	if err := file.Tidy(p.Home); err != nil {
		p.Printf("The old key's file could not be cleared away: %s\n", term.Escape(err.Error()))
	}
	return KeyChange{seq, ID(file.Public), file.Replaces}, nil
}
