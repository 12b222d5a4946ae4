package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

// A DryRun is a shell command that is to be judged, and neither run nor recorded.
type DryRun struct {
	Command, Dir string
	Environ      []string
	Attended     bool
	// Session is one that the log knows, or "" for a new one. It is taken to have
	// also read what Taint says.
	Session string
	Taint   events.Taint
	// Policy is the text of the policy to judge by.
	Policy string
	// Doubt is told of whatever may make the decision differ from the daemon's.
	Doubt func(error)
}

// Judge returns the decision that the home's daemon would record. It takes state
// over, and starts no daemon.
func (r DryRun) Judge(ctx context.Context, dir home.Dir, state *projections.State) (events.Event, error) {
	j, err := r.newJudge(ctx, dir, state)
	if err != nil {
		return events.Event{}, err
	}
	in := judge.Input{
		Agent: "check", Session: cmp.Or(r.Session, "dry-run-"+rand.Text()), Time: time.Now(), Dir: r.Dir,
		Attended: r.Attended, CanRewrite: true, Source: string(events.SourceStartup), Taint: r.Taint,
		Call: effect.Call{Kind: effect.Shell, Tool: "Bash", Dir: r.Dir, Command: r.Command, Input: []byte("{}")},
	}
	in.SetEnv(r.Environ)
	var ruling judge.Ruling
	for _, in.Kind = range []judge.Kind{judge.SessionStart, judge.Content, judge.BeforeTool} {
		if ruling, err = j.Rule(in); err != nil {
			break
		}
	}
	return ruling.Event, err
}

func (r DryRun) newJudge(ctx context.Context, dir home.Dir, state *projections.State) (*judge.Judge, error) {
	key, err := ledger.ReadDigestKey(string(dir))
	if err != nil && state.Size > 0 {
		r.Doubt(fmt.Errorf("marks are matched by path alone, and the vault's values are not recognised: %w", err))
	}
	log, err := judge.DryLog(state, r.Policy)
	if err != nil {
		return nil, err
	}
	scanner := secrets.NewScanner(log, key)
	// A daemon that cannot be asked is taken to hold no key, which only tightens.
	scanner.IsLocked = func() bool {
		until, _ := secrets.UntilMethod.Ask(ctx, dir, client.None{})
		return until.IsZero() && secrets.NeedsPassphrase(secrets.Store(dir))
	}
	config := judgeConfig(dir, key, scanner)
	config.Saved, config.Rehearsal = saved.Open(dir, key), true
	switch running, err := client.Listener(dir); {
	case err == nil:
		config.DaemonPID = running.PID
	case !errors.Is(err, client.ErrNotRunning):
		r.Doubt(fmt.Errorf("a signal to the daemon is not recognised: %w", err))
	}
	return judge.New(log, config), nil
}
