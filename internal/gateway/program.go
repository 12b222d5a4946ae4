package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/vault"
)

// exitTime is how long a server has to end at each step: the end of its input, and SIGTERM.
const exitTime = 2 * time.Second

// A Program is a server that speaks over its standard streams.
type Program struct {
	Args, Env []string
	Stderr    *os.File
	// Run is the command line of "fwlog run", up to its flags. The server starts
	// under it if it needs values from the vault, or if there are Sandbox flags.
	Run, Sandbox []string
}

func (p Program) launch() []string { return slices.Concat(p.Sandbox, p.Args) }

func (p Program) use() (destination, error) {
	path, err := secrets.Resolve(p.Args[0])
	return destination{Process: path, Args: p.Args}, err
}

func (p Program) commandLine(ctx context.Context, g *Gateway) ([]string, error) {
	variables, err := p.boundVariables(ctx, g)
	flags := slices.Clone(p.Sandbox)
	for _, variable := range variables {
		flags = append(flags, "--env="+variable)
	}
	if len(flags) == 0 {
		return p.Args, err
	}
	return slices.Concat(p.Run, flags, []string{"--"}, p.Args), err
}

// boundVariables returns the variables whose references are bound to the program. The
// others are no error, since a client may pass on all that the person's shell has.
func (p Program) boundVariables(ctx context.Context, g *Gateway) ([]string, error) {
	variables := slices.DeleteFunc(slices.Clone(p.Env), func(variable string) bool { return len(vault.FindRefs(variable)) == 0 })
	if len(variables) == 0 {
		return nil, nil
	}
	to, err := p.use()
	if err != nil {
		return nil, err
	}
	state, err := store.StateOrEmpty(ctx, g.Secrets.Vault.Home)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(variables, func(variable string) bool {
		for _, ref := range vault.FindRefs(variable) {
			// A sandbox's proxy holds the values that are bound to a host.
			fits := func(b events.Binding) bool {
				return b.Name == ref.Name && (b.Process == to.Process || b.Host != "" && len(p.Sandbox) > 0)
			}
			if !slices.ContainsFunc(state.Vault.Bindings, fits) {
				g.Notef("%s is passed on as it is; to fill it in, run: %s", ref, term.Command("fwlog", "vault", "allow", ref.Name, "--process", to.Process))
				return true
			}
		}
		return false
	}), nil
}

// A process is a [Program] that runs.
type process struct {
	cmd     *exec.Cmd
	timeout time.Duration
	exited  chan struct{}

	writing       sync.Mutex
	stdin, stdout *os.File
	lines         lineReader
}

func (p Program) connect(ctx context.Context, g *Gateway) (connection, error) {
	args, err := p.commandLine(ctx, g)
	if err != nil {
		return nil, err
	}
	theirIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	stdout, theirOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer theirOut.Close()

	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Env, theirIn, theirOut, p.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that what it starts can be ended with it
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start the MCP server %s: %w", g.Origin.Server, err), stdin.Close(), stdout.Close())
	}
	s := &process{cmd: cmd, timeout: g.Timeout, exited: make(chan struct{}), stdin: stdin, stdout: stdout, lines: newLineReader(stdout)}
	go func() {
		_ = cmd.Wait() // receive reports how it ended
		// What it left behind would keep its output open.
		s.signal(syscall.SIGKILL)
		close(s.exited)
	}()
	return s, nil
}

func (s *process) signal(sig syscall.Signal) { _ = syscall.Kill(-s.cmd.Process.Pid, sig) } // it may be gone

func (s *process) exitsSoon() bool {
	select {
	case <-s.exited:
		return true
	case <-time.After(exitTime):
		return false
	}
}

func (s *process) send(m message) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.stdin.SetWriteDeadline(time.Now().Add(s.timeout)) // a closed pipe fails the write too
	if _, err := s.stdin.Write(append(m.bytes(), '\n')); err != nil {
		return s.lost("it has stopped reading")
	}
	return nil
}

func (s *process) receive() ([]byte, error) {
	line, err := s.lines.next()
	if errors.Is(err, io.EOF) {
		err = s.lost("it has closed its output")
	}
	return line, err
}

// lost says how the server ended, or else gives the symptom.
func (s *process) lost(symptom string) error {
	if s.exitsSoon() {
		return fmt.Errorf("it has ended (%s)", s.cmd.ProcessState)
	}
	return errors.New(symptom)
}

func (s *process) close() {
	s.stdin.Close()
	s.stdout.Close()
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if !s.exitsSoon() {
			s.signal(sig)
		}
	}
}
