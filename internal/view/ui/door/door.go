// Package door is the part of a dashboard that speaks WebAuthn with a browser: signing
// in, pairing a new passkey, and having an act signed. It knows no log, only a [desk.Desk].
package door

import (
	"context"
	_ "embed"
	"errors"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/desk"
	"github.com/fwlog/fwlog/internal/sys/term"
)

//go:embed page.html
var pageSource string

// maxBody is many times what a browser sends for any passkey.
const maxBody = 64 << 10

// A Door serves one dashboard's visitors.
type Door struct {
	desk     desk.Desk
	site     Site
	sessions *sessions
	acts     expiring[events.Hash, begunAct]
	offers   expiring[string, offer]
	// offering holds a token for each offer that is open.
	offering chan none
}

// New returns the door of the dashboard at site.
func New(d desk.Desk, site Site) *Door {
	return &Door{desk: d, site: site, sessions: newSessions(), offering: make(chan none, maxOffers)}
}

// Open adds to mux the routes for which nobody need have signed in.
func (d *Door) Open(mux *http.ServeMux) {
	if d.desk != nil {
		mux.Handle("POST /door/sign-in/begin", call(d.beginSignIn))
		mux.Handle("POST /door/sign-in/finish", call(d.finishSignIn))
		mux.Handle("POST /door/sign-out", call(d.signOut))
	}
	if d.site.Origin != "" {
		mux.HandleFunc("GET /pair", func(w http.ResponseWriter, _ *http.Request) {
			page{Origin: d.site.Origin, Pairing: true}.serve(w, http.StatusOK)
		})
		mux.HandleFunc("POST /door/offer", d.relayOffer)
		mux.Handle("POST /door/pair/begin", call(d.beginPairing))
		mux.Handle("POST /door/pair/finish", call(d.finishPairing))
	}
}

// Inside adds to mux the routes for those who have been let in.
func (d *Door) Inside(mux *http.ServeMux) {
	mux.Handle("POST /act/begin", call(d.beginAct))
	mux.Handle("POST /act/finish", call(d.finishAct))
}

// origin returns the address at which the browser sees the dashboard. On loopback
// that is whatever it asked for, as an ssh tunnel may have another port.
func (d *Door) origin(r *http.Request) string {
	if d.site.Origin != "" {
		return d.site.Origin
	}
	return "http://" + strings.ToLower(r.Host)
}

// keys returns the passkeys that work where the browser is, and the others.
func (d *Door) keys(r *http.Request) (here, elsewhere []desk.Key, err error) {
	if d.desk == nil {
		return nil, nil, nil
	}
	all, err := d.desk.Keys(r.Context())
	for _, key := range all {
		if key.Origin == d.origin(r) {
			here = append(here, key)
		} else {
			elsewhere = append(elsewhere, key)
		}
	}
	return here, elsewhere, err
}

// A Visitor is one who has been let in.
type Visitor struct {
	// Key is the passkey that they signed in with, and nil if they had the token.
	Key *desk.Key
	// Signers are the passkeys with which they can act here. With none, they only read.
	Signers []desk.Key
	// Elsewhere is another address at which one who had the token could act.
	Elsewhere string
}

// Audits reports whether the visitor may see no details.
func (v Visitor) Audits() bool { return v.Key != nil && !v.Key.Reviews }

type visitorKey struct{}

// VisitorOf returns who made a request that was let in.
func VisitorOf(r *http.Request) Visitor {
	visitor, _ := r.Context().Value(visitorKey{}).(Visitor)
	return visitor
}

func (v Visitor) attach(r *http.Request) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), visitorKey{}, v))
}

// WithToken lets in a request that has a loopback dashboard's token. While the passkeys
// cannot be read, it can still show why.
func (d *Door) WithToken(r *http.Request) *http.Request {
	here, elsewhere, _ := d.keys(r)
	audits := func(key desk.Key) bool { return !key.Reviews }
	visitor := Visitor{Signers: slices.DeleteFunc(here, audits)}
	if elsewhere = slices.DeleteFunc(elsewhere, audits); len(elsewhere) > 0 {
		visitor.Elsewhere = elsewhere[0].Origin
	}
	return visitor.attach(r)
}

// A page is the one for signing in, or for pairing.
type page struct {
	// Origin is the stated address, if there is one.
	Origin  string
	Pairing bool
	// Problem says why nobody can sign in, and Unpaired is set if that is for want of a passkey.
	Problem  string
	Unpaired bool
}

var pageTemplate = template.Must(template.New("page").Parse(pageSource))

func (p page) serve(w http.ResponseWriter, code int) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_ = pageTemplate.Execute(w, p) // It fails only if the visitor has left.
}

// none is the JSON of a request or an answer that has nothing to say.
type none struct{}

// call makes a handler of a function from JSON to JSON. An error goes back as text.
func call[In, Out any](f func(http.ResponseWriter, *http.Request, In) (Out, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, maxBody), &in); err != nil {
			http.Error(w, "the request is malformed, or too large", http.StatusBadRequest)
			return
		}
		out, err := f(w, r, in)
		if err != nil {
			http.Error(w, term.Escape(err.Error()), http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, out, jsontext.AllowInvalidUTF8(true)) // It fails only if the visitor has left.
	})
}

var errTooLate = errors.New("that took too long, or was already done; try again")
