package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/projections"
)

// hook judges and records one run of fwhook.
func (d *daemon) hook(_ context.Context, req request) ([][]byte, error) {
	hook := wire.ParseHook(req.Request)
	var key string
	var pinned bool
	d.log.Read(func(state *projections.State) {
		key, pinned = state.Key(), hook.Key == "" || slices.Contains(state.Keys, hook.Key)
	})
	if !pinned {
		return nil, d.pinError("has been replaced by another")
	}
	in := d.input(hook)
	if err := d.checkSight(req, in.Input); err != nil {
		return nil, err
	}
	if err := confine(&in, hook); err != nil {
		return nil, err
	}
	in.Again, in.Abandoned = req.Again, req.line.hungUp
	if in.Name == wire.ProbeEvent {
		origin, _, _ := strings.Cut(key, "+")
		return wire.Output{Stdout: []byte("fwlog ok " + origin + "\n")}.Values(), nil
	}

	if in.Kind == judge.BeforeTool {
		if err := d.recordUnread(); err != nil {
			return nil, err
		}
	}
	ruling, err := d.judge.Rule(in.Input)
	if err != nil {
		return nil, err
	}
	req.line.onLost = func() {
		if err := d.judge.Undelivered(ruling, d.Now()); err != nil {
			d.Log.Error("a call that its hook blocked stands in the log as let through", "event", ruling.Event.Seq, "error", err)
		}
	}
	if in.Invalid != nil && ruling.Answer.Verdict == events.Deny {
		// Without a payload to go by, this is the one refusal that all agents heed.
		return wire.Output{Stderr: []byte(ruling.Answer.Reason + "\n"), Exit: 2}.Values(), nil
	}
	return wire.Output(agent.Reply(in, ruling.Answer)).Values(), nil
}

var errUndelivered = errors.New("its hook got no answer from the daemon")

// recordUnread taints the sessions whose results never arrived, or not in time.
func (d *daemon) recordUnread() error {
	for _, unread := range wire.Unreads(d.Home) {
		in := agent.LostResult(agent.Name(unread.Agent), unread.Session)
		in.Time, in.Invalid = d.Now(), errUndelivered
		if unread.Run != "" {
			in.Session = events.InRun(in.Session, unread.Run)
		}
		if _, err := d.judge.Rule(in); err != nil {
			return err
		}
		unread.Remove(d.Home)
	}
	return nil
}

func (d *daemon) input(hook wire.Hook) agent.Event {
	name := agent.Name(hook.Agent)
	process, caller := findAgent(name, hook.ParentPID)
	caller.Env, caller.Dir = hook.Env, hook.Dir
	in, invalid := agent.Parse(name, hook.Payload, caller)
	in.ID, in.Time, in.Process, in.Home, in.Invalid = hook.ID, d.Now(), process, d.userHome, invalid
	in.SetEnv(hook.Env)
	in.CanRewrite = in.CanRewrite && !d.hosted // the new command would run this program, as fwlog
	if hook.Size > wire.MaxPayload {
		in.Invalid = fmt.Errorf("it is %d bytes long, past the limit of %d MiB", hook.Size, wire.MaxPayload>>20)
	}
	if in.Invalid != nil {
		in.Payload = d.judge.Blob(hook.Payload)
		in.Payload.Size = int64(hook.Size)
	}
	return in
}
