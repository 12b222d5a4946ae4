package forge

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	cosign "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/fwlog/fwlog/signer"
)

const witnessName = "witness.example"

// A Witness cosigns whatever it is shown, at any time that it is told.
type Witness struct {
	// Key is its verifier key.
	Key     string
	private ed25519.PrivateKey
}

// NewWitness returns a witness with a new key.
func NewWitness() Witness {
	key := signer.NewSealKey()
	plain := must(note.NewEd25519VerifierKey(witnessName, key.Public()))
	return Witness{must(cosign.VKeyToCosignatureV1(plain)), ed25519.PrivateKey(key)}
}

// Cosign returns head, followed by w's signature line (c2sp.org/tlog-cosignature).
func (w Witness) Cosign(head signer.Head, when time.Time) string {
	text, _, _ := strings.Cut(string(head.Note), "\n\n")
	signature := binary.BigEndian.AppendUint32(nil, must(cosign.NewVerifierForCosignatureV1(w.Key)).KeyHash())
	signature = binary.BigEndian.AppendUint64(signature, uint64(when.Unix()))
	signature = append(signature, ed25519.Sign(w.private, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s\n", when.Unix(), text))...)
	return fmt.Sprintf("%s— %s %s\n", head.Note, witnessName, base64.StdEncoding.EncodeToString(signature))
}
