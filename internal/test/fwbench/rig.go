package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/home"
)

// smallLog is the size of the log that reading the large one is compared with.
const smallLog = 10_000

// A rig is a scratch folder with the built programs and its logs in it.
type rig struct {
	options
	// fwlog, fwhook and nothing are programs. The last does nothing.
	fwlog, fwhook, nothing string
	// larger is unset unless it was asked for.
	empty, small, large, larger home.Dir
	// scratch is every program's $HOME. In it are an empty repository, one with many
	// start-up files, and a file of advisories.
	scratch, project, equipped, advisories string
}

func newRig(ctx context.Context, opts options) (r *rig, err error) {
	r = &rig{options: opts}
	if r.dir != "" {
		if r.dir, err = filepath.Abs(r.dir); err == nil {
			err = os.MkdirAll(r.dir, 0o700)
		}
	}
	if err == nil {
		r.scratch, err = os.MkdirTemp(r.dir, "fwbench")
	}
	if err != nil {
		return nil, err
	}
	if r.dir == "" {
		r.dir = r.scratch
	}
	bin := filepath.Join(r.scratch, "bin")
	r.fwlog, r.fwhook, r.nothing = filepath.Join(bin, "fwlog"), filepath.Join(bin, "fwhook"), filepath.Join(bin, "nothing")
	r.project, r.empty = filepath.Join(r.scratch, "project"), home.Dir(filepath.Join(r.scratch, "log-0"))
	r.equipped, r.advisories = filepath.Join(r.scratch, "equipped"), filepath.Join(r.scratch, "advisories.json")

	const module = "github.com/fwlog/fwlog"
	build := exec.CommandContext(ctx, "go", "build", "-o", bin+"/", module+"/cmd/fwlog", module+"/cmd/fwhook", module+"/internal/test/fwbench/nothing")
	if out, err := build.CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("build the programs (run fwbench in the checkout): %w\n%s", err, out), r.close())
	}
	if err := r.prepare(ctx); err != nil {
		return nil, errors.Join(err, r.close())
	}
	syscall.Sync() // or the first fsync would pay for the filling
	return r, nil
}

// prepare makes the logs, and turns on all that a hook can be made to do.
func (r *rig) prepare(ctx context.Context) (err error) {
	if err := errors.Join(exec.CommandContext(ctx, "git", "init", "--quiet", r.project).Run(), equip(r.equipped), writeAdvisories(r.advisories)); err != nil {
		return err
	}
	if err := r.commitAll(ctx, r.equipped); err != nil {
		return err
	}
	if r.small, err = r.filled(ctx, smallLog); err != nil {
		return err
	}
	if r.large, err = r.filled(ctx, r.events); err != nil {
		return err
	}
	if r.huge > 0 {
		if r.larger, err = r.filled(ctx, r.huge); err != nil {
			return err
		}
	}
	for _, log := range append(r.largeLogs(), r.empty) {
		if _, err := r.indexPackages(ctx, log); err != nil {
			return err
		}
		if err := stopDaemon(log); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) largeLogs() []home.Dir {
	if r.larger == "" {
		return []home.Dir{r.large}
	}
	return []home.Dir{r.large, r.larger}
}

// commitAll makes dir a repository that has all of its files.
func (r *rig) commitAll(ctx context.Context, dir string) error {
	for _, command := range []string{"init -q", "add .", "commit -q -m Begin", "repack -adq", "status"} {
		settings := "-c user.name=Dev -c user.email=dev@team.example -c gc.auto=0 -c maintenance.auto=false "
		if _, err := r.time(ctx, nil, "git", append([]string{"-C", dir}, strings.Fields(settings+command)...)...); err != nil {
			return err
		}
	}
	return nil
}

// filled returns a log of n events.
func (r *rig) filled(ctx context.Context, n uint64) (home.Dir, error) {
	dir := home.Dir(filepath.Join(r.dir, "log-"+strconv.FormatUint(n, 10)))
	if _, err := os.Stat(string(dir)); err == nil {
		return dir, nil
	}
	notef("filling a log with %d events", n)
	// In a process of its own, because a child's peak memory is counted from its
	// parent's.
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if _, err = r.time(ctx, nil, self, "fill", string(dir), strconv.FormatUint(n, 10)); err != nil {
		return "", errors.Join(err, os.RemoveAll(string(dir)))
	}
	return dir, nil
}

func (r *rig) close() error {
	return errors.Join(stopDaemon(r.empty), stopDaemon(r.large), stopDaemon(r.larger), os.RemoveAll(r.scratch))
}

func stopDaemon(dir home.Dir) error {
	if dir == "" {
		return nil
	}
	if _, err := client.Stop(context.Background(), dir); !errors.Is(err, client.ErrNotRunning) {
		return err
	}
	return nil
}

// A sample is what one run of a program took.
type sample struct {
	wall time.Duration
	// peak is its greatest resident size, in bytes.
	peak   int64
	stdout []byte
}

// time runs a program that must succeed, with pipes as an agent would give it.
func (r *rig) time(ctx context.Context, stdin []byte, program string, args ...string) (sample, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = r.project, []string{"HOME=" + r.scratch, "PATH=" + os.Getenv("PATH")}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &stdout, &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return sample{}, fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	s := sample{wall: time.Since(start), peak: cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss, stdout: stdout.Bytes()}
	if runtime.GOOS != "darwin" {
		s.peak <<= 10
	}
	return s, nil
}

// A contender is one side of a comparison.
type contender func(context.Context) (sample, error)

// command is a contender that runs fwlog on a log.
func (r *rig) command(log home.Dir, args ...string) contender {
	return r.program(r.fwlog, append(args, "--home", string(log))...)
}

func (r *rig) program(program string, args ...string) contender {
	return func(ctx context.Context) (sample, error) { return r.time(ctx, nil, program, args...) }
}
