package signer

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"

	"github.com/fwlog/fwlog/events"
)

// A DigestKey keys every digest of unredacted input, so that a copy of the log
// cannot be used to test guesses.
type DigestKey [32]byte

// Sum returns the digest of parts. Digests for different purposes never match,
// nor do different splits of the same bytes.
func (k DigestKey) Sum(purpose string, parts ...[]byte) events.Digest {
	return events.Digest(k.mac(purpose, parts))
}

// Derive returns a key for a purpose that needs one of its own.
func (k DigestKey) Derive(purpose string) [32]byte {
	return [32]byte(k.mac("derive", [][]byte{[]byte(purpose)}))
}

func (k DigestKey) mac(purpose string, parts [][]byte) []byte {
	mac := hmac.New(sha256.New, k[:])
	for _, part := range append([][]byte{[]byte(purpose)}, parts...) {
		mac.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		mac.Write(part)
	}
	return mac.Sum(nil)
}
