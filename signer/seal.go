package signer

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"github.com/fwlog/fwlog/events"
)

// A SealKey signs one seal, and until then the manifests of exports.
type SealKey ed25519.PrivateKey

// NewSealKey returns a random key.
func NewSealKey() SealKey {
	var seed [ed25519.SeedSize]byte
	rand.Read(seed[:])
	return SealKey(ed25519.NewKeyFromSeed(seed[:]))
}

// Public returns the half of k that the log announces.
func (k SealKey) Public() ed25519.PublicKey {
	return ed25519.PrivateKey(k).Public().(ed25519.PublicKey)
}

// Origin returns the name of the log whose first seal key is sealKey.
func Origin(sealKey ed25519.PublicKey) string {
	sum := sha256.Sum256(sealKey)
	return "fwlog/" + hex.EncodeToString(sum[:16])
}

// Seal signs the history up to head, and hands over to next.
func (k SealKey) Seal(head Head, next ed25519.PublicKey) *events.Seal {
	seal := &events.Seal{Size: head.Size, Root: head.Root, NextKey: next}
	seal.Signature = ed25519.Sign(ed25519.PrivateKey(k), sealText(head.Origin, seal))
	return seal
}

// CheckSeal checks that key signed seal for the log named origin.
func CheckSeal(key ed25519.PublicKey, origin string, seal *events.Seal) error {
	if len(key) != ed25519.PublicKeySize || len(seal.NextKey) != ed25519.PublicKeySize {
		return errors.New("a seal key has the wrong length")
	}
	if !ed25519.Verify(key, sealText(origin, seal), seal.Signature) {
		return errors.New("it is not signed by the seal key announced before it")
	}
	return nil
}

func sealText(origin string, seal *events.Seal) []byte {
	text := appendTree([]byte("fwlog seal v1\n"), origin, seal.Size, seal.Root)
	return append(strictBase64.AppendEncode(text, seal.NextKey), '\n')
}
