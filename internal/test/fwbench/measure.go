package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/home"
)

const emptyProgram = "an empty Go program"

// A part is a group of figures that can be measured alone.
type part struct {
	name, about string
	measure     func(*rig, context.Context) ([]row, error)
	// large is set if it needs the large log, which takes minutes to fill.
	large bool
}

// A child's peak memory is counted from its parent's, so what makes this process grow
// comes after verifying.
var parts = []part{
	{"hook", "the hook, and the daemon when idle", (*rig).hooks, true},
	{"peer", "a stateless guard, for scale", (*rig).peer, false},
	{"verify", "verifying and rebuilding", (*rig).wholeLog, true},
	{"tail", "tail and prove", (*rig).lookUps, true},
	{"first", "the first call after a stop or a kill", (*rig).firstCalls, true},
	{"holds", "a hold when many wait", (*rig).holds, false},
	{"payloads", "six huge payloads at once", (*rig).payloads, false},
	{"masking", "how fast the vault's values are masked", (*rig).masking, false},
	{"gateway", "what the MCP gateway adds to a call", (*rig).gateway, false},
	{"sandbox", "what a sandbox costs, at the start and in a build", (*rig).sandbox, false},
	{"saving", "what undo costs", (*rig).saving, false},
	{"starting", "what the scan adds to a session's start", (*rig).starting, false},
	{"scanner", "how fast the scanner reads", (*rig).scanner, false},
	{"download", "the rate through a sandbox's proxy", (*rig).download, false},
	{"packages", "what the index of malicious packages costs", (*rig).packages, false},
	{"appends", "the ledger's appends", (*rig).appends, false},
}

// partsNamed returns the parts that have these names, or all if there are no names.
func partsNamed(names []string) (chosen []part, known bool) {
	if len(names) == 0 {
		return parts, true
	}
	chosen = slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return !slices.Contains(names, p.name) })
	return chosen, len(chosen) == len(names)
}

func measure(ctx context.Context, opts options, chosen []part) (err error) {
	if !slices.ContainsFunc(chosen, func(p part) bool { return p.large }) {
		opts.events, opts.huge = smallLog, 0
	}
	r, err := newRig(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	var all []row
	for _, part := range chosen {
		notef("measuring %s", part.about)
		var rows []row
		if rows, err = part.measure(r, ctx); errors.Is(err, errors.ErrUnsupported) {
			notef("that cannot be measured on %s", runtime.GOOS)
			err = nil
		} else if err != nil {
			break // what was measured before took minutes, and is still worth printing
		}
		all = append(all, rows...)
	}
	fmt.Printf("%s %s/%s, %d cores; the large log has %d events\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), r.events)
	return errors.Join(err, printRows(os.Stdout, all))
}

// hook is a contender that is handed the shell calls of made-up sessions, and
// must object to none.
func (r *rig) hook(program string, args ...string) contender {
	w, calls := newWork(1), 0
	return func(ctx context.Context) (sample, error) {
		calls++
		payload, err := json.Marshal(hookEvent{
			Name: "PreToolUse", Session: fmt.Sprint("bench-", os.Getpid(), "-", calls/100), Dir: r.equipped, Mode: "default",
			Tool: "Bash", Call: fmt.Sprint("toolu_", calls), Input: toolInput{Command: w.ordinaryCommand()},
		})
		if err != nil {
			return sample{}, err
		}
		s, err := r.time(ctx, payload, program, args...)
		if err == nil && len(s.stdout) > 0 {
			err = fmt.Errorf("%s objected to %s: %s", program, payload, s.stdout)
		}
		return s, err
	}
}

func (r *rig) fwhookOn(log home.Dir) contender {
	return r.hook(r.fwhook, "--agent", "claude", "--home", string(log))
}

func (r *rig) hooks(ctx context.Context) ([]row, error) {
	runs, err := compare(ctx, r.rounds, r.hook(r.nothing), r.fwhookOn(r.empty), r.fwhookOn(r.large))
	if err != nil {
		return nil, err
	}
	nothing, empty, large := runs[0], runs[1], runs[2]
	idle, err := r.idleDaemon(ctx)
	return []row{
		timeRow("fwhook, p50", empty.median(), emptyProgram, nothing.median(), 1.8),
		timeRow("fwhook, p99", empty.percentile(99), "the same p50", nothing.median(), 3),
		timeRow("an empty Go program, p99", nothing.percentile(99), "the same p50", nothing.median(), 0),
		timeRow("fwhook on the large log, p50", large.median(), "an empty log", empty.median(), 1.1),
		idle,
	}, errors.Join(err, stopDaemon(r.empty))
}

// idleDaemon looks at the daemon that has just served the hooks.
func (r *rig) idleDaemon(ctx context.Context) (row, error) {
	time.Sleep(5 * time.Second)
	size, err := r.resident(ctx, r.large)
	return memoryRow("idle daemon, resident", size, 80), errors.Join(err, stopDaemon(r.large))
}

func daemonPID(ctx context.Context, dir home.Dir) (int, error) {
	status, err := client.StatusMethod.Ask(ctx, dir, client.None{})
	return status.PID, err
}

// resident returns how many bytes of memory a home's daemon holds.
func (r *rig) resident(ctx context.Context, dir home.Dir) (int64, error) {
	pid, err := daemonPID(ctx, dir)
	if err != nil {
		return 0, err
	}
	ps, err := r.time(ctx, nil, "ps", "-o", "rss=", "-p", strconv.Itoa(pid))
	if err != nil {
		return 0, err
	}
	kilobytes, err := strconv.ParseInt(strings.TrimSpace(string(ps.stdout)), 10, 64)
	return kilobytes << 10, err
}

func (r *rig) peer(ctx context.Context) ([]row, error) {
	const peer = "cc-safety-net"
	if !installed(peer) {
		return nil, nil
	}
	runs, err := compare(ctx, min(r.rounds, 50), r.hook(r.nothing), r.hook(peer, "hook", "--claude-code"))
	if err != nil {
		return nil, err
	}
	return []row{timeRow(peer+", p50", runs[1].median(), emptyProgram, runs[0].median(), 0)}, nil
}

func installed(program string) bool {
	_, err := exec.LookPath(program)
	if err != nil {
		notef("%s is not on PATH, so it is left out", program)
	}
	return err == nil
}
