package testvectors

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

type approver struct {
	successor bool
	key       []byte
	since     uint64
	nonces    []string
}

// terms are the members that a leaf and the approver's signature on it share.
type terms struct {
	Detail   hash     `json:"detail"`
	Session  string   `json:"session"`
	Policy   hash     `json:"policy"`
	Enforced bool     `json:"enforced"`
	Approver []byte   `json:"approver"`
	Cut      cut      `json:"cut"`
	Erases   []uint64 `json:"erases"`
}

type jwsHeader struct {
	Alg string `json:"alg"`
	Typ string `json:"typ"`
}

// openJWS checks an Ed25519 signature, and leaves the header to the caller.
func openJWS[Claims any](key []byte, token string) (header jwsHeader, claims Claims, ok bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return header, claims, false
	}
	decode := base64.RawURLEncoding.Strict().DecodeString
	protected, headerErr := decode(parts[0])
	payload, payloadErr := decode(parts[1])
	signature, signatureErr := decode(parts[2])
	err := cmp.Or(headerErr, payloadErr, signatureErr, json.Unmarshal(protected, &header), json.Unmarshal(payload, &claims))
	return header, claims, err == nil && signs(key, []byte(parts[0]+"."+parts[1]), signature)
}

// counts makes the checks of the approver's signatures.
func (s *stranger) counts(l leaf) bool {
	a, broken := &s.approver, len(s.broken)
	carries := l.Type == "approver.carry"
	first := carries || l.Type == "approver.enrol"
	announces := first || l.Type == "approver.rotate" || l.Type == "approver.reset"
	if signed := s.signed[l.Type]; !carries && signed != "always" && (signed != "once enrolled" || a.key == nil) {
		return true
	}
	s.check("first-approver", !first || a.key == nil)
	if !s.check("has-approver", first || a.key != nil) {
		return false
	}
	s.check("approver-key", !announces || len(l.Approver) == ed25519.PublicKeySize)
	var nonce string
	switch {
	case carries:
		s.check("carry", a.successor)
	case announces && l.Type != "approver.rotate":
		nonce = s.statement(l, l.Approver)
	default:
		nonce = s.statement(l, a.key)
	}
	if len(s.broken) > broken {
		return false
	}
	if a.nonces = append(a.nonces, nonce); announces {
		a.key, a.since, a.nonces = l.Approver, l.Seq, nil
	}
	return true
}

func (s *stranger) statement(l leaf, key []byte) (nonce string) {
	header, claims, good := openJWS[struct {
		Origin string `json:"origin"`
		Nonce  string `json:"nonce"`
		Shown  uint64 `json:"shown"`
		terms
	}](key, l.Signature)
	if !s.check("jws", good) {
		return ""
	}
	s.check("jws-alg", header.Alg == "EdDSA")
	s.check("jws-typ", header.Typ == "fwlog."+l.Type+"+jws")
	s.check("claim-origin", claims.Origin == originOf(s.key))
	s.check("claim-nonce", claims.Nonce != "")
	s.check("claim-fresh", !slices.Contains(s.approver.nonces, claims.Nonce))
	s.check("claim-shown", claims.Shown < l.Seq)
	s.check("claim-since", claims.Shown >= s.approver.since)
	s.check("claim-detail", claims.Detail == l.Detail)
	s.check("claim-session", claims.Session == l.Session)
	s.check("claim-policy", claims.Policy == l.Policy)
	s.check("claim-enforced", claims.Enforced == l.Enforced)
	s.check("claim-approver", bytes.Equal(claims.Approver, l.Approver))
	s.check("claim-cut", claims.Cut == l.Cut)
	s.check("claim-erases", slices.Equal(claims.Erases, l.Erases))
	return claims.Nonce
}
