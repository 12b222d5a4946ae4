package fleet_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/internal/test/natstest"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/signer"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A scene is a server that lets anyone do anything, and an auditor of it.
type scene struct {
	t      *testing.T
	access remote.Access
	conn   *remote.Conn
	admin  jetstream.JetStream
	state  string
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	node := natstest.Stock(t)
	nc, err := nats.Connect(node.URL)
	must(t, err)
	t.Cleanup(nc.Close)
	admin, err := jetstream.New(nc)
	must(t, err)
	access := natstest.Access(node)
	return &scene{t, access, natstest.Dial(t, access), admin, filepath.Join(t.TempDir(), "state.json")}
}

func (s *scene) send(commits []events.Commit) {
	s.t.Helper()
	must(s.t, natstest.Send(s.t, natstest.NewMemoryLog(s.t, commits), s.access))
}

func (s *scene) sendJunk(log *forge.Log) {
	s.t.Helper()
	_, err := s.admin.Publish(s.t.Context(), strings.Replace(log.Head().Origin, "fwlog/", "fwlog.self.", 1), []byte("junk"))
	must(s.t, err)
}

func (s *scene) wipe() {
	s.t.Helper()
	must(s.t, s.admin.DeleteStream(s.t.Context(), remote.Stream))
	must(s.t, s.conn.CreateStream(s.t.Context(), 1))
}

// audit is one run of an auditor's command, from the saved state and back to it.
func (s *scene) audit() *fleet.Audit {
	s.t.Helper()
	audit, err := fleet.Load(s.state)
	must(s.t, err)
	extent, err := s.conn.Extent(s.t.Context())
	must(s.t, err)
	_, err = audit.Update(s.t.Context(), s.conn, extent, false, func(uint64) {})
	must(s.t, err)
	must(s.t, audit.Save(s.state, s.access.URLs))
	return audit
}

func (s *scene) want(roster fleet.Roster, strict bool, results ...fleet.Result) []fleet.Finding {
	s.t.Helper()
	findings := s.audit().Findings(fleet.Demands{Roster: roster, Strict: strict}, time.Now())
	if !slices.EqualFunc(findings, results, func(f fleet.Finding, want fleet.Result) bool { return f.Result == want }) {
		s.t.Fatalf("want %v, got %+v", results, findings)
	}
	return findings
}

func notes(log *forge.Log, count int) *forge.Log {
	for i := range count {
		log.Append(forge.Note("note-" + strconv.Itoa(i)))
	}
	return log
}

func TestPinsOutlastTheStream(t *testing.T) {
	s, log := newScene(t), notes(forge.New(), 5)
	s.send(log.Commits)
	s.want(nil, false, fleet.OK)

	s.wipe()
	s.want(nil, false, fleet.Missing)
	s.send(log.Commits[:3])
	s.want(nil, false, fleet.Broken)
	s.send(log.Commits)
	s.want(nil, false, fleet.OK)

	// Unsealed history, signed again with the machine's own key, and made longer.
	s.wipe()
	s.send(notes(log.Rewrite(2, forge.Note("other"), false), 2).Commits)
	s.want(nil, false, fleet.Broken)
	s.want(nil, false, fleet.Broken)
}

func TestABadCopyHidesNoOther(t *testing.T) {
	s, good := newScene(t), notes(forge.New(), 2)
	s.send(good.Commits)
	s.send(forge.Replace(notes(forge.New(), 4).Commits, "private note-2", "private note-X"))
	s.sendJunk(forge.New())
	findings := s.want(nil, false, fleet.Broken, fleet.OK, fleet.Broken)
	if junk, changed := findings[0], findings[2]; junk.Size != 0 || changed.Size != 3 {
		t.Errorf("got %+v", findings)
	}
}

func TestExportKeepsWhatCameBeforeAFault(t *testing.T) {
	s, log := newScene(t), notes(forge.New(), 3).Seal()
	s.send(log.Commits)
	s.sendJunk(log)
	audited := s.audit().Logs[0]
	var bundle bytes.Buffer
	must(t, audited.Export(t.Context(), s.conn, &bundle, events.Selection{}, nil))
	if audited.Fault() == nil || audited.Intact() != log.Head().Size || !strings.Contains(bundle.String(), "private note-2") {
		t.Errorf("got %+v, and the bundle\n%s", audited, &bundle)
	}
}

func TestOnlyCheckedBytesAreShown(t *testing.T) {
	s, log := newScene(t), notes(forge.New(), 3)
	s.send(log.Commits)
	audit := s.audit()
	s.wipe()
	s.send(log.Rewrite(2, forge.Note("other"), false).Commits)

	if err := audit.Logs[0].Export(t.Context(), s.conn, new(bytes.Buffer), events.Selection{}, nil); !errors.Is(err, fleet.ErrChanged) {
		t.Errorf("export: %v", err)
	}
	var failure error
	for row, err := range audit.Tail(s.conn, query.Filter{}, nil).All(t.Context()) {
		if failure = err; err == nil {
			t.Errorf("shown: %s", row.Record.Leaf)
		}
	}
	if !errors.Is(failure, fleet.ErrChanged) {
		t.Errorf("tail: %v", failure)
	}
}

func TestTailReadsAcrossSegments(t *testing.T) {
	s, log := newScene(t), forge.New()
	for range 100 {
		log.Append(forge.Draft(events.Leaf{}, &events.Notice{Name: strings.Repeat("x", 50_000)}))
	}
	s.send(log.Commits)
	audit := s.audit()
	if len(audit.Segments) < 2 {
		t.Fatalf("there are %d segments", len(audit.Segments))
	}
	next := uint64(101 - 60)
	for row, err := range audit.Tail(s.conn, query.Filter{}, nil).Last(t.Context(), 60) {
		if err != nil || row.Seq != next {
			t.Fatalf("got event %d and %v, want event %d", row.Seq, err, next)
		}
		next++
	}
	if next != 101 {
		t.Errorf("it ended before event %d", next)
	}
}

func TestGapsFailOnlyAStrictCheck(t *testing.T) {
	s := newScene(t)
	s.send(forge.New().Append(forge.Gap(3)).Commits)
	if f := s.want(nil, false, fleet.OK)[0]; f.Gaps != 1 {
		t.Errorf("got %+v", f)
	}
	s.want(nil, true, fleet.Incomplete)
}

func TestRosterAcceptsASuccessorOnlyWhenListed(t *testing.T) {
	s, private := newScene(t), ed25519.PrivateKey(signer.NewSealKey())
	old := forge.New().Successor(private)
	successor := old.Successor(private)
	s.send(old.Commits)
	s.send(successor.Commits)
	findings := s.want(fleet.Roster{{Key: old.Key.String()}}, false, fleet.OK, fleet.Extra)
	if !slices.Equal(findings[0].Successors, []string{successor.Head().Origin}) || !strings.Contains(findings[1].Problem, "successor") {
		t.Errorf("got %+v", findings)
	}
	s.want(fleet.Roster{{Key: successor.Key.String()}}, false, fleet.OK, fleet.OK)

	// Anyone can say that a log is their predecessor.
	s.send(old.Successor(ed25519.PrivateKey(signer.NewSealKey())).Commits)
	findings = s.want(fleet.Roster{{Key: successor.Key.String()}}, false, fleet.OK, fleet.OK, fleet.Extra)
	if len(findings[0].Successors) != 1 {
		t.Errorf("got %+v", findings[0])
	}
}

func TestFileNameStaysInItsFolder(t *testing.T) {
	for machine, want := range map[string]string{
		"ana-laptop":     "ana-laptop-0123.jsonl",
		"../../etc/x":    "_etc_x-0123.jsonl",
		"-rf \x1b[2J":    "_rf_2J-0123.jsonl",
		"":               "fwlog_0123-0123.jsonl",
		"laptop.example": "laptop_example-0123.jsonl",
	} {
		log := fleet.Log{Copy: remote.Copy{Sender: remote.Self, Origin: "fwlog/0123"}, Machine: machine}
		if got := log.FileName(); got != want {
			t.Errorf("%q gives %q, want %q", machine, got, want)
		}
	}
}
