package door

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/desk"
	"github.com/fwlog/fwlog/signer"
)

// ceremonyLife is how long a person has to answer their browser's prompt.
const ceremonyLife = 5 * time.Minute

// sessions are kept in memory, so all end with the dashboard.
type sessions struct {
	// byCookie holds the id of the passkey that began each.
	byCookie expiring[string, string]
	// Anybody may ask for a challenge, so none is kept until it has been answered. Each
	// holds its time and random bytes, and then a MAC of both under secret.
	secret   []byte
	answered expiring[events.Hash, none]
}

func newSessions() *sessions { return &sessions{secret: []byte(rand.Text())} }

func (s *sessions) newChallenge() (challenge events.Hash) {
	binary.BigEndian.PutUint64(challenge[:8], uint64(time.Now().Unix()))
	rand.Read(challenge[8:16])
	copy(challenge[16:], s.mac(challenge))
	return challenge
}

func (s *sessions) mac(challenge events.Hash) []byte {
	mac := hmac.New(sha256.New, s.secret)
	mac.Write(challenge[:16])
	return mac.Sum(nil)[:16]
}

// spend reports whether challenge is ours, recent and unused, and uses it.
func (s *sessions) spend(challenge events.Hash) bool {
	issued := time.Unix(int64(binary.BigEndian.Uint64(challenge[:8])), 0)
	return hmac.Equal(challenge[16:], s.mac(challenge)) && time.Since(issued) < ceremonyLife && s.answered.add(challenge, none{}, ceremonyLife)
}

// A request asks a browser for an assertion, by one of Credentials or with none by any.
type request struct {
	Challenge   [32]byte `json:"challenge"`
	Credentials [][]byte `json:"credentials"`
}

// A response is the browser's answer to a [request].
type response struct {
	Challenge [32]byte         `json:"challenge"`
	Assertion events.Assertion `json:"assertion"`
}

// signedBy returns the one of keys that made the response.
func (r response) signedBy(keys []desk.Key) (desk.Key, error) {
	i := slices.IndexFunc(keys, func(key desk.Key) bool { return bytes.Equal(key.Credential, r.Assertion.Credential) })
	if i < 0 {
		return desk.Key{}, signer.ErrUnknownPasskey
	}
	return keys[i], signer.CheckAssertion(keys[i].Passkey, r.Assertion, r.Challenge)
}

// beginSignIn names no credential, as it answers strangers too.
func (d *Door) beginSignIn(http.ResponseWriter, *http.Request, none) (request, error) {
	return request{Challenge: d.sessions.newChallenge()}, nil
}

const unreadKeys = "the passkeys cannot be read just now; try again in a moment, or look at the dashboard's machine"

func (d *Door) finishSignIn(w http.ResponseWriter, r *http.Request, answer response) (none, error) {
	keys, _, err := d.keys(r)
	if err != nil {
		return none{}, errors.New(unreadKeys) // the cause is not for strangers
	}
	key, err := answer.signedBy(keys)
	if err != nil {
		return none{}, err
	}
	if !d.sessions.spend(answer.Challenge) {
		return none{}, errTooLate
	}
	// The browser is about to forget any cookie that it had, and could not sign that out.
	d.sessions.byCookie.take(d.sessionOf(r))
	cookie := d.cookie(r)
	cookie.Value, cookie.MaxAge = rand.Text(), int(d.site.SessionLife.Seconds())
	d.sessions.byCookie.add(cookie.Value, key.ID(), d.site.SessionLife)
	http.SetCookie(w, cookie)
	return none{}, nil
}

func (d *Door) signOut(w http.ResponseWriter, r *http.Request, _ none) (none, error) {
	d.sessions.byCookie.take(d.sessionOf(r))
	cookie := d.cookie(r)
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
	return none{}, nil
}

func (d *Door) cookie(r *http.Request) *http.Cookie {
	scheme, host, _ := strings.Cut(d.origin(r), "://")
	origin := url.URL{Scheme: scheme, Host: host}
	// Browsers share cookies between ports, so two dashboards need two names.
	cookie := &http.Cookie{Name: "fwlog-session" + origin.Port(), Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode}
	if cookie.Secure = origin.Scheme == "https"; cookie.Secure {
		cookie.Name = "__Host-" + cookie.Name // no other host of the domain can set it
	}
	return cookie
}

func (d *Door) sessionOf(r *http.Request) string {
	cookie, err := r.Cookie(d.cookie(r).Name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// SignedIn lets in a request of a session whose passkey is still enrolled.
func (d *Door) SignedIn(r *http.Request) (*http.Request, bool) {
	id, ok := d.sessions.byCookie.get(d.sessionOf(r))
	if !ok {
		return r, false
	}
	keys, _, err := d.keys(r)
	i := slices.IndexFunc(keys, func(key desk.Key) bool { return key.ID() == id })
	if err != nil || i < 0 {
		return r, false
	}
	key := keys[i]
	others := func(other desk.Key) bool { return other.Person != key.Person || !other.Reviews }
	return Visitor{Key: &key, Signers: slices.DeleteFunc(keys, others)}.attach(r), true
}

// AskToSignIn answers with the page for that. On loopback it does nothing, and reports
// false, unless a passkey works there.
func (d *Door) AskToSignIn(w http.ResponseWriter, r *http.Request) bool {
	keys, _, err := d.keys(r)
	p := page{Origin: d.site.Origin}
	switch {
	case len(keys) > 0:
	case d.site.Origin == "":
		return false
	case err != nil:
		p.Problem = unreadKeys
	default:
		p.Problem, p.Unpaired = "no passkey is enrolled for this address yet", true
	}
	p.serve(w, http.StatusUnauthorized)
	return true
}
