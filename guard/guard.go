// Package guard puts fwlog in front of an agent of your own.
//
// Get a [Guard] from [Connect] or [Open], and start a [Session] for each conversation.
// Before a tool runs, call [Session.Check]: it may run only if that returns no error.
// Afterwards, [Call.Report] takes its output and returns what the model may read. Text
// that reaches the model in another way goes through [Session.Outside].
//
// Each of these returns once its event is on disk. One whose context has no deadline
// waits up to 30 seconds for that. All are safe for concurrent use. Warnings for the
// person, such as a broken policy file, go to [log/slog]'s default logger.
//
// The rules, the policy and the log are those of fwlog's hooks; docs/programs.md has more.
// Programs that are written against this package keep working in every later release.
package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/daemon"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/home"
)

// A Guard is a way to one log, and to the judge that writes it.
type Guard struct {
	daemon wire.Client
	// host is nil when the daemon is a program of its own.
	host   *daemon.Host
	closed atomic.Bool
}

// Connect returns a guard that shares a log and a policy with the person's other agents.
// dir is fwlog's home; "" stands for $FWLOG_HOME, or else ~/.fwlog. Whenever no daemon
// runs, it starts the fwlog program that is now on PATH.
func Connect(dir string) (*Guard, error) {
	found, err := home.Find(dir)
	if err != nil {
		return nil, err
	}
	program, missing := exec.LookPath("fwlog") // now, before an agent can put another there
	start := func() error {
		if missing != nil {
			return fmt.Errorf("no daemon serves %s, and none can be started: %w; install fwlog, or use guard.Open", found, missing)
		}
		return wire.StartDaemon(program, found, "")
	}
	return &Guard{daemon: wire.Client{Home: found, Start: start}}, nil
}

// Open returns a guard that needs no other program. It keeps its log, keys and
// policy.toml in dir, which it makes if need be. That folder is a home like any other,
// so "fwlog --home DIR" reads the log and answers held calls, also while it is open.
func Open(dir string) (*Guard, error) {
	if dir == "" {
		return nil, errors.New("guard.Open needs a folder of its own; guard.Connect uses the person's")
	}
	found, err := home.Find(dir)
	if err != nil {
		return nil, err
	}
	host := daemon.NewHost(found)
	if err := host.Start(); err != nil {
		return nil, errors.Join(err, host.Close())
	}
	return &Guard{daemon: wire.Client{Home: found, Start: host.Start}, host: host}, nil
}

// Close makes all later calls fail. After [Open], it also seals and closes the log.
func (g *Guard) Close() error {
	if g.closed.Swap(true) || g.host == nil {
		return nil
	}
	return g.host.Close()
}

// An event is a payload of the generic agent. Its name and session come first, since
// only the beginning is read of one that is too large.
type event struct {
	Name     string `json:"hook_event_name"`
	Session  string `json:"session_id"`
	Dir      string `json:"cwd"`
	Program  string `json:"program"`
	Attended bool   `json:"attended"`

	CallID   string         `json:"tool_use_id,omitzero"`
	Tool     string         `json:"tool_name,omitzero"`
	Kind     Kind           `json:"tool_kind,omitzero"`
	Input    jsontext.Value `json:"tool_input,omitzero"`
	Response string         `json:"tool_response"`
	Failed   bool           `json:"failed,omitzero"`

	Prompt  string `json:"prompt,omitzero"`
	Source  string `json:"source,omitzero"`
	Content string `json:"content"`
}

// A tool's output may be in any encoding.
var anyBytes = jsontext.AllowInvalidUTF8(true)

// send does what a run of "fwhook --agent generic" would.
func (g *Guard) send(ctx context.Context, ev event, environ []string) (reply agent.GenericReply, err error) {
	if g.closed.Load() {
		return reply, errors.New("the guard is closed")
	}
	payload, err := json.Marshal(ev, anyBytes)
	if err != nil {
		return reply, err
	}
	output, err := client.SendHook(ctx, g.daemon, wire.Hook{Agent: wire.Generic, ParentPID: os.Getpid(), Env: environ, Payload: payload})
	if err != nil {
		if unread, isResult := wire.UnreadOf(wire.Generic, payload); isResult {
			unread.Leave(g.daemon.Home)
		}
		return reply, fmt.Errorf("fwlog gave no answer: %w", err)
	}
	if output.Exit != 0 {
		return reply, errors.New(strings.TrimSpace(string(output.Stderr)))
	}
	if err := json.Unmarshal(output.Stdout, &reply, anyBytes); err != nil {
		return reply, fmt.Errorf("fwlog's answer cannot be read: %w", err)
	}
	if reply.Warning != "" {
		slog.WarnContext(ctx, reply.Warning, "session", ev.Session)
	}
	return reply, nil
}
