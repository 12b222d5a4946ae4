package door

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/internal/approver/desk"
	"github.com/fwlog/fwlog/internal/test/passkeytest"
)

const testOrigin = "https://laptop.example"

// keyDesk is a desk that has passkeys, and nothing to answer.
type keyDesk struct {
	desk.Desk
	keys []desk.Key
}

func (d keyDesk) Keys(context.Context) ([]desk.Key, error) { return d.keys, nil }

func openDoor(keys ...desk.Key) (*Door, http.Handler) {
	d, mux := New(keyDesk{keys: keys}, Site{Origin: testOrigin, SessionLife: ceremonyLife}), http.NewServeMux()
	d.Open(mux)
	return d, mux
}

func post[In any](t *testing.T, address string, in In, cookies ...*http.Cookie) *http.Request {
	t.Helper()
	body, err := json.Marshal(in)
	if err != nil {
		t.Fatal(err)
	}
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for _, cookie := range cookies {
		r.AddCookie(cookie)
	}
	return r
}

func TestOnlyAFewPairingsAreOpenAtOnce(t *testing.T) {
	t.Parallel()
	_, routes := openDoor()
	server := httptest.NewServer(routes)
	defer server.Close()
	for range maxOffers {
		req, err := offer{Secret: rand.Text()}.request(t.Context(), server.URL)
		if err != nil {
			t.Fatal(err)
		}
		resp, err := server.Client().Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			t.Fatal(resp.Status)
		}
	}
	_, err := Pair(t.Context(), testOrigin, server.URL, "phone", func(link string) error { return fmt.Errorf("got the link %s", link) })
	if err == nil || !strings.Contains(err.Error(), "too many pairings") {
		t.Errorf("one more pairing: %v", err)
	}
}

// A browser that follows a link from another site keeps its cookie back, and so is asked again.
func TestSigningOutLeavesNoEarlierSignIn(t *testing.T) {
	t.Parallel()
	phone := passkeytest.New("phone", testOrigin)
	d, routes := openDoor(desk.Key{Passkey: phone.Passkey, Reviews: true})
	signIn := func(had ...*http.Cookie) []*http.Cookie {
		challenge, w := d.sessions.newChallenge(), httptest.NewRecorder()
		routes.ServeHTTP(w, post(t, "/door/sign-in/finish", response{challenge, phone.Assert(challenge)}, had...))
		return (&http.Response{Header: w.Header()}).Cookies()
	}
	admits := func(cookies []*http.Cookie) bool {
		_, ok := d.SignedIn(post(t, "/", none{}, cookies...))
		return ok
	}
	tablet, first := signIn(), signIn()
	second := signIn(first...)
	routes.ServeHTTP(httptest.NewRecorder(), post(t, "/door/sign-out", none{}, second...))
	if admits(first) || admits(second) || !admits(tablet) {
		t.Errorf("admits the first cookie: %t, the second: %t, another device's: %t", admits(first), admits(second), admits(tablet))
	}
}

func TestADoorThatNobodyCanOpenSaysWhatToDo(t *testing.T) {
	t.Parallel()
	d, _ := openDoor()
	w := httptest.NewRecorder()
	d.AskToSignIn(w, post(t, "/", none{}))
	for _, want := range []string{"passkey add", "--public-url " + testOrigin, "Try again"} {
		if !strings.Contains(w.Body.String(), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
