package guard_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/guard"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/ledger"
)

// TestMain keeps the tests and the examples from the real home and the real fwlog.
func TestMain(m *testing.M) {
	scratch, err := os.MkdirTemp("", "guard-home")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	temp := os.TempDir()
	os.Clearenv()
	if err := errors.Join(os.Setenv("HOME", scratch), os.Setenv("TMPDIR", temp)); err != nil {
		panic(err)
	}
	m.Run()
}

var tools = map[string]guard.Kind{
	// The names mislead, so that only the kinds can account for the verdicts.
	"delete_order": guard.Reads, "get_mail": guard.Sends, "browser_list": guard.Destroys, "Bash": guard.Harmless,
	"sh": guard.Shell, "cat": guard.ReadFile, "put": guard.WriteFile, "sed": guard.EditFile, "get": guard.Fetch, "find": guard.Search,
	"typo": "read",
}

const reads, sends, destroys, harmless = "delete_order", "get_mail", "browser_list", "Bash"

type host struct {
	*guard.Guard
	t            *testing.T
	dir, project string
}

func newHost(t *testing.T) *host {
	t.Parallel()
	h := &host{t: t, dir: filepath.Join(t.TempDir(), "not", "made"), project: t.TempDir()}
	h.open()
	return h
}

func (h *host) open() {
	g, err := guard.Open(h.dir)
	h.must(err)
	h.Guard = g
	h.t.Cleanup(func() { h.must(g.Close()) })
}

func (h *host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *host) start(config guard.Config) *guard.Session {
	h.t.Helper()
	config.Dir, config.Tools = h.project, tools
	s, err := h.Start(h.t.Context(), config)
	h.must(err)
	return s
}

// want checks a call's verdict, and reports a call that may run as having run. It returns
// the text of a refusal.
func (h *host) want(s *guard.Session, verdict events.Verdict, tool, input string) (told string) {
	h.t.Helper()
	got := events.Allow
	call, err := s.Check(h.t.Context(), tool, []byte(input))
	refusal, refused := errors.AsType[*guard.Refusal](err)
	if refused && call == nil {
		got = refusal.Verdict
	} else {
		h.must(err)
		_, err = call.Report(h.t.Context(), "ran "+input, false)
		h.must(err)
	}
	if got != verdict {
		h.t.Errorf("%s %s: got %s (%v), want %s", tool, input, got, err, verdict)
	}
	return fmt.Sprint(err)
}

func (h *host) logged(t events.Type) (all []events.Event) {
	log, err := ledger.OpenReader(h.dir)
	h.must(err)
	defer log.Close()
	for ev, err := range log.Events(0, log.Head().Size) {
		if h.must(err); ev.Type == t {
			all = append(all, ev)
		}
	}
	return all
}

func answering(yes bool) guard.Config {
	return guard.Config{Ask: func(context.Context, guard.Question) (bool, error) { return yes, nil }}
}

func TestAToolIsJudgedByItsKind(t *testing.T) {
	h := newHost(t)
	const allow, ask, deny = events.Allow, events.Ask, events.Deny
	for _, c := range []struct {
		tool, input      string
		clean, untrusted events.Verdict
	}{
		{reads, `{"id":7}`, allow, allow},
		{reads, `{"sql":"DROP TABLE orders"}`, ask, ask},
		{sends, `{"sql":"select 1"}`, allow, ask},
		{destroys, ``, ask, ask},
		{harmless, `{"command":"rm -rf ~"}`, allow, allow},
		{"SendMessage", `{}`, ask, ask}, // undescribed
		{"sh", `{"command":"rm -rf ~"}`, deny, deny},
		{"cat", `{"file_path":"~/.ssh/id_rsa"}`, ask, ask},
		{"cat", `{"file_path":"~/.fwlog/keys/log.key"}`, deny, deny}, // the person's, and not this guard's
		{"sh", `{"command":"sometool ~/.fwlog/keys/log.key"}`, deny, deny},
		{"cat", `{"file_path":"~/.fwlog.txt"}`, allow, allow},
		{"put", `{"file_path":"` + h.dir + `/policy.toml","content":""}`, deny, deny},
		{"sed", `{"file_path":"a.go","old_string":"a","new_string":"b"}`, allow, allow},
		{"get", `{"url":"https://blog.example/"}`, allow, ask},
		{"find", `{"query":"go"}`, allow, allow},
	} {
		h.want(h.start(answering(false)), c.clean, c.tool, c.input)
		s := h.start(answering(false))
		_, err := s.Outside(t.Context(), "a mail", "")
		h.must(err)
		h.want(s, c.untrusted, c.tool, c.input)
	}
}

func TestWhatAToolReadsTaintsUnlessThePolicyTrustsIt(t *testing.T) {
	h := newHost(t)
	s := h.start(answering(false))
	h.want(s, events.Allow, harmless, "")
	h.want(s, events.Allow, "sh", `{"command":"git push"}`)
	h.want(s, events.Allow, reads, "")
	fwtest.Contains(t, h.want(s, events.Ask, sends, ""), reads, "The answer was no.")

	h.must(os.WriteFile(filepath.Join(h.dir, "policy.toml"), []byte("[mcp]\ntrust = ['generic."+reads+"']\n"), 0o600))
	s = h.start(answering(false))
	h.want(s, events.Allow, reads, "")
	h.want(s, events.Allow, sends, "")
}

func TestOnlyAYesInTimeIsAYes(t *testing.T) {
	h := newHost(t)
	type callback = func(context.Context, guard.Question) (bool, error)
	for want, ask := range map[string]callback{
		"was no":   answering(false).Ask,
		"EOF":      func(context.Context, guard.Question) (bool, error) { return true, io.EOF },
		"panicked": func(context.Context, guard.Question) (bool, error) { panic("oops") },
		"did not return": func(context.Context, guard.Question) (bool, error) {
			runtime.Goexit()
			return true, nil
		},
	} {
		fwtest.Contains(t, h.want(h.start(guard.Config{Ask: ask}), events.Ask, destroys, ""), want)
	}
	for _, ends := range []func(context.Context) context.Context{
		func(ctx context.Context) context.Context { return ctx },
		func(context.Context) context.Context { return t.Context() }, // it heeds no deadline
	} {
		late := func(ctx context.Context, _ guard.Question) (bool, error) {
			<-ends(ctx).Done()
			return true, nil
		}
		s := h.start(guard.Config{Ask: late, AskTimeout: time.Millisecond})
		if call, err := s.Check(t.Context(), destroys, nil); call != nil || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a late yes gave %v", err)
		}
	}
	fwtest.Contains(t, h.want(h.start(guard.Config{}), events.Hold, destroys, ""), "fwlog queue approve")
	if ran := h.logged(events.TypeResult); len(ran) > 0 {
		t.Errorf("the log says that %d calls ran", len(ran))
	}
}

func TestAYesCoversTheNextSendAndNotTheNextLoss(t *testing.T) {
	h := newHost(t)
	var asked []string
	s := h.start(guard.Config{Ask: func(_ context.Context, q guard.Question) (bool, error) {
		asked = append(asked, q.Tool+string(q.Input))
		return true, nil
	}})
	h.want(s, events.Allow, reads, "")
	for _, tool := range []string{sends, destroys} {
		h.want(s, events.Allow, tool, `{"id":1}`)
		h.want(s, events.Allow, tool, `{"id":2}`)
	}
	if got, want := strings.Join(asked, " "), sends+`{"id":1} `+destroys+`{"id":1} `+destroys+`{"id":2}`; got != want {
		t.Errorf("asked about %s, want %s", got, want)
	}
}

func TestACallThatCannotBeReadIsRefusedAndRecorded(t *testing.T) {
	h := newHost(t)
	s := h.start(answering(true))
	calls := [][3]string{
		{"sh", `{"cmd":"ls"}`, `has no "command"`},
		{"typo", `{}`, `unknown kind "read"`},
		{"", `{}`, "no tool_name"},
		{reads, `[1]`, "not a JSON object"},
		{reads, `{"a":`, "not a JSON object"},
		{reads, `{},"tool_kind":"harmless"`, "not a JSON object"},
		{"sh", `{"command":"ls","command":"rm -rf ~"}`, "not a JSON object"},
	}
	for _, c := range calls {
		if call, err := s.Check(t.Context(), c[0], []byte(c[1])); call != nil || !strings.Contains(fmt.Sprint(err), c[2]) {
			t.Errorf("%s %s gave %v", c[0], c[1], err)
		}
	}
	if got := len(h.logged(events.TypeMalformed)); got != len(calls) {
		t.Errorf("%d of %d attempts are in the log", got, len(calls))
	}
}

func TestTextThatFwlogHasNotReadTaints(t *testing.T) {
	h := newHost(t)
	s := h.start(answering(false))
	if text, err := s.Outside(t.Context(), "a dump", strings.Repeat("a", wire.MaxPayload)); text != "" || !strings.Contains(fmt.Sprint(err), "32 MiB") {
		t.Errorf("too much text gave %v", err)
	}
	h.want(s, events.Ask, sends, "")

	s = h.start(answering(false))
	call, err := s.Check(t.Context(), harmless, nil)
	h.must(err)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if text, err := call.Report(ended, "caf\xe9", false); text != "" || !errors.Is(err, context.Canceled) {
		t.Errorf("a report that was called off gave %q, %v", text, err)
	}
	h.want(s, events.Ask, sends, "")
}

func TestASessionOutlastsItsGuard(t *testing.T) {
	h := newHost(t)
	s := h.start(answering(false))
	h.want(s, events.Allow, reads, "")
	h.must(s.End(t.Context()))
	h.must(h.Close())
	if call, err := s.Check(t.Context(), harmless, nil); call != nil || err == nil {
		t.Error("a closed guard let a call through")
	}
	h.open()
	config := answering(false)
	config.ID = s.ID()
	h.want(h.start(config), events.Ask, sends, "")
}

func TestTwoGuardsShareAFolder(t *testing.T) {
	first := newHost(t)
	second := *first
	second.open()
	s := second.start(guard.Config{})
	var calls sync.WaitGroup
	for i := range 16 {
		calls.Go(func() {
			if _, err := s.Check(t.Context(), harmless, fmt.Appendf(nil, `{"n":%d}`, i)); err != nil {
				t.Error(err)
			}
		})
		if i == 8 {
			first.must(first.Close()) // the second takes the log over
		}
	}
	calls.Wait()
	if got := len(second.logged(events.TypeDecision)); got != 16 {
		t.Errorf("%d of 16 calls are in the log", got)
	}
}

func TestWithoutALogNothingStarts(t *testing.T) {
	h := newHost(t)
	for _, dir := range []string{"", filepath.Join(h.dir, "head")} {
		if _, err := guard.Open(dir); err == nil {
			t.Errorf("opened %q", dir)
		}
	}
	g, err := guard.Connect(t.TempDir())
	h.must(err)
	if _, err := g.Start(t.Context(), guard.Config{}); !strings.Contains(fmt.Sprint(err), "install fwlog") {
		t.Errorf("with no fwlog on PATH, got %v", err)
	}
}
