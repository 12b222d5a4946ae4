package signer

import (
	"crypto/ed25519"
	"errors"
	"fmt"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
)

// SignJWS returns claims as a compact JWS with the algorithm EdDSA. Each kind of
// statement needs its own typ, so that none can stand in for another.
func SignJWS[Claims any](key ed25519.PrivateKey, typ string, claims Claims) (string, error) {
	payload, err := json.Marshal(claims, json.Deterministic(true))
	if err != nil {
		return "", fmt.Errorf("encode %s: %w", typ, err)
	}
	options := new(jose.SignerOptions).WithType(jose.ContentType(typ))
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: key}, options)
	if err != nil {
		return "", fmt.Errorf("sign %s: %w", typ, err)
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return "", fmt.Errorf("sign %s: %w", typ, err)
	}
	return signed.CompactSerialize()
}

// VerifyJWS returns the claims of a token that [SignJWS] made with this typ and
// the private half of key.
func VerifyJWS[Claims any](key ed25519.PublicKey, typ, token string) (Claims, error) {
	var none, claims Claims
	if len(key) != ed25519.PublicKeySize {
		return none, errors.New("the key is not an Ed25519 public key")
	}
	signed, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		return none, errors.New("the signature is not a compact EdDSA JWS")
	}
	payload, err := signed.Verify(key)
	if err != nil {
		return none, errors.New("the signature was not made by the expected key")
	}
	if got, _ := signed.Signatures[0].Protected.ExtraHeaders[jose.HeaderType].(string); got != typ {
		return none, fmt.Errorf("the signature has type %q, not %q", got, typ)
	}
	if err := json.Unmarshal(payload, &claims); err != nil {
		return none, fmt.Errorf("the signed claims are malformed: %w", err)
	}
	return claims, nil
}
