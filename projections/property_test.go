package projections_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

var everyDetail = []events.Detail{
	&events.GenesisDetail{}, &events.SealDetail{}, &events.GapDetail{}, &events.TornWrite{}, &events.Snapshot{},
	&events.SessionStart{}, &events.SessionEnd{}, &events.Prompt{}, &events.Decision{}, &events.Result{}, &events.Undelivered{},
	&events.SubagentStart{}, &events.SubagentStop{}, &events.TurnEnd{}, &events.ConfigChange{}, &events.WorkspaceAdd{}, &events.Notice{},
	&events.SandboxStart{}, &events.SandboxBlocked{}, &events.SandboxTraffic{}, &events.SandboxExit{},
	&events.WorkspaceScan{}, &events.WorkspaceDrift{},
	&events.Malformed{}, &events.Policy{}, &events.RepoPolicy{}, &events.Install{}, &events.Uninstall{}, &events.Registries{},
	&events.SettingsEdit{},
	&events.ApproverEnrol{}, &events.ApproverRotate{}, &events.ApproverReset{}, &events.ApproverCarry{},
	&events.Approval{}, &events.Rejection{}, &events.SessionClear{}, &events.SessionStop{}, &events.SessionResume{},
	&events.PasskeyAdd{}, &events.PasskeyRemove{}, &events.PasskeyApproval{},
	&events.Withheld{}, &events.Pins{},
	&events.Pause{}, &events.PauseEnd{}, &events.AllowAdd{}, &events.AllowRemove{},
	&events.TaskStart{}, &events.TaskEnd{}, &events.TaskEvidence{}, &events.TaskAttest{}, &events.TaskStop{},
	&events.PackageIndex{}, &events.DecoyPlant{}, &events.DecoyRemove{},
	&events.MarkCarry{}, &events.VaultPut{}, &events.VaultRemove{}, &events.VaultAllow{}, &events.VaultRevoke{}, &events.VaultCarry{},
	&events.VaultUse{}, &events.VaultLock{}, &events.VaultConfirm{}, &events.VaultProvision{}, &events.VaultForget{},
	&events.VaultReveal{}, &events.KeyMove{}, &events.Undo{},
	&events.RemoteAdd{}, &events.RemoteRemove{}, &events.RemoteDiverged{}, &events.WitnessAdd{}, &events.WitnessRemove{},
	&events.TeamJoin{}, &events.TeamLeave{}, &events.TeamReviewers{}, &events.TeamPolicy{}, &events.TeamApproval{}, &events.TeamRejection{},
	&events.TeamStop{}, &events.TeamResume{}, &events.ReviewRequest{}, &events.ReviewWithdraw{}, &events.Heartbeat{},
	&events.Prune{}, &events.Expiry{}, &events.Erase{},
	&events.Custom{},
}

func TestEveryTypeIsGenerated(t *testing.T) {
	t.Parallel()
	for _, typ := range fwtest.EventTypes(t) {
		if !slices.ContainsFunc(everyDetail, func(d events.Detail) bool { return d.EventType() == typ }) {
			t.Errorf("everyDetail lacks %s", typ)
		}
	}
}

// A generator draws values from small pools, so that its events meet each other.
type generator struct {
	*history
	*rand.Rand
}

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) fill(v reflect.Value) {
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = g.now.Add(time.Duration(g.Int64N(int64(time.Hour)))).In(time.FixedZone("", 3600*g.IntN(2)))
	case *events.GrantKind:
		*p = pick(g, events.GrantFetch, events.GrantPush, events.GrantBudget)
	case *events.Status:
		*p = pick(g, events.Succeeded, events.Failed, events.Interrupted)
	case *map[string]int:
		*p = map[string]int{pick(g, "a", "b"): g.IntN(3), "c": 1}
	case *uint64: // the seq of a recent event
		*p = g.live.Size - min(g.live.Size, g.Uint64N(6))
	default:
		g.fillByKind(v)
	}
}

func (g generator) fillByKind(v reflect.Value) {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(pick(g, "", "", "", "a", "a", "/tmp/b", "/tmp/b/c", "é\t\"\n\u2028", "\xff"))
	case v.Kind() == reflect.Bool:
		v.SetBool(g.IntN(3) == 0)
	case v.CanInt():
		v.SetInt(g.Int64N(3))
	case v.CanUint():
		v.SetUint(g.Uint64N(2))
	case v.Kind() == reflect.Array: // a hash or a digest
		g.fill(v.Index(0))
	case v.Kind() == reflect.Slice:
		n := pick(g, 0, 0, 1, 2)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			g.fill(v.Index(i))
		}
	case v.Kind() == reflect.Pointer:
		if g.IntN(2) == 0 {
			v.Set(reflect.New(v.Type().Elem()))
			g.fill(v.Elem())
		}
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			g.fill(field)
		}
	default:
		g.t.Fatalf("cannot generate a %s", v.Type())
	}
}

func (g generator) event() {
	g.wait(pick(g, 0, time.Second, time.Second, 1500*time.Nanosecond, time.Minute, -30*time.Second))
	if g.IntN(100) == 0 {
		g.wait(pick(g, projections.Window, projections.HoldLife, -time.Hour))
	}
	// Most of a log is calls and their results.
	kind := pick(g, pick(g, everyDetail...), pick[events.Detail](g, &events.Decision{}, &events.Result{}))
	value := reflect.New(reflect.TypeOf(kind).Elem())
	g.fill(value.Elem())
	detail, _ := value.Interface().(events.Detail)
	leaf := events.Leaf{
		Session: pick(g, "", "s", "s", "s", "t", "u@t", "tab\tand\nnewline"), Agent: pick(g, "claude", "codex"), Call: pick(g, "", "1", "2"),
		Verdict:  pick(g, events.Allow, events.Allow, events.Ask, events.Hold, events.Deny),
		Enforced: g.IntN(8) > 0, Rules: pick(g, nil, []string{"send"}), Policy: events.Hash{byte(g.IntN(3))},
	}
	g.forTeam(&leaf, detail.EventType())
	next := g.approver
	switch detail := detail.(type) {
	case *events.Custom:
		*detail, leaf.Critical = events.Custom{Type: "from.the.future"}, g.IntN(4) == 0
	case *events.Prune, *events.Expiry:
		leaf.Cut.Before = g.Uint64N(g.live.Size)
	case *events.Erase:
		*detail, leaf.Erases = events.Erase{}, []uint64{g.live.Size - 1}
	case *events.GapDetail:
		leaf.Gap = &events.Gap{From: g.now.Add(-time.Minute), To: g.now}
	case *events.PasskeyAdd, *events.PasskeyRemove:
		leaf.Passkey = &pick(g, &phone, &tablet).Passkey
	case *events.PasskeyApproval:
		g.assert(pick(g, phone, tablet), leaf, detail)
		return
	case *events.ApproverRotate:
		next = g.approver.Rotated()
	case *events.ApproverReset:
		next = signer.NewApprover()
		g.approver = next
	}
	leaf.Approver = next.Public()
	if g.live.Authority.Needs(detail.EventType()) {
		if g.IntN(6) == 0 {
			g.add(leaf, detail) // which must not count
		}
		g.sign(leaf, detail)
	} else {
		g.add(leaf, detail)
	}
	g.approver = next
}

func catchUp(state *projections.State, records []events.Record) *projections.State {
	for _, record := range records[state.Size:] {
		state.Apply(must(record.Decode()))
	}
	return state
}

func snapshotOf(t *testing.T, state *projections.State) ([]byte, *events.Snapshot) {
	t.Helper()
	data, voucher, err := state.Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	return data, voucher
}

func packOf(t *testing.T, state *projections.State) ([]byte, *events.Snapshot) {
	t.Helper()
	data, voucher, err := state.Pack()
	if err != nil {
		t.Fatal(err)
	}
	return data, voucher
}

// wantSame compares the values too, since equal snapshots would hide a field
// that snapshots leave out.
func wantSame(t *testing.T, what string, want, got *projections.State) {
	t.Helper()
	options := cmp.Options{cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(projections.State{})}
	if diff := cmp.Diff(want, got, options) + cmp.Diff(want.Sessions(), got.Sessions(), options); diff != "" {
		t.Fatalf("%s differs from the live state after %d events:\n%s", what, want.Size, diff)
	}
	if !slices.Equal(want.SessionIDs(), got.SessionIDs()) || got.SessionCount() != len(want.SessionIDs()) {
		t.Fatalf("%s has the %d sessions %q, want %q", what, got.SessionCount(), got.SessionIDs(), want.SessionIDs())
	}
	wantData, _ := snapshotOf(t, want)
	if gotData, _ := snapshotOf(t, got); !bytes.Equal(wantData, gotData) {
		t.Fatalf("%s gives another snapshot after %d events:\n%s", what, want.Size, cmp.Diff(string(wantData), string(gotData)))
	}
}

func TestLiveRebuiltAndRestoredStatesAreEqual(t *testing.T) {
	t.Parallel()
	seeds := uint64(6)
	if fwtest.Full() {
		seeds = 100
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			var before *events.Predecessor
			if seed%2 == 1 {
				before = &events.Predecessor{Keys: []string{"fwlog/earlier+key"}}
			}
			g := generator{newHistory(t, before), rand.New(rand.NewPCG(seed, 0))}
			rebuilt, restarted, packed := new(projections.State), new(projections.State), new(projections.State)
			var restored []*projections.State
			for range 8 {
				for range 20 + g.IntN(80) {
					g.event()
				}
				wantSame(t, "the state from event 0", &g.live, catchUp(rebuilt, g.records))
				restarted = must(projections.Restore(snapshotOf(t, catchUp(restarted, g.records))))
				wantSame(t, "a chain of snapshots", &g.live, restarted)
				unpacked := must(projections.Restore(packOf(t, catchUp(packed, g.records))))
				wantSame(t, "a state that was packed", &g.live, packed)
				wantSame(t, "a chain of packed snapshots", &g.live, unpacked)
				packed = unpacked
				restored = append(restored, must(projections.Restore(snapshotOf(t, &g.live))))
			}
			for _, state := range restored {
				what := fmt.Sprintf("the snapshot of %d events, with its tail,", state.Size)
				wantSame(t, what, &g.live, catchUp(state, g.records))
			}
		})
	}
}

func TestRestoreRefusesWhatTheLogDoesNotVouchFor(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	h.allow(untrusted)
	data, voucher := snapshotOf(t, &h.live)
	if _, err := projections.Restore(bytes.Replace(data, []byte(`"untrusted"`), []byte(`"xntrusted"`), 1), voucher); err == nil {
		t.Error("an edited snapshot was restored")
	}
	voucher.Fold++
	if _, err := projections.Restore(data, voucher); err == nil {
		t.Error("a snapshot of another fold version was restored")
	}
}
