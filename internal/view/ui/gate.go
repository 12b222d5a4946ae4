package ui

import (
	"crypto/rand"
	"crypto/subtle"
	"html/template"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/fwlog/fwlog/internal/approver/desk"
	"github.com/fwlog/fwlog/internal/view/ui/door"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// A gate keeps out other users of the machine, and other sites in the browser. At a
// public address the token opens nothing, and all sign in at the door.
type gate struct {
	token  string
	cookie http.Cookie
	door   *door.Door
	public bool
}

func newGate(addr net.Addr, d desk.Desk, site door.Site) gate {
	// Browsers share cookies between ports, so two dashboards need two names.
	_, port, _ := net.SplitHostPort(addr.String())
	return gate{
		token:  rand.Text(),
		cookie: http.Cookie{Name: "fwlog-" + port, Value: rand.Text(), Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode},
		door:   door.New(d, site),
		public: strings.HasPrefix(site.Origin, "https:"),
	}
}

func (g *gate) guard(next http.Handler) http.Handler {
	open := http.NewServeMux()
	for _, name := range []string{"icon.svg", "base.css", "door.css", "door.js"} { // what the door's page loads
		open.Handle("GET /static/"+name, http.FileServerFS(files))
	}
	g.door.Open(open)
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")

		if !g.public && !isLoopbackName(r.Host) {
			http.Error(w, "this dashboard answers only as 127.0.0.1 or localhost", http.StatusForbidden)
		} else if _, route := open.Handler(r); route != "" {
			open.ServeHTTP(w, r)
		} else {
			g.admit(w, r, next)
		}
	}))
}

func (g *gate) admit(w http.ResponseWriter, r *http.Request, next http.Handler) {
	cookie, _ := r.Cookie(g.cookie.Name)
	// A browser keeps the cookie back from all that another site began, even after a
	// redirect. Only a page of our own can begin anew.
	linked := r.Header.Get("Sec-Fetch-Site") == "cross-site" && r.Header.Get("Sec-Fetch-Dest") == "document"
	switch r, signedIn := g.door.SignedIn(r); {
	case !g.public && equal(r.URL.Query().Get("token"), g.token):
		if http.SetCookie(w, &g.cookie); linked {
			doorstep{onward(r), true}.serve(w, http.StatusOK)
		} else {
			http.Redirect(w, r, onward(r), http.StatusSeeOther)
		}
	case signedIn && door.VisitorOf(r).Audits():
		next.ServeHTTP(w, withoutDetails(r))
	case signedIn:
		next.ServeHTTP(w, r)
	case !g.public && cookie != nil && equal(cookie.Value, g.cookie.Value):
		next.ServeHTTP(w, g.door.WithToken(r))
	case g.door.AskToSignIn(w, r):
	case linked:
		doorstep{onward(r), false}.serve(w, http.StatusForbidden)
	default:
		http.Error(w, "open the address that 'fwlog ui' printed, with its token", http.StatusForbidden)
	}
}

// onward returns the request's address without the token.
func onward(r *http.Request) string {
	// One slash, or the browser would take the path for another host.
	return withParams("/"+strings.TrimLeft(r.URL.Path, `/\`), r.URL.Query(), []string{"token", ""})
}

// A doorstep is the page for a visitor from another site. It leads on by itself only
// if they had the token: otherwise any site could make the browser use its cookie.
type doorstep struct {
	Onward   string
	Admitted bool
}

var doorstepPage = template.Must(template.ParseFS(files, "templates/gate.html"))

func (d doorstep) serve(w http.ResponseWriter, code int) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_ = doorstepPage.Execute(w, d) // It fails only if the visitor has left.
}

// isLoopbackName defeats DNS rebinding. It takes any port, for an ssh tunnel.
func isLoopbackName(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	return name == "127.0.0.1" || name == "localhost" || name == "::1"
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
