package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent/transcript"
	"github.com/fwlog/fwlog/internal/judge/replay"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func TestRacingCallsNeverOverspendABudget(t *testing.T) {
	t.Parallel()
	const calls = 24
	kibibyte := strings.Repeat("x", 1000) // with its address
	for name, c := range map[string]struct {
		budget string
		hosts  []string
		fit    int64
	}{
		"requests":    {"requests = 7", []string{"go.dev"}, 7},
		"host bytes":  {`host_bytes = "5 KiB"`, []string{"go.dev", "docs.rs"}, 10},
		"total bytes": {`total_bytes = "9 KiB"`, []string{"go.dev", "docs.rs", "nodejs.org"}, 9},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := fwtest.New(t)
			u.Write(filepath.Join(u.Data, "policy.toml"), "[budgets.untrusted]\n"+c.budget)
			s := u.Start()
			s.Taint()
			var allowed atomic.Int64
			var racing sync.WaitGroup
			for i := range calls {
				racing.Go(func() {
					call := s.Shell(fmt.Sprintf("curl https://%s/%02d/%s", c.hosts[i%len(c.hosts)], i, kibibyte))
					if call.Verdict == fwtest.Allowed {
						allowed.Add(1)
					} else if call.Verdict != fwtest.Asked || !strings.Contains(call.Reason, "over-budget") {
						t.Errorf("got %s: %s%s", call.Verdict, call.Reason, call.Stderr)
					}
				})
			}
			racing.Wait()
			if allowed.Load() != c.fit {
				t.Errorf("%d of %d calls were allowed, and the budget holds %d", allowed.Load(), calls, c.fit)
			}
			u.StopDaemon()
			s.Shell("curl https://go.dev/"+kibibyte).Want(fwtest.Asked, "over-budget")
			fwtest.Contains(t, u.Must("replay", "--check"), " 0 differences")
		})
	}
}

func TestLookingBack(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	s := u.Start()
	s.Taint()
	s.Shell("git push origin topic").Want(fwtest.Asked, fwtest.TaintURL).Ran("done")
	s.Shell("git push origin topic").Want(fwtest.Allowed)
	s.Shell("sudo ls").Want(fwtest.Asked)
	u.StopDaemon()
	decisions, head := u.Events(events.TypeDecision), u.Must("log", "head")
	fetch, push := decisions[0].Seq, fmt.Sprint(decisions[1].Seq)

	now := fwtest.Rows[replay.Summary](u, "session", "show", s.ID[:6])[0]
	if !now.Untrusted || now.UntrustedCause.Seq != fetch || now.Sensitive || len(now.Grants) != 1 || now.Asked != 2 {
		t.Errorf("session show: %+v", now)
	}
	for seq, want := range map[uint64]bool{fetch - 1: false, fetch: true} {
		if then := fwtest.Rows[replay.Summary](u, "replay", "--session", s.ID, "--at", fmt.Sprint(seq))[0]; then.Untrusted != want {
			t.Errorf("untrusted is %v at event %d", then.Untrusted, seq)
		}
	}
	u.Want(1, "replay", "--at", "9999")
	u.Want(1, "session", "show", "nobody")
	fwtest.Contains(t, u.Must("session", "list"), "untrusted")
	fwtest.Contains(t, u.Must("explain", push), fwtest.TaintURL, "git push origin topic", "sends data off this machine")
	fwtest.Contains(t, u.Must("replay", "--check"), "4 verdicts recomputed, 0 differences")
	strict := u.Write("strict.toml", "[rules]\nsudo = 'deny'")
	fwtest.Contains(t, u.Must("replay", "--policy", strict), "1 of 4 verdicts would change", "sudo ls")

	token := u.Write("token.toml", "# ghp_"+strings.Repeat("aB3x", 9))
	for _, args := range [][]string{{"replay", "--policy", token}, {"check", "--policy", token, "--", "ls"}} {
		fwtest.Contains(t, u.Want(1, args...).Stderr, token, "holds a secret")
	}

	u.Must("check", "--", "git", "push", "origin", "main")
	u.Must("check", "--session", s.ID, "--", "git push origin topic")
	fwtest.Contains(t, u.Want(1, "check", "--untrusted", "--", "git push origin topic").Stdout, "ask", "send")
	fwtest.Contains(t, u.Want(1, "check", "--policy", strict, "--", "sudo ls").Stdout, "deny")
	if u.Must("log", "head") != head {
		t.Error("looking back changed the log")
	}
}

func TestPolicyFiles(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	file := filepath.Join(u.Data, "policy.toml")
	u.Must("policy", "init")
	u.Want(1, "policy", "init")
	u.Must("policy", "check")
	s := u.Start()

	u.Write(file, "\ufeff[hosts]\r\ndeny = ['HTTPS://Paste.Example/new']\r\n")
	s.Shell("curl https://paste.example/").Want(fwtest.Refused, "denied-host")

	u.Write(file, "[hosts]\ndenny = []\n")
	fwtest.Contains(t, u.Want(1, "policy", "check").Stderr, "line 2", "hosts.denny", `"deny"`)
	fwtest.Contains(t, s.Shell("curl https://paste.example/").Want(fwtest.Refused).Stdout, "last good policy")
	fwtest.Contains(t, u.Must("policy", "show"), "paste.example")

	u.Write(file, "")
	u.Write(".fwlog.toml", "mode = 'shadow'\n[rules]\nsudo = 'allow'\ndiscard-work = 'deny'\n")
	s.Shell("sudo ls").Want(fwtest.Asked)
	s.Shell("git reset --hard").Want(fwtest.Refused)

	u.Write(file, "mode = 'shadow'")
	s.Shell("git reset --hard").Want(fwtest.Allowed)
	decisions := u.Events(events.TypeDecision)
	if last := decisions[len(decisions)-1]; last.Verdict != events.Deny || last.Enforced {
		t.Errorf("shadow mode recorded %s, enforced: %v", last.Verdict, last.Enforced)
	}
	u.Must("replay", "--check")
}

func TestTranscriptsAreJudgedWithoutALog(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	saved, err := filepath.Abs("../../agent/transcript/testdata")
	if err != nil {
		t.Fatal(err)
	}
	var stops []string
	for _, call := range fwtest.Rows[transcript.Judged](u, "replay", "--transcripts", saved) {
		if call.Verdict != events.Allow {
			stops = append(stops, fmt.Sprint(call.Session, " ", call.Command, " ", call.Verdict, " ", call.Untrusted))
		}
	}
	if want := []string{"old git clean -fd ask false", "new git push ask true"}; !slices.Equal(stops, want) {
		t.Errorf("got %q, want %q", stops, want)
	}
	summary := u.Want(0, "replay", "--transcripts", saved)
	fwtest.Contains(t, summary.Stdout+summary.Stderr, "9 tool calls in 2 sessions", "discard-work", "skipped 2 lines")
	u.Want(3, "replay", "--transcripts", u.Project)
	partly := u.Want(0, "replay", "--transcripts", u.Write("session-1.json", `{"sessionId":"s","projectHash":"0a","messages":[`+
		`{"type":"a new kind"},{"type":"gemini","toolCalls":[{"name":"glob","args":{}}]}]}`))
	fwtest.Contains(t, partly.Stdout+partly.Stderr, "1 tool call in 1 session", "skipped 1 line")
	if _, err := os.Stat(u.Data); err == nil {
		t.Error("it made a home")
	}
}

func TestTranscriptsAreJudgedAsTheHookWould(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	file := u.Write(filepath.Join(u.Data, "policy.toml"), "[rules]\nsudo = 'deny'")
	u.Start().Shell("ls")
	u.Write(file, "[rules")
	const call = `{"type":"assistant","sessionId":"s","uuid":"%[1]d","cwd":"/app","message":{"content":[{"type":"tool_use","id":"%[1]d","name":"Bash","input":{"command":%[2]s}}]}}` + "\n"
	saved := u.Write("s.jsonl", fmt.Sprintf(call, 1, `"sudo ls"`)+fmt.Sprintf(call, 2, `7`))
	var got []events.Verdict
	for _, call := range fwtest.Rows[transcript.Judged](u, "replay", "--transcripts", saved) {
		got = append(got, call.Verdict)
	}
	if !slices.Equal(got, []events.Verdict{events.Deny, events.Deny}) {
		t.Errorf("a call that the last good policy denies, and an unreadable one, got %q", got)
	}
}
