package projections_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/projections"
)

// foldDigests holds, for each foldVersion, the digest of what the generated logs
// fold into. A row never changes: a snapshot that an earlier fold made would be
// taken for this one's.
var foldDigests = map[int]string{
	1: "497cbebd926ae6b8",
	2: "8ce200ee56aa3169",
	3: "2a8fdf2bce168fd6",
	4: "3772875ef8e60aae",
}

func TestAChangedFoldHasANewVersion(t *testing.T) {
	t.Parallel()
	digest, version := sha256.New(), 0
	for seed, before := range []*events.Predecessor{nil, {Keys: []string{"fwlog/earlier+key"}}} {
		g := generator{newHistory(t, before), rand.New(rand.NewPCG(uint64(seed), 1))}
		for i := range 3000 {
			if g.event(); i%10 > 0 {
				continue
			}
			// Keys and nonces are drawn afresh in each run, so only their number counts.
			state := g.live
			state.Authority.Key, state.Authority.Nonces = nil, nil
			data, voucher := snapshotOf(t, &state)
			fmt.Fprintln(digest, len(g.live.Authority.Key), len(g.live.Authority.Nonces), string(data))
			version = voucher.Fold
		}
	}
	pastTheBounds(t, digest)
	if got := fmt.Sprintf("%x", digest.Sum(nil)[:8]); got != foldDigests[version] {
		t.Errorf("the fold or its events are not those of foldVersion %d; raise that in snapshot.go, and add its row here with the digest %q", version, got)
	}
}

// pastTheBounds digests a log that reaches the bounds which no generated one does.
func pastTheBounds(t *testing.T, digest io.Writer) {
	t.Helper()
	h := newHistory(t, nil)
	for i := range 600 {
		h.ran(h.decide(events.Allow, byte(i), events.Outcome{}), byte(i))
		h.add(inSession, &events.SessionStart{Process: events.Process{PID: i + 1}})
	}
	fmt.Fprintln(digest, len(h.session().Runs), len(h.live.Agents.Processes))
	for range 3 {
		h.wait(projections.Window / 2)
		h.ran(h.allow(events.Consequences{}), 0)
		fmt.Fprintln(digest, len(h.session().Runs))
	}
}

// An event that sets something up has the daemon save what a successor would carry
// over, which takes an fsync. The fold takes a type for one unless told otherwise.
func TestEveryTypeIsClassedAsSetUpOrNot(t *testing.T) {
	t.Parallel()
	setsUp := strings.Fields(`genesis gap torn-write policy install uninstall registries settings.edit
		approver.enrol approver.rotate approver.reset approver.carry approval rejection mcp.pin
		passkey.add passkey.remove passkey.approval
		packages.index decoy.plant decoy.remove
		session.clear session.stop session.resume pause pause.end
		vault.put vault.remove vault.allow vault.revoke vault.carry vault.lock vault.confirm vault.provision vault.forget
		task.start task.end
		remote.add remote.remove remote.diverged witness.add witness.remove allow.add allow.remove
		team.join team.leave team.reviewers team.policy team.approval team.rejection team.stop team.resume`)
	routine := strings.Fields(`seal snapshot session.start session.end prompt decision result undelivered withheld
		workspace.scan workspace.drift
		log.prune log.expire log.erase
		task.evidence task.attest task.stop
		review.request review.withdraw heartbeat
		sandbox.start sandbox.blocked sandbox.traffic sandbox.exit
		subagent.start subagent.stop turn.end config.change workspace.add notice malformed policy.repo vault.use vault.reveal key.move mark.carry undo`)

	movedSetUp := map[events.Type]bool{}
	// A log counts only one of these two.
	for _, first := range []func(*history){
		(*history).enrol,
		func(h *history) { h.add(events.Leaf{Approver: h.approver.Public()}, &events.ApproverCarry{}) },
	} {
		g := generator{newHistory(t, new(events.Predecessor)), rand.New(rand.NewPCG(0, 2))}
		first(g.history)
		for range 2500 {
			last := must(g.records[len(g.records)-1].Decode())
			movedSetUp[last.Type] = movedSetUp[last.Type] || g.live.SetUp == last.Seq
			g.event()
		}
	}
	for _, typ := range fwtest.EventTypes(t) {
		moved, generated := movedSetUp[typ]
		if !generated || moved != slices.Contains(setsUp, string(typ)) || moved == slices.Contains(routine, string(typ)) {
			t.Errorf("%s: the fold takes it for set-up: %t; list it here as one or the other, and if it is routine in State.applyDetail too", typ, moved)
		}
	}
}
