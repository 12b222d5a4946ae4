package judge_test

import (
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/test/booktest"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/vault"
)

const vaultValue = "tok_9f8Q2mZx7LpR4vKc1NbT6yHs"

func newJudge(t *testing.T) (*judge.Judge, *booktest.Log) {
	t.Helper()
	log, key := booktest.New(&projections.State{Size: 1}), signer.DigestKey{1}
	err := log.Do(func(page *book.Page) error {
		_, err := page.Add(events.Leaf{}, &events.VaultPut{Ref: "vault://api", Print: vault.NewFingerprinter(key).Fingerprint([]byte(vaultValue))})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return judge.New(log, judge.Config{Key: key, Secrets: secrets.NewScanner(log, key)}), log
}

func shell(t *testing.T, kind judge.Kind, command string) judge.Input {
	dir := t.TempDir()
	return judge.Input{
		ID: ulid.Make(), Time: time.Now(), Agent: "test", Kind: kind, Session: "one", Dir: dir, Home: dir,
		Call: effect.Call{Kind: effect.Shell, Tool: "Bash", Dir: dir, Command: command},
	}
}

func TestARetryIsAnsweredAsTheFirstTryAndRecordedOnce(t *testing.T) {
	result := shell(t, judge.AfterTool, "cat config")
	result.Output = "key: " + vaultValue
	for want, in := range map[string]judge.Input{
		"deny ":                  shell(t, judge.BeforeTool, "rm -rf ~"),
		"allow key: vault://api": result,
	} {
		j, log := newJudge(t)
		var recorded []int
		for _, in.Again = range []bool{false, true} {
			ruling, err := j.Rule(in)
			shown := in.Output
			if ruling.Answer.Mask != nil {
				shown = ruling.Answer.Mask(shown)
			}
			if got := string(ruling.Answer.Verdict) + " " + shown; got != want || err != nil {
				t.Errorf("again is %t: got %q, %v; want %q", in.Again, got, err, want)
			}
			recorded = append(recorded, len(log.Events))
		}
		if recorded[0] != recorded[1] {
			t.Errorf("%s: the log grew from %d to %d events", want, recorded[0], recorded[1])
		}
	}
}

func TestARepeatIsJudgedAgainOnceTheStateWasBuiltAnew(t *testing.T) {
	j, log := newJudge(t)
	in := shell(t, judge.BeforeTool, "ls")
	in.ID, in.Once = ulid.ULID{}, "the same delivery"
	for i, want := range []events.Type{events.TypeDecision, "", events.TypeDecision} {
		if i == 2 {
			log.Reset(&projections.State{Size: 1}) // as when the first was never stored
		}
		if ruling, err := j.Rule(in); ruling.Event.Type != want || err != nil {
			t.Errorf("delivery %d recorded %q, %v; want %q", i, ruling.Event.Type, err, want)
		}
	}
}
