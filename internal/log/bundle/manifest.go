package bundle

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

const manifestType = "fwlog.manifest+jws"

// A Manifest is the same [Claims] as two compact JWS: one by the log key, and
// one by the seal key that the bundle announces last.
type Manifest struct {
	Log  string `json:"log"`
	Seal string `json:"seal"`
}

// Claims are what a manifest signs.
type Claims struct {
	Origin string `json:"origin"`
	Size   uint64 `json:"size"`
	// SHA256 is the hash of all the lines before the manifest.
	SHA256 events.Hash `json:"sha256"`
}

// Sign returns the manifest of a bundle.
func (c Claims) Sign(log *signer.LogKey, seal signer.SealKey) (*Manifest, error) {
	byLog, logErr := signer.SignJWS(log.Private(), manifestType, c)
	bySeal, sealErr := signer.SignJWS(ed25519.PrivateKey(seal), manifestType, c)
	return &Manifest{byLog, bySeal}, errors.Join(logErr, sealErr)
}

// OpenClaims returns what key signed in one half of a manifest.
func OpenClaims(key ed25519.PublicKey, token string) (Claims, error) {
	// No hash covers the last line, and a JWS parser accepts several spellings.
	for part := range strings.SplitSeq(token, ".") {
		if raw, err := base64.RawURLEncoding.DecodeString(part); err != nil || base64.RawURLEncoding.EncodeToString(raw) != part {
			return Claims{}, errors.New("the signature is not in canonical base64")
		}
	}
	return signer.VerifyJWS[Claims](key, manifestType, token)
}
