package agenttest

import (
	"errors"
	"net"
	"os/exec"
	"syscall"
)

// A jail is a network namespace in which a command waits to start.
type jail struct {
	cmd *exec.Cmd
	// listeners, by port, accept connections that are made inside.
	listeners map[int]net.Listener
	// control lets the command start when a byte is written to it.
	control *net.UnixConn
}

// run starts the command and waits for it.
func (j *jail) run() error {
	if _, err := j.control.Write([]byte{0}); err != nil {
		return err
	}
	if err := j.cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) { // a stray child held the output open
		return err
	}
	return nil
}

// close ends the command's process group, and with it what the agent left behind.
func (j *jail) close() {
	j.control.Close()
	for _, listener := range j.listeners {
		listener.Close()
	}
	if j.cmd.Process != nil {
		_ = syscall.Kill(-j.cmd.Process.Pid, syscall.SIGKILL) // the group is usually empty by now
		_ = j.cmd.Wait()                                      // in case run did not
	}
}
