package team

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/signer"
)

const invitationFormat = "fwlog-invitation/1"

// Settings are what all of a team's invitations have in common.
type Settings struct {
	Format string `json:"format"`
	// Team is the team's public key.
	Team []byte   `json:"team"`
	URLs []string `json:"urls"`
	// CA is the certificate of the nodes' authority, in PEM.
	CA              string              `json:"ca"`
	WithholdDetails bool                `json:"withhold_details,omitzero"`
	Witnesses       []events.WitnessAdd `json:"witnesses,omitempty"`
}

// An Invitation is the one file that a new member is given. It is a secret.
type Invitation struct {
	Settings
	Name  string `json:"name"`
	Role  Role   `json:"role"`
	Creds string `json:"creds"`
	// Orders let a machine that joins out of the cluster's reach begin under the team's policy.
	Orders Orders `json:"orders"`
	// Membership is the newest that a person has seen, signed.
	Membership string `json:"membership,omitzero"`

	// Identity is a reviewer's age key, which opens previews. Seed is the key that
	// signs. It is in the clear until [Invitation.Seat] makes it Sealed.
	Identity string      `json:"identity,omitzero"`
	Seed     []byte      `json:"seed,omitempty"`
	Sealed   *signer.Box `json:"sealed,omitzero"`
	// TeamKey is an admin's copy of the team's key, under the team's passphrase.
	TeamKey *signer.Box `json:"team_key,omitzero"`
}

// ParseInvitation reads an invitation. Its errors never repeat any of it.
func ParseInvitation(text string) (*Invitation, error) {
	var in Invitation
	switch err := json.Unmarshal([]byte(text), &in); {
	case err != nil, in.Format == "":
		return nil, errors.New("it is no invitation, or has been cut short; ask for the file that 'fwlog team invite' wrote")
	case in.Format != invitationFormat:
		return nil, errors.New("it is the invitation of a later fwlog; upgrade this one")
	case len(in.Team) != ed25519.PublicKeySize, len(in.URLs) == 0, in.CA == "", in.Creds == "", CheckName(in.Name) != nil:
		return nil, errors.New("the invitation lacks a part; ask for a new one")
	}
	var err error
	if in.Role, err = ParseRole(string(in.Role)); err != nil {
		return nil, errors.New("the invitation has a role that this fwlog does not know; upgrade it")
	}
	return &in, nil
}

// ReadInvitation reads an invitation from a file, however that was saved.
func ReadInvitation(path string) (*Invitation, error) {
	text, err := remote.ReadText(path)
	if err != nil {
		return nil, err
	}
	in, err := ParseInvitation(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return in, nil
}

// Encode returns the invitation's file. It is one line, and so fits a CI system's secret.
func (in *Invitation) Encode() ([]byte, error) {
	data, err := json.Marshal(in, jsontext.AllowInvalidUTF8(true))
	return append(data, '\n'), err
}

// keepLogin writes the files that a NATS client needs into dir.
func (in *Invitation) keepLogin(dir string) error {
	if err := durable.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	login := in.login(dir)
	return errors.Join(durable.WriteFile(login.Creds, []byte(in.Creds), 0o600), durable.WriteFile(login.TLSCA, []byte(in.CA), 0o600))
}

// RemoteName is what a machine calls its team's cluster.
const RemoteName = "team"

func (in *Invitation) login(dir string) events.RemoteAdd {
	return events.RemoteAdd{
		Name: RemoteName, URLs: in.URLs, WithholdDetails: in.WithholdDetails,
		Creds: filepath.Join(dir, "team.creds"), TLSCA: filepath.Join(dir, "team-ca.pem"),
	}
}

// A Seat is a person's place in a team: the folder that 'team init' made, or that
// joining as an admin, reviewer or auditor made in a home.
type Seat struct {
	Invitation
	Dir string

	// known is Membership, opened, and knownAt the post on the board that was last read.
	known   *Membership
	knownAt uint64
}

const seatFile = "seat.json"

// SeatIn returns where a home keeps its person's seat.
func SeatIn(dir home.Dir) string { return filepath.Join(dir.Keys(), "seat") }

// ErrNoSeat reports a folder that holds no seat.
var ErrNoSeat = errors.New("holds no team's admin, reviewer or auditor")

// OpenSeat reads the seat in dir.
func OpenSeat(dir string) (*Seat, error) {
	in, err := ReadInvitation(filepath.Join(dir, seatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w", dir, ErrNoSeat)
	} else if err != nil {
		return nil, err
	}
	dir, err = filepath.Abs(dir)
	return &Seat{Invitation: *in, Dir: dir}, err
}

// Succeed prepares the invitation to replace the seat in dir, if there is one. That must
// be the same person's, since its key may be their only copy.
func (in *Invitation) Succeed(dir string) error {
	old, err := OpenSeat(dir)
	switch {
	case errors.Is(err, ErrNoSeat):
		return nil
	case err != nil:
		return err
	case !in.IsOf(events.Member{Team: old.Team, Name: old.Name}):
		return fmt.Errorf("this home has the keys of the %s %s; to join as another, first move %s away, and pass it with --team from then on", old.Role, old.Name, dir)
	}
	_, in.Membership, err = NewestMembership(in.Team, in.Membership, old.Membership)
	return err
}

// Seat makes a person's seat in dir, with a reviewer's key under passphrase.
func (in *Invitation) Seat(dir, passphrase string) (seat *Seat, err error) {
	seat = &Seat{Invitation: *in, Dir: dir}
	if in.Seed != nil {
		seat.Seed = nil
		if seat.Sealed, err = sealKey(in.Seed, passphrase, reviewerKeyPurpose); err != nil {
			return nil, err
		}
	}
	if err := in.keepLogin(dir); err != nil {
		return nil, err
	}
	return seat, seat.save()
}

func (s *Seat) save() error {
	data, err := s.Encode()
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(s.Dir, seatFile), data, 0o600)
}

// Access is how the seat reaches the cluster.
func (s *Seat) Access() remote.Access { return remote.Access{RemoteAdd: s.login(s.Dir)} }

// Dial connects as the seat's person.
func (s *Seat) Dial(ctx context.Context) (*remote.Conn, error) {
	conn, err := remote.Dial(ctx, s.Access())
	if errors.Is(err, nats.ErrAuthorization) {
		err = fmt.Errorf("%w; either %s has been retired, or the cluster is new and waits for an admin's first 'fwlog team invite'", err, s.Name)
	}
	return conn, err
}

// ReadMembership returns the team's membership, and never an older one than the seat
// has seen before. The caller must not change it. Asking again costs little while it is the same.
func (s *Seat) ReadMembership(ctx context.Context, conn *remote.Conn) (*Membership, error) {
	if s.known != nil {
		if newer, err := conn.Next(ctx, membersSubject, s.knownAt); err != nil || newer.Seq == 0 {
			return s.known, err
		}
	}
	m, post, err := s.readMembership(ctx, conn)
	if err == nil {
		s.known, s.knownAt = m, post.Seq
	}
	return m, err
}

func (s *Seat) readMembership(ctx context.Context, conn *remote.Conn) (*Membership, remote.Post, error) {
	post, err := conn.Next(ctx, membersSubject, 0)
	if err != nil {
		return nil, post, fmt.Errorf("read the team's members: %w", err)
	}
	m, token, err := NewestMembership(s.Team, s.Membership, string(post.Data))
	if err == nil && token != s.Membership {
		s.Membership = token
		if err = s.save(); errors.Is(err, os.ErrPermission) || errors.Is(err, syscall.EROFS) {
			err = nil // a seat that is mounted as a secret still works
		}
	}
	return m, post, err
}

// ReviewerKey unlocks the key with which the seat's person answers.
func (s *Seat) ReviewerKey(passphrase string) (ed25519.PrivateKey, error) {
	if s.Sealed == nil {
		return nil, s.Lacks(Reviewer)
	}
	return openKey(s.Sealed, passphrase, reviewerKeyPurpose)
}

// Lacks returns the error of a seat that has not got a role.
func (s *Seat) Lacks(role Role) error {
	return fmt.Errorf("this takes the role %s, and %s has the role %s", role, s.Name, s.Role)
}
