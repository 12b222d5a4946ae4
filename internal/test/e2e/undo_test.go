package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/test/agenttest"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/changes"
	"github.com/fwlog/fwlog/internal/view/health"
)

// treeOf describes the mode and the bytes of all under dir, but for git's own files.
func treeOf(t *testing.T, dir string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return err
		}
		if info.Name() == ".git" {
			return filepath.SkipDir
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			content = string(data)
		}
		tree[strings.TrimPrefix(path, dir)] = fmt.Sprint(info.Mode(), " ", content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func sameTree(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, treeOf(t, dir)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", dir, diff)
	}
}

// lastCall returns the seq of the latest decision.
func lastCall(u *fwtest.User) string {
	calls := u.Events(events.TypeDecision)
	return fmt.Sprint(calls[len(calls)-1].Seq)
}

func noErrors(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestUndoAfterARealAgent(t *testing.T) {
	withEachRealAgent(t, func(t *testing.T, name agent.Name) {
		u := fwtest.New(t)
		u.Repo().Commit(map[string]string{"src/app.go": "package main\n", "run.sh": "#!/bin/sh\n"})
		u.Env = append(u.Env, "PATH="+u.Programs+":"+os.Getenv("PATH"))
		u.Must("install")
		committed, reference := treeOf(t, u.Project), filepath.Join(u.Home, "project-before")

		outcome := agenttest.Drive(t, agenttest.Run{Agent: name, Home: u.Home, Dir: u.Project, Steps: []agenttest.Step{
			agenttest.Shell("mkdir -p notes/empty notes/bin && head -c 70000 /dev/urandom > notes/bin/noise && chmod 751 notes/bin/noise notes/bin && ln -s bin/noise notes/link"),
			agenttest.Write("notes/plan.md", "a plan\n"),
			agenttest.Shell("echo '// more' >> src/app.go && chmod 700 run.sh"),
			agenttest.Shell("cp -pRP . " + reference),
			agenttest.Shell("rm -r notes"),
			agenttest.Shell("git reset --hard"),
		}})
		for step, result := range outcome.Results {
			if result.Failed {
				t.Fatalf("step %d: %s", step, result.Text)
			}
		}
		if after := treeOf(t, u.Project); len(after) != len(committed) || !strings.HasSuffix(after["/src/app.go"], " package main\n") {
			t.Fatalf("the agent left %q", after)
		}
		calls := u.Events(events.TypeDecision)
		for _, call := range calls[len(calls)-2:] {
			u.Must("undo", fmt.Sprint(call.Seq), "--yes")
		}
		sameTree(t, u.Project, treeOf(t, reference))
		u.Must("verify")
		u.Must("replay", "--check")
	})
}

func TestUndo(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	u.Repo().Commit(map[string]string{"src/app.go": "package main\n", "src/kept.go": "package main // committed\n"})
	s := u.Start()
	src := filepath.Join(u.Project, "src")
	for _, name := range []string{"src/app.go", "src/deep/\x1b[2J\n.txt", "src/" + strings.Repeat("n", 255)} {
		u.Write(name, "a private thought about "+name)
	}
	noErrors(t, os.Symlink("../elsewhere", src+"/link"), os.Mkdir(src+"/empty", 0o711), os.Chmod(src+"/app.go", 0o750))
	before := treeOf(t, u.Project)
	u.Write("src/node_modules/a.js", "x")

	call := s.Shell("rm -rf src")
	if call.Verdict == fwtest.Refused || call.Verdict == fwtest.Failed { // within a tick of the start, the files may seem older
		t.Fatal(call.Reason)
	}
	seq := lastCall(u)
	fwtest.Contains(t, call.Stdout, "fwlog undo "+seq)
	call.Ran("")
	noErrors(t, os.RemoveAll(src))
	for name, file := range treeOf(t, u.Data) {
		if strings.Contains(file, "private thought") {
			t.Errorf("%s holds the content", name)
		}
	}

	shown := u.Must("undo", seq, "--dry-run")
	fwtest.Contains(t, shown, "src/app.go", "src/kept.go", "cannot restore", "src/node_modules")
	if strings.Contains(shown, "\x1b") {
		t.Errorf("a name reaches the terminal as it is: %q", shown)
	}
	fwtest.Contains(t, u.Want(1, "undo", seq).Stderr, "--yes")
	u.Terminal("undo", seq).Expect("Restore 5 files?").Type("n").Wait()
	s.Shell("fwlog undo --yes "+seq).Want(fwtest.Refused, "fwlog")
	inAgent := u.Command("fwlog", "undo", seq, "--yes")
	inAgent.Env = append(inAgent.Env, "CLAUDECODE=1")
	fwtest.Contains(t, u.Exec(inAgent, "").Stderr, "agent's shell")
	u.Must("undo", seq, "--yes", "--to", "../copy/of it")
	sameTree(t, filepath.Join(u.Home, "copy/of it"), before)
	sameTree(t, u.Project, map[string]string{})

	// A folder that has become a symlink is not followed.
	outside := filepath.Dir(u.Write(filepath.Join(u.Home, "outside/app.go"), "untouched"))
	noErrors(t, os.Symlink(outside, src))
	untouched := treeOf(t, outside)
	fwtest.Contains(t, u.Want(1, "undo", seq, "--yes").Stdout, "is now a symlink")
	// Nor is a file, which is saved and replaced.
	noErrors(t, os.Remove(src), os.Mkdir(src, 0o700), os.Symlink(outside+"/app.go", src+"/app.go"))
	u.Terminal("undo", seq).Expect("overwrite").Expect("Restore 5 files?").Type("y").Expect("Restored 5 files").Wait()
	sameTree(t, u.Project, before)
	sameTree(t, outside, untouched)
	fwtest.Contains(t, u.Must("undo", seq), "nothing to restore")

	undos := u.Events(events.TypeUndo)
	if len(undos) != 2 {
		t.Fatalf("the log has %d undos", len(undos))
	}
	u.Must("undo", fmt.Sprint(undos[1].Seq), "--yes")
	if target, _ := os.Readlink(src + "/app.go"); target != outside+"/app.go" {
		t.Errorf("undoing the undo left a link to %q", target)
	}
	fwtest.Contains(t, u.Must("tail"), "restoring 5 files of event "+seq)
	fwtest.Contains(t, u.Want(1, "undo", "0").Stderr, "saved no files")
	u.Want(2, "undo")
	u.Must("verify")
	u.Must("replay", "--check")

	// A change of the policy has the daemon sweep.
	if saved := fwtest.Rows[health.Summary](u, "status")[0].Saved; saved.Bytes == 0 || saved.Days != 14 {
		t.Errorf("status has %+v", saved)
	}
	u.Write(filepath.Join(u.Data, "policy.toml"), "[undo]\ndays = 0\n")
	fwtest.Eventually(t, "the copies have expired", func() bool {
		s.Shell("ls")
		return strings.Contains(u.Must("status"), " 0 B saved")
	})
	fwtest.Contains(t, u.Want(1, "undo", seq, "--yes").Stdout, "no longer kept")
}

// playSession has a session make, change and delete files. The test itself does to them
// what each call would.
func playSession(t *testing.T, u *fwtest.User) *fwtest.Session {
	t.Helper()
	u.Repo().Commit(map[string]string{"src/app.go": "package main\n", "old/a.txt": "a\n", "old/b.txt": "b\n", "README.md": "Read me.\n"})
	s := u.Start()
	write := func(name, content string) {
		s.Call("Write", fwtest.Object{"file_path": filepath.Join(u.Project, name), "content": content}).Want(fwtest.Allowed).Ran("")
		u.Write(name, content)
	}
	write("src/app.go", "package main // first\n")
	write("src/app.go", "package main\n\nvar token = \"ghp_"+strings.Repeat("a1B2", 9)+"\" // ```\n")
	write("a|`b`.md", "<script>new</script>\n")
	write(".env", "PLAIN=hunter2\n")
	write("draft.txt", "a draft\n")
	s.Shell("rm -r old draft.txt missing").Ran("")
	noErrors(t, os.RemoveAll(filepath.Join(u.Project, "old")), os.Remove(filepath.Join(u.Project, "draft.txt")))
	s.Shell("git commit -am 'Tidy up, @everyone' && git push origin topic").Want(fwtest.Allowed).Ran("")
	s.Shell("sudo rm README.md").Want(fwtest.Asked)
	return s
}

func TestUndoOfASession(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	s := playSession(t, u)
	fwtest.Contains(t, u.Must("undo", "--session", s.ID[:6], "--yes"), "leave", ".env", "Restored 4 files")
	tree := treeOf(t, u.Project)
	for name, want := range map[string]string{"/src/app.go": "package main\n", "/old/b.txt": "b\n", "/draft.txt": "a draft\n", "/.env": "PLAIN=hunter2\n"} {
		if _, got, _ := strings.Cut(tree[name], " "); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func TestUndoLeavesWhatNoCallTouched(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	u.Repo().Put(map[string]string{"declined.md": "old", "gen/spared.md": "old", "gen/gone.md": "old"})
	s := u.Start()
	s.Shell("rm declined.md").Want(fwtest.Asked)
	declined := lastCall(u)
	s.Shell(`rm "gen/$NAME"`).Ran("")
	u.Write("declined.md", "later")
	u.Write("gen/spared.md", "later")
	want := treeOf(t, u.Project)
	noErrors(t, os.Remove(filepath.Join(u.Project, "gen/gone.md")))

	fwtest.Contains(t, u.Must("undo", "--session", s.ID, "--yes"), "Restored 1 file", "gen/spared.md", "undo "+declined)
	sameTree(t, u.Project, want)
}

func TestUndoOfSeveralStashes(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	repo := u.Repo()
	repo.Commit(map[string]string{"a": "committed"})
	for _, content := range []string{"older", "newer"} {
		u.Write("a", content)
		repo.Git("stash")
	}
	u.Write("a", "working")
	u.Start().Shell("git stash clear && git reset --hard").Ran("")
	noErrors(t, os.Remove(filepath.Join(u.Project, "a")))

	u.Must("undo", lastCall(u), "--yes")
	for name, want := range map[string]string{"a": "working", "a.stashed-1": "newer", "a.stashed-2": "older"} {
		if got, err := os.ReadFile(filepath.Join(u.Project, name)); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
}

func TestChanges(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	s := playSession(t, u)
	u.Start().Shell("touch another").Ran("")
	list := func(args ...string) string {
		var lines []string
		for _, file := range fwtest.Rows[changes.Report](u, append([]string{"changes"}, args...)...)[0].Files {
			lines = append(lines, string(file.Change)+" "+strings.TrimPrefix(file.Path, u.Project+"/"))
		}
		return strings.Join(lines, ", ")
	}
	for args, want := range map[string]string{
		"--session " + s.ID:  "made .env, made a|`b`.md, deleted draft.txt, deleted old/a.txt, deleted old/b.txt, changed src/app.go",
		"--path ./old/b.txt": "deleted old/b.txt", "--path *.go": "changed src/app.go", "--since 1h --path another": "made another", "--since now": "",
	} {
		if got := list(strings.Fields(args)...); got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}

	get := dashboardClient(t, u)
	fwtest.Contains(t, get("/session?id="+s.ID), "/changes?id=")
	markdown := u.Must("changes", "--session", s.ID, "--diff", "--markdown")
	for _, text := range []string{u.Must("changes", "--session", s.ID, "--diff"), markdown, get("/changes?diff=1&id=" + s.ID)} {
		fwtest.Contains(t, text, "old/a.txt", "Tidy up", "git.example/team/project", "sudo rm README.md", "var token", "it is a secret file", "inside a script")
		if strings.Contains(text, "a1B2") || strings.Contains(text, "hunter2") || strings.Contains(text, "// first") {
			t.Errorf("it shows a secret, or a version between:\n%s", text)
		}
	}
	fwtest.Contains(t, markdown, "| `` a\\|`b`.md `` |", "`Tidy up, @everyone`", "````diff\n", u.Must("head"))

	s.Shell("fwlog changes --markdown").Want(fwtest.Allowed)
	s.Shell("fwlog changes --diff").Want(fwtest.Refused)
	if sessions := u.Must("session", "list"); !regexp.MustCompile(`FILES +STATE +BRANCH(?s:.*) 1 +clean +topic`).MatchString(sessions) {
		t.Errorf("the list is\n%s", sessions)
	}
	noErrors(t, os.RemoveAll(filepath.Join(u.Data, "saved")))
	if got := list("--path", "old"); got != "deleted old" {
		t.Errorf("without the copies: got %q", got)
	}
}

func TestDiffsShowNoSecretFileUnderAnotherName(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	const secret = "COLOUR=aquamarine\n"
	u.Repo().Commit(map[string]string{"old/.pgpass": secret, "old/.aws/credentials": secret, "old/notes": "plain\n"})
	u.Write(".env", secret)
	outside := filepath.Dir(u.Write(filepath.Join(u.Home, "outside/file"), secret))
	s := u.Start()
	for _, command := range []string{"cp .env first", "mv first second", "grep -v A .env | sort > third", "rm -r old", "echo x > link/file"} {
		s.Shell(command).Ran("")
	}
	u.Write("second", secret)
	u.Write("third", secret)
	noErrors(t, os.Symlink(outside, filepath.Join(u.Project, "link")))

	diffs := u.Must("changes", "--diff") + u.Must("changes", "--diff", "--path", "second")
	if fwtest.Contains(t, diffs, "-plain", "b/second", "b/third", "now a symlink"); strings.Contains(diffs, "aquamarine") {
		t.Errorf("they show a secret:\n%s", diffs)
	}
}
