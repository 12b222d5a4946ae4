package signer

import (
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/chacha20poly1305"
	"golang.org/x/text/unicode/norm"
)

// MinPassphrase is the least number of characters in a passphrase.
const MinPassphrase = 12

// ErrPassphrase reports a passphrase that does not open a [Box].
var ErrPassphrase = errors.New("wrong passphrase")

// New boxes use the second recommended setting of RFC 9106, section 4. It is also
// the least that a stored box may ask for; the most keeps a damaged file from
// taking all of the machine's memory or time.
const (
	boxKDF      = "argon2id"
	boxSaltSize = 16

	argonPasses, maxArgonPasses = 3, 16
	argonMemory, maxArgonMemory = 64 << 10, 2 << 20 // KiB
	argonLanes, maxArgonLanes   = 4, 16
)

// A Box is bytes encrypted with XChaCha20-Poly1305 under a key that argon2id
// derives from a passphrase. It is stored as JSON.
type Box struct {
	KDF        string `json:"kdf"`
	Passes     uint32 `json:"passes"`
	MemoryKiB  uint32 `json:"memory_kib"`
	Lanes      uint8  `json:"lanes"`
	Salt       []byte `json:"salt"`
	Nonce      []byte `json:"nonce"`
	Ciphertext []byte `json:"ciphertext"`
}

// CheckPassphrase says why [SealBox] would not accept passphrase, if it would not.
func CheckPassphrase(passphrase string) error {
	if !utf8.ValidString(passphrase) {
		return errors.New("the passphrase is not valid UTF-8; check the terminal's encoding")
	}
	// NFC, because NFKC spells some single characters as a dozen.
	if n := utf8.RuneCountInString(norm.NFC.String(passphrase)); n < MinPassphrase {
		return fmt.Errorf("a passphrase needs at least %d characters, and this one has %d", MinPassphrase, n)
	}
	return nil
}

// SealBox encrypts plaintext. The box opens only for the same purpose.
func SealBox(passphrase, purpose string, plaintext []byte) (Box, error) {
	if err := CheckPassphrase(passphrase); err != nil {
		return Box{}, err
	}
	box := Box{
		KDF: boxKDF, Passes: argonPasses, MemoryKiB: argonMemory, Lanes: argonLanes,
		Salt:  make([]byte, boxSaltSize),
		Nonce: make([]byte, chacha20poly1305.NonceSizeX),
	}
	rand.Read(box.Salt)
	rand.Read(box.Nonce)
	aead, err := box.cipher(passphrase)
	if err != nil {
		return Box{}, err
	}
	box.Ciphertext = aead.Seal(nil, box.Nonce, plaintext, []byte(purpose))
	return box, nil
}

// Open returns what [SealBox] was given. A changed ciphertext cannot be told
// from a wrong passphrase, and is also [ErrPassphrase].
func (b Box) Open(passphrase, purpose string) ([]byte, error) {
	aead, err := b.cipher(passphrase)
	if err != nil {
		return nil, err
	}
	plaintext, err := aead.Open(nil, b.Nonce, b.Ciphertext, []byte(purpose))
	if err != nil {
		return nil, ErrPassphrase
	}
	return plaintext, nil
}

// Check says whether b's parameters are in range, without deriving a key.
func (b Box) Check() error {
	switch {
	case b.KDF != boxKDF:
		return fmt.Errorf("unknown key derivation %q", b.KDF)
	case b.Passes < argonPasses || b.Passes > maxArgonPasses:
		return fmt.Errorf("argon2id passes must be %d to %d, not %d", argonPasses, maxArgonPasses, b.Passes)
	case b.MemoryKiB < argonMemory || b.MemoryKiB > maxArgonMemory:
		return fmt.Errorf("argon2id memory must be %d to %d KiB, not %d", argonMemory, maxArgonMemory, b.MemoryKiB)
	case b.Lanes < argonLanes || b.Lanes > maxArgonLanes:
		return fmt.Errorf("argon2id lanes must be %d to %d, not %d", argonLanes, maxArgonLanes, b.Lanes)
	case len(b.Salt) != boxSaltSize || len(b.Nonce) != chacha20poly1305.NonceSizeX:
		return errors.New("the salt or the nonce has the wrong length")
	}
	return nil
}

func (b Box) cipher(passphrase string) (cipher.AEAD, error) {
	if err := b.Check(); err != nil {
		return nil, err
	}
	// Keyboards and systems differ in how they spell one accented letter.
	normal := norm.NFKC.Bytes([]byte(passphrase))
	return chacha20poly1305.NewX(argon2.IDKey(normal, b.Salt, b.Passes, b.MemoryKiB, b.Lanes, chacha20poly1305.KeySize))
}
