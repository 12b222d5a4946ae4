package team_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/log/sequencer"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
	"github.com/fwlog/fwlog/internal/test/teamtest"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

func TestMain(m *testing.M) { fwtest.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A machine is a real log and its link, with no daemon around them.
type machine struct {
	*sequencer.Sequencer
	link   *team.Link
	access remote.Access
	t      testing.TB
}

// held is the one call that a machine ever holds.
var held = events.Digest{1}

func startMachine(t testing.TB, in *team.Invitation) *machine {
	dir, logger := home.Dir(t.TempDir()), slog.New(slog.DiscardHandler)
	log, err := sequencer.Open(t.Context(), sequencer.Options{Home: dir, Now: time.Now, Log: logger})
	must(t, err)
	m := &machine{Sequencer: log, t: t}
	must(t, log.Do(func(page *book.Page) error {
		drafts, err := in.Join(dir, page.State, "")
		for i := 0; i < len(drafts) && err == nil; i++ {
			_, err = page.AddDraft(drafts[i])
		}
		m.access.RemoteAdd = page.State.Team.Cluster
		return err
	}))
	m.link = team.NewLink(log, func(id string) (d queue.Dossier, err error) {
		log.Read(func(state *projections.State) {
			d.Item = queue.Item{Hold: *state.Queue.Holds[id], Command: "make deploy"}
		})
		return d, nil
	}, logger)
	var running sync.WaitGroup
	running.Go(func() { m.link.Run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		must(t, log.Close())
	})
	return m
}

// synced returns the team's part of the log, and the log's size, after a round of the link.
func (m *machine) synced() (joined signer.Team, size uint64) {
	m.t.Helper()
	must(m.t, m.link.Sync(m.t.Context()))
	m.Read(func(state *projections.State) { joined, size = state.Authority.Team, state.Size })
	return joined, size
}

func (m *machine) hold() (waiting team.Waiting) {
	m.t.Helper()
	var origin string
	must(m.t, m.Do(func(page *book.Page) error {
		origin = page.State.Authority.Origin
		leaf := events.Leaf{Session: "s", Verdict: events.Hold, Enforced: true, Rules: []string{"deploy"}}
		_, err := page.Add(leaf, &events.Decision{Facts: events.Facts{Action: held}, Outcome: events.Outcome{Review: true}})
		return err
	}))
	joined, _ := m.synced()
	return team.NewWaiting(joined.Name, origin, "", joined.Requests[0])
}

// A scene is a team on real nodes, with its admin at a desk.
type scene struct {
	*team.Office
	desk team.Desk
	key  ed25519.PrivateKey
	t    testing.TB
}

func newScene(t testing.TB, nodes int) *scene {
	s := &scene{Office: natstest.Found(t, nodes).Office(), t: t}
	var err error
	s.key, err = s.ReviewerKey(natstest.Passphrase)
	must(t, err)
	s.desk = team.Desk{Seat: s.Seat, Conn: natstest.Dial(t, s.Access()), Membership: s.Current}
	return s
}

func (s *scene) machines(count int) []*machine {
	members := make([]team.Member, count)
	for i := range members {
		members[i] = team.Member{Name: fmt.Sprint("m", i), Role: team.Machine}
	}
	invitations, err := s.Invite(s.t.Context(), members)
	must(s.t, err)
	machines := make([]*machine, count)
	for i, in := range invitations {
		machines[i] = startMachine(s.t, in)
		natstest.Eventually(s.t, "a machine connects", func() error { return machines[i].link.Sync(s.t.Context()) })
	}
	return machines
}

func (s *scene) sign(key ed25519.PrivateKey, order events.Order) string {
	order, err := s.desk.Prepare(order, s.Name)
	must(s.t, err)
	token, err := signer.SignOrder(key, order)
	must(s.t, err)
	return token
}

func TestWhoeverControlsTheClusterChangesNothing(t *testing.T) {
	fwtest.Long(t, "it takes a real node and key derivations")
	t.Parallel()
	s, ctx := newScene(t, 1), t.Context()
	m, boards := s.machines(1)[0], s.Boards()
	latest := func(subject string) []byte {
		post, err := boards.Next(ctx, subject, 0)
		must(t, err)
		return post.Data
	}
	unmoved := func(what, subject string, data []byte) {
		t.Helper()
		_, before := m.synced()
		must(t, boards.Post(ctx, subject, data))
		if _, after := m.synced(); after != before {
			t.Errorf("%s was recorded", what)
		}
	}

	must(t, s.Publish(ctx, "# first\n"))
	first, firstMembers := latest("fwteam.policy"), latest("fwteam.members")
	must(t, s.Publish(ctx, "# second\n"))
	unmoved("an older revision", "fwteam.policy", first)
	forged := teamtest.Sign(events.Order{Type: events.TypeTeamPolicy, Team: s.Team, Revision: 9, Policy: sha256.Sum256(nil)})
	unmoved("a policy under another key", "fwteam.policy", []byte(forged.Signature+"\n"))
	unmoved("a reviewer's policy", "fwteam.policy", []byte(s.sign(s.key, events.Order{Type: events.TypeTeamPolicy, Revision: 9, Policy: sha256.Sum256(nil)})+"\n"))
	unmoved("rubbish", "fwteam.reviewers", []byte("a.b.c"))
	unmoved("a stop under another key", "fwnote.switch", []byte(s.sign(teamtest.Key("thief"), team.Stop("", "", ""))))
	must(t, boards.Post(ctx, "fwteam.members", firstMembers))
	if members, err := s.ReadMembership(ctx, s.desk.Conn); err != nil || members.Policy.Number != 2 {
		t.Errorf("after a rollback, the membership is %+v: %v", members, err)
	}

	waiting := m.hold()
	item, answer := "fwreview.item.m0."+waiting.Preview.String(), "fwreview.answer.m0."+waiting.Preview.String()
	if sealed := latest(item); len(sealed) == 0 || bytes.Contains(sealed, []byte("deploy")) {
		t.Errorf("the cluster holds the item as %q", sealed)
	}
	harmless, err := team.EncryptDossier([]byte(`{"item":{"command":"ls"}}`), s.Current.ActiveReviewers())
	must(t, err)
	must(t, boards.Post(ctx, item, harmless))
	if reviews, err := s.desk.Reviews(ctx, []team.Waiting{waiting}); err != nil || reviews[0].Item != nil {
		t.Errorf("a reviewer is shown the cluster's own item: %+v, %v", reviews, err)
	}
	approval := waiting.Approval(time.Now().Add(time.Hour))
	unmoved("an approval under another key", answer, []byte(s.sign(teamtest.Key("thief"), approval)))

	token := s.sign(s.key, approval)
	must(t, s.desk.Send(ctx, token))
	if joined, _ := m.synced(); len(joined.Requests) != 0 {
		t.Fatal("a good approval was not recorded")
	}
	again := m.hold()
	unmoved("an approval played again", "fwreview.answer.m0."+again.Preview.String(), []byte(token))
}

func TestAMachineWritesOnlyWhatIsItsOwn(t *testing.T) {
	fwtest.Long(t, "it takes a real node and key derivations")
	t.Parallel()
	s, ctx := newScene(t, 1), t.Context()
	m := s.machines(2)[0]
	conn := natstest.Dial(t, m.access)
	for subject, may := range map[string]bool{
		"fwreview.item.m0.x": true, "fwnote.diverged.m0": true, "fwreview.item.m1.x": false, "fwnote.diverged.m1": false,
		"fwreview.answer.m0.x": false, "fwnote.switch": false, "fwteam.policy": false, "fwteam.members": false, "fwlog.m1.x": false,
	} {
		if err := conn.Post(ctx, subject, nil); (err == nil) != may {
			t.Errorf("posting to %s: %v", subject, err)
		}
	}
	if _, err := conn.Extent(ctx); err == nil {
		t.Error("a machine may ask about all copies")
	}

	must(t, s.Retire(ctx, []string{"M0"}))
	fwtest.Eventually(t, "its connection is dropped", func() bool { return conn.Post(ctx, "fwreview.item.m0.y", nil) != nil })
	if _, err := remote.Dial(ctx, m.access); err == nil || errors.Is(err, remote.ErrUnreachable) {
		t.Errorf("a retired machine connects: %v", err)
	}
}

// BenchmarkOrders times an order from before it is signed until the last of 100 machines
// has it on disk. docs/fleet.md has the figures.
func BenchmarkOrders(b *testing.B) {
	const count, rounds = 100, 5
	s, ctx := newScene(b, 3), b.Context()
	var arrived sync.WaitGroup
	machines := s.machines(count)
	for _, m := range machines {
		seen := 0
		m.OnCommit(func(state *projections.State) {
			for joined := &state.Authority.Team; seen < int(joined.PolicyRevision)+len(joined.Stops); seen++ {
				arrived.Done()
			}
		})
	}
	for name, order := range map[string]func() error{
		"policy-s": func() error { return s.Publish(ctx, natstest.ReviewedDeploys) },
		"stop-s":   func() error { return s.desk.Send(ctx, s.sign(s.key, team.Stop("", "", ""))) },
	} {
		var slowest time.Duration
		for range rounds {
			arrived.Add(count)
			began := time.Now()
			must(b, order())
			arrived.Wait()
			slowest = max(slowest, time.Since(began))
		}
		b.ReportMetric(slowest.Seconds(), name)
	}
}
