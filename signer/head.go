// Package signer makes and checks every signature in a fwlog log. It does no
// I/O; package keystore keeps the keys.
//
// Three kinds of key sign. The [LogKey] signs each [Head], and must work
// unattended. A [SealKey] signs the history once and is then erased, so that a
// later thief of the log key cannot rewrite it. An approver's key, kept under a
// passphrase, signs whatever loosens the rules; [Authority] checks those.
package signer

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/fwlog/fwlog/events"
)

const (
	signatureMark = "— "
	keyHashSize   = 4
	// MaxHead is the longest signed head, in bytes.
	MaxHead = 256
)

var (
	strictBase64 = base64.StdEncoding.Strict()

	errMalformedHead = errors.New("not a signed head")
	errHeadSignature = errors.New("the head's signature does not match the log's key")
)

// A Head is a signed statement of a log's size and Merkle root. Note is the
// statement as stored, a C2SP checkpoint with exactly one signature:
//
//	fwlog/0f3c…
//	42
//	<the root in base64>
//
//	— fwlog/0f3c… <the key's hash and the signature in base64>
type Head struct {
	Origin string
	Size   uint64
	Root   events.Hash
	Note   []byte
}

// Hash returns what the first leaf of the next commit carries as its link.
func (h Head) Hash() events.Hash { return sha256.Sum256(h.Note) }

// ParseHead reads a head without checking its signature; [Verifier.Open] does
// both. It accepts one spelling only. The result shares signed's memory.
func ParseHead(signed []byte) (Head, error) {
	head, _, _, err := splitHead(signed)
	return head, err
}

func splitHead(signed []byte) (head Head, text []byte, sig [keyHashSize + ed25519.SignatureSize]byte, err error) {
	var lines [5][]byte
	rest := signed
	for i := range lines {
		var ok bool
		if lines[i], rest, ok = bytes.Cut(rest, []byte("\n")); !ok {
			return Head{}, nil, sig, errMalformedHead
		}
	}
	origin, size, root, blank, last := lines[0], lines[1], lines[2], lines[3], lines[4]
	last, marked := bytes.CutPrefix(last, []byte(signatureMark))
	name, encoded, _ := bytes.Cut(last, []byte(" "))
	head.Size, err = strconv.ParseUint(string(size), 10, 63)
	if err != nil || size[0] == '0' || len(signed) > MaxHead || len(blank)+len(rest) > 0 ||
		!marked || len(origin) == 0 || !bytes.Equal(name, origin) ||
		!decodeExactly(head.Root[:], root) || !decodeExactly(sig[:], encoded) {
		return Head{}, nil, sig, errMalformedHead
	}
	head.Origin, head.Note = string(origin), signed
	return head, signed[:len(origin)+len(size)+len(root)+3], sig, nil
}

func decodeExactly(dst, encoded []byte) bool {
	var buf [96]byte
	if len(encoded) != strictBase64.EncodedLen(len(dst)) {
		return false
	}
	n, err := strictBase64.Decode(buf[:], encoded)
	copy(dst, buf[:n])
	return err == nil && n == len(dst)
}

// A Verifier is the public half of a [LogKey].
type Verifier struct {
	note   note.Verifier
	text   string
	public ed25519.PublicKey
}

// ParseVerifier reads a verifier key in signed-note form, as `fwlog log key`
// prints it.
func ParseVerifier(key string) (*Verifier, error) {
	v, err := note.NewVerifier(key)
	if err != nil {
		return nil, fmt.Errorf("not a verifier key (it has the form fwlog/<hex>+<hex>+<base64>): %w", err)
	}
	fields := strings.SplitN(key, "+", 3)
	raw, err := base64.StdEncoding.DecodeString(fields[2])
	if err != nil {
		return nil, fmt.Errorf("not a verifier key: %w", err)
	}
	return newVerifier(v.Name(), raw[1:]) // after the byte that names the algorithm
}

func newVerifier(origin string, public ed25519.PublicKey) (*Verifier, error) {
	text, err := note.NewEd25519VerifierKey(origin, public)
	if err != nil {
		return nil, err
	}
	v, err := note.NewVerifier(text)
	if err != nil {
		return nil, err
	}
	return &Verifier{v, text, public}, nil
}

// String returns the key in signed-note form.
func (v *Verifier) String() string { return v.text }

// Origin returns the name of the log that v verifies.
func (v *Verifier) Origin() string { return v.note.Name() }

// Public returns the bare Ed25519 key, which a log shares with its successors.
func (v *Verifier) Public() ed25519.PublicKey { return v.public }

// Open parses a head and checks that v's log signed it.
func (v *Verifier) Open(signed []byte) (Head, error) {
	head, text, sig, err := splitHead(signed)
	if err != nil {
		return Head{}, err
	}
	if head.Origin != v.Origin() {
		return Head{}, fmt.Errorf("the head is of the log %q, not of %s", head.Origin, v.Origin())
	}
	if binary.BigEndian.Uint32(sig[:]) != v.note.KeyHash() || !v.note.Verify(text, sig[keyHashSize:]) {
		return Head{}, errHeadSignature
	}
	return head, nil
}

// A LogKey signs the heads of one log.
type LogKey struct {
	*Verifier
	private ed25519.PrivateKey
}

// NewLogKey returns the key that signs for origin with private.
func NewLogKey(origin string, private ed25519.PrivateKey) (*LogKey, error) {
	v, err := newVerifier(origin, private.Public().(ed25519.PublicKey))
	if err != nil {
		return nil, fmt.Errorf("make the key of %q: %w", origin, err)
	}
	return &LogKey{v, private}, nil
}

// Private returns the bare key, for signing a manifest.
func (k *LogKey) Private() ed25519.PrivateKey { return k.private }

// Sign returns the head of a tree.
func (k *LogKey) Sign(size uint64, root events.Hash) Head {
	signed := appendTree(make([]byte, 0, MaxHead), k.Origin(), size, root)
	sig := binary.BigEndian.AppendUint32(nil, k.note.KeyHash())
	sig = append(sig, ed25519.Sign(k.private, signed)...)
	signed = append(signed, "\n"+signatureMark+k.Origin()+" "...)
	signed = append(strictBase64.AppendEncode(signed, sig), '\n')
	return Head{k.Origin(), size, root, signed}
}

// appendTree appends the three lines of a checkpoint.
func appendTree(text []byte, origin string, size uint64, root events.Hash) []byte {
	text = append(append(text, origin...), '\n')
	text = append(strconv.AppendUint(text, size, 10), '\n')
	return append(strictBase64.AppendEncode(text, root[:]), '\n')
}
