package natstest

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/ledger"
)

// A Machine is a real ledger in a scratch home, with no daemon.
type Machine struct {
	*ledger.Ledger

	dir string
	t   testing.TB
}

// NewMachine begins a log that announces the host name, and is open until the test ends.
func NewMachine(t testing.TB, name string) *Machine {
	t.Helper()
	dir := t.TempDir()
	log, err := ledger.Open(t.Context(), dir, ledger.Options{Machine: name, NoSync: true})
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	return &Machine{log, dir, t}
}

// Record appends one event.
func (m *Machine) Record(leaf events.Leaf, detail events.Detail) (seq uint64) {
	m.t.Helper()
	draft, err := events.NewDraft(leaf, detail)
	must(m.t, err)
	seq, err = m.Append(m.t.Context(), draft)
	must(m.t, err)
	return seq
}

// Work appends count events, each in a commit of its own.
func (m *Machine) Work(count int) {
	m.t.Helper()
	for i := range count {
		m.Record(events.Leaf{Session: "s", Agent: "claude"}, &events.Notice{Name: "private-" + strconv.Itoa(i)})
	}
}

// Reader opens the log for reading.
func (m *Machine) Reader() *ledger.Reader {
	m.t.Helper()
	reader, err := ledger.OpenReader(m.dir)
	must(m.t, err)
	return reader
}

// Forward runs a forwarder of log until stop is called or the test ends.
func Forward(t testing.TB, log remote.Log, access remote.Access, report func(remote.Progress, error)) (f *remote.Forwarder, stop func()) {
	if report == nil {
		report = func(remote.Progress, error) {}
	}
	f = remote.NewForwarder(log, func() (remote.Access, error) { return access, nil }, report)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = f.Run(ctx) // Wait tells why it ended
	}()
	stop = func() {
		cancel()
		<-ended
	}
	t.Cleanup(stop)
	return f, stop
}

// Wait has f send a log's first size events, and returns the failure that it ended on.
func Wait(t testing.TB, f *remote.Forwarder, size uint64) error {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	f.Advance(size)
	return f.Wait(ctx)
}

// Wait has f send all of the log.
func (m *Machine) Wait(f *remote.Forwarder) error { return Wait(m.t, f, m.Head().Size) }

// Send is [Send] for m's log.
func (m *Machine) Send(access remote.Access) error { return Send(m.t, m.Reader(), access) }

// Access is how anyone reaches nodes that ask for no login.
func Access(nodes ...*Node) remote.Access {
	return remote.Access{RemoteAdd: events.RemoteAdd{Name: "stock", URLs: URLs(nodes)}}
}
