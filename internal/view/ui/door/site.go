package door

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/idna"
)

// DefaultPort is where a dashboard listens that has to be found again: by a passkey
// for this machine's browser, or by a reverse proxy.
const DefaultPort = 7411

// A Site says where a dashboard is served. The zero value is the loopback interface.
type Site struct {
	// Origin is the stated address, as [ParseOrigin] gives it. Nobody gets in there
	// without a passkey.
	Origin string
	// Certificate has the dashboard speak TLS itself, at the address Listen.
	Certificate *tls.Certificate
	Listen      string
	// PasskeyPort is the port of localhost at which a passkey works, if one does.
	PasskeyPort uint16
	// SessionLife is how long a sign-in lasts.
	SessionLife time.Duration
}

// ParseOrigin returns an https address as a browser will spell its origin.
func ParseOrigin(address string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "https" || u.Hostname() == "" {
		return "", errors.New("write it as https://HOST or https://HOST:PORT, since browsers offer passkeys only over https")
	}
	if u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return "", errors.New("it must end after the host and port, since the dashboard needs all of an address to itself")
	}
	if _, err := netip.ParseAddr(u.Hostname()); err == nil {
		return "", errors.New("it needs a host's name, since browsers make no passkey for an IP address")
	}
	host, err := idna.Lookup.ToASCII(u.Hostname())
	if err != nil {
		return "", fmt.Errorf("its host is no domain name: %w", err)
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "443"), 10, 16)
	if err != nil || port == 0 {
		return "", errors.New("its port must be from 1 to 65535")
	}
	return strings.TrimSuffix(fmt.Sprintf("https://%s:%d", host, port), ":443"), nil
}

// LocalOrigin returns the address of a loopback dashboard at which passkeys work.
func LocalOrigin(port uint16) string {
	return strings.TrimSuffix(fmt.Sprintf("http://localhost:%d", port), ":80")
}

// LocalPort is the inverse of [LocalOrigin], and returns 0 for any other origin.
func LocalPort(origin string) uint16 {
	u, err := url.Parse(origin)
	if err != nil || u.Scheme != "http" {
		return 0
	}
	port, _ := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16)
	return uint16(port)
}

// Listener takes the site's address. With no certificate that is port, on the loopback
// interface, which plain HTTP never leaves.
func (s Site) Listener(port uint16) (net.Listener, error) {
	if s.Certificate == nil {
		return net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	}
	origin, err := url.Parse(s.Origin)
	if err != nil {
		return nil, err
	}
	if err := s.Certificate.Leaf.VerifyHostname(origin.Hostname()); err != nil {
		return nil, err
	}
	return tls.Listen("tcp", cmp.Or(s.Listen, ":"+cmp.Or(origin.Port(), "443")), &tls.Config{Certificates: []tls.Certificate{*s.Certificate}})
}
