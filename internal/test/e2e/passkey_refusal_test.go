package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-webauthn/webauthn/protocol"
	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/desk"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/passkeytest"
	"github.com/fwlog/fwlog/ledger"
)

// A caller does what a dashboard's script does, and what it would not.
type caller struct {
	t       *testing.T
	address string
	client  *http.Client
}

// newCaller takes what [publicFlags] returns.
func newCaller(t *testing.T, address string, flags []string) caller {
	t.Helper()
	certificate, err := os.ReadFile(flags[slices.Index(flags, "--https-cert")+1])
	orFatal(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	jar, _ := cookiejar.New(nil)
	return caller{t, address, &http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}}
}

func (c caller) send(method, path string, body []byte) (code int, answer string) {
	c.t.Helper()
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.address+path, bytes.NewReader(body))
	orFatal(c.t, err)
	resp, err := c.client.Do(req)
	orFatal(c.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	orFatal(c.t, err)
	return resp.StatusCode, string(text)
}

// want requires an answer with a status and pieces of text.
func (c caller) want(code int, method, path string, body []byte, pieces ...string) string {
	c.t.Helper()
	got, answer := c.send(method, path, body)
	if got != code {
		c.t.Fatalf("%s %s: got %d, want %d:\n%s", method, path, got, code, answer)
	}
	fwtest.Contains(c.t, answer, pieces...)
	return answer
}

func (c caller) encode(act desk.Act) []byte {
	body, err := json.Marshal(act)
	orFatal(c.t, err)
	return body
}

type ceremony struct {
	Challenge [32]byte         `json:"challenge"`
	Assertion events.Assertion `json:"assertion"`
}

func (c caller) begin(path string, act desk.Act) (begun ceremony) {
	c.t.Helper()
	orFatal(c.t, json.Unmarshal([]byte(c.want(http.StatusOK, "POST", path+"/begin", c.encode(act))), &begun))
	return begun
}

// finish answers the challenge of begun with what by says to that of signed.
func (c caller) finish(code int, path string, begun, signed ceremony, by passkeytest.Authenticator, pieces ...string) {
	c.t.Helper()
	body, err := json.Marshal(ceremony{begun.Challenge, by.Assert(signed.Challenge)})
	orFatal(c.t, err)
	c.want(code, "POST", path+"/finish", body, pieces...)
}

func (c caller) maySignIn() bool {
	_, page := c.send("GET", "/", nil)
	return strings.Contains(page, "Sign in with a passkey")
}

func (c caller) signedOut() bool {
	code, _ := c.send("GET", "/version", nil)
	return code == http.StatusUnauthorized
}

func (c caller) signIn(by passkeytest.Authenticator) ceremony {
	c.t.Helper()
	fwtest.Eventually(c.t, "the passkeys have been read", c.maySignIn)
	begun := c.begin("/door/sign-in", desk.Act{})
	c.finish(http.StatusOK, "/door/sign-in", begun, begun, by)
	return begun
}

// approval returns what the button on a hold's page would ask for.
func (c caller) approval(hold string) desk.Act {
	c.t.Helper()
	page := c.want(http.StatusOK, "GET", "/waiting?hold="+hold, nil, `name="shown"`)
	field := func(name string) string {
		return regexp.MustCompile(`name="` + name + `" value="([^"]*)"`).FindStringSubmatch(page)[1]
	}
	return desk.Act{Verb: desk.Approve, Source: desk.Source{Machine: field("machine"), Origin: field("origin")}, Hold: field("hold"), Shown: field("shown")}
}

func TestWhatApprovesNothingAtADashboard(t *testing.T) {
	fwtest.Long(t, "it starts a daemon and a dashboard")
	u := approvalsEnrolled(t)
	address, flags := publicFlags(t)
	phone, tablet := passkeytest.New("phone", address), passkeytest.New("tablet", address)
	u.submitSigned(events.Leaf{Passkey: &phone.Passkey}, &events.PasskeyAdd{})
	u.submitSigned(events.Leaf{Passkey: &tablet.Passkey}, &events.PasskeyAdd{})
	first, second := u.hold("npm publish"), u.hold("terraform apply")
	dashboardStart(u.User, flags...)
	const ok, refused, outside = http.StatusOK, http.StatusForbidden, http.StatusUnauthorized

	c, stranger := newCaller(t, address, flags), newCaller(t, address, flags)
	signedIn := c.signIn(phone)
	stranger.finish(refused, "/door/sign-in", signedIn, signedIn, phone, "already done")
	stranger.finish(refused, "/door/sign-in", ceremony{}, ceremony{}, phone)
	fresh := stranger.begin("/door/sign-in", desk.Act{})
	stranger.finish(refused, "/door/sign-in", fresh, fresh, passkeytest.New("stranger", address), "not enrolled")
	for _, path := range []string{"/", "/?token=", "/waiting", "/version", "/proof/1", "/static/app.js"} {
		stranger.want(outside, "GET", path, nil)
	}
	stranger.want(outside, "POST", "/act/begin", c.encode(c.approval(first)))

	one, other := c.begin("/act", c.approval(first)), c.begin("/act", c.approval(second))
	lured, unverified := phone, phone
	lured.Origin, unverified.Flags = "https://localhost:1", protocol.FlagUserPresent
	c.want(refused, "POST", "/act/finish", []byte(`{}`))
	c.finish(refused, "/act", one, one, lured, "origin")
	c.finish(refused, "/act", one, one, unverified, "User verification")
	c.finish(refused, "/act", one, other, phone, "challenge")
	c.finish(refused, "/act", signedIn, signedIn, phone)
	stale := c.approval(first)
	stale.Shown = c.approval(second).Shown
	c.want(refused, "POST", "/act/begin", c.encode(stale), "changed since the page")
	u.Must("approver", "passkey", "remove", "tablet")
	c.finish(refused, "/act", one, one, tablet, "not enrolled")
	u.Must("queue", "reject", second)
	c.finish(refused, "/act", other, other, phone, "already rejected")
	if approvals := u.Events(events.TypePasskeyApproval); len(approvals) > 0 {
		t.Fatalf("approved: %+v", approvals)
	}

	c.finish(ok, "/act", one, one, phone, "Approved")
	u.s.Shell("npm publish").Want(fwtest.Allowed)
	u.hold("npm publish")
	c.finish(refused, "/act", one, one, phone, "already done")
	u.Must("verify")

	// Nor does the daemon take the dashboard's word for an assertion, or verify the daemon's.
	replay := u.copyOf(u.Events(events.TypePasskeyApproval)[0].Seq)
	if _, err := client.Submit(t.Context(), home.Dir(u.Data), replay); err == nil || !strings.Contains(err.Error(), "already used") {
		t.Errorf("a replayed assertion: %v", err)
	}
	u.StopDaemon()
	writer, err := ledger.Open(t.Context(), u.Data, ledger.Options{})
	u.check(err)
	_, err = writer.Append(t.Context(), replay)
	orFatal(t, err, writer.Close())
	fwtest.Contains(t, u.Want(1, "verify", "--json").Stdout, "passkey.approval", "already used")
	u.hold("npm publish")

	u.Must("approver", "passkey", "remove", "phone")
	fwtest.Eventually(t, "the sign-in has ended with its passkey", c.signedOut)
}

// copyOf returns an event of the log as a draft, with a new id.
func (u approvalsUser) copyOf(seq uint64) (draft events.Draft) {
	u.t.Helper()
	log, err := ledger.OpenReader(u.Data)
	u.check(err)
	defer log.Close()
	for record, err := range log.Records(seq, seq+1) {
		u.check(err)
		draft.Detail = slices.Clone(record.Detail)
		draft.Leaf, err = events.ParseLeaf(record.Leaf)
		u.check(err)
	}
	draft.Leaf.ID = ulid.Make()
	return draft
}

func TestASignInExpires(t *testing.T) {
	fwtest.Long(t, "it waits for a sign-in to end")
	u := approvalsEnrolled(t)
	address, flags := publicFlags(t)
	phone := passkeytest.New("phone", address)
	u.submitSigned(events.Leaf{Passkey: &phone.Passkey}, &events.PasskeyAdd{})
	dashboardStart(u.User, append(flags, "--sign-in-for", "3s")...)
	c := newCaller(t, address, flags)
	c.signIn(phone)
	// A thief's copy of the cookie does not expire by itself.
	site, err := url.Parse(address)
	u.check(err)
	stolen := c.client.Jar.Cookies(site)
	c.client.Jar, _ = cookiejar.New(nil)
	c.client.Jar.SetCookies(site, stolen)
	c.want(http.StatusOK, "GET", "/version", nil)
	fwtest.Eventually(t, "the sign-in has ended", c.signedOut)
}
