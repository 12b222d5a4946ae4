package team

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"

	"github.com/nats-io/nkeys"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// What a [signer.Box] of this package holds.
const (
	teamKeyPurpose     = "team key"
	reviewerKeyPurpose = "reviewer key"
)

func openKey(box *signer.Box, passphrase, purpose string) (ed25519.PrivateKey, error) {
	seed, err := box.Open(passphrase, purpose)
	if err != nil {
		return nil, err
	}
	if len(seed) != ed25519.SeedSize {
		return nil, errors.New("the sealed " + purpose + " has the wrong length")
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

func sealKey(seed []byte, passphrase, purpose string) (*signer.Box, error) {
	box, err := signer.SealBox(passphrase, purpose, seed)
	return &box, err
}

// A Key is the team's key, unlocked. The keys of the cluster's operator and of its
// three fixed accounts derive from it, so there is one secret to keep.
type Key struct{ private ed25519.PrivateKey }

func (k Key) public() []byte { return k.private[ed25519.SeedSize:] }

// An nkey is a NATS key pair, with its public half spelled out.
type nkey struct {
	nkeys.KeyPair
	id string
}

func newNKey(kind nkeys.PrefixByte, seed []byte) nkey {
	// Only an unknown kind, or a seed of another size, fails.
	pair, _ := nkeys.FromRawSeed(kind, seed)
	id, _ := pair.PublicKey()
	return nkey{pair, id}
}

func randomSeed() []byte {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	return seed
}

func (k Key) derive(kind nkeys.PrefixByte, name string) nkey {
	seed, _ := hkdf.Key(sha256.New, k.private.Seed(), nil, "fwlog team nats "+name, ed25519.SeedSize) // only a far longer key fails
	return newNKey(kind, seed)
}

func (k Key) operator() nkey { return k.derive(nkeys.PrefixByteOperator, "operator") }

func (k Key) account(name hub) nkey { return k.derive(nkeys.PrefixByteAccount, string(name)) }

// orders signs what m means for machines. The same revisions give the same bytes.
func (k Key) orders(m *Membership) (orders Orders, err error) {
	token, err := signer.SignOrder(k.private, events.Order{
		Type: events.TypeTeamReviewers, Team: k.public(), Time: m.Reviewers.Time, Revision: m.Reviewers.Number,
		Reviewers: m.ActiveReviewers(), Ended: m.Ended,
	})
	if orders.Reviewers = signed(token, ""); err != nil || m.Policy.Number == 0 {
		return orders, err
	}
	token, err = signer.SignOrder(k.private, events.Order{
		Type: events.TypeTeamPolicy, Team: k.public(), Time: m.Policy.Time, Revision: m.Policy.Number, Policy: sha256.Sum256([]byte(m.Policy.Text)),
	})
	orders.Policy = signed(token, m.Policy.Text)
	return orders, err
}
