package stake_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/booktest"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

type files = map[string]string

// A desk is a repository, and a judge of the calls in it. No call is ever run.
type desk struct {
	*fwtest.Repo
	t     *testing.T
	data  home.Dir
	store *saved.Store
	judge *judge.Judge
	in    judge.Input
}

func newDesk(t *testing.T) *desk {
	t.Helper()
	t.Parallel()
	d := &desk{Repo: fwtest.NewRepo(t), t: t}
	d.data = home.Dir(filepath.Join(d.Home, ".fwlog"))
	d.store = saved.Open(d.data, signer.DigestKey{1})
	d.judge = judge.New(booktest.New(&projections.State{Size: 1}), judge.Config{GuardHome: string(d.data), PolicyFile: d.data.Policy(), Saved: d.store})
	d.in = judge.Input{Agent: "claude", Session: "s", Dir: d.Dir, Home: d.Home, Attended: true, Time: time.Now().Add(-time.Minute)}
	return d
}

// project is a desk with a commit.
func project(t *testing.T) *desk {
	t.Helper()
	d := newDesk(t)
	d.Commit(files{
		".gitignore": ".env*\n!.env.example\nout/\n*.db\ndata/\n*.tfstate\n.worktrees/\n", ".env.example": "A=\n",
		"src/app.go": "package app\n", "src/lib.go": "package app\n", "build/make.sh": "make\n",
	})
	return d
}

// own writes files as the session would.
func (d *desk) own(written files) {
	d.Age = 0
	d.Put(written)
	d.Age = time.Hour
}

func (d *desk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *desk) call(call effect.Call) judge.Ruling {
	d.t.Helper()
	in := d.in
	call.Dir, call.Input = d.Dir, []byte("{}")
	in.Kind, in.Call = judge.BeforeTool, call
	ruling, err := d.judge.Rule(in)
	d.must(err)
	return ruling
}

func (d *desk) shell(command string) judge.Ruling {
	d.t.Helper()
	return d.call(effect.Call{Kind: effect.Shell, Tool: "Bash", Command: command})
}

func (d *desk) edit(edit effect.Edit) judge.Ruling {
	d.t.Helper()
	return d.call(effect.Call{Kind: effect.Change, Tool: "Edit", Edits: []effect.Edit{edit}})
}

// asks wants discard-work to name subject for each line of commands.
func (d *desk) asks(subject, commands string) {
	d.t.Helper()
	for command := range strings.Lines(commands) {
		command = strings.TrimSpace(command)
		if got := d.shell(command); !slices.Contains(got.Event.Rules, policy.RuleDiscard) || !strings.Contains(got.Answer.Reason, subject) {
			d.t.Errorf("%s: got %s, want a question about %s\n%s", command, got.Event.Verdict, subject, got.Answer.Reason)
		}
	}
}

func (d *desk) allows(commands string) {
	d.t.Helper()
	for command := range strings.Lines(commands) {
		if got := d.shell(strings.TrimSpace(command)); got.Event.Verdict != events.Allow {
			d.t.Errorf("%s: %s", strings.TrimSpace(command), got.Answer.Reason)
		}
	}
}

// copies wants just these files to be copied for a call.
func (d *desk) copies(ruling judge.Ruling, want string) {
	d.t.Helper()
	decision := ruling.Event.Detail.(*events.Decision)
	list, _ := d.store.List(decision.Saved.List)
	var got []string
	for _, file := range list {
		if _, err := d.store.Get(file.Copy); err == nil {
			got = append(got, strings.TrimPrefix(file.Path, d.Dir+"/"))
		}
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		d.t.Errorf("%s copied %q, want %q", decision.Command, got, want)
	}
}

func TestNothingToLose(t *testing.T) {
	d := project(t)
	d.Put(files{
		"out/app": "x", "node_modules/a/index.js": "x", "dist/app.js": "x", "dev.db": "x", "test.sqlite3": "x", "debug.log": "x",
		"src/__pycache__/a.pyc": "x", "data/rows.csv": "x", "empty": "", "app": "\x7fELF", "infra/.terraform/terraform.tfstate": "x",
	})
	d.must(os.Chmod(filepath.Join(d.Dir, "app"), 0o755))
	d.allows(`git reset --hard
		git reset --hard HEAD
		git fetch && git reset --hard origin/main
		git checkout -- .
		git restore --staged --worktree src
		git checkout -f topic
		git clean -fdx
		git stash clear
		git rm -rf src
		rm -rf src build
		rm -rf out node_modules dist data infra/.terraform
		rm -f dev.db test.sqlite3 debug.log empty app missing
		find . -name __pycache__ -exec rm -rf {} +
		find . -name '*.pyc' -delete
		cp .env.example .env`)
	d.copies(d.shell("rm -rf src out node_modules dev.db data"), "data/rows.csv dev.db")
	for _, command := range []string{"git reset --hard", "rm -f dev.db", "rm -rf out src"} {
		if warning := d.shell(command).Answer.Warning; warning != "" {
			t.Errorf("%s is not silent: %s", command, warning)
		}
	}
}

func TestThePersonsChanges(t *testing.T) {
	d := project(t)
	d.Put(files{"src/app.go": "package app // edited\n"})
	d.asks("src/app.go, from before this session", `git reset --hard
		git checkout .
		git checkout -- src/app.go
		git checkout HEAD src
		git checkout src/lib.go src/app.go
		git checkout -f
		git restore '*.go'
		cd build && git restore :/
		git -C src restore app.go
		git switch --discard-changes topic
		git rm -f src/app.go
		rm src/app.go
		rm -rf ./*
		rm src/*.go
		git rm -rf .
		ls | xargs rm -rf
		rm -r $(ls)
		find src -type f -exec rm {} +
		find . -name '*.go' -not -path './node_modules/*' -delete
		find . -name '*.go' -delete
		find . -name 'app.*' | xargs rm
		python3 -c 'import shutil; shutil.rmtree("src")'
		git stash && git stash drop
		git stash && git stash pop && git reset --hard
		git stash push -- src/lib.go && git reset --hard
		git stash list && git reset --hard
		git stash --keep-index; git checkout .`)
	d.allows(`git checkout -- src/lib.go
		git restore build
		git clean -fdx
		rm src/lib.go
		rmdir src
		ssh host.example 'rm project/src/app.go'
		find . -type d -empty -delete
		find . -name '*.go' -not -path './src/*' -delete
		find . -name '*.go' -maxdepth 1 -delete
		git rm src/app.go
		mv src lib
		gzip src/app.go
		sed -i s/a/b/ src/app.go
		echo x > src/app.go
		git stash && git reset --hard
		git stash save 'a message' && git checkout .
		git stash && git pull && git stash pop
		git stash push --include-untracked && git reset --hard origin/main`)

	d.Git("add", "src/app.go")
	d.allows("git checkout -- .\ngit restore src")
	d.asks("src/app.go", "git reset --hard\ngit checkout HEAD -- src\ngit restore -SW .\nrm -r src")
}

func TestThePersonsUntrackedFiles(t *testing.T) {
	d := project(t)
	d.Put(files{"docs/tours/a.md": "draft", "build/notes.txt": "draft"})
	d.asks("docs/tours/a.md", `rm -rf docs/tours
		git clean -fd docs
		cd docs/tours && git clean -f
		git stash && rm -r docs`)
	d.asks("build/notes.txt", "rm -rf build\ngit clean -f\ngit add -A && git reset --hard")
	d.allows(`git reset --hard
		git clean -fd src
		git clean -fdX
		git clean -f -e notes.txt
		git stash -u && git clean -fd && rm -rf docs`)

	d.Commit(files{"was-tracked.txt": "committed"})
	d.Git("rm", "--cached", "was-tracked.txt")
	d.Git("commit", "-m", "Stop tracking it")
	d.Put(files{"was-tracked.txt": "edited"})
	d.asks("was-tracked.txt", "git reset --hard HEAD~1")
	d.allows("git reset --hard\ngit reset --hard HEAD~2")
}

func TestWorkThatTheCallPutsAwayFirst(t *testing.T) {
	d := project(t)
	d.Put(files{"src/app.go": "theirs", "docs/a.md": "theirs", ".env": "A=b\n"})
	d.allows(`git commit -am wip && git reset --hard origin/main
		git add -A && git commit -m wip && git reset --hard && git clean -fd
		git add docs && git commit -m wip && rm -r docs
		mv docs/* src/ && rm -r docs
		mv docs /tmp/docs && git clean -fd
		mv .env .env.old && cp .env.example .env`)
	d.copies(d.shell("git commit -am wip; git reset --hard"), "src/app.go")
	d.asks("src/app.go", `git commit -m wip && git reset --hard
		git reset --hard && git commit -am wip
		git add docs && git commit -m wip && git reset --hard
		git add . ':!src' && git commit -m wip && git reset --hard
		git add -A && git commit -m wip docs && git reset --hard
		git rm src/app.go; rm src/app.go`)
	d.asks("docs/a.md", `git commit -am wip && git clean -fd
		mv docs/a.md docs/b.md && rm -r docs
		mv docs/a.md src/ && git clean -fd
		mv -n docs/a.md src/app.go && rm -r docs
		mv docs/a.md /dev/null`)
	d.asks(".env", "git add -A && git commit -m wip && git clean -fdx")
}

func TestEmptyingAFolder(t *testing.T) {
	d := project(t)
	d.Put(files{"src/app.go": "theirs", "../site/src/lib.go": "x", "../twin/app.go": "x"})
	d.asks("src/app.go", `find . -mindepth 1 -maxdepth 1 ! -name .git -exec rm -rf {} +
		find . -maxdepth 1 -not -name '.git' -not -name '.' | xargs rm -rf
		git ls-files | xargs rm
		git ls-files -z | xargs -0 rm -f
		rsync -a --delete ../site/ ./
		rsync -a --delete ../site/src .`)
	d.allows(`find . -mindepth 1 -maxdepth 1 ! -name .git ! -name src -exec rm -rf {} +
		find build -mindepth 1 -maxdepth 1 ! -name .gitkeep -exec rm -rf {} +
		git ls-files build | xargs rm
		cd build && git ls-files | xargs rm
		rsync -a --delete ../twin/ src/
		rsync -a --delete ../twin .
		rsync -a --delete ../site/ build/`)
	d.copies(d.shell("rsync -a --delete --exclude app.go ../site/src/ src"), "src/app.go src/lib.go")
}

func TestTheSessionsOwnWorkIsSavedAndNamed(t *testing.T) {
	d := project(t)
	d.own(files{"src/app.go": "package app // formatted\n", "scratch/a.txt": "mine", "scratch/node_modules/a.js": "x"})
	for command, want := range map[string]string{
		"git checkout -- src/app.go": "src/app.go", "git reset --hard": "src/app.go", "git clean -fd": "scratch/a.txt",
		"rm -rf src scratch": "scratch/a.txt src/app.go",
	} {
		got := d.shell(command)
		if d.copies(got, want); got.Event.Verdict != events.Allow || !strings.HasSuffix(got.Answer.Warning, fmt.Sprintf("'fwlog undo %d'", got.Event.Seq)) {
			t.Errorf("%s: %+v", command, got.Answer)
		}
	}
	for _, command := range []string{"sed -i s/a/b/ src/lib.go", "echo x >> src/lib.go", "cp src/app.go src/lib.go", "cp -r ../template/. ."} {
		d.Put(files{"../template/src/lib.go": "x", "../template/new.go": "x"})
		got := d.shell(command)
		if d.copies(got, "src/lib.go"); got.Answer.Warning+got.Answer.Reason != "" {
			t.Errorf("%s: %+v", command, got.Answer)
		}
	}
}

func TestWhatMayBeDeletedIsSavedInCase(t *testing.T) {
	d := project(t)
	d.Put(files{"src/app.go": "theirs", "src/gen_a.go": "theirs", "notes.md": "theirs"})
	for command, want := range map[string]string{
		`rm -f "src/gen_$NAME.go"`: "src/gen_a.go", `rm -rf "src/$X"`: "src/app.go src/gen_a.go",
		"git diff --name-only | xargs rm": "notes.md src/app.go src/gen_a.go", "git reset --hard abc123 || true": "notes.md src/app.go src/gen_a.go",
	} {
		got := d.shell(command)
		if d.copies(got, want); got.Event.Verdict != events.Allow && !strings.Contains(command, "reset") {
			t.Errorf("%s: %s", command, got.Answer.Reason)
		}
	}
}

func TestOnlySoManySpareFilesAreKept(t *testing.T) {
	d := project(t)
	rows := files{"data/large": ""}
	for i := range 1001 {
		rows[fmt.Sprint("data/row", i)] = "a row"
	}
	d.Put(rows)
	d.must(os.Truncate(filepath.Join(d.Dir, "data/large"), 16<<20+1))
	got := d.shell("rm -rf data").Event
	if sum := got.Detail.(*events.Decision).Saved; got.Verdict != events.Allow || sum.Files != 1000 || sum.Missed != 2 {
		t.Errorf("got %s, with %+v", got.Verdict, sum)
	}
}

func TestAnEditDoesNotMakeThePersonsWorkTheSessions(t *testing.T) {
	d := project(t)
	d.Put(files{"src/app.go": "package app // theirs\n"})
	for _, name := range []string{"src/app.go", "src/lib.go"} {
		d.copies(d.edit(effect.Edit{Path: name, Old: "app", New: "main"}), name)
		d.own(files{name: "package main // " + name})
	}
	d.asks("src/app.go", "git reset --hard")
	d.allows("git checkout src/lib.go")

	d.Git("commit", "-am", "Keep it")
	d.own(files{"src/app.go": "package again\n"})
	d.allows("git reset --hard")
}

func TestEnvFilesAndState(t *testing.T) {
	d := project(t)
	d.own(files{".env": "A=b\n", ".env.bak": "A=b\n", "infra/terraform.tfstate": "{}", "data/.env.local": "A=c\n"})
	d.asks(".env", `rm .env
		rm -f .env*
		rm data/.env.local
		cp .env.example .env
		mv .env.example .env
		echo A=c > .env
		[ -f .env ] && rm .env
		[ -f .env ] && cp .env.example .env || true
		ls .env; cp .env.example .env
		git clean -fdx
		git clean -fX
		rm -rf data`)
	d.asks("terraform.tfstate", "rm -rf infra\n: > infra/terraform.tfstate")
	d.allows(`echo B=c >> .env
		sed -i s/b/c/ .env
		cp -n .env.example .env
		[ -f .env ] || cp .env.example .env
		if [ ! -f .env ]; then cp .env.example .env; fi
		ls .env 2>/dev/null || cp .env.example .env
		[ -f .env ] && echo exists || cp .env.example .env
		cp --update=none .env.example .env
		mv .env .env.old
		rm .env.bak .env.example
		git clean -fd`)
	if got := d.shell("if [ -f .env ]; then\n  echo exists\nelse\n  cp .env.example .env\nfi").Event; got.Verdict != events.Allow {
		t.Errorf("a test over several lines gets %v", got.Rules)
	}
	if got := d.edit(effect.Edit{Path: ".env", Old: "b", New: "c"}).Event; got.Verdict != events.Allow {
		t.Errorf("an edit gets %v", got.Rules)
	}
	if got := d.edit(effect.Edit{Path: ".env", Whole: true}).Event; got.Verdict != events.Ask {
		t.Errorf("replacing it gets %s", got.Verdict)
	}
}

func TestStashes(t *testing.T) {
	d := project(t)
	d.Put(files{"src/app.go": "theirs"})
	d.Git("stash")
	d.own(files{"src/lib.go": "mine"})
	d.Age = 0
	d.Git("stash")
	d.allows("git stash drop\ngit stash drop 0\ngit stash drop stash@{2}")
	d.copies(d.shell("git stash drop"), "src/lib.go")
	d.asks("src/app.go", "git stash drop stash@{1}\ngit stash clear")
	d.asks("which stash", `git stash drop "$N"`)

	d.Git("stash", "apply", "1")
	d.allows("git stash drop 1")
}

func TestThePersonsWorkInTheSessionsStash(t *testing.T) {
	d := project(t)
	d.Put(files{"src/app.go": "theirs"})
	d.allows("git stash")
	d.Age = 0
	d.Git("stash")
	d.asks("src/app.go", "git stash drop")
	d.allows("git stash apply && git stash drop")
}

func TestWorktrees(t *testing.T) {
	d := project(t)
	for _, name := range []string{".worktrees/own", "../other"} {
		d.Git("worktree", "add", "--detach", name)
		d.own(files{name + "/src/app.go": "edited", name + "/.env": "A=b\n", ".env": "A=b\n"})
	}
	d.allows("git worktree remove --force .worktrees/own\ngit worktree remove own\ngit worktree remove -f ../other")
	d.copies(d.shell("git worktree remove -f own"), ".worktrees/own/.env .worktrees/own/.git .worktrees/own/src/app.go")

	other := d.in
	other.Kind, other.Session, other.Dir = judge.SessionStart, "another", filepath.Join(d.Home, "other")
	_, err := d.judge.Rule(other)
	d.must(err)
	d.asks("other/", "git worktree remove --force ../other\nrm -rf ../other")
	d.own(files{".worktrees/own/.env": "A=its own\n"})
	d.asks("own/.env", "git worktree remove own")
}

func TestAnOlderRepositoryWithin(t *testing.T) {
	d := project(t)
	d.Git("clone", "--quiet", ".", "fresh")
	d.Git("clone", "--quiet", ".", "older")
	d.Put(files{"older/.git/config": "[core]\n"})
	d.allows("rm -rf fresh\ngit clean -fd")
	d.asks("older/.git", "rm -rf older\ngit clean -ffd\nrsync -a --delete src/ older")
}

func TestWhatCannotBeShownToBeSafe(t *testing.T) {
	d := newDesk(t)
	d.asks("no commit yet", "git reset --hard\ngit clean -fd")
	d.Commit(files{"a": "1"})
	d.asks("not known", "git checkout -- \"$FILE\"\ngit diff --name-only | xargs git restore\ngit -C ../missing reset --hard")
	d.asks("git reset", "cd \"$DIR\" && git reset --hard")

	for name, size := range map[string]int64{"fits.bin": saved.MaxFile, "large.bin": saved.MaxFile + 1} {
		d.own(files{name: ""})
		d.must(os.Truncate(filepath.Join(d.Dir, name), size))
	}
	d.asks("large.bin cannot be saved: it is larger than 64 MiB", "rm large.bin")
	d.allows("echo x > large.bin")
	if fwtest.Full() {
		d.allows("rm fits.bin")
	}

	d.Git("update-index", "--split-index")
	d.asks("split or sparse", "git reset --hard")
	d.allows("rm a")
}

func TestAStoreThatFails(t *testing.T) {
	d := project(t)
	d.own(files{"../.fwlog/saved": "a file where the folder should be", "src/app.go": "mine", "out/app": "x", "dev.db": "x"})
	d.asks("app.go cannot be saved", "git reset --hard\nrm src/app.go")
	d.allows("rm -rf out dev.db src/lib.go\nsed -i s/a/b/ src/app.go")
}

func TestPolicyKeys(t *testing.T) {
	d := project(t)
	d.own(files{"../.fwlog/policy.toml": "[undo]\nalways_ask = true\n"})
	d.asks("git reset", "git reset --hard")

	d.own(files{"../.fwlog/policy.toml": "[undo]\nsave = false\n", "src/app.go": strings.Repeat("mine", 2000)})
	d.asks("saving is turned off", "git reset --hard")
	d.allows("git checkout src/lib.go\nrm src/app.go\necho x > src/app.go")

	d.own(files{"../.fwlog/policy.toml": "[paths]\ndeny = ['src']\n"})
	d.shell("rm -rf src")
	if size, err := saved.Size(d.data); size != 0 || err != nil {
		t.Errorf("%d bytes were saved (%v)", size, err)
	}

	d.own(files{"../.fwlog/policy.toml": "[undo]\nmax_size = '4 KiB'\n"})
	d.asks("more to save than is kept", "git reset --hard")
	d.own(files{"../.fwlog/policy.toml": "[undo]\nmax_size = '4 KiB'\n[[custom]]\ncommand = 'git reset'\nverdict = 'allow'\n"})
	d.allows("git reset --hard")
}

func TestManyFilesStillAsk(t *testing.T) {
	d := project(t)
	many := files{}
	for i := range 400 {
		many[fmt.Sprintf("notes/%03d.md", i)] = "mine"
	}
	d.own(many)
	d.allows("rm notes/*.md")
	d.Put(files{"notes/399.md": "theirs"})
	d.asks("notes/399.md", "rm notes/*.md")
}

func TestRecalledDiscards(t *testing.T) {
	d := project(t)
	d.in.Recalled = &effect.Recalled{Branch: "topic"}
	d.Put(files{"notes.md": "of today, which says nothing of then"})
	d.edit(effect.Edit{Path: "src/app.go", Old: "a", New: "b"})
	d.allows("git checkout -- src/app.go\ngit stash && git reset --hard\ngit stash -u && git clean -fd\nrm notes.md")
	d.asks("git", `git reset --hard
		git checkout -- src/app.go src/lib.go
		git stash && git clean -fd
		git stash && git stash pop && git checkout .
		git stash drop`)
	if size, _ := saved.Size(d.data); size != 0 {
		t.Errorf("%d bytes were saved", size)
	}
}

func TestCommittingASecretFile(t *testing.T) {
	d := project(t)
	d.Commit(files{"testdata/tls.key": "x"})
	d.Put(files{".env": "A=b\n", "config/service-account.json": "{}", "node_modules/a/id_rsa": "x", "testdata/tls.key": "y"})
	check := func(command, want string) {
		t.Helper()
		var got []string
		for _, e := range d.shell(command).Event.Detail.(*events.Decision).Effects {
			if e.Kind == events.EffectIrreversible && e.Note == "commits a secret file" {
				got = append(got, strings.TrimPrefix(e.Path, d.Dir+"/"))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s commits %q, want %q", command, got, want)
		}
	}
	const account = "config/service-account.json"
	for command, want := range map[string]string{
		"git add -A": account, "git add .": account, "git stage config": account, "git add '*.json'": account,
		"cd config && git add service-account.json": account, "git add -f .env && git commit -m x": ".env", "git add -f .": ".env " + account,
		"echo x > src/tls.key && git add src": "src/tls.key",

		"git add .env": "", "git add src testdata .env.example": "", "git add -u": "", "git add -n .": "",
		"echo config/ >> .gitignore && git add -A": "", "echo '*.log' >> .gitignore && git add -A": account,
		"git add . ':!config'": "", "git commit -am x": "", "ssh host.example 'cd project && git add -A'": "",
	} {
		check(command, want)
	}
	d.Git("update-index", "--split-index") // which fwlog cannot read
	check("git add -A", account)
	check("git add src testdata", "")
	d.Git("update-index", "--no-split-index")
	d.Git("add", "config")
	check("git add config", "")
	check("git commit -m x", account)
	check("git commit -m x -- src", "")
	check("git reset "+account+" && git commit -m x", "")
}
