package daemon

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/gateway"
	"github.com/fwlog/fwlog/internal/sys/proc"
	"github.com/fwlog/fwlog/projections"
)

// gateway carries out one step of a "fwlog mcp wrap".
func (d *daemon) gateway(_ context.Context, req request, step gateway.Request) (gateway.Reply, error) {
	in := step.Input(d.userHome)
	in.Time, in.Again = d.Now(), req.Again
	if err := d.checkSight(req, in); err != nil {
		return gateway.Reply{}, err
	}
	// The servers of one client share a session: the one that its hooks report, if they do.
	client := findClient(req.peer.PID)
	in.Session = fmt.Sprintf("mcp-%.4x", sha256.Sum256(fmt.Append(nil, client)))
	var pinned bool
	d.log.Read(func(state *projections.State) {
		pinned = step.Origin.Key == "" || slices.Contains(state.Keys, step.Origin.Key)
		if session := state.SessionOf(client); session != nil {
			in.Session = session.ID
		}
	})
	if !pinned {
		return gateway.Reply{}, d.pinError("has been replaced by another")
	}
	if step.Step == gateway.StepCall {
		if err := d.recordUnread(); err != nil {
			return gateway.Reply{}, err
		}
	}
	return step.Rule(d.judge, in, client)
}

// findClient returns the process that started a gateway.
func findClient(gateway int) (client events.Process) {
	for process := range proc.Ancestors(gateway) {
		if process.PID == gateway {
			continue
		}
		client = process.Process
		if args, err := proc.Args(process.PID); err != nil || len(args) == 0 || !isLauncher(args[0]) {
			break
		}
	}
	return client
}
