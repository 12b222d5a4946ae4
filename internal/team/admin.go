package team

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"filippo.io/age"
	"github.com/nats-io/nkeys"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/signer"
)

// An Office is an admin's seat with the team's key unlocked, and connected to the cluster.
type Office struct {
	*Seat
	// Current is the membership as the office last read or changed it.
	Current *Membership
	// Unreached is the most nodes that missed any one change of an account.
	Unreached int

	key    Key
	boards *remote.Conn
}

// Office unlocks the team's key, and connects. On a cluster that is new, or has lost
// its data, it first makes the streams and the members' accounts.
func (s *Seat) Office(ctx context.Context, passphrase string) (o *Office, err error) {
	if s.TeamKey == nil {
		return nil, s.Lacks(Admin)
	}
	o = &Office{Seat: s}
	if o.key.private, err = openKey(s.TeamKey, passphrase, teamKeyPurpose); err != nil {
		return nil, err
	}
	if o.boards, err = o.dial(ctx, boardsHub); err != nil {
		return nil, err
	}
	if err := o.open(ctx); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// Close ends the office's connection.
func (o *Office) Close() { o.boards.Close() }

func (o *Office) dial(ctx context.Context, name hub) (*remote.Conn, error) {
	creds, err := newCreds(o.key.account(name), 24*time.Hour)
	if err != nil {
		return nil, err
	}
	access := o.Access()
	access.Creds, access.CredsText = "", creds
	return remote.Dial(ctx, access)
}

func (o *Office) open(ctx context.Context) (err error) {
	// Nodes that have just started take some seconds to elect a leader.
	const tries = 3
	var post remote.Post
	for try := 1; ; try++ {
		if o.Current, post, err = o.readMembership(ctx, o.boards); try == tries || !errors.Is(err, remote.ErrUnreachable) {
			break
		}
	}
	if err == nil && string(post.Data) == o.Membership {
		return o.postOrders(ctx) // an earlier command may have been cut off before them
	}
	if err != nil && !errors.Is(err, remote.ErrNoStream) {
		return err
	}
	if o.Current, _, err = NewestMembership(o.Team, o.Membership); err != nil {
		return err
	}
	if err := o.createStreams(ctx); err != nil {
		return err
	}
	if err := o.pushAccounts(ctx, o.Current.Members); err != nil {
		return err
	}
	if err := o.boards.Replace(ctx, membersSubject, post.Seq, []byte(o.Membership)); err != nil {
		return fmt.Errorf("post the team's members: %w", err)
	}
	return o.postOrders(ctx)
}

func (o *Office) createStreams(ctx context.Context) error {
	copies, err := o.dial(ctx, copiesHub)
	if err != nil {
		return err
	}
	defer copies.Close()
	if _, err := copies.Init(ctx, len(o.URLs), 0); err != nil {
		return fmt.Errorf("make the stream %s: %w", remote.Stream, err)
	}
	return o.boards.CreateBoards(ctx, len(o.URLs))
}

func (o *Office) pushAccounts(ctx context.Context, members []Member) error {
	system, err := o.dial(ctx, systemHub)
	if err != nil {
		return err
	}
	defer system.Close()
	for _, member := range members {
		token, err := o.key.memberAccount(member)
		if err != nil {
			return err
		}
		// A node that has not answered once is not waited for again.
		took, err := system.PushAccount(ctx, token, len(o.URLs)-o.Unreached)
		if err != nil {
			return fmt.Errorf("give the cluster the account of %s: %w", member.Name, err)
		}
		o.Unreached = len(o.URLs) - took
	}
	return nil
}

// Change signs and posts the membership as edit leaves it, and the orders that follow.
func (o *Office) Change(ctx context.Context, edit func(*Membership) error) error {
	m, post, err := o.readMembership(ctx, o.boards)
	if err != nil {
		return err
	}
	if m.Revision != o.Current.Revision {
		return errChanged
	}
	reviewers := m.ActiveReviewers()
	// Read afresh, so that the edit cannot reach into the list above.
	if m, _, err = NewestMembership(o.Team, o.Membership); err != nil {
		return err
	}
	if err := edit(m); err != nil {
		return err
	}
	if m.Revision++; !reflect.DeepEqual(reviewers, m.ActiveReviewers()) {
		m.Reviewers.raise()
	}
	token, err := o.sign(m)
	if err != nil {
		return err
	}
	if err := o.boards.Replace(ctx, membersSubject, post.Seq, []byte(token)); errors.Is(err, remote.ErrReplaced) {
		return errChanged
	} else if err != nil {
		return fmt.Errorf("post the team's members: %w", err)
	}
	o.Current, o.Membership = m, token
	return errors.Join(o.save(), o.postOrders(ctx))
}

var errChanged = errors.New("another admin has just changed the team; run this again")

// maxMembership is the largest signed membership, which holds some 25,000 machines.
const maxMembership = 6 << 20

// sign refuses a membership that the cluster could not hold, or a machine not record.
func (o *Office) sign(m *Membership) (string, error) {
	orders, err := o.key.orders(m)
	if err != nil {
		return "", err
	}
	drafts, err := orders.Drafts()
	for i := 0; i < len(drafts) && err == nil; i++ {
		_, err = drafts[i].Record(1<<62, events.Hash{1})
	}
	if err != nil {
		return "", fmt.Errorf("the policy, or the list of reviewers with their machines and passkeys, would not fit in a machine's log: %w", err)
	}
	token, err := signer.SignJWS(o.key.private, membershipType, m)
	if len(token) > maxMembership {
		return "", fmt.Errorf("the list of members would pass its limit of %d MiB; use a pool for short-lived machines", maxMembership>>20)
	}
	return token, err
}

// postOrders posts each order, unless the board holds that or a later one.
func (o *Office) postOrders(ctx context.Context) error {
	orders, err := o.key.orders(o.Current)
	if err != nil {
		return err
	}
	for _, due := range []struct {
		subject  string
		order    Signed
		revision uint64
	}{{reviewersSubject, orders.Reviewers, o.Current.Reviewers.Number}, {policySubject, orders.Policy, o.Current.Policy.Number}} {
		post, err := o.boards.Next(ctx, due.subject, 0)
		token, _ := Signed(post.Data).split()
		posted, _ := signer.VerifyOrder(o.Team, nil, token) // a forged one has no revision, and is replaced
		if err == nil && Signed(post.Data) != due.order && posted.Revision <= due.revision && due.order != "" {
			err = o.boards.Replace(ctx, due.subject, post.Seq, []byte(due.order))
		}
		if err != nil {
			return fmt.Errorf("the change is signed, and machines have yet to be told; any 'fwlog team' command of an admin's does that: %w", err)
		}
	}
	return nil
}

// newMember completes m with an account and its role's keys, and returns its invitation.
func newMember(m Member, settings Settings, teamKey *signer.Box) (Member, *Invitation, error) {
	// The account's own key signs one user, and is then thrown away.
	account := newNKey(nkeys.PrefixByteAccount, randomSeed())
	creds, err := newCreds(account, 0)
	if err != nil {
		return Member{}, nil, err
	}
	m.Account, m.Invited = account.id, events.Stamp(time.Now())
	in := &Invitation{Settings: settings, Name: m.Name, Role: m.Role, Creds: creds}
	if m.Role.Reviews() {
		identity, err := age.GenerateX25519Identity()
		if err != nil {
			return Member{}, nil, err
		}
		in.Identity, in.Seed = identity.String(), randomSeed()
		m.Recipient, m.Key = identity.Recipient().String(), ed25519.NewKeyFromSeed(in.Seed)[ed25519.SeedSize:]
	}
	if m.Role == Admin {
		in.TeamKey = teamKey
	}
	return m, in, nil
}

// Invite admits members, of which it reads the name, role and owner. A retired
// member's name can be given again, with new keys.
func (o *Office) Invite(ctx context.Context, members []Member) (invitations []*Invitation, err error) {
	err = o.Change(ctx, func(m *Membership) error {
		var admitted []Member
		for _, wanted := range members {
			old := m.Member(wanted.Name)
			if old.Active() {
				return fmt.Errorf("%s is a member already; for new keys, first run 'fwlog team retire %[1]s'", old.Name)
			} else if old != nil {
				wanted.Name = old.Name // its logs are filed under that spelling
			}
			member, in, err := newMember(wanted, o.Settings, o.TeamKey)
			if err != nil {
				return err
			}
			m.Members = append(slices.DeleteFunc(m.Members, func(other Member) bool { return other.Name == member.Name }), member)
			admitted, invitations = append(admitted, member), append(invitations, in)
		}
		return o.pushAccounts(ctx, admitted)
	})
	if err != nil {
		return nil, err
	}
	orders, err := o.key.orders(o.Current)
	for _, in := range invitations {
		if in.Orders = orders; in.Role.Audits() {
			in.Membership = o.Membership
		}
	}
	return invitations, err
}

// Retire shuts members out of the cluster, and takes them off the list of reviewers.
func (o *Office) Retire(ctx context.Context, names []string) error {
	return o.Change(ctx, func(m *Membership) error {
		var retired []Member
		for _, name := range names {
			member := m.Member(name)
			if member == nil {
				return fmt.Errorf("the team has no member %q; see 'fwlog team list'", name)
			}
			if member.Active() {
				member.Retired = events.Stamp(time.Now())
			}
			retired = append(retired, *member)
			if err := o.takeOverSwitches(ctx, m, member.Name); err != nil {
				return err
			}
		}
		if !slices.ContainsFunc(m.Members, func(member Member) bool { return member.Active() && member.Role == Admin }) {
			return errors.New("that would leave the team without an admin; invite another first")
		}
		return o.pushAccounts(ctx, retired)
	})
}

// takeOverSwitches puts the team's key behind the stops and resumes of a reviewer who is
// about to retire, since a machine that has yet to record them will not take their word.
func (o *Office) takeOverSwitches(ctx context.Context, m *Membership, reviewer string) error {
	verified := Desk{o.Seat, o.boards, o.Current}.verifier()
	for post, err := range o.boards.Posts(ctx, switchSubject, 0) {
		if err != nil {
			return fmt.Errorf("read the team's stops: %w", err)
		}
		switch order, ok := verified(post); {
		case !ok || order.By != reviewer:
		case order.Type == events.TypeTeamResume:
			m.Ended = append(m.Ended, order.StopName())
		case order.Type == events.TypeTeamStop:
			token, err := signer.SignOrder(o.key.private, order)
			// The same order gives the same token, which this loop meets again.
			if again := signed(token, ""); err == nil && again != Signed(post.Data) {
				err = o.boards.Post(ctx, switchSubject, []byte(again))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Publish makes text the next revision of the team's policy.
func (o *Office) Publish(ctx context.Context, text string) error {
	return o.Change(ctx, func(m *Membership) error {
		m.Policy.raise()
		m.Policy.Text = text
		return nil
	})
}

// Acknowledge records acknowledgements, each in place of any earlier one of the same drift.
func (o *Office) Acknowledge(ctx context.Context, acknowledgements []Acknowledgement) error {
	return o.Change(ctx, func(m *Membership) error {
		for _, a := range acknowledgements {
			a.By, a.Time = o.Name, events.Stamp(time.Now())
			m.Acknowledged = append(slices.DeleteFunc(m.Acknowledged, func(old Acknowledgement) bool {
				return old.Origin == a.Origin && old.Kind == a.Kind && old.Mark == a.Mark
			}), a)
		}
		return nil
	})
}
