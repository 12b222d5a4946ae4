// Package fwtest drives the built programs as a user would, in a scratch home
// with a clean environment.
package fwtest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
)

var built struct {
	once sync.Once
	dir  string
	err  error
}

// Main runs a package's tests, and removes the programs that they built.
func Main(m *testing.M) {
	// Under nohup, or in a script's background, these are ignored, and the programs
	// under test would inherit that. They do not inherit a handler.
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	code := m.Run()
	if built.dir != "" {
		os.RemoveAll(built.dir)
	}
	os.Exit(code)
}

// ProgramsVariable is set in the environment to programs that are already built.
const ProgramsVariable = "FWLOG_TEST_PROGRAMS"

// Programs returns a folder that holds fwlog and fwhook, built once.
func Programs(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv(ProgramsVariable); dir != "" {
		return dir
	}
	built.once.Do(func() {
		if built.dir, built.err = os.MkdirTemp("", "fwlog-programs"); built.err == nil {
			built.err = Build(built.dir)
		}
	})
	if built.err != nil {
		t.Fatal(built.err)
	}
	return built.dir
}

// ownManagedFile has the programs look for a team's managed file under the scratch
// home, so that no test joins the team of the machine that it runs on.
const ownManagedFile = "-X github.com/fwlog/fwlog/internal/team.managedRoot=${HOME}/machine "

// Build builds both programs into dir, with extra flags for the linker.
func Build(dir string, linkerFlags ...string) error {
	root, err := ModuleRoot()
	if err != nil {
		return err
	}
	// go test caches results by the files that a test looks at.
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		_, _ = os.Stat(path)
		return err
	})
	if err != nil {
		return err
	}
	args := []string{"build", "-o", dir + "/", "-ldflags", "-s -w " + ownManagedFile + strings.Join(linkerFlags, " ")}
	if raceEnabled {
		args = append(args, "-race")
	}
	build := exec.Command("go", append(args, "./cmd/fwlog", "./cmd/fwhook")...)
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, out)
	}
	return nil
}

// ModuleRoot returns the folder that holds go.mod.
var ModuleRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
})

// Need returns the path of an outside program. Where it is missing the test is
// skipped, except in CI, where it fails.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Skip(t, "%s is not on PATH; .ci/run shows how to install it", program)
	}
	return path
}

// Skip skips a test that this machine cannot run, except in CI, where it fails.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI may not skip: "+format, args...)
	}
	t.Skipf(format, args...)
}

// Long skips a test that is too slow for the quick suite, and says why.
func Long(t testing.TB, why string) {
	t.Helper()
	if !Full() {
		t.Skip(why + "; set FWLOG_TEST_FULL=1")
	}
}

// Full reports whether tests should run at full length.
func Full() bool { return os.Getenv("FWLOG_TEST_FULL") == "1" }

// ManagedFile returns where the programs look for a team's managed file, under a $HOME.
func ManagedFile(home string) string {
	if runtime.GOOS == "darwin" {
		return home + "/machine/Library/Application Support/fwlog/team.json"
	}
	return home + "/machine/etc/fwlog/team.json"
}
