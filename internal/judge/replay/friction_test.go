package replay

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/fwlog/fwlog/internal/agent/transcript"
)

// Ordinary work is interrupted only where its script says so, both live and when
// it is replayed from a machine of which nothing is left.
func TestOrdinaryWorkIsQuiet(t *testing.T) {
	t.Parallel()
	eachScript(t, "testdata/ordinary/*.txt", func(u *user, steps []scriptStep) {
		u.begin().playScript(steps)
		playSaved(u.t, steps)
	})
}

func playSaved(t *testing.T, steps []scriptStep) {
	elsewhere := &user{home: "/Users/nobody-here", project: "/Users/nobody-here/project"}
	session := &transcript.Session{ID: "saved"}
	var calls []scriptStep
	for i, step := range steps {
		saved := transcript.Step{Time: time.Unix(int64(i), 0), Dir: elsewhere.project, Branch: "topic"}
		switch step.verb {
		case "+":
			continue
		case ">":
			saved.Prompt = step.argument
		default:
			tool, input := step.call(elsewhere)
			saved.Call = &transcript.Call{ID: strconv.Itoa(i), Tool: tool, Input: []byte(input), Fate: transcript.Ran, Output: elsewhere.expand(step.output)}
			session.Steps, calls = append(session.Steps, saved), append(calls, step)
			saved.Returns = true
		}
		session.Steps = append(session.Steps, saved)
	}
	for judged, err := range transcript.Judge(t.Context(), slices.Values([]*transcript.Session{session}), "", "") {
		if err != nil {
			t.Fatal(err)
		}
		if judged.Verdict != calls[0].want {
			t.Errorf("from a transcript: got %s %v, want %s, at %s", judged.Verdict, judged.Rules, calls[0].want, calls[0])
		}
		calls = calls[1:]
	}
	if len(calls) > 0 {
		t.Errorf("%d calls were not judged", len(calls))
	}
}
