package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

var errNoApprover = fmt.Errorf("%w; run 'fwlog approver init' first", signer.ErrNoApprover)

// A sitting is a person at a terminal, deciding on the log as it was shown to
// them. It asks for their passphrase at most once.
type sitting struct {
	*approver.Terminal
	dir   home.Dir
	state *projections.State
	key   *approver.Key
}

// sit checks that a person is present. With no log yet, the state is empty.
func (a *app) sit(ctx context.Context) (*sitting, error) {
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	state, err := a.stateOrEmpty(ctx)
	if err != nil {
		return nil, err
	}
	tty, err := approver.Attend(state.Agents.Processes)
	if err != nil {
		return nil, err
	}
	return &sitting{Terminal: tty, dir: dir, state: state}, nil
}

// sitAsApprover is sit for a command that cannot do without an approver.
func (a *app) sitAsApprover(ctx context.Context) (*sitting, error) {
	s, err := a.sit(ctx)
	if err == nil && !s.state.Authority.Enrolled() {
		s.Close()
		return nil, errNoApprover
	}
	return s, err
}

// unlock asks for the passphrase, unless it has already been given.
func (s *sitting) unlock(ctx context.Context) error {
	if s.key != nil {
		return nil
	}
	if !s.state.Authority.Enrolled() {
		return errNoApprover
	}
	file, err := approver.Load(s.dir, s.state.Authority.Key)
	if err != nil {
		return err
	}
	passphrase, err := s.Secret(ctx, "Approver's passphrase: ")
	if err != nil {
		return err
	}
	if passphrase == "" {
		return approver.ErrCancelled
	}
	if s.key, err = file.Open(passphrase); errors.Is(err, signer.ErrPassphrase) {
		return fmt.Errorf("%w, so nothing was done (if it is forgotten, see 'fwlog approver reset --help')", err)
	} else if err != nil {
		return err
	}
	_ = file.Tidy(s.dir) // what an interrupted rotation left can wait for the next time
	return nil
}

// submit appends one event, signed if it needs to be.
func (s *sitting) submit(ctx context.Context, leaf events.Leaf, detail events.Detail) (uint64, error) {
	draft, err := events.NewDraft(leaf, detail)
	if err != nil {
		return 0, err
	}
	return s.submitAll(ctx, draft)
}

func (s *sitting) submitAll(ctx context.Context, drafts ...events.Draft) (uint64, error) {
	signed := make([]events.Draft, len(drafts))
	for i, draft := range drafts {
		if s.state.Authority.Needs(draft.Leaf.Type) {
			err := s.unlock(ctx)
			if err == nil {
				draft, err = s.sign(s.key.Approver, draft)
			}
			if err != nil {
				return 0, err
			}
		}
		signed[i] = draft
	}
	return client.Submit(ctx, s.dir, signed...)
}

func (s *sitting) sign(key *signer.Approver, draft events.Draft) (events.Draft, error) {
	return key.Sign(draft, s.state.Authority.Origin, s.state.Size-1)
}

// submitSigned appends one event. If that needs the approver's signature, it
// first shows summary on the terminal and asks for the passphrase.
func (a *app) submitSigned(ctx context.Context, detail events.Detail, summary string) error {
	draft, err := events.NewDraft(events.Leaf{}, detail)
	if err != nil {
		return err
	}
	return a.submitAllSigned(ctx, summary, draft)
}

// submitAllSigned is submitSigned for several events, in one commit and on one
// passphrase.
func (a *app) submitAllSigned(ctx context.Context, summary string, drafts ...events.Draft) error {
	dir, err := a.home()
	if err != nil {
		return err
	}
	state, err := a.stateOrEmpty(ctx)
	if err != nil {
		return err
	}
	needed := false
	for _, draft := range drafts {
		needed = needed || state.Authority.Needs(draft.Leaf.Type)
	}
	if !needed {
		_, err := client.Submit(ctx, dir, drafts...)
		return err
	}
	s, err := a.sitAsApprover(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	s.Printf("%s\n", term.EscapeLines(summary, ""))
	_, err = s.submitAll(ctx, drafts...)
	return err
}

// terminal returns the terminal of a person who is present. The caller closes it.
func (a *app) terminal(ctx context.Context) (*approver.Terminal, error) {
	s, err := a.sit(ctx)
	if err != nil {
		return nil, err
	}
	return s.Terminal, nil
}
