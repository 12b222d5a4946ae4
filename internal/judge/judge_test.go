package judge

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/log/book"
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
	in.Kind, in.Session = BeforeTool, "one"
	in.Call = effect.Call{Kind: effect.Shell, Tool: "Bash", Dir: in.Home, Command: command.String()}
	got := New(book.New(&projections.State{Size: 1}), Config{}).observe(in).facts.Effects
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
