package offsite_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	cosign "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A server is a remote or a witness on loopback.
type server struct {
	offsite.ID
	add, remove events.Detail
	down, up    func()
}

func startRemote(t *testing.T) server {
	node := natstest.Stock(t)
	return server{
		ID:     offsite.ID{Kind: offsite.Remote, Name: "team"},
		add:    &events.RemoteAdd{Name: "team", URLs: []string{node.URL}},
		remove: &events.RemoteRemove{Name: "team"},
		down:   node.Kill, up: node.Start,
	}
}

// startWitness starts one that cosigns any head. The end-to-end tests use one
// that checks them.
func startWitness(t *testing.T) server {
	private, public, err := note.GenerateKey(rand.Reader, "witness.example")
	must(t, err)
	signer, err := cosign.NewSignerForCosignatureV1(private)
	must(t, err)
	var down atomic.Bool
	witness := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body) // a request that was cut short cannot be signed
		_, head, _ := bytes.Cut(request, []byte("\n\n"))
		text, _, _ := bytes.Cut(head, []byte("\n\n"))
		signed, err := note.Sign(&note.Note{Text: string(text) + "\n"}, signer)
		if err != nil || down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write(signed[len(text)+len("\n\n"):])
	}))
	t.Cleanup(witness.Close)
	return server{
		ID:     offsite.ID{Kind: offsite.Witness, Name: witness.URL},
		add:    &events.WitnessAdd{URL: witness.URL, Key: public},
		remove: &events.WitnessRemove{URL: witness.URL},
		down:   func() { down.Store(true) }, up: func() { down.Store(false) },
	}
}

// A machine does for a real log and its Set what the daemon does.
type machine struct {
	t     *testing.T
	dir   home.Dir
	log   *ledger.Ledger
	state projections.State
	set   *offsite.Set
}

func newMachine(t *testing.T) *machine {
	m := &machine{t: t, dir: home.Dir(t.TempDir())}
	var err error
	m.log, err = ledger.Open(t.Context(), string(m.dir), ledger.Options{NoSync: true})
	must(t, err)
	m.start()
	t.Cleanup(func() {
		m.set.Close()
		must(t, m.log.Close())
	})
	return m
}

func (m *machine) start() {
	m.set = offsite.NewSet(m.dir, func(detail events.Detail) error {
		m.t.Errorf("the set recorded %+v", detail)
		return nil
	}, slog.New(slog.DiscardHandler))
	m.set.Update(&m.state)
}

func (m *machine) commit(detail events.Detail) {
	m.t.Helper()
	draft, err := events.NewDraft(events.Leaf{}, detail)
	must(m.t, err)
	_, err = m.log.Append(m.t.Context(), draft)
	must(m.t, err)
	reader, err := ledger.OpenReader(string(m.dir))
	must(m.t, err)
	defer reader.Close()
	must(m.t, store.CatchUp(m.t.Context(), &m.state, reader))
	m.set.Update(&m.state)
}

// conditions returns those of the listed followers, such as "[current]".
func (m *machine) conditions() string {
	var all []offsite.Condition
	for _, s := range offsite.List(m.dir, &m.state) {
		all = append(all, s.Condition)
	}
	return fmt.Sprint(all)
}

func (m *machine) want(conditions, when string) {
	m.t.Helper()
	if m.conditions() != conditions {
		m.t.Fatalf("%s: want %s, got %+v", when, conditions, offsite.List(m.dir, &m.state))
	}
}

// failToSync has id tried while it is down. A remote's Sync would wait the outage out.
func (m *machine) failToSync(id offsite.ID) {
	m.t.Helper()
	ctx, cancel := context.WithCancel(m.t.Context())
	synced := make(chan error)
	go func() { synced <- m.set.Sync(ctx, id) }()
	fwtest.Eventually(m.t, "the failure is listed", func() bool { return offsite.List(m.dir, &m.state)[0].Error != "" })
	cancel()
	<-synced
}

func TestTheLifeOfAFollower(t *testing.T) {
	for name, start := range map[string]func(*testing.T) server{"remote": startRemote, "witness": startWitness} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, m, ctx := start(t), newMachine(t), t.Context()
			work := &events.Notice{Name: "work"}
			if m.set.Sync(ctx, server.ID) == nil {
				t.Error("it was synced before it was added")
			}

			m.commit(server.add)
			fwtest.Eventually(t, "it catches up unasked", func() bool { return m.conditions() == "[current]" && !m.set.Busy() })
			if m.set.Abandon(ctx, server.ID) == nil {
				t.Error("it was abandoned while in force")
			}

			server.down()
			m.commit(work)
			m.failToSync(server.ID)
			m.want("[failing]", "in an outage")
			server.up()
			must(t, m.set.Sync(ctx, server.ID))
			m.want("[current]", "after the outage")

			m.commit(server.remove)
			m.commit(work)
			must(t, m.set.Sync(ctx, server.ID))
			m.want("[]", "once shown its removal")

			m.commit(server.add)
			must(t, m.set.Sync(ctx, server.ID))
			m.want("[current]", "added again after it had ended")
			m.commit(server.add)
			must(t, m.set.Sync(ctx, server.ID))
			m.want("[current]", "added again while it ran")

			m.set.Close()
			m.commit(work)
			m.want("[behind]", "with no set running")
			m.start()
			fwtest.Eventually(t, "the next set carries on", func() bool { return m.conditions() == "[current]" })

			server.down()
			m.commit(server.remove)
			m.failToSync(server.ID)
			m.want("[removing]", "removed in an outage")
			fwtest.Eventually(t, "it does not keep the daemon running", func() bool { return !m.set.Busy() })
			must(t, m.set.Abandon(ctx, server.ID))
			m.want("[]", "abandoned")
			must(t, m.set.Sync(ctx, server.ID))
		})
	}
}
