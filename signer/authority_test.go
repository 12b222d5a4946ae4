package signer_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

const approvedOrigin = "fwlog/0123"

// An approvedLog feeds leaves to an authority in order.
type approvedLog struct {
	t         testing.TB
	authority signer.Authority
	size      uint64
}

func newApprovedLog(t testing.TB, predecessor *events.Predecessor) *approvedLog {
	l := &approvedLog{t: t}
	l.admit(events.Leaf{Type: events.TypeGenesis, Genesis: &events.Genesis{Key: approvedOrigin + "+1+AA", Predecessor: predecessor}}, "")
	return l
}

func enrolledLog(t testing.TB) (*approvedLog, *signer.Approver) {
	l, key := newApprovedLog(t, nil), signer.NewApprover()
	l.admit(l.sign(key, events.Leaf{Approver: key.Public()}, &events.ApproverEnrol{}), "")
	return l, key
}

func (l *approvedLog) sign(key *signer.Approver, leaf events.Leaf, detail events.Detail) events.Leaf {
	return l.signFor(key, leaf, detail, approvedOrigin, l.size-1)
}

func (l *approvedLog) signFor(key *signer.Approver, leaf events.Leaf, detail events.Detail, origin string, shown uint64) events.Leaf {
	l.t.Helper()
	draft, err := events.NewDraft(leaf, detail)
	if err == nil {
		draft, err = key.Sign(draft, origin, shown)
	}
	if err != nil {
		l.t.Fatal(err)
	}
	return draft.Leaf
}

// admit appends leaf, and requires a refusal that holds want, or for "" none.
// The authority goes through JSON first, as it does in a snapshot.
func (l *approvedLog) admit(leaf events.Leaf, want string) {
	l.t.Helper()
	leaf.Seq = l.size
	l.size++
	before := l.authority
	l.authority = signer.Authority{}
	if saved, err := json.Marshal(before); err != nil || json.Unmarshal(saved, &l.authority) != nil {
		l.t.Fatalf("%s does not survive JSON: %v", saved, err)
	}
	checked := l.authority.Check(leaf)
	err := l.authority.Admit(leaf)
	switch {
	case (checked == nil) != (err == nil):
		l.t.Errorf("%s: Check says %v, Admit %v", leaf.Type, checked, err)
	case want == "" && err != nil, want != "" && (err == nil || !strings.Contains(err.Error(), want)):
		l.t.Errorf("%s: got %v, want %q", leaf.Type, err, want)
	case err != nil && !cmp.Equal(before, l.authority):
		l.t.Errorf("a refused %s changed the authority", leaf.Type)
	}
}

func TestAuthorityBeforeEnrolment(t *testing.T) {
	l, key := newApprovedLog(t, nil), signer.NewApprover()
	own := events.Leaf{Approver: key.Public()}
	l.admit(events.Leaf{Type: events.TypePolicy}, "")
	l.admit(l.sign(key, events.Leaf{}, &events.Pause{}), "no approver")
	l.admit(l.sign(key, own, &events.ApproverReset{}), "no approver")
	l.admit(l.sign(signer.NewApprover(), own, &events.ApproverEnrol{}), "expected key")
	l.admit(l.sign(key, events.Leaf{Approver: []byte{1}}, &events.ApproverEnrol{}), "no Ed25519 key")
	l.admit(l.sign(key, own, &events.ApproverEnrol{}), "")

	other := signer.NewApprover()
	l.admit(l.sign(other, events.Leaf{Approver: other.Public()}, &events.ApproverEnrol{}), "already enrolled")
	l.admit(events.Leaf{Type: events.TypePolicy}, "missing")
	l.admit(events.Leaf{Type: events.TypeSessionStop}, "")
	l.admit(events.Leaf{Type: events.TypeGenesis, Genesis: &events.Genesis{}}, "")
	if !l.authority.Enrolled() {
		t.Error("a second genesis event removed the approver")
	}
}

func TestSignatureCountsOnceInOneLog(t *testing.T) {
	l, key := enrolledLog(t)
	pause := l.sign(key, events.Leaf{}, &events.Pause{})
	l.admit(pause, "")
	l.admit(pause, "already used by event 2")
	l.admit(l.signFor(key, events.Leaf{}, &events.Pause{}, "fwlog/other", 1), "another log")
	l.admit(l.signFor(key, events.Leaf{}, &events.Pause{}, approvedOrigin, l.size), "had not happened")
	l.admit(l.signFor(key, events.Leaf{}, &events.Pause{}, approvedOrigin, 0), "older than")
	l.admit(l.sign(signer.NewApprover(), events.Leaf{}, &events.Pause{}), "expected key")
}

func TestSignatureCoversTheEvent(t *testing.T) {
	l, key := enrolledLog(t)
	signed := l.sign(key, events.Leaf{Session: "a"}, &events.Policy{Text: "x"})
	for _, change := range []func(*events.Leaf){
		func(leaf *events.Leaf) { leaf.Session = "" },
		func(leaf *events.Leaf) { leaf.DetailHash[0]++ },
		func(leaf *events.Leaf) { leaf.Policy[0]++ },
		func(leaf *events.Leaf) { leaf.Enforced = true },
		func(leaf *events.Leaf) { leaf.Approver = key.Public() },
	} {
		leaf := signed
		change(&leaf)
		l.admit(leaf, "not the one that was signed")
	}
	retyped := signed
	retyped.Type = events.TypePause
	l.admit(retyped, "has type")
	l.admit(signed, "")
}

func TestChangesOfKey(t *testing.T) {
	l, first := enrolledLog(t)
	spent := l.sign(first, events.Leaf{}, &events.Pause{})
	l.admit(spent, "")

	second := first.Rotated()
	l.admit(l.sign(second, events.Leaf{Approver: second.Public()}, &events.ApproverRotate{}), "expected key")
	l.admit(l.sign(first, events.Leaf{Approver: second.Public()}, &events.ApproverRotate{}), "")
	l.admit(l.sign(first, events.Leaf{}, &events.Pause{}), "expected key")

	// Even with the first key back in force, what it signed before stays spent.
	reset := l.sign(first, events.Leaf{Approver: first.Public()}, &events.ApproverReset{})
	l.admit(l.sign(second, events.Leaf{Approver: first.Public()}, &events.ApproverReset{}), "expected key")
	l.admit(reset, "")
	l.admit(reset, "older than")
	l.admit(spent, "older than")
	l.admit(l.sign(first, events.Leaf{}, &events.Pause{}), "")
}

func TestOnlyASuccessorCarriesAnApprover(t *testing.T) {
	key := signer.NewApprover()
	carry := events.Leaf{Type: events.TypeApproverCarry, Approver: key.Public()}
	newApprovedLog(t, nil).admit(carry, "only a successor")

	l := newApprovedLog(t, &events.Predecessor{})
	l.admit(events.Leaf{Type: events.TypePolicy}, "")
	l.admit(carry, "")
	l.admit(carry, "already enrolled")
	l.admit(l.sign(key, events.Leaf{}, &events.Pause{}), "")
}

// An auditor needs nothing of ours to check an approval.
func TestApprovalIsAPlainJWS(t *testing.T) {
	l, key := enrolledLog(t)
	approval := &events.Approval{Action: events.Digest{0xab}, Dir: "/private", Rules: []string{"send"}, Expires: time.Unix(1e9, 0)}
	parts := strings.Split(l.sign(key, events.Leaf{Session: "s"}, approval).Signature, ".")
	var decoded [3][]byte
	for i, part := range parts {
		decoded[i], _ = base64.RawURLEncoding.DecodeString(part)
	}
	if !ed25519.Verify(key.Public(), []byte(parts[0]+"."+parts[1]), decoded[2]) {
		t.Error("the signature does not verify")
	}
	if got := string(decoded[0]); got != `{"alg":"EdDSA","typ":"fwlog.approval+jws"}` {
		t.Errorf("header %s", got)
	}
	claims := string(decoded[1])
	for _, want := range []string{`"origin":"fwlog/0123"`, `"shown":1`, `"session":"s"`, `"action":"ab00`, `"rules":["send"]`, `"exp":1000000000`} {
		if !strings.Contains(claims, want) || strings.Contains(claims, approval.Dir) {
			t.Errorf("want %s and no directory in %s", want, claims)
		}
	}
}

func FuzzAuthority(f *testing.F) {
	l, key := enrolledLog(f)
	good := l.sign(key, events.Leaf{}, &events.Pause{})
	_, payload, _ := strings.Cut(good.Signature, ".")
	f.Add(good.Signature)
	f.Add(base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","typ":"fwlog.pause+jws"}`)) + "." + payload)
	f.Add(`{"payload":"e30","signatures":[]}`)
	f.Fuzz(func(t *testing.T, signature string) {
		leaf := good
		leaf.Seq, leaf.Signature = l.size, signature
		leaf.DetailHash[0]++
		if l.authority.Check(leaf) == nil {
			t.Errorf("%q counts for an event that nobody signed", signature)
		}
	})
}

func TestSealedApprover(t *testing.T) {
	t.Parallel()
	const composed, decomposed = "caf\u00e9 au \ufb01ltre 1", "cafe\u0301 au filtre 1"
	key := signer.NewApprover()
	box, err := key.Seal(composed)
	if err != nil {
		t.Fatal(err)
	}
	if box.KDF != "argon2id" || box.Passes != 3 || box.MemoryKiB != 65536 || box.Lanes != 4 {
		t.Errorf("not RFC 9106's second setting: %+v", box)
	}
	opened, err := signer.OpenApprover(box, decomposed)
	if err != nil || !opened.Public().Equal(key.Public()) || opened.Rotated().Secret() != key.Secret() {
		t.Errorf("another spelling of the passphrase does not give the key back: %v", err)
	}
	if _, err := box.Open(composed, "another purpose"); !errors.Is(err, signer.ErrPassphrase) {
		t.Errorf("opened for another purpose: %v", err)
	}
	for _, damage := range []func(*signer.Box){
		func(b *signer.Box) { b.KDF = "argon2i" },
		func(b *signer.Box) { b.Passes = 0 },
		func(b *signer.Box) { b.Passes = 1 << 30 },
		func(b *signer.Box) { b.MemoryKiB = 8 },
		func(b *signer.Box) { b.MemoryKiB = 1 << 31 },
		func(b *signer.Box) { b.Lanes = 0 },
		func(b *signer.Box) { b.Salt = nil },
		func(b *signer.Box) { b.Nonce = nil },
	} {
		damaged := box
		damage(&damaged)
		if _, err := signer.OpenApprover(damaged, composed); err == nil || errors.Is(err, signer.ErrPassphrase) {
			t.Errorf("%+v: got %v, want a fault in the parameters", damaged, err)
		}
	}
}

func TestPassphraseLength(t *testing.T) {
	for passphrase, ok := range map[string]bool{
		strings.Repeat("a", 11):       false,
		strings.Repeat("a", 12):       true,
		strings.Repeat("e\u0301", 11): false,
		strings.Repeat("語", 12):       true,
		"\ufdfa":                      false,
		strings.Repeat("\xff", 12):    false,
	} {
		if err := signer.CheckPassphrase(passphrase); (err == nil) != ok {
			t.Errorf("%q: %v", passphrase, err)
		}
	}
}
