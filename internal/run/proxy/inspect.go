package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fwlog/fwlog/events"
)

// inspects reports whether the requests in a tunnel to a target are to be read.
func (p *Proxy) inspects(to target) bool {
	limits := func(pattern string) bool {
		domain, wide := strings.CutPrefix(pattern, "*.")
		return to.name == domain || wide && strings.HasSuffix(to.name, "."+domain)
	}
	// ssh holds no requests, so it is put to the judge as the tunnel that it is.
	return to.port != sshPort && slices.ContainsFunc(p.limited, limits) ||
		len(p.placeholdersFor(to.withScheme("https"))) > 0 || len(p.placeholdersFor(to.withScheme("http"))) > 0
}

// inspect stands in for the target at the far end of a tunnel, and has the proxy's
// own server read the requests in it.
func (p *Proxy) inspect(client *peekedConn, to target) error {
	release := context.AfterFunc(p.ctx, func() { client.Close() })
	defer release()
	isTLS, err := client.beginsTLS()
	if err != nil {
		return err
	}
	if !isTLS {
		return p.inspected.give(tunnelConn{client, to.withScheme("http")})
	}
	conn := tls.Server(client, &tls.Config{
		NextProtos: []string{"http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if err := p.checkServerName(hello.ServerName, to); err != nil {
				return nil, err
			}
			return p.authority.certificate(to.name)
		},
	})
	if err := conn.HandshakeContext(p.ctx); err != nil {
		return err
	}
	return p.inspected.give(tunnelConn{conn, to.withScheme("https")})
}

// relay has one request judged, and passes it on.
func (p *Proxy) relay(w http.ResponseWriter, r *http.Request, to target, inTunnel bool) {
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		status, text := explain(to, err)
		http.Error(w, text, status)
	}
	if asked, _ := webTarget(to.scheme, r.Host); asked != to || r.Method == http.MethodConnect || r.URL.Opaque != "" {
		fail(w, r, p.mismatch(to, fmt.Sprintf("a request in it is for %q", r.Host)))
		return
	}
	if len(r.URL.EscapedPath())+len(r.Method) > maxPath {
		http.Error(w, "fwlog: the path is longer than 16 KiB", http.StatusRequestURITooLong)
		return
	}
	inspected, placeholders := p.inspects(to), p.placeholdersFor(to)
	if inspected && strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		// This is the status at which clients fall back to plain requests.
		http.Error(w, "fwlog reads the requests to "+to.host()+", which it cannot do in a WebSocket", http.StatusUpgradeRequired)
		return
	}
	header := r.Header.Clone()
	act := requestAct(r, to, substitute(header, placeholders))
	if inTunnel {
		act.Connection.Traits = append(act.Connection.Traits, events.TraitConnected)
	}
	if err := p.spend(p.meter(to), act, 1, 0); err != nil {
		fail(w, r, err)
		return
	}

	// A reply may begin while its request is still being sent.
	_ = http.NewResponseController(w).EnableFullDuplex() // it fails only for HTTP/2
	relay := httputil.ReverseProxy{
		Transport: p.transport(to), BufferPool: &relayBuffers, FlushInterval: -1, ErrorHandler: fail, ErrorLog: silent,
		Rewrite: func(request *httputil.ProxyRequest) {
			out := request.Out
			out.URL.Scheme, out.URL.Host, out.URL.RawQuery, out.Host = to.scheme, to.authority(), r.URL.RawQuery, ""
			// Either would make of the request something other than was judged.
			for _, name := range []string{"Upgrade", "X-Http-Method-Override", "X-Http-Method", "X-Method-Override"} {
				out.Header.Del(name)
			}
			if len(placeholders) > 0 {
				askForWholeText(out.Header)
			}
		},
	}
	if len(placeholders) > 0 {
		masked := p.maskReply(w)
		defer masked.close()
		w, relay.ModifyResponse = masked, checkMaskable
	}
	r = r.WithContext(r.Context())
	r.Header = header
	relay.ServeHTTP(w, r)
}

// A bufferPool lends buffers that are large enough for a download to take few system calls.
type bufferPool struct{ spare sync.Pool }

type relayBuffer [512 << 10]byte

var relayBuffers = bufferPool{sync.Pool{New: func() any { return new(relayBuffer) }}}

func (p *bufferPool) Get() []byte       { return p.spare.Get().(*relayBuffer)[:] }
func (p *bufferPool) Put(buffer []byte) { p.spare.Put((*relayBuffer)(buffer)) }

// transport returns the pool of connections to a target.
func (p *Proxy) transport(to target) *http.Transport {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known := p.transports[to]; known != nil {
		return known
	}
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := p.dial(ctx, to)
			if err != nil {
				return nil, err
			}
			return conn, nil
		},
		TLSHandshakeTimeout: patience, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 32,
		// Replies that are to be masked are unpacked. The rest pass as they come.
		DisableCompression: len(p.placeholdersFor(to)) == 0,
	}
	switch via := p.upstreamFor(to); {
	case to.scheme == "http" && via != nil:
		plain := *via
		plain.Scheme = "http" // dial has seen to any TLS
		transport.Proxy = http.ProxyURL(&plain)
	case to.scheme == "https" && p.getsVaultSecret(to):
		// Whoever sets the environment must not be able to pose as the secret's host.
		transport.TLSClientConfig = &tls.Config{RootCAs: p.network.SystemRoots()}
	case to.scheme == "https":
		transport.TLSClientConfig = &tls.Config{RootCAs: p.userRoots()}
	}
	p.transports[to] = transport
	return transport
}

// A tunnelConn is the inside of a tunnel that is inspected.
type tunnelConn struct {
	net.Conn
	to target
}

type tunnelKey struct{}

func withTunnel(ctx context.Context, conn net.Conn) context.Context {
	if tunnel, ok := conn.(tunnelConn); ok {
		return context.WithValue(ctx, tunnelKey{}, tunnel.to)
	}
	return ctx
}

func tunnelOf(ctx context.Context) (target, bool) {
	to, ok := ctx.Value(tunnelKey{}).(target)
	return to, ok
}

// A handoff is a listener for connections that have been accepted already.
type handoff struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newHandoff() *handoff { return &handoff{conns: make(chan net.Conn), closed: make(chan struct{})} }

func (h *handoff) give(conn net.Conn) error {
	select {
	case h.conns <- conn:
		return nil
	case <-h.closed:
		return net.ErrClosed
	}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.once.Do(func() { close(h.closed) })
	return nil
}

func (*handoff) Addr() net.Addr { return &net.TCPAddr{} }
