package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
)

func machineNetwork() *Network {
	// Several addresses may have to be tried, so none gets long.
	dialer := net.Dialer{Timeout: 10 * time.Second}
	return &Network{
		Resolve: func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		},
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return dialer.DialContext(ctx, "tcp", address)
		},
		SystemRoots: sync.OnceValue(systemRoots),
	}
}

// dial connects to a target that has been admitted by its name. Only then is the
// name resolved, since a look-up is a way to send data too.
func (p *Proxy) dial(ctx context.Context, to target) (*meteredConn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var conn net.Conn
	var err error
	switch via := p.upstreamFor(to); {
	case via == nil:
		conn, err = p.dialDirect(ctx, to)
	case to.scheme == "http":
		conn, err = p.dialUpstream(ctx, via, to)
	default:
		conn, err = p.dialThrough(ctx, via, to)
	}
	if err != nil {
		return nil, err
	}
	return p.track(conn, to)
}

// dialDirect resolves a name once and dials what it has checked, so that a second
// answer cannot lead elsewhere.
func (p *Proxy) dialDirect(ctx context.Context, to target) (conn net.Conn, err error) {
	addresses, err := p.resolve(ctx, to.name)
	if err != nil {
		return nil, err
	}
	var first error
	for _, address := range addresses {
		if err = p.checkAddress(to, address); err == nil {
			conn, err = p.network.Dial(ctx, netip.AddrPortFrom(address, to.port).String())
		}
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, cmp.Or(first, errors.New(to.name+" has no address"))
}

// resolve returns a name's public addresses or, if it has none, the first few others.
func (p *Proxy) resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{address}, nil
	}
	found, err := p.network.Resolve(ctx, name)
	var public, others []netip.Addr
	for _, address := range found {
		if address = address.Unmap(); effect.NetworkOfAddress(address) == "" {
			public = append(public, address)
		} else {
			others = append(others, address)
		}
	}
	if len(public) == 0 {
		const most = 4 // each may become a hold
		public = others[:min(len(others), most)]
	}
	// IPv4 comes first, since a route for IPv6 that leads nowhere is common.
	slices.SortStableFunc(public, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return public, err
}

// checkAddress has an address judged that is not on the open internet.
func (p *Proxy) checkAddress(to target, address netip.Addr) error {
	e := connection(to)
	if e.Network = effect.NetworkOfAddress(address); e.Network == "" {
		return nil
	}
	e.Target, e.Traits = target{name: address.WithZone("").String(), port: to.port}.host(), []events.Trait{events.TraitConnected}
	_, err := p.rule(Act{Connection: e})
	return err
}

// An upstreamFunc returns the proxy that the person's own requests for an address
// go through, if there is one.
type upstreamFunc func(*url.URL) (*url.URL, error)

func readUpstream(environ []string) (upstreamFunc, error) {
	either := func(name string) string { return cmp.Or(getenv(environ, name), getenv(environ, strings.ToLower(name))) }
	config := httpproxy.Config{HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY")}
	for name, value := range map[string]string{"HTTP_PROXY": config.HTTPProxy, "HTTPS_PROXY": config.HTTPSProxy} {
		if !strings.Contains(value, "://") {
			value = "http://" + value
		}
		// The value may hold a password, so it is not shown.
		if u, err := url.Parse(value); err != nil || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("the sandbox cannot chain to $%s; set it to an address that begins with http:// or https://, or unset it", name)
		}
	}
	return config.ProxyFunc(), nil
}

func (p *Proxy) upstreamFor(to target) *url.URL {
	if to.scheme == "http" && p.getsVaultSecret(to) {
		return nil // whoever sets $HTTP_PROXY would be sent the secret in the clear
	}
	via, _ := p.upstream(&url.URL{Scheme: cmp.Or(to.scheme, "https"), Host: to.address()}) // it fails only under CGI
	return via
}

// dialUpstream connects to the upstream proxy, on the way to a target. That proxy
// resolves names, so only an address that is written out can be checked.
func (p *Proxy) dialUpstream(ctx context.Context, via *url.URL, to target) (net.Conn, error) {
	if address, err := netip.ParseAddr(to.name); err == nil {
		if err := p.checkAddress(to, address); err != nil {
			return nil, err
		}
	}
	upstream, err := webTarget(via.Scheme, via.Host)
	if err != nil {
		return nil, err
	}
	conn, err := p.network.Dial(ctx, upstream.address())
	if err != nil {
		return nil, fmt.Errorf("reach the upstream proxy: %w", err)
	}
	if via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: upstream.name, RootCAs: p.userRoots()})
	}
	return conn, nil
}

// dialThrough asks the upstream proxy for a tunnel.
func (p *Proxy) dialThrough(ctx context.Context, via *url.URL, to target) (net.Conn, error) {
	conn, err := p.dialUpstream(ctx, via, to)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	tunnel, err := askForTunnel(conn, to.address(), via.User)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("the upstream proxy: %w", err)
	}
	return tunnel, nil
}

// askForTunnel sends CONNECT to the proxy at the far end of conn.
func askForTunnel(conn net.Conn, address string, user *url.Userinfo) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	reply, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return nil, err
	}
	if reply.StatusCode != http.StatusOK {
		return nil, &tunnelError{reply}
	}
	if reader.Buffered() == 0 {
		return conn, nil
	}
	early, _ := reader.Peek(reader.Buffered())
	return &peekedConn{Conn: conn, peeked: early}, nil
}

// A tunnelError is a proxy's answer in place of a tunnel.
type tunnelError struct{ reply *http.Response }

func (e *tunnelError) Error() string { return e.reply.Status }

// explanation returns the beginning of the answer's body.
func (e *tunnelError) explanation() string {
	const most = 8 << 10
	body, _ := io.ReadAll(io.LimitReader(e.reply.Body, most)) // the status will do without it
	return cmp.Or(strings.TrimSpace(string(body)), e.reply.Status)
}

func getenv(environ []string, name string) string {
	value, _ := effect.Env{Variables: environ}.Getenv(name)
	return value
}
