package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
)

// fleetFindings is [fwtest.Rows] for a command that may have failed.
func fleetFindings(t *testing.T, r fwtest.Result) (findings []fleet.Finding) {
	t.Helper()
	for line := range strings.Lines(r.Stdout) {
		var finding fleet.Finding
		if err := json.Unmarshal([]byte(line), &finding); err != nil {
			t.Fatalf("%v in %+v", err, r)
		}
		findings = append(findings, finding)
	}
	return findings
}

func clusterAudit(t *testing.T, team *natstest.Team) {
	ana, bob := newMember(t, team, "ana").join(), newMember(t, team, "bob")
	bob.Write(filepath.Join(bob.Data, "policy.toml"), "mode = \"shadow\"\n")
	bob.work(1) // from before the remote, which gets it all the same
	bob.join("--withhold-details").work(1)
	ana.work(3)
	ana.rest()
	bob.rest()
	auditor := newAuditor(t, team)

	fleetListsBoth(t, auditor, ana, bob)
	fleetVerifiesOnlyWhatIsNew(t, auditor, ana)
	fleetHoldsToARoster(t, auditor, ana, bob)
	fleetTailsAcrossMachines(t, auditor, ana)
	fleetGetsNoWithheldDetail(t, ana, bob)
	fleetExportsVerifyOffline(t, auditor, ana, bob)
	fleetExportsWhatLogExportWould(t, auditor, ana, bob)

	if _, err := os.Stat(auditor.Data); err == nil {
		t.Error("the auditor was given a home")
	}
	fwtest.Contains(t, ana.Want(3, append([]string{"fleet", "list", "--server"}, ana.reach()...)...).Stderr, "auditor's credentials")
}

func fleetListsBoth(t *testing.T, auditor *fwtest.User, ana, bob member) {
	list := fwtest.Rows[fleet.Summary](auditor, "fleet", "list")
	if len(list) != 2 {
		t.Fatalf("got %+v", list)
	}
	for i, m := range []member{ana, bob} {
		size := uint64(len(m.Events()))
		if s := list[i]; s.Name != m.name || s.Key != m.key() || s.Size != size || s.Sealed != size-1 || s.Heard.IsZero() {
			t.Errorf("%s has %d events, and is listed as %+v", m.name, size, s)
		}
	}
	if a, b := list[0], list[1]; a.Mode != fleet.Enforce || a.Withheld != 0 || b.Mode != fleet.Shadow || b.Policy.IsZero() || b.Withheld != b.Size {
		t.Errorf("got %+v", list)
	}
	fwtest.Contains(t, auditor.Must("fleet", "list"), "ana", "shadow", "details withheld")
}

func fleetVerifiesOnlyWhatIsNew(t *testing.T, auditor *fwtest.User, ana member) {
	auditor.Must("fleet", "verify")
	fwtest.Contains(t, auditor.Must("fleet", "verify"), "2 logs", "; 0 verified in this run")
	before := len(ana.Events())
	ana.work(1)
	ana.rest()
	fwtest.Contains(t, auditor.Must("fleet", "verify"), fmt.Sprintf("; %d verified in this run", len(ana.Events())-before))
}

func fleetHoldsToARoster(t *testing.T, auditor *fwtest.User, ana, bob member) {
	anas, bobs, other := ana.key(), bob.key(), natstest.NewMachine(t, "other").Key()
	for roster, want := range map[string]map[string]fleet.Result{
		"ana " + anas + "\nbob " + bobs:         {"ana": fleet.OK, "bob": fleet.OK},
		anas:                                    {"ana": fleet.OK, "bob": fleet.Extra},
		anas + "\n" + bobs + "\nzoe " + other:   {"ana": fleet.OK, "bob": fleet.OK, "zoe": fleet.Missing},
		"ana " + anas + "\nbob " + other + "\n": {"ana": fleet.OK, "bob": fleet.Rekeyed},
	} {
		r := auditor.Run("fleet", "verify", "--json", "--roster", auditor.Write("roster.txt", roster))
		got, wantCode := map[string]fleet.Result{}, 0
		for _, f := range fleetFindings(t, r) {
			if got[f.Name] = f.Result; f.Result != fleet.OK {
				wantCode = 1
			}
		}
		if !maps.Equal(got, want) || r.Code != wantCode {
			t.Errorf("exit %d and %v for the roster\n%s", r.Code, got, roster)
		}
	}
}

func fleetTailsAcrossMachines(t *testing.T, auditor *fwtest.User, ana member) {
	type row struct {
		Machine string `json:"machine"`
	}
	counts := map[string]int{}
	for _, r := range fwtest.Rows[row](auditor, "fleet", "tail", "--all", "--verdict", "allow") {
		counts[r.Machine]++
	}
	if counts["ana"] < 3 || counts["bob"] != 2 {
		t.Errorf("the calls by machine are %v", counts)
	}
	if found := auditor.Must("fleet", "tail", "--grep", "private-2"); strings.Count(found, "\n") != 1 || !strings.Contains(found, "echo ana-private-2") {
		t.Errorf("the search found:\n%s", found)
	}
	auditor.Want(1, "fleet", "tail", "--machine", "nobody")

	following := auditor.Terminal("fleet", "tail", "-f", "-n", "1", "--verdict", "allow", "--machine", "ana").Expect("ana-private")
	ana.Session().Shell("echo news")
	following.Expect("echo news")
	ana.rest()
}

func fleetGetsNoWithheldDetail(t *testing.T, ana, bob member) {
	var runs []byte
	for message, err := range ana.team.Dial(natstest.Auditor).Read(t.Context(), remote.Span{}) {
		if err != nil {
			t.Fatal(err)
		}
		runs = append(runs, message.Run...)
	}
	stored := string(runs)
	if !strings.Contains(stored, "ana-private") || strings.Contains(stored, "bob-private") || strings.Contains(stored, bob.Home) {
		t.Errorf("the stream holds:\n%q", stored)
	}
	bob.Must("verify", "--remote")
	fwtest.Contains(t, bob.Want(1, "remote", "restore").Stderr, "without details")
}

type fleetExported struct {
	Name   string `json:"name"`
	Key    string `json:"key"`
	File   string `json:"file"`
	Anchor string `json:"anchor"`
}

func fleetExportsVerifyOffline(t *testing.T, auditor *fwtest.User, ana, bob member) {
	out, offline := filepath.Join(auditor.Home, "bundles"), fwtest.New(t)
	files := fwtest.Rows[fleetExported](auditor, "fleet", "export", "--out", out)
	if len(files) != 2 {
		t.Fatalf("got %+v", files)
	}
	for i, m := range []member{ana, bob} {
		offline.Want(4, "verify", files[i].File, "--key", m.key())
		offline.Must("verify", files[i].File, "--key", m.key(), "--anchor", files[i].Anchor, "--strict")
		if offline.Must("tail", "--all", "--raw", "--bundle", files[i].File) != m.leaves() {
			t.Errorf("%s is not the log of %s", files[i].File, m.name)
		}
	}
	offline.Want(1, "verify", files[0].File, "--key", files[1].Key)
	offline.Want(1, "verify", files[0].File, "--anchor", files[1].Anchor)
	fwtest.Contains(t, auditor.Want(1, "fleet", "export", "--out", out).Stderr, "--force")
	again := auditor.Want(0, "fleet", "export", "--out", out, "--machine", "bob", "--force")
	fwtest.Contains(t, again.Stdout+again.Stderr, "--anchor "+files[1].Anchor, "bob withholds details")
}

func fleetExportsWhatLogExportWould(t *testing.T, auditor *fwtest.User, ana, bob member) {
	calls := ana.Events(events.TypeDecision)
	news, seq := calls[len(calls)-1], fmt.Sprint(calls[1].Seq)
	when := news.Time.Format(time.RFC3339Nano)
	out, saved := filepath.Join(auditor.Home, "parts"), auditor.Write("saved.txt", bob.Must("log", "head"))
	export := []string{"fleet", "export", "--out", out, "--force"}
	// The first line has the time of the export, and the last differs in kind.
	body := func(text string) []string {
		_, text, _ = strings.Cut(text, `"selection"`)
		lines := strings.Split(text, "\n")
		return lines[:len(lines)-2]
	}
	for _, flags := range [][]string{
		{"--withhold-details"},
		{"--from", seq, "--to", seq},
		{"--since", when},
		{"--until", "2001-01-01"},
		{"--session", news.Session[:13], "--since", when},
	} {
		files := fwtest.Rows[fleetExported](auditor, slices.Concat(export, flags, []string{"--machine", "ana", "--anchor", saved})...)
		copied, err := os.ReadFile(files[0].File)
		if own := ana.Must(append([]string{"log", "export"}, flags...)...); err != nil || !slices.Equal(body(string(copied)), body(own)) {
			t.Errorf("%v gives %v,\n%s\nand on the machine\n%s", flags, err, copied, own)
		}
		auditor.Must("verify", files[0].File, "--key", ana.key(), "--anchor", files[0].Anchor, "--strict")
	}
	if files := fwtest.Rows[fleetExported](auditor, append(export, "--session", news.Session)...); len(files) != 1 || files[0].Name != "ana" {
		t.Errorf("one of ana's sessions gives %+v", files)
	}
	fwtest.Contains(t, auditor.Want(1, append(export, "--session", "nobody")...).Stderr, "no session")
	fwtest.Contains(t, auditor.Want(2, append(export, "--from", "2")...).Stderr, "--machine")
	fwtest.Contains(t, auditor.Want(1, append(export, "--machine", "ana", "--to", "999")...).Stderr, "ends at event")
}
