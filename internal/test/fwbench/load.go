package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/fwlog/fwlog/internal/sys/home"
)

// holds compares a hold in a home where 3,000 wait with one where the first few do.
func (r *rig) holds(ctx context.Context) (rows []row, err error) {
	const waiting = 3000
	few, many := home.Dir(filepath.Join(r.scratch, "log-few")), home.Dir(filepath.Join(r.scratch, "log-many"))
	defer func() { err = errors.Join(err, stopDaemon(few), stopDaemon(many)) }()
	calls := 0
	hold := func(log home.Dir) contender {
		return func(ctx context.Context) (sample, error) {
			calls++
			payload, err := json.Marshal(hookEvent{
				Name: "PreToolUse", Session: fmt.Sprint("bench-", calls/10), Dir: r.equipped, Mode: "bypassPermissions",
				Tool: "Write", Call: fmt.Sprint("toolu_", calls), Input: toolInput{Path: filepath.Join(r.scratch, ".bashrc"), Content: fmt.Sprint("# ", calls)},
			})
			if err != nil {
				return sample{}, err
			}
			s, err := r.time(ctx, payload, r.fwhook, "--agent", "claude", "--home", string(log))
			if err == nil && !bytes.Contains(s.stdout, []byte("fwlog queue")) {
				err = fmt.Errorf("fwhook did not hold %s: %s", payload, s.stdout)
			}
			return s, err
		}
	}
	if _, err := compare(ctx, waiting, hold(many)); err != nil {
		return nil, err
	}
	runs, err := compare(ctx, min(r.rounds, 301), hold(few), hold(many))
	if err != nil {
		return nil, err
	}
	return []row{
		timeRow("a hold with 3,000 waiting, p50", runs[1].median(), "the first hundreds", runs[0].median(), 1.2),
		timeRow("  p99", runs[1].percentile(99), "their p99", runs[0].percentile(99), 0),
	}, nil
}

// payloads hands a new daemon six payloads of 30 MB at once: writes, and then results.
func (r *rig) payloads(ctx context.Context) (rows []row, err error) {
	const size = 30e6
	text := strings.Repeat(source, size/(len(source)+2*strings.Count(source, "\n"))) // a tab and a line feed are escaped
	call := hookEvent{Session: "bench-payloads", Dir: r.equipped, Mode: "default"}
	write, result := call, call
	write.Name, write.Tool, write.Input = "PreToolUse", "Write", toolInput{Path: filepath.Join(r.equipped, "large.go"), Content: text}
	result.Name, result.Tool, result.Input, result.Response = "PostToolUse", "Bash", toolInput{Command: "make"}, text
	for _, kind := range []struct {
		name string
		hookEvent
	}{{"writes", write}, {"results", result}} {
		found, err := r.sixAtOnce(ctx, kind.name, kind.hookEvent)
		if err = errors.Join(err, stopDaemon(r.empty)); err != nil {
			return nil, err
		}
		rows = append(rows, found...)
	}
	return rows, nil
}

func (r *rig) sixAtOnce(ctx context.Context, kind string, ev hookEvent) ([]row, error) {
	payload, err := json.Marshal(ev)
	if err != nil {
		return nil, err
	}
	if _, err := r.fwhookOn(r.empty)(ctx); err != nil { // which starts the daemon
		return nil, err
	}
	var six errgroup.Group
	var answered atomic.Int32
	runs := make(samples, 6)
	for i := range runs {
		six.Go(func() error {
			began := time.Now()
			s, err := r.time(ctx, payload, r.fwhook, "--agent", "claude", "--home", string(r.empty))
			runs[i].wall = time.Since(began)
			if err == nil && len(s.stdout) == 0 {
				answered.Add(1)
			} else if said := fmt.Sprint(err, string(s.stdout)); !strings.Contains(said, "other large") {
				return fmt.Errorf("one of six %s was neither answered nor refused: %s", kind, said)
			}
			return nil
		})
	}
	if err := six.Wait(); err != nil {
		return nil, err
	} else if answered.Load() == 0 {
		return nil, fmt.Errorf("all six %s were refused", kind)
	}
	peak, err := daemonPeak(ctx, r.empty)
	return []row{
		memoryRow("six "+kind+" of 30 MB at once, the daemon's peak", peak, 250),
		{what: "  the slowest", measured: fmt.Sprintf("%d of 6 answered", answered.Load()), value: runs.percentile(100).Seconds(), unit: " s", atMost: 5},
	}, err
}

// daemonPeak returns the most memory that a home's daemon has held, as Linux counts it.
func daemonPeak(ctx context.Context, dir home.Dir) (int64, error) {
	var kilobytes int64
	pid, err := daemonPID(ctx, dir)
	if err != nil {
		return 0, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if errors.Is(err, os.ErrNotExist) {
		err = errors.ErrUnsupported
	}
	if err == nil {
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		_, err = fmt.Sscan(line, &kilobytes)
	}
	return kilobytes << 10, err
}
