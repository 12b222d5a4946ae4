package run

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/run/child"
	"github.com/fwlog/fwlog/internal/run/proxy"
	"github.com/fwlog/fwlog/internal/run/sandbox"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/vault"
)

// Openings are what the person lets a program in a sandbox reach, beyond the usual.
type Openings struct{ Hosts, Writable []string }

// A UsageError is a fault in the [Openings].
type UsageError struct{ error }

// A contained is one run of a program in a sandbox.
type contained struct {
	Launcher
	id        string
	args      []string
	variables secrets.Variables
	request   sandbox.Request
	plan      *sandbox.Plan
	hosts     []events.SandboxHost
	blocked   *blockedWrites
}

// Contained is [Launcher.Program] in a sandbox. The run and its limits are in the log
// before the program starts, and it never starts without them.
func (l Launcher) Contained(ctx context.Context, open Openings, variables secrets.Variables, args []string) (exit int, err error) {
	path, err := secrets.Resolve(args[0])
	if err != nil {
		return notStarted(err)
	}
	c := &contained{Launcher: l, id: "run-" + strings.ToLower(rand.Text()[:8]), args: args, variables: variables}
	if err := c.prepare(path, open); err != nil {
		return 0, err
	}
	if err := c.record(ctx, client.SandboxReport{Start: c.start()}); err != nil {
		return 0, fmt.Errorf("record the sandbox's start: %w", err)
	}
	// An interrupt is the program's to answer, and its end is recorded all the same.
	lasting := context.WithoutCancel(ctx)
	c.blocked = newBlockedWrites(func(writes []events.BlockedWrite) error {
		return c.record(lasting, client.SandboxReport{Blocked: &events.SandboxBlocked{Writes: writes}})
	})
	before := c.listStartupFiles()
	outcome, refused, err := c.run(ctx)
	ending := c.ending(outcome, err)
	c.reportAppeared(before, ending)
	if err := c.record(lasting, client.SandboxReport{Exit: ending}); err != nil {
		l.Vault.Notef("warning: the end of %s is not in the log: %v", c.id, err)
	}
	if err != nil {
		return failedToRun(path, err)
	}
	if ending.Code != 0 {
		c.explainFailure(refused)
	}
	return child.Exit(outcome.Status), nil
}

// prepare works out the limits, and sees that they can be enforced.
func (c *contained) prepare(program string, open Openings) error {
	userHome, homeErr := os.UserHomeDir()
	dir, dirErr := os.Getwd()
	if err := errors.Join(homeErr, dirErr); err != nil {
		return fmt.Errorf("cannot tell what a sandbox must hide: %w", err)
	}
	c.request = sandbox.Request{
		Home: userHome, GuardHome: string(c.Vault.Home), Dir: dir,
		Program: program, Agent: string(agent.Program(c.args)), Environ: os.Environ(), Writable: open.Writable,
	}
	var err error
	if c.plan, err = sandbox.NewPlan(c.request); errors.Is(err, sandbox.ErrWritable) {
		return UsageError{err}
	} else if err != nil {
		return err
	}
	if c.hosts, err = proxy.Hosts(c.args, c.request.Environ, c.plan.Origin, open.Hosts); err != nil {
		return UsageError{err}
	}
	if c.plan.Access(c.plan.Dir) == sandbox.ReadOnly {
		c.Vault.Notef("%s is no project's folder, so it is read-only in the sandbox", c.plan.Dir)
	}
	return c.plan.Available()
}

func (c *contained) start() *events.SandboxStart {
	return &events.SandboxStart{
		Command: term.Command(redact.Args(c.args)...), Dir: c.plan.Dir, Workspace: c.plan.Workspace, Home: c.request.Home,
		GitRemote: c.plan.Origin, Engine: sandbox.Engine, Withheld: c.plan.Withheld,
		Hosts: c.hosts, Errands: proxy.Errands(c.args, c.request.Environ),
		Writable: c.plan.Paths(sandbox.Writable), ReadOnly: c.plan.Paths(sandbox.ReadOnly), Hidden: c.plan.Paths(sandbox.Hidden),
	}
}

// run returns once the program and its proxy have ended, with the hosts that were refused.
func (c *contained) run(ctx context.Context) (outcome sandbox.Outcome, refused []string, err error) {
	network, err := proxy.New(ctx, proxy.Config{
		Home: c.Vault.Home, Run: c.id, Args: c.args, Process: c.request.Program, Environ: c.request.Environ,
		Hosts: c.hosts, Variables: c.variables, Vault: c.Vault,
	})
	if err != nil {
		return outcome, nil, err
	}
	if err = ctx.Err(); err == nil {
		outcome, err = sandbox.Command{
			Plan: c.plan, ID: c.id, Home: c.Vault.Home, Args: c.args, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr,
			Filter:  func(out io.Writer) io.WriteCloser { return vault.NewMasker(out, network.Secrets()) },
			Network: network, Ports: network.LocalPorts(), Blocked: c.blocked.add,
		}.Run()
	}
	if err := network.Close(); err != nil {
		c.Vault.Notef("warning: %v", err)
	}
	return outcome, network.Refused(), err
}

func (c *contained) ending(outcome sandbox.Outcome, failure error) *events.SandboxExit {
	ending := &events.SandboxExit{Unwatched: outcome.Unwatched, Unlisted: c.blocked.close()}
	switch {
	case failure != nil:
		ending.Failure = failure.Error()
	case outcome.Status.Signaled():
		ending.Signal = unix.SignalName(outcome.Status.Signal())
	default:
		ending.Code = outcome.Status.ExitStatus()
	}
	return ending
}

// explainFailure says what the sandbox kept from a program that has failed, since the
// program's own words for that seldom help.
func (c *contained) explainFailure(refused []string) {
	if paths := c.blocked.paths; len(paths) > 0 {
		c.Vault.Notef("the sandbox blocked writes to %s; --allow-write PATH opens one", some(paths))
	}
	if len(refused) > 0 {
		c.Vault.Notef("the sandbox refused connections to %s; --allow-host HOST opens one", some(refused))
	}
}

// some lists the first few of names.
func some(names []string) string {
	const few = 3
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

func (c *contained) record(ctx context.Context, report client.SandboxReport) error {
	report.ID, report.Run = wire.NewID(time.Now()), c.id
	_, err := client.SandboxMethod.Call(ctx, c.Vault.Home, report)
	return err
}
