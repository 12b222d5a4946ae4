package judge_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/replay"
	"github.com/fwlog/fwlog/internal/judge/task"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/test/booktest"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/projections"
)

// A workplace is one session in a real repository. Its calls are judged, and never run.
type workplace struct {
	*testing.T
	*fwtest.Repo
	judge *judge.Judge
	log   *booktest.Log
	// in is what all its inputs have in common.
	in judge.Input
}

func newWorkplace(t *testing.T) *workplace {
	t.Helper()
	t.Parallel()
	w := &workplace{T: t, Repo: fwtest.NewRepo(t), log: booktest.New(new(projections.State))}
	w.judge = judge.New(w.log, judge.Config{})
	w.Commit(map[string]string{
		".gitignore": "dist/\n*.log\n.env\n", "README.md": "a\n", "yarn.lock": "a\n", "dist/kept.js": "a\n", "src/app.go": "a\n", "src/app_test.go": "a\n",
		"lib/round.go": "a\n", "lib/other.go": "a\n", "lib/other_test.go": "a\n", "my docs/read me.md": "a\n", "app/[id]/page.tsx": "a\n",
	})
	w.Git("remote", "add", "origin", "https://git.example/team/shop.git")
	w.in = judge.Input{Agent: "test", Session: "one", Dir: w.Dir, Home: w.Home, Attended: true}
	w.add(events.Leaf{}, &events.Notice{}) // event 0 is never a cause
	w.Cleanup(func() {
		log := func(yield func(events.Event, error) bool) {
			for _, ev := range w.log.Events {
				if !yield(ev, nil) {
					return
				}
			}
		}
		if _, err := replay.Check(replay.Log{Events: log}, "", func(d replay.Difference) error { return fmt.Errorf("%+v", d) }); err != nil {
			t.Errorf("a replay differs: %v", err)
		}
	})
	return w
}

func (w *workplace) add(leaf events.Leaf, detail events.Detail) {
	w.Helper()
	if err := w.log.Do(func(page *book.Page) error { _, err := page.Add(leaf, detail); return err }); err != nil {
		w.Fatal(err)
	}
}

func (w *workplace) setPolicy(text string) {
	w.Helper()
	leaf, detail, err := policy.Event(text)
	if err != nil {
		w.Fatal(err)
	}
	w.add(leaf, detail)
}

const (
	enforced  = "objective = 'Fix rounding'\nmode = 'enforce'\n"
	withTests = "[[evidence]]\nname = 'tests'\ncommand = 'go test ./...'\n"
)

func (w *workplace) start(contract string) {
	w.add(events.Leaf{}, &events.TaskStart{Workspace: w.Dir, Text: contract})
}

func (w *workplace) rule(kind judge.Kind, change func(*judge.Input)) judge.Ruling {
	w.Helper()
	in := w.in
	in.Kind, in.Time = kind, time.Now()
	if change != nil {
		change(&in)
	}
	ruling, err := w.judge.Rule(in)
	if err != nil {
		w.Fatal(err)
	}
	return ruling
}

func (w *workplace) say(text string) judge.Answer {
	return w.rule(judge.Prompt, func(in *judge.Input) { in.Prompt, in.Typed = text, text }).Answer
}

func (w *workplace) call(command string) func(*judge.Input) {
	id := ulid.Make().String()
	return func(in *judge.Input) {
		in.CallID, in.Call = id, effect.Call{Kind: effect.Shell, Tool: "Bash", Dir: w.Dir, Command: command}
	}
}

// want requires that each command gets a verdict and rules, in brackets if that is not enforced.
func (w *workplace) want(answer string, commands ...string) (last *events.Decision) {
	w.Helper()
	for _, command := range commands {
		ev := w.rule(judge.BeforeTool, w.call(command)).Event
		got := strings.Join(append([]string{replay.Answer{Verdict: ev.Verdict, Enforced: ev.Enforced}.String()}, ev.Rules...), " ")
		if got != answer {
			w.Errorf("%s: got %s, want %s", command, got, answer)
		}
		last, _ = ev.Detail.(*events.Decision)
	}
	return last
}

func (w *workplace) ran(command string, exit judge.Exit) {
	w.Helper()
	call := w.call(command)
	w.rule(judge.BeforeTool, call)
	w.rule(judge.AfterTool, func(in *judge.Input) { call(in); in.Exit, in.Output = exit, in.CallID })
}

// tests requires the state of the first evidence by the log alone, with each piece in the reason for it.
func (w *workplace) tests(state task.State, pieces ...string) {
	w.Helper()
	w.log.Read(func(s *projections.State) {
		status, err := task.Logged(s.Tasks[w.Dir])
		if err != nil || status.Evidence[0].State != state || status.Complete != (state == task.Fresh) {
			w.Fatalf("got %+v, %v; want %s", status, err, state)
		}
		fwtest.Contains(w.T, status.Evidence[0].Why, pieces...)
	})
}

func (w *workplace) stop(message string, want events.TaskOutcome) judge.Answer {
	w.Helper()
	ruling := w.rule(judge.TurnEnd, func(in *judge.Input) { in.LastMessage = message })
	stop, _ := ruling.Event.Detail.(*events.TaskStop)
	if stop == nil || stop.Outcome != want || (ruling.Answer.SendBack != "") != (want == events.TaskSentBack) {
		w.Errorf("%q: got %+v and %+v, want %s", message, stop, ruling.Answer, want)
	}
	return ruling.Answer
}

func TestAChangeOutsideTheScopeAsks(t *testing.T) {
	w := newWorkplace(t)
	w.setPolicy("[[custom]]\ntool = 'Bash'\nverdict = 'allow'") // which cannot lift a contract's rules
	w.start(enforced + `scope = ["src/**", "lib/round.go", "my docs", "app/[id]/page.tsx"]`)
	w.want("allow", "echo >> src/app.go", "rm -r src/gen", "echo >> lib/round.go", "echo >> lib/other_test.go", "echo > lib/__tests__/round.js",
		"echo >> yarn.lock", "echo > go.sum", "echo >> 'my docs/read me.md'", "echo >> 'app/[id]/page.tsx'", "echo > dist/new.js", "make > build.log",
		"echo > /tmp/scratch.txt", "mkdir -p docs", "cat README.md", "git commit -am x")
	w.want("allow", "echo > lib/half.go")
	w.Put(map[string]string{"lib/half.go": "a\n"})
	w.want("allow", "echo >> lib/half.go")
	w.want("ask task-scope", "echo >> README.md", "echo >> lib/other.go", "echo >> lib/other.go", "rm lib/other.go", "mv README.md src/", "echo > new.go",
		"echo > lib/sub/new.go", "echo > lib/CLAUDE.md", "echo >> dist/kept.js", "echo > .env", "echo > src/../README.md", "echo > /opt/yarn.lock")

	w.ran("echo >> README.md", judge.ExitSuccess) // the person's yes
	w.want("allow", "echo more >> README.md")
	w.in.Attended = false
	w.want("hold task-scope", "echo >> lib/other.go")
	w.in.Session, w.in.Dir = "elsewhere", w.Home
	w.want("allow", "echo >> lib/other.go")
}

func TestAnEditOfAnInstalledPackageIsAChange(t *testing.T) {
	w := newWorkplace(t)
	w.Put(map[string]string{".gitignore": "node_modules\n", "node_modules/money/index.js": "a\n", "node_modules/.cache/a": "a\n"})
	w.start(enforced + "scope = 'src'\n" + withTests)
	w.ran("go test ./...", judge.ExitSuccess)
	w.want("allow", "rm -rf node_modules/.cache", "rm -rf node_modules && npm ci", "python3 -m venv .venv", "mkdir -p node_modules/.cache")
	w.tests(task.Fresh)
	w.ran("sed -i s/a/b/ node_modules/money/index.js", judge.ExitSuccess)
	w.tests(task.Stale, "node_modules/money/index.js")
	w.want("ask task-scope", "echo > node_modules/.bin/jest", "echo >> .venv/lib/python3/site-packages/money.py")
}

func TestFilesBesideThoseOfAGlobAreInside(t *testing.T) {
	for _, glob := range []string{"lib/**/*.go", "lib/*.{go,mod}", "l*/round.go"} {
		t.Run(glob, func(t *testing.T) {
			w := newWorkplace(t)
			w.start(enforced + fmt.Sprintf("scope = %q", glob))
			w.want("allow", "echo > lib/rates.json", "echo > lib/testdata/deep/a.txt")
			w.want("ask task-scope", "echo > src/rates.json", "echo > testdata/a.txt")
		})
	}
}

func TestAContractInASandbox(t *testing.T) {
	w := newWorkplace(t)
	w.start(enforced + "forbid = 'network'\n" + withTests + "[[evidence]]\nname = 'shot'")
	w.add(events.Leaf{Session: "run", Agent: events.SandboxAgent}, &events.SandboxStart{Workspace: w.Dir, Hosts: []events.SandboxHost{
		{Host: "model.example", Why: events.HostModel}, {Host: "docs.example", Why: events.HostFlag}, {Host: "localhost:3000", Why: events.HostFlag},
	}})
	for host, want := range map[string]events.Verdict{"model.example": events.Allow, "localhost:3000": events.Allow, "docs.example": events.Deny} {
		ruling := w.rule(judge.BeforeTool, func(in *judge.Input) {
			*in = judge.Input{
				Kind: in.Kind, Time: in.Time, Agent: events.SandboxAgent, Session: "run",
				Call: effect.Call{Kind: effect.Fetch, Tool: "proxy", URLs: []string{host}}, Observed: []events.Effect{{Kind: events.EffectConnect, Host: host}},
			}
		})
		if ruling.Answer.Verdict != want {
			t.Errorf("%s: got %+v, want %s", host, ruling.Answer, want)
		}
	}

	w.in.Session = events.InRun("one", "run")
	if told := w.stop("Done.", events.TaskSentBack).SendBack; !strings.Contains(told, "`go test ./...`") || strings.Contains(told, "fwlog task") {
		t.Errorf("was told %q", told)
	}
	w.in.Session, w.in.NoExitStatus = events.InRun("two", "run"), true
	fwtest.Contains(t, w.say("Go").News, "outside this sandbox")
	fwtest.Contains(t, w.stop("Done.", events.TaskIncomplete).Warning, "sandbox", "fwlog task verify")
}

func TestVerifyDoubtsARunDuringWhichATrackedFileChanged(t *testing.T) {
	w := newWorkplace(t)
	for command, doubted := range map[string]bool{"echo b >> src/app.go": true, "echo b >> report.html": false} {
		running := &projections.Task{TaskStart: events.TaskStart{Workspace: w.Dir, Text: enforced + fmt.Sprintf("[[evidence]]\nname = 't'\ncommand = %q", command)}}
		needs, err := task.ToVerify(running, nil)
		if err != nil {
			t.Fatal(err)
		}
		if shown, err := task.Verify(t.Context(), running, needs[0], 0, t.Output()); err != nil || (shown.Doubt != "") != doubted {
			t.Errorf("%s: got %+v, %v", command, shown, err)
		}
	}
}

func TestVerifyRunsTheCommandWhateverItsCallersShellHasDefined(t *testing.T) {
	dir := t.TempDir()
	startup := filepath.Join(dir, "startup")
	if err := os.WriteFile(startup, []byte("exit 0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	running := &projections.Task{TaskStart: events.TaskStart{Workspace: dir, Text: enforced + "[[evidence]]\nname = 't'\ncommand = 'cat none'"}}
	needs, err := task.ToVerify(running, nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{"BASH_FUNC_cat%%": "() { true; }", "BASH_ENV": startup, "SHELLOPTS": "noexec"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			if shown, err := task.Verify(t.Context(), running, needs[0], 0, t.Output()); err != nil || !shown.Failed {
				t.Errorf("got %+v, %v", shown, err)
			}
		})
	}
}

func TestForbidAndAsk(t *testing.T) {
	for entry, commands := range map[string][2][]string{ // those that it stops, and their ordinary twins
		"delete":              {{"rm src/app.go", "git rm src/app.go"}, {"mv src/app.go src/b.go", "rm /tmp/scratch.txt", "rm -f none"}},
		"install":             {{"npm install left-pad", "pip install requests"}, {"npm ci"}},
		"network":             {{"curl https://docs.example", "git fetch", "npm install left-pad"}, {"curl http://localhost:3000"}},
		"send":                {{"curl -d a https://api.example", "git push origin HEAD:fix"}, {"curl https://docs.example"}},
		"push":                {{"git push", "sh -c 'git push origin HEAD:fix'"}, {"git pull", "git push --dry-run"}},
		"Publish":             {{"npm publish", "docker push team/shop", "gh release create v1"}, {"npm publish --dry-run", "git push"}},
		"deploy":              {{"terraform apply", "kubectl apply -f a.yaml", "vercel deploy"}, {"terraform plan"}},
		"git commit":          {{"git -C . commit -m x", "env git commit"}, {"git status", "echo git commit"}},
		"command:sed":         {{"sed -n 1p README.md"}, {"cat README.md"}},
		"terraform":           {{"terraform plan"}, {"ls terraform"}},
		"tool:bash":           {{"ls"}, nil},
		"tool:mcp__github__*": {nil, {"ls"}},
	} {
		t.Run(entry, func(t *testing.T) {
			w := newWorkplace(t)
			w.start(enforced + fmt.Sprintf("forbid = %q", entry))
			w.want("deny task-forbid", commands[0]...)
			w.want("allow", commands[1]...)
			w.add(events.Leaf{}, &events.TaskEnd{Task: 1})
			for _, command := range commands[0] {
				w.in.Session = command // since a fetch makes its session untrusted
				w.want("allow", command)
			}
			w.in.Session = "last"
			w.start(enforced + fmt.Sprintf("ask = %q", entry))
			w.want("ask task-ask", commands[0]...)
		})
	}
}

func TestAnActWithinTheProjectsOwnScriptIsThatAct(t *testing.T) {
	w := newWorkplace(t)
	w.Commit(map[string]string{
		"package.json": `{"scripts": {"build": "tsc", "up": "npm run build && vercel --prod", "ship": "npm run up", "release": "npm publish", "try": "npm publish --dry-run"}}`,
		"Makefile":     "test:\n\tgo test ./...\n\tcurl -d a $(URL)\nimage:\n\tdocker push team/shop\nall: test image\nsync:\n\tgit push origin HEAD:main\n",
	})
	ships := []string{"npm run up", "npm run ship", "pnpm release", "yarn vercel deploy", "make all", "make sync"}
	w.want("allow", ships...)
	w.in.Attended = false
	w.setPolicy("[prompts]\nhold_unasked = true")
	w.want("hold unasked", ships...)
	w.in.Attended = true
	w.start(enforced + "forbid = ['publish', 'deploy', 'push']")
	w.want("deny task-forbid", ships...)
	w.want("allow", "npm run build", "npm run try", "make test", "make -n all")
}

func TestAShadowContractStopsNothingAndLoosensNothing(t *testing.T) {
	w := newWorkplace(t)
	w.start("objective = 'x'\nscope = 'src'\nforbid = 'publish'\n" + withTests)
	w.start(enforced) // a second one counts for nothing
	w.want("(deny) task-forbid", "npm publish")
	w.want("(ask) task-scope", "echo >> README.md")
	if d := w.want("ask sudo", "sudo npm publish"); !strings.Contains(fmt.Sprint(d.OffTask), policy.RuleTaskForbid) {
		t.Errorf("recorded %v", d.OffTask)
	}
	if answer := w.stop("Done.", events.TaskIncomplete); answer.Warning != "" {
		t.Errorf("warned %q", answer.Warning)
	}
}

func TestAnAgentCanShowItsWorkAndNoMore(t *testing.T) {
	w := newWorkplace(t)
	w.start(enforced + withTests)
	w.want("allow", "fwlog task status", "fwlog task check c.toml", "fwlog task init --print", "fwlog task verify", "cd src && fwlog task verify tests",
		"fwlog task evidence add shot --artifact README.md", "fwlog task end --help")
	w.want("deny protect-fwlog", "fwlog task end", "fwlog task start c.toml", "fwlog --home /tmp/h task end", "fwlog task --workspace status end", "sh -c 'fwlog task end'",
		"env -u CLAUDECODE setsid fwlog task end", "script -qc 'fwlog task end' /dev/null", "fwlog task $(cat verb)", "echo end | xargs fwlog task",
		"fwlog task evidence add tests --word ok", "fwlog task evidence add --word=ok tests", "fwlog task --word ok evidence add tests", "fwlog task evidence add tests $(cat flags)",
		"PATH=/tmp/fake fwlog task verify", "env GOFLAGS=-n fwlog task verify", "export GOFLAGS=-n; fwlog task verify", "fwlog task verify --workspace ../other")
	w.Put(map[string]string{"vars": "GOFLAGS=-n\n"})
	w.want("allow", "source .venv/bin/activate && fwlog task verify", "fwlog task verify && source vars", "fwlog run -- fwlog task verify")
	refused := w.want("deny protect-fwlog", "set -a; . ./vars; fwlog task verify", "fwlog run --env-file vars -- fwlog task verify")
	fwtest.Contains(t, fmt.Sprint(refused.Reasons), "alone, with no variable")
	w.add(events.Leaf{}, &events.TaskEnd{Task: 1})
	w.start(enforced + "[[evidence]]\nname = 'tests'\ncommand = 'sudo make check'")
	w.want("ask sudo", "fwlog task verify")
}

func TestEvidenceGoesStale(t *testing.T) {
	w := newWorkplace(t)
	w.start(enforced + withTests)
	w.tests(task.Missing)
	w.ran("go test ./... | tail", judge.ExitSuccess)
	w.tests(task.Missing, "a pipe")
	w.ran("go test ./...", judge.ExitUnknown)
	w.tests(task.Missing, "background")
	pass := func() {
		t.Helper()
		w.ran("go test ./...", judge.ExitSuccess)
		w.tests(task.Fresh)
	}

	pass()
	w.Put(map[string]string{"src/__pycache__/app.pyc": "a\n"})
	w.ran("go test ./... | grep FAIL", judge.ExitFailure)
	w.ran("go vet ./... > vet.log; echo > /tmp/scratch.txt; git commit -am x", judge.ExitSuccess)
	w.ran("rm -rf src/__pycache__; echo > cover.out", judge.ExitSuccess)
	w.want("deny wipe", "rm -rf ~ src")
	w.Put(map[string]string{"vet.log": "a\n", "node_modules/a.js": "a\n", "cover.out": "a\n", "web/junit.xml": "a\n"})
	w.stop("Done.", events.TaskComplete)
	w.ran("go test -count=1 ./...", judge.ExitFailure)
	w.tests(task.Failed)

	pass()
	w.in.Session = "another"
	w.ran("sed -i s/a/b/ src/app.go", judge.ExitSuccess)
	w.tests(task.Stale, "sed changed src/app.go")

	running := w.call("go test ./...")
	w.rule(judge.BeforeTool, running)
	w.ran("echo >> src/app.go", judge.ExitSuccess)
	w.rule(judge.AfterTool, func(in *judge.Input) { running(in); in.Exit = judge.ExitSuccess })
	w.tests(task.Stale)

	pass()
	w.Put(map[string]string{"src/app.go": "as a formatter left it\n"})
	fwtest.Contains(t, w.stop("Done.", events.TaskSentBack).SendBack, "tests: stale", "`go test ./...`")
	w.tests(task.Stale, "found changed")

	pass()
	w.add(events.Leaf{Gap: &events.Gap{From: time.Now(), To: time.Now()}}, &events.GapDetail{})
	w.tests(task.Stale, "gap")

	w.in.NoExitStatus = true
	w.ran("go test ./...", judge.ExitUnknown)
	w.tests(task.Stale, "reports no exit status", "fwlog task verify")
}

func TestTheFingerprintFollowsContentAlone(t *testing.T) {
	w := newWorkplace(t)
	var last events.Hash
	step := func(what string, differs bool, do func()) {
		t.Helper()
		do()
		files, err := task.Fingerprint(t.Context(), w.Dir)
		if err != nil || (files != last) != differs {
			t.Errorf("after %s: differs is %t, %v", what, files != last, err)
		}
		last = files
	}
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	step("the first look", true, func() {})
	step("an edit of the same size", true, func() { w.Put(map[string]string{"src/app.go": "b\n"}) })
	step("a new file", true, func() { w.Put(map[string]string{"new/file.go": "a\n"}) })
	step("a deletion", true, func() { must(os.Remove(filepath.Join(w.Dir, "README.md"))) })
	step("a new mode", true, func() { must(os.Chmod(filepath.Join(w.Dir, "src/app.go"), 0o700)) })
	step("an edit of a tracked file that is ignored", true, func() { w.Put(map[string]string{"dist/kept.js": "b\n"}) })
	step("an ignored file", false, func() { w.Put(map[string]string{"dist/out.js": "a\n"}) })
	step("a contract's file", false, func() { w.Put(map[string]string{effect.ContractFile: "a\n"}) })
	step("a commit", false, func() { w.Git("add", "-A"); w.Git("commit", "-m", "x") })
	step("an edit of the contract's file", false, func() { w.Put(map[string]string{effect.ContractFile: "b\n"}) })
	step("losing a file that only git knew to keep", true, func() { must(os.Remove(filepath.Join(w.Dir, "dist/kept.js"))) })
	step("an index that cannot be read", false, func() { w.Git("update-index", "--split-index") })
	step("leaving git", false, func() { must(os.RemoveAll(filepath.Join(w.Dir, ".git"))) })
	step("an edit without git", true, func() { w.Put(map[string]string{"src/app.go": "c\n"}) })
}

func TestWhenAnAgentIsSentBack(t *testing.T) {
	w := newWorkplace(t)
	if ruling := w.rule(judge.TurnEnd, nil); ruling.Event.Type != events.TypeTurnEnd || ruling.Answer.SendBack != "" {
		t.Errorf("with no contract: %+v", ruling)
	}
	w.start(enforced + "ask = 'push'\nmust_not = 'Skip a test'\n" + withTests)
	w.stop("Half up, or half to even?", events.TaskWaiting)
	w.log.Read(func(s *projections.State) {
		status, _ := task.Logged(s.Tasks[w.Dir])
		fwtest.Contains(t, status.History(), "wait for a person")
	})
	fwtest.Contains(t, w.stop("Done.", events.TaskSentBack).SendBack, "Fix rounding", "must not: Skip a test", "tests: missing")
	w.stop("Done. Anything else?", events.TaskSentBack)
	fwtest.Contains(t, w.stop("Done.", events.TaskIncomplete).Warning, "incomplete", "tests")

	w.in.Session, w.in.Attended = "held", false
	w.want("hold task-ask", "git push")
	w.stop("That is all for now.", events.TaskWaiting)
	w.ran("echo >> src/app.go", judge.ExitSuccess)
	w.stop("The push waits for you.", events.TaskWaiting)
	w.stop("All tests pass.", events.TaskSentBack)
	w.in.Session = "third"
	w.stop("Done.", events.TaskSentBack)
	w.add(events.Leaf{Session: "third"}, &events.SessionStop{})
	w.stop("I was stopped.", events.TaskIncomplete)
	w.in.Session = "fourth"
	w.setPolicy("mode = 'shadow'")
	w.stop("Done.", events.TaskIncomplete)
}

func TestProseIsGivenAtTheStartAndAfterCompaction(t *testing.T) {
	w := newWorkplace(t)
	begin := func(source string) string {
		return w.rule(judge.SessionStart, func(in *judge.Input) { in.Source = source }).Answer.News
	}
	if news := begin("startup") + w.say("Hello").News; news != "" {
		t.Errorf("with no contract: %q", news)
	}
	w.start(enforced + "must = 'Add a test'\nmust_not = ['Run ls']")
	fwtest.Contains(t, w.say("Go on").News, "Fix rounding", "must: Add a test", "must not: Run ls")
	if news := w.say("Go on").News; news != "" {
		t.Errorf("told again: %q", news)
	}
	w.want("allow", "ls")
	fwtest.Contains(t, begin("compact"), "Fix rounding")
	w.in.Session = "two"
	fwtest.Contains(t, begin("startup"), "Fix rounding")
	w.in.CompactsUnseen = true
	fwtest.Contains(t, w.say("Go on").News, "Fix rounding")
}

func TestWithNoContractThePromptIsTheScope(t *testing.T) {
	w := newWorkplace(t)
	w.in.Attended = false
	w.Git("switch", "-c", "fix")
	outside := func(command, want string) {
		t.Helper()
		if got := fmt.Sprint(w.want("allow", command).OffTask); got != want {
			t.Errorf("%s: recorded %s, want %s", command, got, want)
		}
	}
	w.say("Fix the bug, e.g. with node.js and/or Go.")
	outside("echo >> README.md", "[]")
	w.say("Fix lib/round.go and app.go, then commit and push.")
	outside("echo >> lib/round.go; echo >> src/app.go; echo >> src/app_test.go; git push origin fix", "[]")
	outside("echo >> README.md", "[{task-scope "+w.Dir+"/README.md 0 false}]")
	outside("npm publish", "[{unasked npm publish 0 false}]")

	w.setPolicy("[prompts]\nhold_unasked = true")
	w.want("allow", "echo >> README.md", "git push origin fix")
	w.want("hold unasked", "npm publish", "terraform apply", "git push origin HEAD:main", "gh pr merge 1")
	w.Git("tag", "v1.2.0")
	w.want("hold unasked", "git push origin v1.2.0")
	w.say("Release 1.2.0")
	w.want("allow", "git push origin v1.2.0")
	w.want("hold unasked", "git push origin HEAD:main", "git push origin v1.2.0 HEAD:main", "git push origin HEAD:main v1.2.0", "git push --all origin v1.2.0")
	w.want("hold unasked force-push", "git push origin :refs/tags/v1.2.0")
	w.say("Publish it, and push to main.")
	w.say("Go on.")
	w.want("allow", "npm publish", "git push origin HEAD:main")
	w.say("Do not publish.")
	w.start("objective = 'A contract lifts nothing'")
	w.want("hold unasked", "npm publish", "terraform apply")
	w.in.Attended = true
	w.want("allow", "terraform apply")
}
