package vault_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/internal/test/vaulttest"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/vault"
)

var keys = vault.NewFingerprinter(signer.DigestKey{1})

var awkwardValues = []string{
	"k7Qz2pXw",
	"tok_9f8Q2mZx7LpR4vKc1NbT6yHs",
	`p@ss w0rd+"q"/\n%41&<ÿ>?~~~`,
	"пароль-секрет-🔑",
	"-----BEGIN THING-----\nAbCdEfGh1234\nZyXwVu987654\n-----END THING-----",
}

func indexOf(values ...string) *vault.Index {
	index := keys.NewIndex()
	for id, value := range values {
		index.Add(id, keys.Fingerprint([]byte(value)))
	}
	return index
}

func maskWith(index *vault.Index, text string) string {
	return string(vault.Replace([]byte(text), index.Find([]byte(text)), func(int) string { return "<>" }))
}

// checkMasked wants label, and around it no more than the digits that encode the
// few bytes that some encodings put beside the value.
func checkMasked(t *testing.T, name, masked, label string) {
	t.Helper()
	before, after, found := strings.Cut(masked, label)
	exact := before == "sent (" && after == ") ok"
	near := strings.HasPrefix(name, "base") && strings.HasPrefix(before, "sent (") && strings.HasSuffix(after, ") ok") && len(before+after) <= 28
	if !found || !exact && !near {
		t.Errorf("%s: masked as %q", name, masked)
	}
}

func TestIndexFindsEveryEncoding(t *testing.T) {
	t.Parallel()
	index := indexOf(awkwardValues...)
	for id, value := range awkwardValues {
		for name, encode := range vaulttest.Encodings {
			text := "sent (" + encode(value) + ") ok"
			if found := index.Find([]byte(text)); len(found) == 0 || found[0].ID != id {
				t.Errorf("%s of %q: found %v", name, value, found)
			}
			checkMasked(t, name, maskWith(index, text), "<>")
		}
	}
}

func TestIndexIgnoresNearMisses(t *testing.T) {
	t.Parallel()
	const value = "tok_9f8Q2mZx7LpR4vKc1NbT6yHs"
	index := indexOf(value)
	for at := range value {
		for name, encode := range vaulttest.Encodings {
			if found := index.Find([]byte(encode(value[:at] + "!" + value[at+1:]))); found != nil {
				t.Errorf("%s with byte %d changed: found %v", name, at, found)
			}
		}
	}
}

func TestIndexFindsValueAfterWhatLooksLikeAnEscape(t *testing.T) {
	t.Parallel()
	index := indexOf("abcdef123456", "nothing-to-see")
	if got, want := maskWith(index, `100%abcdef123456 C:\nothing-to-see`), `100%<> C:\<>`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFingerprintsAreKeyed(t *testing.T) {
	t.Parallel()
	value := []byte(awkwardValues[1])
	other := vault.NewFingerprinter(signer.DigestKey{2})
	if bytes.Equal(keys.Fingerprint(value), other.Fingerprint(value)) {
		t.Error("two keys make the same fingerprint")
	}
	index := other.NewIndex()
	index.Add(0, keys.Fingerprint(value))
	if found := index.Find(value); found != nil {
		t.Errorf("another key found %v", found)
	}
	if short, long := keys.Fingerprint(value), keys.Fingerprint(bytes.Repeat(value, 1000)); len(short) != len(long) {
		t.Errorf("fingerprints of %d and %d bytes tell the values' lengths apart", len(short), len(long))
	}
}

// Fingerprints are in the log for good, so the way to make them cannot change.
func TestFingerprintIsFrozen(t *testing.T) {
	t.Parallel()
	if got, want := vaulttest.Encodings["hex"](string(keys.Fingerprint([]byte(awkwardValues[1])))), "01d36b2946d2e47682bee04a6d88b12158"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestShortValueHasNoFingerprint(t *testing.T) {
	t.Parallel()
	for _, value := range []string{"", "hunter2", "1.2.3.4.5.6"} {
		if keys.Fingerprint([]byte(value)) != nil {
			t.Errorf("%q has a fingerprint", value)
		}
	}
}

func FuzzIndex(f *testing.F) {
	f.Add("100%", `\u00e9\ud83d`)
	f.Add(`\\\`, "%25%2")
	f.Add("dG9r.Xzlm", "====\n")
	index := indexOf(awkwardValues...)
	f.Fuzz(func(t *testing.T, before, after string) {
		if masked := maskWith(index, before+awkwardValues[2]+after); strings.Contains(masked, awkwardValues[2]) {
			t.Errorf("masked as %q", masked)
		}
	})
}
