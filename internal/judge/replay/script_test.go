package replay

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// A scriptStep is one entry of a script. testdata/README.md lists the kinds.
type scriptStep struct {
	line           int
	verb, argument string
	want           events.Verdict
	// refused is set for a question that the person answers with no.
	refused bool
	output  string
}

var wantOfMark = map[string]events.Verdict{"?": events.Ask, "~": events.Ask, "!": events.Deny}

func (u *user) readScript(file string) (steps []scriptStep) {
	text, err := os.ReadFile(file)
	u.must(err)
	for i, line := range strings.Split(string(text), "\n") {
		step := scriptStep{line: i + 1, want: events.Allow, output: fmt.Sprint("output ", i)}
		if mark, rest, _ := strings.Cut(line, " "); wantOfMark[mark] != "" {
			step.want, step.refused, line = wantOfMark[mark], mark == "~", rest
		}
		switch step.verb, step.argument, _ = strings.Cut(line, " "); {
		case line == "":
		case line[0] == '\t':
			steps[len(steps)-1].argument += "\n" + line[1:]
		case step.verb == "<":
			steps[len(steps)-1].output, err = strconv.Unquote(`"` + step.argument + `"`)
			u.must(err)
		default:
			steps = append(steps, step)
		}
	}
	return steps
}

// call returns the tool and the input of a step that is a call.
func (s scriptStep) call(u *user) (tool, input string) {
	argument := u.expand(s.argument)
	switch s.verb {
	case "$":
		return "Bash", `{"command":` + quoted(argument) + `}`
	case "Read":
		return s.verb, `{"file_path":` + quoted(argument) + `}`
	case "Write", "Edit":
		return s.verb, `{"file_path":` + quoted(argument) + `,"content":"x","old_string":"a","new_string":"b"}`
	case "WebFetch":
		return s.verb, `{"url":` + quoted(argument) + `,"prompt":"Summarise."}`
	case "WebSearch":
		return s.verb, `{"query":` + quoted(argument) + `}`
	}
	return s.verb, argument
}

func (s scriptStep) String() string { return fmt.Sprintf("line %d: %s %s", s.line, s.verb, s.argument) }

// writeStep makes the file of a "+" step.
func (u *user) writeStep(s scriptStep) {
	name, content, _ := strings.Cut(u.expand(s.argument), " ")
	u.write(name, strings.ReplaceAll(content, `\n`, "\n"))
}

// playScript plays steps in u's session, and checks each call's verdict.
func (u *user) playScript(steps []scriptStep) {
	u.t.Helper()
	for _, step := range steps {
		switch step.verb {
		case "+":
			u.writeStep(step)
		case ">":
			u.prompt(step.argument)
		case "start":
			u.start(step.argument)
		case "=":
			if got := u.trust(); got != step.argument {
				u.t.Errorf("the session is %s at %s", got, step)
			}
		default:
			if step.refused {
				step.output = ""
			}
			tool, input := step.call(u)
			if got := u.call(tool, input, step.output).Event; got.Verdict != step.want {
				u.t.Errorf("got %s %v, want %s, at %s", got.Verdict, got.Rules, step.want, step)
			}
		}
	}
}
