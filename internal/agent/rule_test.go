package agent

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/test/booktest"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

// Whatever an agent sends becomes events that fit one commit, and a call that
// could not be read is never let through.
func FuzzRule(f *testing.F) {
	captures, err := filepath.Glob("testdata/*/*.json")
	if err != nil || len(captures) == 0 {
		f.Fatalf("found the captures %v, %v", captures, err)
	}
	for _, path := range captures {
		payload, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(payload)
	}
	f.Add([]byte(`{"hook_event_name":"PreToolUse","session_id":"s","tool_name":"a","tool_kind":"destroys","tool_input":{"sql":"x"}}`))
	f.Add([]byte(`{"hook_event_name":"OutsideContent","session_id":"s","source":"a page","content":["<p hidden>a</p>"]}`))
	home := f.TempDir()
	f.Fuzz(func(t *testing.T, payload []byte) {
		for _, name := range append(Names(), Generic) {
			in, invalid := Parse(name, payload, Caller{Dir: home})
			in.Time, in.Home, in.Invalid = time.Now(), home, invalid
			log := booktest.New(&projections.State{Size: 1})
			ruling, err := judge.New(log, judge.Config{}).Rule(in.Input)
			if err != nil || len(log.Drafts) == 0 || !ledger.Fits(log.Drafts) {
				t.Fatalf("%s: got %d events, %v", name, len(log.Drafts), err)
			}
			if in.Invalid != nil && in.Kind == judge.BeforeTool && ruling.Answer.Verdict != events.Deny {
				t.Errorf("%s: an unreadable call got %+v", name, ruling.Answer)
			}
		}
	})
}
