package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/sys/proc"
	"github.com/fwlog/fwlog/internal/sys/regular"
	"github.com/fwlog/fwlog/projections"
)

// recordSandbox records a sandbox's start, its blocked writes or its exit.
func (d *daemon) recordSandbox(_ context.Context, req request, report client.SandboxReport) (client.None, error) {
	detail := report.Detail()
	if detail == nil || report.Run == "" {
		return client.None{}, errors.New("the report of a sandbox is empty")
	}
	if req.Again {
		if _, recorded := d.log.Find(report.ID); recorded {
			return client.None{}, nil
		}
	}
	if report.Start != nil {
		sender, _ := proc.Lookup(req.peer.PID) // one in another container cannot be watched
		report.Start.Process = sender.Process
	}
	leaf := events.Leaf{ID: report.ID, Time: d.Now(), Session: report.Run, Agent: events.SandboxAgent}
	return client.None{}, d.judge.RecordSandbox(leaf, detail)
}

// endLostRuns records the end of each sandbox whose `fwlog run` was killed before it could.
func (d *daemon) endLostRuns() {
	var open map[string]events.Process
	d.log.Read(func(state *projections.State) { open = state.OpenRuns() })
	for run, process := range open {
		if !proc.Gone(process) {
			continue
		}
		_ = d.log.Do(func(page *book.Page) (err error) { // the next tick tries again
			if _, stillOpen := page.State.OpenRuns()[run]; stillOpen {
				_, err = page.Add(events.Leaf{Time: d.Now(), Session: run, Agent: events.SandboxAgent}, &events.SandboxExit{Code: -1, Lost: true})
			}
			return err
		})
	}
}

func (d *daemon) registriesLearnt(context.Context, request, client.None) (learnt bool, _ error) {
	d.log.Read(func(state *projections.State) { learnt = state.RegistriesLearnt != 0 })
	return learnt, nil
}

// confine makes an event that a sandbox's relay has passed on belong to that sandbox.
func confine(in *agent.Event, hook wire.Hook) error {
	if hook.Run == "" {
		return nil
	}
	in.Session = events.InRun(cmp.Or(in.Session, "unnamed"), hook.Run)
	in.View = regular.View(hook.View)
	in.CanRewrite = false // the rewritten command could not reach the vault
	if _, err := os.Stat(in.View.Entry("/")); err != nil {
		return fmt.Errorf("the daemon cannot see the sandbox's files: %w; the person should run 'fwlog daemon stop'", err)
	}
	return nil
}
