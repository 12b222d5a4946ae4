// Command fwhook is what a coding agent runs at each of its hook events. It
// hands the payload on stdin to the daemon, starting one if need be, and prints
// the reply. It holds no rules.
//
// It runs before every tool call, so its cost is that of starting it: keep its
// imports few.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/version"
)

const usage = `usage: fwhook --agent claude|codex|gemini|cursor|generic [--home DIR] [--key VKEY] < payload

fwhook is run by a coding agent's hooks, which 'fwlog install' sets up.
An agent of your own runs it with --agent generic; see docs/programs.md.
`

// deadline is shorter than the agent's own, at which most would let the call run.
const deadline = 5 * time.Second

func main() {
	var r run
	help, err := r.parse(os.Args[1:])
	if help != "" {
		fmt.Print(help)
		return
	}
	time.AfterFunc(deadline, func() { exit(r.failure(r.lateness())) })
	exit(r.do(err))
}

// exiting keeps the reply and the deadline from both being printed.
var exiting sync.Mutex

func exit(output wire.Output) {
	exiting.Lock()
	if len(output.Stdout) > 0 {
		if _, err := os.Stdout.Write(output.Stdout); err != nil {
			output = blocked(err)
		}
	}
	if len(output.Stderr) > 0 {
		os.Stderr.Write(output.Stderr) // There is nobody left to tell.
	}
	os.Exit(output.Exit)
}

// run is one run of the hook.
type run struct {
	agent, home, key string
	// payload is set once stdin has been read.
	payload atomic.Pointer[[]byte]
}

func (r *run) parse(args []string) (help string, err error) {
	flags := flag.NewFlagSet("fwhook", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&r.agent, "agent", "", "")
	flags.StringVar(&r.home, "home", "", "")
	flags.StringVar(&r.key, "key", "", "")
	showVersion := flags.Bool("version", false, "")
	switch err = flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return usage, nil
	case *showVersion:
		return "fwhook " + version.Release + "\n", nil
	case err == nil && flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case err == nil && !wire.IsAgent(r.agent):
		err = errors.New("--agent must be claude, codex, gemini, cursor or generic")
	}
	if err != nil {
		return "", fmt.Errorf("%w; see 'fwhook --help'", err)
	}
	return "", nil
}

// do reads the payload even after a usage error, since what a failure may
// block depends on the event.
func (r *run) do(usageErr error) wire.Output {
	if usageErr != nil && isDevice(os.Stdin) {
		return blocked(usageErr)
	}
	payload, size, err := readPayload(os.Stdin)
	r.payload.Store(&payload)
	if err = errors.Join(usageErr, err); err != nil {
		return r.failure(err)
	}
	output, err := r.ask(payload, size)
	if err != nil {
		return r.failure(err)
	}
	return output
}

func (r *run) ask(payload []byte, size int) (wire.Output, error) {
	dir, err := home.Find(r.home)
	if err != nil {
		return wire.Output{}, err
	}
	cwd, _ := os.Getwd() // only a fallback: payloads name their directory
	hook := wire.Hook{
		ID: wire.NewID(time.Now()), Agent: r.agent, Key: r.key, ParentPID: os.Getppid(),
		Dir: cwd, Env: wire.Forwarded(os.Environ()), Size: size, Payload: payload,
	}
	return wire.Client{Home: dir, Program: daemonProgram, Key: r.key}.Hook(hook)
}

func (r *run) lateness() error {
	if r.payload.Load() == nil {
		return fmt.Errorf("the payload on stdin did not end within %v", deadline)
	}
	return fmt.Errorf("the daemon did not answer within %v; if that lasts, the person should run 'fwlog daemon stop'", deadline)
}

// readPayload reads all of r, but keeps only the beginning of a payload that is
// past the limit.
func readPayload(r io.Reader) (payload []byte, size int, err error) {
	const beginning = wire.Beginning
	buf := bytes.NewBuffer(make([]byte, 0, 4<<10))
	if _, err = buf.ReadFrom(io.LimitReader(r, beginning)); err != nil || buf.Len() < beginning {
		return buf.Bytes(), buf.Len(), err
	}
	// One allocation, of which only the pages that get used cost anything.
	buf.Grow(wire.MaxPayload)
	if _, err = buf.ReadFrom(io.LimitReader(r, wire.MaxPayload+1-beginning)); err != nil || buf.Len() <= wire.MaxPayload {
		return buf.Bytes(), buf.Len(), err
	}
	// An agent that cannot finish writing may count that as the hook's failure.
	rest, err := io.Copy(io.Discard, io.LimitReader(r, 32*wire.MaxPayload))
	return buf.Bytes()[:beginning], buf.Len() + int(rest), err
}

// daemonProgram never looks on PATH, which a repository can change.
func daemonProgram() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find the fwlog program: %w", err)
	}
	return filepath.Join(filepath.Dir(self), "fwlog"), nil
}

func isDevice(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
