package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/home"
)

// betweenKills is how many events a daemon stores before it is killed. The rounds
// together pass several times through the span from one snapshot to the next.
const betweenKills = 1000

func (r *rig) firstCalls(ctx context.Context) (rows []row, err error) {
	for _, log := range r.largeLogs() {
		kill := func() error {
			time.Sleep(1100 * time.Millisecond) // a daemon does its upkeep once a second
			return errors.Join(r.work(log, betweenKills), killDaemon(ctx, log))
		}
		for _, end := range []struct {
			what   string
			do     func() error
			atMost float64
		}{
			{"a clean stop", func() error { return stopDaemon(log) }, 40},
			{"kill -9", kill, 100},
			{"kill -9 with no file in memory", func() error { return errors.Join(kill(), evict(log)) }, 100},
		} {
			hook := r.fwhookOn(log)
			nothing := r.hook(r.nothing)
			var empty samples
			runs, err := compare(ctx, min(r.rounds, 21), func(ctx context.Context) (sample, error) {
				if err := end.do(); err != nil {
					return sample{}, err
				}
				// The first few after a rest are slower, which would flatter the hook.
				several, err := compare(ctx, 10, nothing)
				if err != nil {
					return sample{}, err
				}
				empty = append(empty, several[0]...)
				return hook(ctx)
			})
			if errors.Is(err, errors.ErrUnsupported) {
				continue
			} else if err != nil {
				return nil, err
			}
			what := fmt.Sprintf("first call after %s, %s", end.what, sizeOf(log))
			rows = append(rows, timeRow(what+", p50", runs[0].median(), emptyProgram, empty.median(), end.atMost),
				timeRow("  the slowest", runs[0].percentile(100), "the same", empty.median(), 0))
		}
		if err := stopDaemon(log); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// sizeOf names a filled log by the number of events that were asked for.
func sizeOf(log home.Dir) string {
	return strings.TrimPrefix(filepath.Base(string(log)), "log-") + " events"
}

// killDaemon kills the daemon of one of the rig's logs, and waits until it is gone.
func killDaemon(ctx context.Context, log home.Dir) error {
	pid, err := daemonPID(ctx, log)
	if err != nil {
		return err
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		return err
	}
	lock, err := os.Open(log.DaemonLock())
	if err != nil {
		return err
	}
	defer lock.Close()
	return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
}

// work has a log's daemon store at least n events of made-up sessions.
func (r *rig) work(log home.Dir, n int) error {
	for w := newWork(uint64(time.Now().UnixNano())); n > 0; {
		for ev := range w.session() {
			if err := r.send(log, ev); err != nil {
				return err
			}
			if n--; n == 0 {
				break
			}
		}
	}
	return nil
}

// send does what fwhook does, without the start of a process.
func (r *rig) send(log home.Dir, ev hookEvent) error {
	payload, err := json.Marshal(ev)
	if err != nil {
		return err
	}
	// This process has the person's own environment, which no daemon is to inherit.
	start := func() error {
		_, err := r.fwhookOn(log)(context.Background())
		return err
	}
	_, err = wire.Client{Home: log, Start: start}.Hook(wire.Hook{
		ID: wire.NewID(time.Now()), Agent: "claude", Env: []string{"HOME=" + r.scratch}, Size: len(payload), Payload: payload,
	})
	return err
}
