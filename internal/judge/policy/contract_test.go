package policy

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestAContractsFaultsNameLineAndKey(t *testing.T) {
	t.Parallel()
	const head = "objective = \"x\"\n"
	for text, want := range map[string]string{
		"":                                 "line 1: objective: say what the task is",
		head + "scpoe = []":                `line 2: scpoe: unknown key; did you mean "scope"?`,
		head + "mode = enforce":            "line 2: mode: ",
		head + `mode = "enforced"`:         `line 2: mode: unknown value "enforced"; did you mean "enforce"?`,
		head + "scope = []":                "line 2: scope: the list is empty",
		head + "scope = [\n'a',\n'!b']":    "line 4: scope: \"!b\": a scope has no exceptions",
		head + `scope = 'src\app'`:         `separate folders with "/"`,
		head + `scope = "src, docs"`:       "its own quotes",
		head + `forbid = ["publsh"]`:       `line 2: forbid: "publsh": did you mean "publish"?`,
		head + `ask = "push, deploy"`:      "its own quotes",
		head + `ask = "tool:"`:             "a name must follow",
		head + "[evidence]\nname = 'a'":    "line 2: evidence: begin each piece of evidence with [[evidence]]",
		head + "[[evidence]]\ncommand='a'": "line 2: evidence: evidence needs a name",
		head + "[[evidence]]\nname='a'\n[[evidence]]\nname='A'":       `line 4: evidence: the name "A" is taken`,
		head + "[[evidence]]\nname='a'\nmode='enforce'":               `line 4: evidence.mode: "mode" belongs at the top`,
		head + "[[evidence]]\nname='a'\ncmd='b'":                      "line 4: evidence.cmd: unknown key",
		head + "[[evidence]]\nname='a'\ncommand='b || true'":          "line 4: evidence.command: a failure of \"b\" could pass",
		head + "[[evidence]]\nname='a'\ncommand='b'\ngrade='person'":  "either a command or a grade",
		head + "must = 'use ghp_" + strings.Repeat("aB3dE5", 6) + "'": "line 2: this line holds a secret",
	} {
		if faults := ContractFaults(text); len(faults) != 1 || !strings.Contains(faults[0].Error(), want) {
			t.Errorf("%q: got %v, want %q", text, faults, want)
		}
	}
}

func TestTheContractsThatAreShownParse(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/tasks.md")
	example := regexp.MustCompile("(?s)```toml\n(.*?)```").FindSubmatch(page)
	if example == nil {
		t.Fatalf("no example (%v)", err)
	}
	everyKey := regexp.MustCompile(`(?m)^# (\[\[|\w+ = )`).ReplaceAllString(ContractTemplate, "$1")
	for text, evidence := range map[string]int{ContractTemplate: 0, everyKey: 3, string(example[1]): 1} {
		if c, err := ParseContract(text); err != nil || len(c.Evidence) != evidence {
			t.Errorf("got %+v, %v from:\n%s", c, err, text)
		}
	}
}

func FuzzContract(f *testing.F) {
	f.Add(ContractTemplate)
	f.Add("objective='x'\nscope=['a/**']\nask=['tool:*']\nevidence=[{name='t',command='cd a && make'},{name='u',grade='person'}]")
	f.Fuzz(func(t *testing.T, text string) {
		for _, fault := range ContractFaults(text) {
			if fault.Line < 1 || fault.Line > strings.Count(text, "\n")+1 {
				t.Errorf("%v is on no line", fault)
			}
		}
	})
}
