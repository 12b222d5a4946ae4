package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// A copyAuditor knows a log's key and its witness's, and is handed copies. The log
// has one event in each commit, and seals at 2 and 4.
type copyAuditor struct {
	*fwtest.User
	t       *testing.T
	log     *forge.Log
	witness forge.Witness
}

func newCopyAuditor(t *testing.T) copyAuditor {
	t.Parallel()
	log := forge.New().Append(forge.Note("one")).Seal().Append(forge.Note("truth")).Seal().Append(forge.Note("five"))
	a := copyAuditor{fwtest.New(t), t, log, forge.NewWitness()}
	a.Write("key", log.Key.String())
	a.Write("witness", a.witness.Key)
	a.Write("end", string(log.Head().Note))
	a.Write("early", string(log.Commits[1].Head))
	return a
}

// forged has sealed history rewritten, with the log key alone.
func (a copyAuditor) forged() *forge.Log {
	return a.log.CutBack(3).Append(forge.Note("lie")).Append(forge.Note("4")).Append(forge.Note("5"))
}

func cosigned(w forge.Witness, head signer.Head, when time.Time) verify.Cosignature {
	return verify.Cosignature{Key: w.Key, Size: head.Size, Note: w.Cosign(head, when)}
}

func (a copyAuditor) hand(name string, commits []events.Commit, cosignatures ...verify.Cosignature) {
	a.t.Helper()
	var text strings.Builder
	if _, err := ledger.ExportCopy(a.t.Context(), &text, forge.Each(commits), ledger.ExportOptions{Cosignatures: cosignatures}); err != nil {
		a.t.Fatal(err)
	}
	a.Write(name, text.String())
}

func (a copyAuditor) want(code int, line string, pieces ...string) string {
	a.t.Helper()
	r := a.Want(code, append(strings.Fields(line), "--key", "key")...)
	fwtest.Contains(a.t, r.Stdout+r.Stderr, pieces...)
	return r.Stdout
}

func TestACopyPassesOnlyIfItsEndIsVouchedFor(t *testing.T) {
	a, now := newCopyAuditor(t), time.Now()
	lie := a.forged()
	a.hand("whole", a.log.Commits, cosigned(a.witness, a.log.Head(), now))
	a.hand("lagging", a.log.Commits, cosigned(a.witness, a.log.CutBack(5).Head(), now))
	a.hand("forged", lie.Commits, cosigned(forge.NewWitness(), lie.Head(), now))
	a.hand("cut", a.log.Commits[:5])
	stripped := slices.Clone(a.log.Commits)
	stripped[3] = stripped[3].WithoutDetails()
	a.hand("stripped", stripped)

	for _, file := range []string{"whole", "forged", "cut", "stripped"} {
		a.want(4, "verify "+file, "UNTRUSTED", "whose end nothing vouches for", "pass --anchor")
		a.want(4, "verify --strict --anchor early "+file)
	}
	a.want(4, "verify --json forged", `"ok":false`, `"unvouched":true`)
	a.want(4, "verify lagging --witness witness")
	a.want(1, "verify forged --anchor end", "forked")
	a.want(1, "verify forged --witness witness", "no good cosignature")
	a.want(1, "verify cut --anchor end", "cut")

	a.want(0, "verify whole --strict --anchor end", "ok:", "the whole log")
	a.want(0, "verify whole --strict --witness witness", "ok:")
	a.want(0, "verify stripped --anchor end", "1 without details", "1 missing")
}

func TestReadersMarkTheUnsealedRowsOfACopy(t *testing.T) {
	a := newCopyAuditor(t)
	a.hand("forged", a.forged().Commits)
	a.hand("whole", a.log.Commits, cosigned(a.witness, a.log.Head(), time.Now()))
	a.hand("young", a.log.Commits[:2])
	type row struct {
		Seq      uint64 `json:"seq"`
		Unsealed bool   `json:"unsealed"`
	}
	for flags, want := range map[string][]uint64{
		"forged": {3, 4, 5}, "forged --all": {3, 4, 5}, "young": {0, 1}, "young --anchor early": nil,
		"whole": {5}, "whole --anchor end": nil, "whole --witness witness": nil,
	} {
		var got []uint64
		for _, r := range fwtest.Rows[row](a.User, strings.Fields("tail --key key --bundle "+flags)...) {
			if r.Unsealed {
				got = append(got, r.Seq)
			}
		}
		if text := a.want(0, "tail --bundle "+flags); !slices.Equal(got, want) || strings.Count(text, "unsealed") != len(want) {
			t.Errorf("%s: %v are marked, want %v, in\n%s", flags, got, want, text)
		}
	}
	fwtest.Contains(t, a.want(0, "show 3 --bundle forged"), "unsealed")
	if sealed := a.want(0, "show 1 --bundle forged"); strings.Contains(sealed, "unsealed") {
		t.Errorf("a sealed event is shown as\n%s", sealed)
	}
	for _, reader := range []string{"report", "replay", "tail --raw"} {
		a.want(0, reader+" --bundle forged", "events 3-5 are unsealed")
	}
	a.want(0, "report --bundle young", "cannot show whether anything waits")
	a.want(0, "report --bundle young --anchor early", "Nothing waits")
	a.want(1, "tail --bundle forged --anchor end", "forked")
	a.want(1, "tail --bundle forged --witness witness", "no cosignature")
	a.want(2, "tail --anchor end", "--bundle")
}

func TestAProofIsNoWayAroundACopysAnchor(t *testing.T) {
	a := newCopyAuditor(t)
	lie := a.forged()
	a.hand("forged", lie.Commits)
	a.hand("whole", a.log.Commits, cosigned(a.witness, a.log.Head(), time.Now()))
	if proof := a.want(4, "prove 3 --bundle forged", "nothing vouches"); proof != "" {
		t.Errorf("it printed %q", proof)
	}

	// The forger has an anchor of his own.
	a.Write("his", string(lie.Head().Note))
	a.Write("lie", a.want(0, "prove 3 --bundle forged --anchor his"))
	a.want(0, "verify lie", "the log key alone")
	a.want(4, "verify lie --strict", "UNTRUSTED")
	a.want(4, "verify lie --anchor early", "UNTRUSTED")
	a.want(1, "verify lie --anchor end", "forked")
	a.want(1, "verify lie --witness witness")

	a.Write("truth", a.want(0, "prove 3 --bundle whole --witness witness"))
	a.want(0, "verify truth --strict --anchor early --anchor end", "1 saved head")
	a.want(0, "verify truth --strict --witness witness")

	piped := a.Exec(a.Command("fwlog", "prove", "3", "--bundle", "whole", "--anchor", "/dev/stdin"), string(a.log.Head().Note))
	if piped.Code != 0 {
		t.Errorf("with its anchor from a pipe: %+v", piped)
	}
}

func TestAProofLeadsToASavedHead(t *testing.T) {
	e := newExporter(t)
	anchors := e.Write("heads.txt", e.Must("log", "head"))
	e.first.Shell("ls later")
	_, latest := e.hand("prove", "2")
	e.audit(4, latest, "--anchor", anchors)
	_, saved := e.hand("prove", "2", "--anchor", anchors)
	e.audit(0, saved, "--anchor", anchors, "--strict")
	fwtest.Contains(t, e.Want(1, "prove", fmt.Sprint(len(e.Events())-1), "--anchor", anchors).Stderr, "no saved head")
}

func TestWitnessAfterHoldsTheWitnessToATime(t *testing.T) {
	a, then := newCopyAuditor(t), time.Now().Add(-48*time.Hour).Truncate(time.Second)
	a.hand("old", a.log.Commits, cosigned(a.witness, a.log.Head(), then.Add(-time.Hour)), cosigned(a.witness, a.log.Head(), then))
	a.hand("once", a.log.Commits, cosigned(a.witness, a.log.Head(), then))
	a.Write("proof", a.want(0, "prove 3 --bundle once --witness witness"))
	for _, file := range []string{"old", "proof"} {
		after := "verify " + file + " --witness witness --witness-after "
		a.want(0, after+"3d")
		a.want(0, after+then.Add(time.Second/2).Format(time.RFC3339Nano))
		a.want(1, after+then.Add(time.Second).Format(time.RFC3339), "rolled back", "witness sync")
	}
	a.want(2, "verify old --witness-after 1d", "needs --witness")
	a.want(2, "verify old --witness witness --witness-after soon", "is no time")
	a.want(2, "verify old --witness witness --witness-after=", "is empty")
}
