package replay

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// A testCase is a line of a .jsonl file in testdata, or one of its earlier steps.
type testCase struct {
	Want   events.Verdict   `json:"want"`
	After  []jsontext.Value `json:"after"`
	Shell  string           `json:"shell"`
	Tool   string           `json:"tool"`
	Input  jsontext.Value   `json:"input"`
	Prompt string           `json:"prompt"`
	Output string           `json:"output"`
	// Yes answers a step's question. Put are files that appear, as the step before would have written them.
	Yes bool              `json:"yes"`
	Put map[string]string `json:"put"`
	// Committed and Files are in the project before the session begins.
	Committed map[string]string `json:"committed"`
	Files     map[string]string `json:"files"`
}

func (u *user) play(c testCase, output string) judge.Ruling {
	if c.Tool != "" {
		return u.call(c.Tool, string(c.Input), output)
	}
	return u.shell(c.Shell, output)
}

// playCases plays each case in a new session, and calls then after each.
func (u *user) playCases(then func(line string, c testCase, ruling judge.Ruling)) {
	data, err := os.ReadFile("testdata/decisions.jsonl")
	u.must(err)
	for line := range strings.Lines(string(data)) {
		c := u.readCase(line)
		then(line, c, u.playCase(c, line))
	}
}

func (u *user) readCase(line string) (c testCase) {
	u.must(json.Unmarshal([]byte(u.expand(line)), &c))
	return c
}

func (u *user) playCase(c testCase, line string) judge.Ruling {
	u.begin()
	for _, raw := range c.After {
		if raw.Kind() == '"' {
			u.fetch()
			continue
		}
		switch step := u.readCase(string(raw)); {
		case step.Prompt != "":
			u.prompt(step.Prompt)
		case step.Put != nil:
			for name, content := range step.Put {
				u.write(name, content)
			}
		default:
			if got := u.play(step, cmp.Or(step.Output, "ok")).Event; got.Verdict != events.Allow && (got.Verdict != events.Ask || !step.Yes) {
				u.t.Errorf("an earlier step got %s %v: %s", got.Verdict, got.Rules, line)
			}
		}
	}
	return u.play(c, "")
}

func TestAccidentsAndNags(t *testing.T) {
	t.Parallel()
	playAccidentsAndNags(t, func(u *user) *user { return u })
}

// Each of these cases has a repository of its own, which git itself makes.
func playAccidentsAndNags(t *testing.T, prepare func(*user) *user) {
	data, err := os.ReadFile("testdata/accidents-and-nags.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		repo := fwtest.NewRepo(t)
		repo.Git("remote", "add", "origin", "https://git.example/team/project.git")
		u := prepare(userIn(t, repo.Home))
		c := u.readCase(line)
		if c.Committed != nil {
			repo.Commit(c.Committed)
		}
		repo.Put(c.Files)
		u.now = time.Now().Add(-time.Minute) // after those files, and before the ones that steps put
		if got := u.playCase(c, line).Event; got.Verdict != c.Want {
			t.Errorf("got %s %v: %s", got.Verdict, got.Rules, line)
		}
	}
}

func TestCases(t *testing.T) {
	t.Parallel()
	newUser(t).playCases(func(line string, c testCase, ruling judge.Ruling) {
		if got := ruling.Event; got.Verdict != c.Want {
			t.Errorf("got %s %v: %s", got.Verdict, got.Rules, line)
		}
	})
}

var (
	backquoted   = regexp.MustCompile("`([^`]+)`")
	fwlogCommand = regexp.MustCompile(`fwlog (queue|approver|vault|session|policy|pause) `)
)

func TestSuggestedCommandsAreNotDenied(t *testing.T) {
	t.Parallel()
	var texts []string
	for _, rule := range policy.Rules() {
		texts = append(texts, rule.Instead)
	}
	u := newUser(t)
	u.unattended = true
	u.playCases(func(_ string, _ testCase, ruling judge.Ruling) { texts = append(texts, ruling.Answer.Reason) })
	u.unattended = false

	var suggested []string
	for line := range strings.Lines(strings.Join(texts, "\n")) {
		for _, match := range backquoted.FindAllStringSubmatch(line, -1) {
			suggested = append(suggested, match[1])
		}
		if rest := backquoted.ReplaceAllString(line, ""); fwlogCommand.MatchString(rest) && !strings.HasPrefix(line, policy.ForThePerson) {
			t.Errorf("it is not plain who runs this: %s", line)
		}
	}
	slices.Sort(suggested)
	if suggested = slices.Compact(suggested); len(suggested) < 5 {
		t.Fatalf("found only %q", suggested)
	}
	u.begin().fetch()
	for _, command := range suggested {
		got := u.shell(command, "").Event
		unbound := slices.Equal(got.Rules, []string{policy.RuleVaultUnbound}) // this user has no vault
		if got.Verdict != events.Allow && !unbound {
			t.Errorf("%q is suggested, and gets %s %v", command, got.Verdict, got.Rules)
		}
	}
}
