package approver

import (
	"context"
	"errors"
	"fmt"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

var errNoApprover = fmt.Errorf("%w; run 'fwlog approver init' first", signer.ErrNoApprover)

// A Person is the [Signer] at this process's terminal. They are asked for their
// passphrase at most once.
type Person struct {
	*Terminal
	Home home.Dir
	// Shown is the log as it was shown to them, and is empty if there is none.
	Shown *projections.State
	key   *Key
}

// Meet checks that a person is present. The caller closes the result.
func Meet(ctx context.Context, dir home.Dir) (*Person, error) {
	p := &Person{Home: dir}
	err := p.Refresh(ctx)
	if err == nil {
		p.Terminal, err = attend(p.Shown.Agents.Processes)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// MeetApprover is [Meet] for a command that cannot do without an enrolled approver.
func MeetApprover(ctx context.Context, dir home.Dir) (*Person, error) {
	p, err := Meet(ctx, dir)
	if err == nil && !p.Enrolled() {
		p.Close()
		return nil, errNoApprover
	}
	return p, err
}

// Refresh reads the log again. What is signed afterwards counts as decided on that.
func (p *Person) Refresh(ctx context.Context) (err error) {
	p.Shown, err = store.StateOrEmpty(ctx, p.Home)
	return err
}

// Enrolled reports whether the log names an approver.
func (p *Person) Enrolled() bool { return p.Shown.Authority.Enrolled() }

// WillAsk reports whether the next signature will ask for the passphrase.
func (p *Person) WillAsk() bool { return p.Enrolled() && p.key == nil }

// Unlock asks for the passphrase, unless it has already been given.
func (p *Person) Unlock(ctx context.Context) error {
	if p.key != nil {
		return nil
	}
	if !p.Enrolled() {
		return errNoApprover
	}
	file, err := Load(p.Home, p.Shown.Authority.Key)
	if err != nil {
		return err
	}
	passphrase, err := p.Secret(ctx, "Approver's passphrase: ")
	if err != nil {
		return err
	}
	if passphrase == "" {
		return ErrCancelled
	}
	if p.key, err = file.Open(passphrase); errors.Is(err, signer.ErrPassphrase) {
		return fmt.Errorf("%w, so nothing was done (if it is forgotten, see 'fwlog approver reset --help')", err)
	} else if err != nil {
		return err
	}
	_ = file.Tidy(p.Home) // what an interrupted rotation left can wait for the next time
	return nil
}

// Sign implements [Signer].
func (p *Person) Sign(ctx context.Context, draft events.Draft, origin string, shown uint64) (events.Draft, error) {
	if err := p.Unlock(ctx); err != nil {
		return events.Draft{}, err
	}
	return p.key.Sign(draft, origin, shown)
}

// Submit appends one event, signed if it needs to be, and returns its seq.
func (p *Person) Submit(ctx context.Context, leaf events.Leaf, detail events.Detail) (uint64, error) {
	draft, err := events.NewDraft(leaf, detail)
	if err != nil {
		return 0, err
	}
	return Submit(ctx, p.Home, p, p.Shown, draft)
}

// VaultKey asks for the passphrase, and returns [Key.Vault].
func (p *Person) VaultKey(ctx context.Context) ([32]byte, error) {
	if err := p.Unlock(ctx); err != nil {
		return [32]byte{}, err
	}
	return p.key.Vault, nil
}
