package verify

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	cosign "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/fwlog/fwlog/signer"
)

// A Cosignature is a witness's word that a head extends all that it saw of the
// log before (c2sp.org/tlog-cosignature).
type Cosignature struct {
	// Key is the witness's verifier key, as [ParseWitness] spells it.
	Key string `json:"key"`
	// Time is when the witness signed, by its own clock.
	Time time.Time `json:"time"`
	// Size counts the events that it covers.
	Size uint64 `json:"size"`
	// Note is the signed head, followed by the witness's signature line.
	Note string `json:"note"`
}

// Anchor returns the head that was cosigned, to hold a log against.
func (c Cosignature) Anchor() Anchor {
	head, _, _ := splitNote([]byte(c.Note)) // zero if made by hand, and then no log passes
	name, _, _ := strings.Cut(c.Key, "+")
	return Anchor{head, "the head cosigned by " + name}
}

// By reports whether c is under w's key.
func (c Cosignature) By(w *Witness) bool { return c.Key == w.key }

// A Witness is the public key of one.
type Witness struct {
	verifier note.Verifier
	key      string
}

// ParseWitness reads a witness's verifier key. A plain Ed25519 key is taken for
// the cosigning key with the same name and bytes.
func ParseWitness(key string) (*Witness, error) {
	if converted, err := cosign.VKeyToCosignatureV1(key); err == nil {
		key = converted
	}
	verifier, err := cosign.NewVerifierForCosignatureV1(key)
	if err != nil {
		return nil, errors.New("not a witness's verifier key (it has the form <name>+<hex>+<base64>)")
	}
	// The library reads past the checksum, which is what catches a typing error.
	if !strings.HasPrefix(key, fmt.Sprintf("%s+%08x+", verifier.Name(), verifier.KeyHash())) {
		return nil, errors.New("the witness's verifier key does not match its own checksum")
	}
	return &Witness{verifier, key}, nil
}

// String returns the key in signed-note form.
func (w *Witness) String() string { return w.key }

// Name returns the name that the witness signs under.
func (w *Witness) Name() string { return w.verifier.Name() }

// Open finds w's cosignature in a head that is followed by signature lines. It
// does not check the log's own signature.
func (w *Witness) Open(cosigned []byte) (Cosignature, error) {
	head, _, err := splitNote(cosigned)
	if err != nil {
		return Cosignature{}, err
	}
	opened, err := note.Open(cosigned, note.VerifierList(w.verifier))
	if err != nil {
		return Cosignature{}, fmt.Errorf("the head has no good cosignature of %s", w.Name())
	}
	sig := opened.Sigs[0]
	when, err := cosign.CoSigV1Timestamp(sig)
	if _, strictErr := base64.StdEncoding.Strict().DecodeString(sig.Base64); err != nil || strictErr != nil || when.Year() > 9999 || when.Unix() < 0 {
		return Cosignature{}, fmt.Errorf("the cosignature of %s is malformed", w.Name())
	}
	return Cosignature{w.key, when.UTC(), head.Size, string(head.Note) + signatureMark + sig.Name + " " + sig.Base64 + "\n"}, nil
}

const (
	// headLines is the length of a signed head.
	headLines     = 5
	signatureMark = "— "
)

// splitNote parts a signed head from the lines that follow it.
func splitNote(signed []byte) (head signer.Head, rest []byte, err error) {
	rest = signed
	for range headLines {
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	head, err = signer.ParseHead(signed[:len(signed)-len(rest)])
	return head, rest, err
}
