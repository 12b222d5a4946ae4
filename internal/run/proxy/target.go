package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"github.com/fwlog/fwlog/internal/judge/effect"
)

// A target is a port of a host, as the program names it.
type target struct {
	// name is spelled as by [effect.Host], but without brackets.
	name string
	port uint16
	// scheme is empty until requests are read.
	scheme string
}

// The ports that a scheme implies.
const (
	sshPort   = 22
	httpPort  = 80
	httpsPort = 443
)

// parseTarget reads HOST:PORT, or HOST alone where that means usualPort.
func parseTarget(authority string, usualPort uint16) (target, error) {
	u := url.URL{Host: authority}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), strconv.Itoa(int(usualPort))), 10, 16)
	name, ok := spellName(u.Hostname())
	if err != nil || port == 0 || !ok {
		return target{}, fmt.Errorf("%.300q is not a host and a port", authority)
	}
	return target{name: name, port: uint16(port)}, nil
}

// spellName returns the one spelling of a name or an address. What is judged is
// also what is resolved, so the two cannot be read differently.
func spellName(name string) (string, bool) {
	host, ok := effect.Host(net.JoinHostPort(name, "443"))
	return (&url.URL{Host: host}).Hostname(), ok
}

// targetOf returns where a request to the proxy asks to go.
func targetOf(r *http.Request) (target, error) {
	switch {
	case r.Method == http.MethodConnect:
		return parseTarget(r.URL.Host, 0)
	case r.URL.Scheme == "http" || r.URL.Scheme == "https":
		return webTarget(r.URL.Scheme, r.URL.Host)
	}
	return target{}, errors.New("this is the sandbox's proxy, which takes CONNECT and requests for whole http addresses")
}

func webTarget(scheme, authority string) (target, error) {
	port := uint16(httpsPort)
	if scheme == "http" {
		port = httpPort
	}
	to, err := parseTarget(authority, port)
	to.scheme = scheme
	return to, err
}

func (t target) address() string { return net.JoinHostPort(t.name, strconv.Itoa(int(t.port))) }

// host spells the target as the log and the policy do, without the ports of the web.
func (t target) host() string {
	host, _ := effect.Host(t.address())
	return host
}

// authority spells the target as a Host header and a binding do.
func (t target) authority() string {
	host, _ := effect.Host(t.scheme + "://" + t.address())
	return host
}

func (t target) withScheme(scheme string) target {
	t.scheme = scheme
	return t
}
