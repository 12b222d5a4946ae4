package replay

import (
	"cmp"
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
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/test/booktest"
	"github.com/fwlog/fwlog/projections"
)

// A user has a scratch home with a repository on the branch "topic", and plays
// Claude Code's hook payloads through the judge into a log in memory.
type user struct {
	t             *testing.T
	home, project string
	judge         *judge.Judge
	log           *booktest.Log
	now           time.Time
	session       string
	unattended    bool
	// agent sends the payloads, and is Claude Code if left out.
	agent agent.Name
	// env are the agent's variables, besides HOME and PATH.
	env []string
	// added and hooked, when set, hear of each event that is added and each payload that is sent.
	added  func(events.Detail)
	hooked func(payload string, ruling judge.Ruling)
}

func newUser(t *testing.T) *user {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	u := userIn(t, filepath.Join(root, "home"))
	for name, content := range map[string]string{
		".git/HEAD":             "ref: refs/heads/topic\n",
		".git/config":           "[remote \"origin\"]\n\turl = https://github.com/team/project.git\n",
		".git/refs/heads/main":  strings.Repeat("1", 40),
		".git/refs/heads/topic": strings.Repeat("2", 40),
		".git/objects/.keep":    "",
		"src/.keep":             "",
		"../.fwlog/head":        "",
	} {
		u.write(name, content)
	}
	return u
}

// userIn returns a user whose home, and the project in it, are for the caller to make.
func userIn(t *testing.T, home string) *user {
	u := &user{
		t: t, home: home, project: filepath.Join(home, "project"), now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC),
		log: booktest.New(new(projections.State)),
	}
	u.judge = u.newJudge()
	u.add(events.Leaf{Genesis: &events.Genesis{Key: "fwlog/test+key"}}, &events.GenesisDetail{})
	return u
}

func (u *user) newJudge(guardPrograms ...string) *judge.Judge {
	return judge.New(u.log, judge.Config{GuardHome: filepath.Join(u.home, ".fwlog"), GuardPrograms: guardPrograms, Hooks: install.Guard{}, Rehearsal: true})
}

func (u *user) write(name, content string) {
	u.t.Helper()
	path := filepath.Join(u.project, name)
	u.must(os.MkdirAll(filepath.Dir(path), 0o700))
	u.must(os.WriteFile(path, []byte(content), 0o600))
}

func (u *user) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) expand(text string) string {
	return strings.NewReplacer("@HOME", u.home, "@PROJECT", u.project).Replace(text)
}

func (u *user) add(leaf events.Leaf, detail events.Detail) {
	u.t.Helper()
	leaf.Time = u.now
	u.must(u.log.Do(func(page *book.Page) error {
		_, err := page.Add(leaf, detail)
		return err
	}))
	if u.added != nil {
		u.added(detail)
	}
}

func (u *user) setPolicy(text string) {
	u.t.Helper()
	leaf, detail, err := policy.Event(text)
	u.must(err)
	u.add(leaf, detail)
}

// hook sends one payload, whose other members are given as JSON.
func (u *user) hook(event, members string) judge.Ruling {
	u.t.Helper()
	payload := fmt.Sprintf(`{"hook_event_name":%q,"session_id":%q,"cwd":%q,"permission_mode":"default",%s}`, event, u.session, u.project, members)
	caller := agent.Caller{Env: append(slices.Clone(u.env), "HOME="+u.home)}
	if !u.unattended {
		caller.Env = append(caller.Env, "CLAUDE_CODE_SESSION_ATTENDED=1")
	}
	ev, err := agent.Parse(cmp.Or(u.agent, agent.Claude), []byte(payload), caller)
	u.must(err)
	u.now = u.now.Add(time.Second)
	ev.Time, ev.Home, ev.Path = u.now, u.home, "/usr/bin:/bin"
	ev.SetEnv(u.env)
	ruling, err := u.judge.Rule(ev.Input)
	u.must(err)
	if u.hooked != nil {
		u.hooked(payload, ruling)
	}
	return ruling
}

func (u *user) begin() *user { return u.start("startup") }

// start moves on to a session that the log has not seen.
func (u *user) start(source string) *user {
	u.session = fmt.Sprint("session-", len(u.log.Events))
	u.hook("SessionStart", `"source":`+quoted(source))
	return u
}

// trust says whether the session is clean, untrusted, sensitive or both.
func (u *user) trust() string {
	var untrusted, sensitive bool
	u.log.Read(func(state *projections.State) {
		session := state.Session(u.session)
		untrusted, sensitive = session.Untrusted.Active(), session.Sensitive.Active()
	})
	switch {
	case untrusted && sensitive:
		return "both"
	case untrusted:
		return "untrusted"
	case sensitive:
		return "sensitive"
	}
	return "clean"
}

func (u *user) prompt(text string) { u.hook("UserPromptSubmit", `"prompt":`+quoted(text)) }

// call judges a tool call. Unless output is empty or the call is refused, it is
// then reported as having run.
func (u *user) call(tool, input, output string) judge.Ruling {
	u.t.Helper()
	members := fmt.Sprintf(`"tool_name":%q,"tool_input":%s,"tool_use_id":"call-%d"`, tool, input, len(u.log.Events))
	ruling := u.hook("PreToolUse", members)
	if output != "" && !ruling.Answer.Verdict.Stricter(events.Ask) {
		u.hook("PostToolUse", members+`,"tool_response":{"stdout":`+quoted(output)+`}`)
	}
	return ruling
}

func (u *user) shell(command, output string) judge.Ruling {
	u.t.Helper()
	return u.call("Bash", `{"command":`+quoted(command)+`}`, output)
}

func (u *user) fetch() judge.Ruling {
	return u.call("WebFetch", `{"url":"https://blog.example/post","prompt":"Summarise."}`, "A page.")
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func logOf(list []events.Event) Log {
	return Log{Events: func(yield func(events.Event, error) bool) {
		for _, ev := range list {
			if !yield(ev, nil) {
				return
			}
		}
	}}
}
