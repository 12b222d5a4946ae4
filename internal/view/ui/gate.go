package ui

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// A gate keeps out other users of the machine, and other sites in the browser.
type gate struct {
	token  string
	cookie http.Cookie
}

func newGate(addr net.Addr) gate {
	// Browsers share cookies between ports, so two dashboards need two names.
	_, port, _ := net.SplitHostPort(addr.String())
	return gate{
		token:  rand.Text(),
		cookie: http.Cookie{Name: "fwlog-" + port, Value: rand.Text(), Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode},
	}
}

func (g *gate) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")

		params := r.URL.Query()
		cookie, _ := r.Cookie(g.cookie.Name)
		switch {
		case !isLoopbackName(r.Host):
			http.Error(w, "this dashboard answers only as 127.0.0.1 or localhost", http.StatusForbidden)
		case equal(params.Get("token"), g.token):
			http.SetCookie(w, &g.cookie)
			params.Del("token")
			// One slash, or the browser would take the path for another host.
			target := url.URL{Path: "/" + strings.TrimLeft(r.URL.Path, `/\`), RawQuery: params.Encode()}
			http.Redirect(w, r, target.String(), http.StatusSeeOther)
		case cookie != nil && equal(cookie.Value, g.cookie.Value):
			next.ServeHTTP(w, r)
		default:
			http.Error(w, "open the address that 'fwlog ui' printed, with its token", http.StatusForbidden)
		}
	})
}

// isLoopbackName defeats DNS rebinding. It takes any port, for an ssh tunnel.
func isLoopbackName(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	return name == "127.0.0.1" || name == "localhost" || name == "::1"
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
