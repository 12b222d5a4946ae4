package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// connect answers a CONNECT.
func (p *Proxy) connect(w http.ResponseWriter, to target) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	p.tunnel(&peekedConn{Conn: conn, peeked: early}, to, func(err error) {
		if err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n") // a client that is gone fails the next read
			return
		}
		// Of a refused tunnel, most clients show only the status line.
		status, text := explain(to, err)
		headline, _, _ := strings.Cut(text, "\n")
		reply := http.Response{
			StatusCode: status, Status: term.Escape(headline), ProtoMajor: 1, ProtoMinor: 1, Close: true,
			Header: http.Header{"Content-Type": {"text/plain; charset=utf-8"}}, Body: io.NopCloser(strings.NewReader(text + "\n")), ContentLength: int64(len(text) + 1),
		}
		_ = reply.Write(conn) // nobody else could be told
	})
}

// explain returns the status and the words for a request that got nowhere.
func explain(to target, err error) (status int, text string) {
	if refused, ok := errors.AsType[refusal](err); ok {
		return http.StatusForbidden, string(refused)
	}
	return http.StatusBadGateway, fmt.Sprintf("fwlog could not reach %s: %v", to.host(), err)
}

// tunnel joins client to a target, if it may. It calls answer first, with the reason if not.
func (p *Proxy) tunnel(client *peekedConn, to target, answer func(error)) {
	if p.inspects(to) {
		// The requests in it are counted and dialled one by one.
		_, err := p.rule(Act{Connection: connection(to, events.TraitInspected)})
		if answer(err); err != nil || p.inspect(client, to) != nil {
			client.Close()
		}
		return
	}
	defer client.Close()
	var server *meteredConn
	err := p.spend(p.meter(to), Act{Connection: connection(to)}, 1, 0)
	if err == nil {
		server, err = p.dial(p.ctx, to)
	}
	if answer(err); err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(p.ctx, func() { client.Close() })()

	// Some servers speak first, so this direction cannot wait for the client's hello.
	received := make(chan struct{})
	go func() {
		defer close(received)
		finish(client.Conn, server.copyTo(client.Conn))
	}()
	if err = p.checkHello(client, to); err == nil {
		_, err = io.Copy(server, client)
	}
	finish(server.Conn, err)
	<-received
}

// finish passes on the end of one direction. After an error it ends both.
func finish(conn net.Conn, err error) {
	if half, ok := conn.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
		conn.Close()
	}
}

// checkHello refuses a client whose TLS handshake names another host than its tunnel
// did. Hosts share addresses, and the name in the handshake decides who answers.
func (p *Proxy) checkHello(client *peekedConn, to target) error {
	isTLS, err := client.beginsTLS()
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return err
	case !isTLS && to.port == httpsPort:
		return p.mismatch(to, "it does not begin with TLS")
	case !isTLS:
		return nil
	}
	name, err := client.serverName()
	if err != nil {
		return p.mismatch(to, "its TLS handshake cannot be read")
	}
	return p.checkServerName(name, to)
}

func (p *Proxy) checkServerName(name string, to target) error {
	if _, err := netip.ParseAddr(to.name); err == nil && name == "" {
		return nil // TLS has no way to name an address
	}
	if spelled, _ := spellName(name); spelled != to.name {
		return p.mismatch(to, fmt.Sprintf("its TLS handshake names %q", name))
	}
	return nil
}

// A peekedConn is a connection of which the beginning has been looked at, and
// will be read again.
type peekedConn struct {
	net.Conn
	peeked []byte
}

func (c *peekedConn) Read(data []byte) (int, error) {
	if len(c.peeked) == 0 {
		return c.Conn.Read(data)
	}
	n := copy(data, c.peeked)
	c.peeked = c.peeked[n:]
	return n, nil
}

func (c *peekedConn) beginsTLS() (bool, error) {
	const handshakeRecord = 22 // RFC 8446, section 5.1
	first := make([]byte, 1)
	if _, err := io.ReadFull(c, first); err != nil {
		return false, err
	}
	c.peeked = append(first, c.peeked...)
	return first[0] == handshakeRecord, nil
}

// serverName returns the name in the client's hello. It has crypto/tls read that,
// and then gives up the handshake.
func (c *peekedConn) serverName() (name string, err error) {
	var hello bytes.Buffer
	enough := errors.New("the hello has been read")
	err = tls.Server(readOnlyConn{c, io.TeeReader(c, &hello)}, &tls.Config{
		GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			name = info.ServerName
			return nil, enough
		},
	}).Handshake() //nolint:noctx // closing the connection ends it
	c.peeked = append(hello.Bytes(), c.peeked...)
	if errors.Is(err, enough) {
		return name, nil
	}
	return "", err
}

// A readOnlyConn drops the alert with which a handshake is given up.
type readOnlyConn struct {
	net.Conn
	reader io.Reader
}

func (c readOnlyConn) Read(data []byte) (int, error) { return c.reader.Read(data) }
func (readOnlyConn) Write(data []byte) (int, error)  { return len(data), nil }
