package judge

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

func TestArgumentsLeaveOutContent(t *testing.T) {
	for input, want := range map[string]string{
		`{"path":"a","content":"secret"}`:         `{"path":"a","content":"[6 bytes]"}`,
		`{"edits":[{"newText":"abc","line":3}]}`:  `{"edits":[{"newText":"[3 bytes]","line":3}]}`,
		`{"text":["a","bc"],"name":"content"}`:    `{"text":["[1 bytes]","[2 bytes]"],"name":"content"}`,
		`{"body":{"summary":"abc"},"title":"hi"}`: `{"body":{"summary":"[3 bytes]"},"title":"hi"}`,
	} {
		if got := arguments([]byte(input)); got != want {
			t.Errorf("%s: got %s, want %s", input, got, want)
		}
	}
}

func TestTooManyEffectsNeverReachTheRules(t *testing.T) {
	var command strings.Builder
	for i := range maxEffects + 1 {
		fmt.Fprintf(&command, "p%d; ", i)
	}
	in := Input{Time: time.Now(), Home: t.TempDir()}
	in.Kind, in.Session = agent.BeforeTool, "one"
	in.Call = effect.Call{Kind: effect.Shell, Tool: "Bash", Dir: in.Home, Command: command.String()}
	got := new(Judge).Observe(NewBook(&projections.State{Size: 1}), in).facts.Effects
	if len(got) != 1 || got[0].Kind != events.EffectOversize {
		t.Errorf("got %d effects, want one that is oversize", len(got))
	}
}

func TestTheBoundOnEffectsRefusesNothingThatFits(t *testing.T) {
	shortest := events.Effect{Kind: events.EffectRun, By: "a", Args: []string{"a"}}
	encoded, err := json.Marshal(slices.Repeat([]events.Effect{shortest}, maxEffects))
	if err != nil || len(encoded) <= events.MaxPart {
		t.Errorf("%d effects take %d bytes, %v", maxEffects, len(encoded), err)
	}
}

// Whatever an agent sends becomes events that fit one commit, and a call that
// could not be read is never let through.
func FuzzHandle(f *testing.F) {
	captures, err := filepath.Glob("../agent/testdata/*/*.json")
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
	home := f.TempDir()
	f.Fuzz(func(t *testing.T, payload []byte) {
		for _, name := range []agent.Name{agent.Claude, agent.Codex, agent.Gemini, agent.Cursor} {
			in := Input{Time: time.Now(), Home: home}
			in.Event, in.Invalid = agent.Parse(name, payload, agent.Caller{Dir: home})
			ruling, drafts, err := new(Judge).Handle(NewBook(&projections.State{Size: 1}), in)
			if err != nil || len(drafts) == 0 || !ledger.Fits(drafts) {
				t.Fatalf("%s: got %d events, %v", name, len(drafts), err)
			}
			if in.Invalid != nil && in.Kind == agent.BeforeTool && ruling.Answer.Verdict != events.Deny {
				t.Errorf("%s: an unreadable call got %+v", name, ruling.Answer)
			}
		}
	})
}
