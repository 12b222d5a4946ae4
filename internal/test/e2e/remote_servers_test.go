package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
)

// A customServer is a user, and a server that its administrator has set up in some
// way of their own.
type customServer struct {
	record
	*natstest.Node
}

func newCustomServer(t *testing.T, config string) customServer {
	r := newRecord(t)
	return customServer{r, natstest.Stock(t, "-c", r.Write("server.conf", config))}
}

func (s customServer) admin() jetstream.JetStream {
	conn, err := nats.Connect(s.URL)
	s.ok(err)
	s.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	s.ok(err)
	return js
}

func plainStream() jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: "FWLOG", Subjects: []string{"fwlog.*.*"}, AllowDirect: true}
}

func (r record) wantCopied(fleetFlags ...string) {
	r.t.Helper()
	r.Session().Shell("ls").Want(fwtest.Allowed)
	r.Must("remote", "sync")
	r.Must("verify", "--remote")
	r.Must(append([]string{"fleet", "verify"}, fleetFlags...)...)
}

func TestAStreamThatDropsMessagesIsRefused(t *testing.T) {
	s := newCustomServer(t, "")
	admin := s.admin()
	for setting, limit := range map[string]func(*jetstream.StreamConfig){
		"max_age":              func(c *jetstream.StreamConfig) { c.MaxAge = 24 * time.Hour },
		"max_msgs with":        func(c *jetstream.StreamConfig) { c.MaxMsgs = 1000 },
		"max_bytes":            func(c *jetstream.StreamConfig) { c.MaxBytes = 1 << 20 },
		"max_msgs_per_subject": func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject, c.Discard = 1000, jetstream.DiscardNew },
		"retention":            func(c *jetstream.StreamConfig) { c.Retention = jetstream.InterestPolicy },
		"memory":               func(c *jetstream.StreamConfig) { c.Storage = jetstream.MemoryStorage },
	} {
		config := plainStream()
		limit(&config)
		_, err := admin.CreateStream(t.Context(), config)
		s.ok(err)
		for _, command := range []string{"remote add", "fleet verify --server", "fleet init --replicas 1 --server"} {
			fwtest.Contains(t, s.Want(1, append(strings.Fields(command), s.URL)...).Stderr, "drop messages", setting)
		}
		s.ok(admin.DeleteStream(t.Context(), "FWLOG"))
	}

	harmless := plainStream()
	harmless.MaxMsgs, harmless.MaxBytes, harmless.Discard = 1000, 1<<20, jetstream.DiscardNew
	_, err := admin.CreateStream(t.Context(), harmless)
	s.ok(err)
	s.Must("remote", "add", s.URL)
	s.wantCopied("--server", s.URL)
}

func TestALimitThatIsSetLaterIsNoticed(t *testing.T) {
	s := newCustomServer(t, "")
	admin, config := s.admin(), plainStream()
	stream, err := admin.CreateStream(t.Context(), config)
	s.ok(err)
	s.Must("remote", "add", s.URL)
	s.wantCopied("--server", s.URL)
	for _, step := range []struct {
		limit int64
		says  string
	}{{1, "drop messages"}, {-1, "dropped the beginning"}} {
		s.StopDaemon()
		config.MaxMsgs = step.limit
		_, err = admin.UpdateStream(t.Context(), config)
		s.ok(err)
		s.Session().Shell("ls").Want(fwtest.Allowed)
		fwtest.Eventually(t, "the status says "+step.says, func() bool {
			row := fwtest.Rows[followerRow](s.User, "remote", "status")[0]
			return row.Condition == offsite.Failing && strings.Contains(row.Error, step.says)
		})
	}
	s.ok(stream.Purge(t.Context()))
	s.wantCopied("--server", s.URL)
}

func TestAMachineThatMayNotAskAboutTheStreamStillCopies(t *testing.T) {
	s := newCustomServer(t, `no_auth_user: ana
		authorization { users: [{user: ana, password: x, permissions: {publish: {deny: "$JS.API.STREAM.INFO.>"}}}] }`)
	s.Must("remote", "add", s.URL)
	s.Must("remote", "sync")
	s.Must("verify", "--remote")
	fwtest.Contains(t, s.Must("remote", "status"), "acknowledged all", "fleet verify")
	fwtest.Contains(t, s.Must("remote", "status", "--json"), `"limits_unknown":true`)
}

func TestAnAccountThatRequiresASize(t *testing.T) {
	s := newCustomServer(t, `no_auth_user: ana
		accounts { A { users: [{user: ana, password: x}], jetstream {max_bytes_required: true, max_file: 300MB, disk_max_stream_bytes: 100MB} } }`)
	s.Must("remote", "add", s.URL)
	s.wantCopied("--server", s.URL)
	initArgs := []string{"fleet", "init", "--replicas", "1", "--server", s.URL}
	fwtest.Contains(t, s.Want(0, initArgs...).Stderr, "64 MiB")
	fwtest.Contains(t, s.Want(1, append(initArgs, "--max-gib", "0.01")...).Stderr, "only be raised")

	s.ok(s.admin().DeleteStream(t.Context(), "FWLOG"))
	s.Must(append(initArgs, "--max-gib", "0.001")...)
	for range 20 {
		s.append(forge.Draft(events.Leaf{}, &events.Notice{Name: strings.Repeat("x", 60_000)}))
	}
	s.Session().Shell("ls").Want(fwtest.Allowed)
	fwtest.Eventually(t, "the stream is full", func() bool { return strings.Contains(s.Run("remote", "status").Stdout, "--max-gib") })
	s.Must(append(initArgs, "--max-gib", "0.01")...)
	s.wantCopied("--server", s.URL)
}

func TestAServerThatWantsTheHandshakeFirst(t *testing.T) {
	r := newRecord(t)
	natstest.WriteCertificates(t, r.Project)
	config := fmt.Sprintf(`tls {cert_file: %q, key_file: %q, handshake_first: true}`, r.Project+"/node.pem", r.Project+"/node-key.pem")
	url := strings.Replace(natstest.Stock(t, "-c", r.Write("server.conf", config)).URL, "nats:", "tls:", 1)
	if fwtest.Full() {
		fwtest.Contains(t, r.Want(1, "remote", "add", url).Stderr, "certificate", "nothing was added")
	}
	r.Env = append(r.Env, "NATS_CA="+filepath.Join(r.Project, "ca.pem"))
	fwtest.Contains(t, r.Must("remote", "add", url), "holds all")
	r.Must("fleet", "verify", "--server", url)
}

func TestAHugeMessageStopsNoAudit(t *testing.T) {
	s := newCustomServer(t, "max_payload: 8MB")
	s.Must("remote", "add", s.URL)
	_, err := s.admin().Publish(t.Context(), "fwlog.self.stranger", make([]byte, 6<<20))
	s.ok(err)
	s.Session().Shell("ls")
	s.Must("remote", "sync")
	audit := func() {
		t.Helper()
		r := s.Want(1, "fleet", "verify", "--full", "--server", s.URL)
		fwtest.Contains(t, r.Stdout+r.Stderr, "fwlog/stranger", "not written by fwlog", "1 of 2 logs failed")
	}
	audit()
	if fwtest.Full() { // the read has to stall once
		s.Kill()
		s.Write("server.conf", "max_payload: 1MB")
		s.Start()
		audit()
	}
}
