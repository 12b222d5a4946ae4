package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/secrets/curl"
	"github.com/fwlog/fwlog/projections"
)

// probeEvent is the hook event with which doctor tries an installed command line.
const probeEvent = "FWLOG_PROBE"

// hook judges and records one run of fwhook.
func (d *daemon) hook(_ context.Context, req request) ([][]byte, error) {
	hook := wire.ParseHook(req.Request)
	var key string
	var pinned bool
	d.book.Read(func(state *projections.State) {
		key, pinned = state.Key(), hook.Key == "" || slices.Contains(state.Keys, hook.Key)
	})
	if !pinned {
		return nil, d.pinError("has been replaced by another")
	}
	in := d.input(hook)
	if in.Name == probeEvent {
		origin, _, _ := strings.Cut(key, "+")
		return wire.Output{Stdout: []byte("fwlog ok " + origin + "\n")}.Values(), nil
	}

	if in.Kind == agent.BeforeTool {
		if err := d.recordUnread(); err != nil {
			return nil, err
		}
	}
	ruling, err := d.rule(in, req.Again)
	if err != nil {
		return nil, err
	}
	d.follow(in, &ruling)
	if in.Invalid != nil && ruling.Answer.Verdict == events.Deny {
		// Without a payload to go by, this is the one refusal that all agents heed.
		return wire.Output{Stderr: []byte(ruling.Answer.Reason + "\n"), Exit: 2}.Values(), nil
	}
	return wire.Output(agent.Reply(in.Event, ruling.Answer)).Values(), nil
}

var errUndelivered = errors.New("its hook got no answer from the daemon")

// recordUnread taints the sessions whose results never arrived, or not in time.
func (d *daemon) recordUnread() error {
	for _, unread := range wire.Unreads(d.Home) {
		in := judge.Input{Event: agent.LostResult(agent.Name(unread.Agent), unread.Session), Time: d.Now(), Invalid: errUndelivered}
		if _, err := d.rule(in, false); err != nil {
			return err
		}
		unread.Remove(d.Home)
	}
	return nil
}

func (d *daemon) input(hook wire.Hook) judge.Input {
	name := agent.Name(hook.Agent)
	process, caller := findAgent(name, hook.ParentPID)
	caller.Env, caller.Dir = hook.Env, hook.Dir
	in := judge.Input{
		ID: hook.ID, Time: d.Now(), Process: process,
		Home: cmp.Or(folder(hook.Env, "HOME"), d.userHome), Path: getenv(hook.Env, "PATH"), Env: hook.Env,
	}
	if temp := folder(hook.Env, "TMPDIR"); temp != "" {
		in.TempDirs = []string{temp}
	}
	in.Event, in.Invalid = agent.Parse(name, hook.Payload, caller)
	if in.Kind == agent.AfterTool {
		in.Call.Command = curl.Original(in.Call.Command)
	}
	if hook.Size > wire.MaxPayload {
		in.Invalid = fmt.Errorf("it is %d bytes long, past the limit of %d MiB", hook.Size, wire.MaxPayload>>20)
	}
	if in.Invalid != nil {
		in.Payload = d.judge.Blob(hook.Payload)
		in.Payload.Size = int64(hook.Size)
	}
	return in
}

// rule returns once the event is recorded.
func (d *daemon) rule(in judge.Input, again bool) (ruling judge.Ruling, err error) {
	if again {
		if ev, ok := d.log.Find(in.ID); ok {
			d.book.Read(func(state *projections.State) { ruling = judge.Ruling{Answer: judge.AnswerFor(ev, state), Event: ev} })
			return ruling, nil
		}
	}
	observation := d.judge.Observe(d.book, in)
	// Other events are not judged, and nobody would see a warning about them.
	usesPolicy := in.Kind == agent.BeforeTool || in.Kind == agent.SessionStart || in.Kind == agent.Prompt
	var policy policyText
	if usesPolicy {
		policy = d.policy.read()
	}
	err = d.log.Do(func(page *judge.Page) (err error) {
		var warning string
		if usesPolicy {
			warning = d.policy.adopt(page, policy, in.Time)
		}
		if page.Unwritable {
			warning = "fwlog: the log cannot be written, so sends are refused; free some space on the disk of " + string(d.Home)
		}
		ruling, err = observation.Enter(page)
		ruling.Answer.Warning = cmp.Or(ruling.Answer.Warning, warning)
		return err
	})
	return ruling, err
}

// follow does what comes between recording an event and answering it.
func (d *daemon) follow(in judge.Input, ruling *judge.Ruling) {
	switch {
	case ruling.Event.Type == events.TypeSessionEnd:
		if err := d.log.Seal(); err != nil {
			d.Log.Error("a session ended without a seal", "error", err)
		}
	case ruling.Event.Type != events.TypeDecision:
	case ruling.Answer.Verdict == events.Hold:
		d.holds.held(in.Event, ruling.Event)
	case ruling.Answer.Verdict != events.Deny:
		ruling.Answer.Command = d.vault.rewrite(in.Event, ruling.Event)
	}
}

func getenv(environ []string, name string) string {
	for _, variable := range environ {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// folder returns a variable that names a folder, if it does so in full.
func folder(environ []string, name string) string {
	if path := getenv(environ, name); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return ""
}
