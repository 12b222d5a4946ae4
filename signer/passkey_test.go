package signer_test

import (
	"strings"
	"testing"

	"github.com/go-webauthn/webauthn/protocol"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/passkeytest"
	"github.com/fwlog/fwlog/signer"
)

const dashboard = "https://laptop.example"

func TestAnAssertionHoldsOnlyAsItWasAskedFor(t *testing.T) {
	t.Parallel()
	phone, challenge := passkeytest.New("phone", dashboard), events.Hash{1}
	if err := signer.CheckAssertion(phone.Passkey, phone.Assert(challenge), challenge); err != nil {
		t.Fatalf("a synced passkey with a counter of 0: %v", err)
	}
	type authenticator = passkeytest.Authenticator
	for name, c := range map[string]struct {
		change func(*authenticator)
		want   string
	}{
		"another host":     {func(a *authenticator) { a.Origin = "https://evil.example" }, "origin"},
		"a subdomain":      {func(a *authenticator) { a.Origin = "https://a.laptop.example" }, "origin"},
		"another port":     {func(a *authenticator) { a.Origin = dashboard + ":3000" }, "origin"},
		"plain http":       {func(a *authenticator) { a.Origin = "http://laptop.example" }, "origin"},
		"in a frame":       {func(a *authenticator) { a.Framed = true }, "cross origin"},
		"another party":    {func(a *authenticator) { a.RelyingParty = "example" }, "RP Hash"},
		"user unverified":  {func(a *authenticator) { a.Flags &^= protocol.FlagUserVerified }, "User verification"},
		"user absent":      {func(a *authenticator) { a.Flags &^= protocol.FlagUserPresent }, "User presence"},
		"another ceremony": {func(a *authenticator) { a.Ceremony = protocol.CreateCeremony }, "ceremony"},
		"another passkey":  {func(a *authenticator) { *a = passkeytest.New("other", dashboard) }, "not enrolled"},
		"another key under its id": {func(a *authenticator) {
			*a = passkeytest.New("other", dashboard)
			a.Passkey.Credential = phone.Passkey.Credential
		}, "signature"},
	} {
		changed := phone
		c.change(&changed)
		if err := signer.CheckAssertion(phone.Passkey, changed.Assert(challenge), challenge); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error about %q", name, err, c.want)
		}
	}
	if err := signer.CheckAssertion(phone.Passkey, phone.Assert(events.Hash{2}), challenge); err == nil || !strings.Contains(err.Error(), "challenge") {
		t.Errorf("another challenge: got %v", err)
	}
}

// No token but the true one yields claims, and it yields them only as its own type.
func FuzzVerifyAsserted(f *testing.F) {
	phone := passkeytest.New("phone", dashboard)
	keys := []events.Passkey{passkeytest.New("other", dashboard).Passkey, phone.Passkey}
	terms, _ := signer.NewTerms("yes", "item 1")
	other, _ := signer.NewTerms("yes", "item 2")
	genuine := phone.Sign(terms)
	for _, token := range []string{genuine, other.Asserted(phone.Assert(terms.Challenge())), genuine + ".", genuine[:len(genuine)-4], "webauthn.....", ""} {
		f.Add(token)
	}
	f.Fuzz(func(t *testing.T, token string) {
		claims, by, err := signer.VerifyAsserted(keys, "yes", token)
		if err != nil && token == genuine || err == nil && (claims != "item 1" || by.Name != "phone") {
			t.Errorf("got %q by %q, %v", claims, by.Name, err)
		}
		if _, _, err := signer.VerifyAsserted(keys, "no", token); err == nil {
			t.Error("the token passed for another type")
		}
	})
}
