package child

import (
	"fmt"
	"io"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// lastWords is how long what the program left behind has to end by itself.
const lastWords = time.Second

// A family is the program and all that it started.
type family struct {
	pid      int
	ownGroup bool
	// others are our children that are not of the family, such as the daemon.
	others []int
	// wrapper, if there is one, looks after all but the program itself.
	wrapper *Wrapper

	watchdog *exec.Cmd
	leash    io.WriteCloser
}

// The watchdog kills its target when its input ends, which happens however this
// process dies.
const watchdogScript = `read target && { read _; kill -s KILL -- "$target"; }`

func start(cmd *exec.Cmd, wrapper *Wrapper) (*family, error) {
	f := &family{ownGroup: cmd.SysProcAttr.Setpgid || cmd.SysProcAttr.Setsid, wrapper: wrapper}
	if wrapper != nil {
		if err := startWrapper(cmd); err != nil {
			return nil, err
		}
		f.pid = cmd.Process.Pid
		return f, nil
	}
	f.watchdog = exec.Command("/bin/sh", "-c", watchdogScript)
	f.watchdog.Env, f.watchdog.SysProcAttr = []string{}, &syscall.SysProcAttr{Setsid: true}
	var err error
	if f.leash, err = f.watchdog.StdinPipe(); err == nil {
		err = f.watchdog.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	f.others = children()
	adoptOrphans(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		f.dismissWatchdog()
		return nil, err
	}
	f.pid = cmd.Process.Pid
	fmt.Fprintln(f.leash, f.target())
	return f, nil
}

func (f *family) dismissWatchdog() {
	_ = f.watchdog.Process.Kill()
	_ = f.watchdog.Wait() // it reports the kill
}

// target is what kill(2) takes to reach the program, and its group if it has one.
func (f *family) target() int {
	if f.ownGroup {
		return -f.pid
	}
	return f.pid
}

func (f *family) signal(sig syscall.Signal) {
	if f.wrapper != nil && !f.ownGroup {
		f.wrapper.Signal(sig)
		return
	}
	_ = syscall.Kill(f.target(), sig) // it may have just exited
}

// reap collects the orphans that have exited, and returns those that have not.
func (f *family) reap() (orphans []int) {
	if f.wrapper != nil {
		return nil
	}
	for _, pid := range children() {
		if pid == f.pid || slices.Contains(f.others, pid) {
			continue
		}
		if reaped, _ := syscall.Wait4(pid, nil, syscall.WNOHANG, nil); reaped == 0 {
			orphans = append(orphans, pid)
		}
	}
	return orphans
}

// end stops what is left once the program has exited.
func (f *family) end() {
	if f.wrapper != nil {
		return
	}
	defer f.dismissWatchdog()
	asked := map[int]bool{}
	for began := time.Now(); time.Since(began) < 2*lastWords; time.Sleep(5 * time.Millisecond) {
		left := f.reap()
		if f.ownGroup && syscall.Kill(-f.pid, 0) == nil {
			left = append(left, -f.pid)
		}
		if len(left) == 0 {
			return
		}
		for _, target := range left {
			if time.Since(began) > lastWords {
				_ = syscall.Kill(target, syscall.SIGKILL)
			} else if !asked[target] {
				_ = syscall.Kill(target, syscall.SIGTERM)
			}
			asked[target] = true
		}
	}
}
