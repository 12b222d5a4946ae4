package fwtest

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// A Repo is a scratch repository that git itself made, on the branch "topic".
type Repo struct {
	t testing.TB
	// Dir lies in Home, and Program is the git that is run.
	Home, Dir, Program string
	// Age is how long ago files and commits are said to have been made.
	Age time.Duration
}

// NewRepo returns one with no commit, in a home of its own.
func NewRepo(t testing.TB) *Repo {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return initRepo(t, filepath.Join(root, "home"))
}

// Repo has git take over the user's project.
func (u *User) Repo() *Repo { return initRepo(u.t, u.Home) }

func initRepo(t testing.TB, home string) *Repo {
	t.Helper()
	r := &Repo{t: t, Home: home, Dir: filepath.Join(home, "project"), Program: Need(t, "git"), Age: time.Hour}
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		t.Fatal(err)
	}
	r.Git("init", "--quiet", "--initial-branch", "topic")
	return r
}

// Git runs a command that must succeed, and returns its output.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), r.Program, append([]string{"-c", "user.name=Dev", "-c", "user.email=dev@team.example", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir = r.Dir
	cmd.Env = []string{"HOME=" + r.Home, "PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1", "GIT_COMMITTER_DATE=" + time.Now().Add(-r.Age).Format(time.RFC3339)}
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		r.t.Fatalf("%s: %s%s", cmd, out, failed.Stderr)
	} else if err != nil {
		r.t.Fatal(err)
	}
	return string(out)
}

// Put writes files, named from Dir.
func (r *Repo) Put(files map[string]string) {
	r.t.Helper()
	for name, content := range files {
		path, then := filepath.Join(r.Dir, name), time.Now().Add(-r.Age)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644), os.Chtimes(path, then, then)); err != nil {
			r.t.Fatal(err)
		}
	}
}

// Commit writes files and commits them.
func (r *Repo) Commit(files map[string]string) {
	r.t.Helper()
	r.Put(files)
	r.Git(slices.AppendSeq([]string{"add", "--force", "--"}, maps.Keys(files))...)
	r.Git("commit", "--quiet", "--message", "Add files")
}
