// Package client is the command line's side of the daemon's socket.
package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/home"
)

// ErrNotRunning is the error of [Method.Ask] when no daemon runs.
var ErrNotRunning = wire.ErrNotRunning

// patience is how long a call waits when its context has no deadline.
const patience = 30 * time.Second

// A Method is the name of something that the daemon does, with the types of its
// request and its reply. Both travel as JSON.
type Method[Request, Reply any] string

// None is the request or reply of a method that needs none.
type None struct{}

// Call runs the method in the home's daemon, and starts one if need be.
func (m Method[Request, Reply]) Call(ctx context.Context, dir home.Dir, req Request) (Reply, error) {
	return m.send(ctx, wire.Client{Home: dir, Program: os.Executable}, req)
}

// CallLog is like Call, but a daemon that it starts must find the log that has key.
func (m Method[Request, Reply]) CallLog(ctx context.Context, dir home.Dir, key string, req Request) (Reply, error) {
	return m.send(ctx, wire.Client{Home: dir, Program: os.Executable, Key: key}, req)
}

// Ask is like Call, but starts no daemon.
func (m Method[Request, Reply]) Ask(ctx context.Context, dir home.Dir, req Request) (Reply, error) {
	return m.send(ctx, wire.Client{Home: dir}, req)
}

func (m Method[Request, Reply]) send(ctx context.Context, c wire.Client, req Request) (out Reply, err error) {
	body, err := json.Marshal(req, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return out, fmt.Errorf("encode %s request: %w", m, err)
	}
	reply, err := do(ctx, c, func(c wire.Client) (wire.Reply, error) {
		return c.Do(wire.Request{Method: string(m), Args: [][]byte{body}})
	})
	if err != nil {
		return out, err
	}
	if err := json.Unmarshal(reply.Value(0), &out); err != nil {
		return out, fmt.Errorf("decode %s reply: %w", m, err)
	}
	return out, nil
}

// Hook sends a payload to a running daemon, as fwhook would.
func Hook(ctx context.Context, dir home.Dir, hook wire.Hook) (wire.Output, error) {
	return SendHook(ctx, wire.Client{Home: dir}, hook)
}

// SendHook is [Hook] by way of any client.
func SendHook(ctx context.Context, c wire.Client, hook wire.Hook) (wire.Output, error) {
	if hook.ID, hook.Size = wire.NewID(time.Now()), len(hook.Payload); hook.Size > wire.MaxPayload {
		hook.Payload = hook.Payload[:wire.Beginning]
	}
	return do(ctx, c, func(c wire.Client) (wire.Output, error) { return c.Hook(hook) })
}

// ErrNoAnswer means that a daemon runs but did not answer in time.
var ErrNoAnswer = errors.New("the daemon does not answer; run 'fwlog daemon stop' to end it")

// do gives a context to wire.Client, which has none. When that ends it hangs up, and
// does not wait for a daemon that is still starting.
func do[Reply any](ctx context.Context, c wire.Client, request func(wire.Client) (Reply, error)) (none Reply, _ error) {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	c.Abandon = ctx.Done()
	var reply Reply
	done := make(chan error, 1)
	go func() {
		var err error
		reply, err = request(c)
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil || ctx.Err() == nil {
			return reply, err
		}
	case <-ctx.Done():
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return none, ErrNoAnswer
	}
	return none, ctx.Err()
}

// SubmitMethod appends events as one commit, and returns the seq of the first.
const SubmitMethod Method[[]events.Draft, uint64] = "submit"

// Submit has the daemon append drafts as one commit, and returns the seq of the
// first. The daemon refuses those that would not count.
func Submit(ctx context.Context, dir home.Dir, drafts ...events.Draft) (uint64, error) {
	return SubmitMethod.Call(ctx, dir, drafts)
}

// StatusMethod describes the daemon.
const StatusMethod Method[None, Status] = "status"

// Status describes a running daemon.
type Status struct {
	PID     int       `json:"pid"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	// Key is the log's verifier key, and Events its size.
	Key    string `json:"key"`
	Events uint64 `json:"events"`
	// Outage says why the log cannot be written, while it cannot.
	Outage string `json:"outage,omitzero"`
	// Unwritten counts the events that wait in memory for the outage to end.
	Unwritten int `json:"unwritten,omitzero"`
}

// AskStatus returns the status of a running daemon, without starting one.
func AskStatus(ctx context.Context, dir home.Dir) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	return StatusMethod.Ask(ctx, dir, None{})
}
