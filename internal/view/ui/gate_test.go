package ui

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/ui/door"
)

func TestAStalledRequestIsDroppedWhileAPairingWaitsOn(t *testing.T) {
	fwtest.Long(t, "it waits for a request's time to run out")
	const origin = "https://laptop.example"
	s := newSite(t)
	log, err := OpenHome(t.Context(), home.Dir(s.dir), "")
	s.must(err)
	server, err := Listen(0, log, Options{Dir: home.Dir(s.dir), Site: door.Site{Origin: origin}})
	s.must(err)
	served := make(chan error)
	go func() { served <- server.Serve(t.Context()) }()
	t.Cleanup(func() { s.must(<-served) })

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = door.Pair(ctx, origin, "http://"+server.Addr().String(), "phone", func(string) error {
		conn, err := net.Dial("tcp", server.Addr().String())
		s.must(err)
		defer conn.Close()
		s.must(conn.SetDeadline(time.Now().Add(3 * requestTimeout)))
		_, err = io.WriteString(conn, "POST /door/sign-in/begin HTTP/1.1\r\nHost: laptop.example\r\nContent-Length: 2\r\n\r\n{")
		s.must(err)
		_, err = io.ReadAll(conn)
		time.AfterFunc(time.Second, cancel) // a pairing that was dropped too ends before this
		return err
	})
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
