package events

import (
	"encoding/hex"
	"fmt"
)

// A Hash is a plain SHA-256, written in hex. It is only ever taken of bytes
// that the log itself holds.
type Hash [32]byte

// A Digest is a keyed hash, written in hex. It stands for input that the log
// does not hold, and without the home's key it allows no guessing.
type Digest [16]byte

// IsZero reports whether h is absent.
func (h Hash) IsZero() bool { return h == Hash{} }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *Hash) UnmarshalText(text []byte) error { return decodeHex(h[:], text) }

// IsZero reports whether d is absent.
func (d Digest) IsZero() bool { return d == Digest{} }

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (d Digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Digest) UnmarshalText(text []byte) error { return decodeHex(d[:], text) }

func decodeHex(dst, text []byte) error {
	if len(text) != 2*len(dst) {
		return fmt.Errorf("want %d hex digits, got %d", 2*len(dst), len(text))
	}
	_, err := hex.Decode(dst, text)
	return err
}
