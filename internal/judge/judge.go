// Package judge turns one thing that an agent did into the events that record it
// and the answer that the agent gets. Every front end enters by [Judge.Rule].
//
// A ruling takes two steps. Observing does all that is slow or touches the disk,
// and many may do so at once. Entering then decides and records from what was
// observed, without I/O, one at a time.
package judge

import (
	"sync"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/packages"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/startup"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

// A Config is what stays the same from one ruling to the next. Any of it may be
// left out, and the judge then does without.
type Config struct {
	Key signer.DigestKey
	// GuardHome, GuardPrograms and DaemonPID are fwlog's own, as in [effect.Env].
	GuardHome     string
	GuardPrograms []string
	DaemonPID     int
	Machine, User string
	// PolicyFile is followed: until an approver is enrolled, an edit of it takes
	// effect with the next call.
	PolicyFile string

	Secrets     Secrets
	Hooks       Hooks
	Definitions Definitions
	// Saved takes copies of what calls are about to destroy. Without it, or in a
	// Rehearsal, a call is judged as if they had been made.
	Saved     *saved.Store
	Rehearsal bool

	// These are called between recording an event and answering it. Rewrite returns
	// the command to run in place of a call that may run, or "".
	Rewrite func(call effect.Call, decision events.Event) string
	Held    func(call effect.Call, decision events.Event)
	Ended   func()
	// Withheld is given what a person is to read of withheld content, unredacted.
	Withheld func(withheld events.Event, text, diff string)
}

// Secrets recognises the vault's values, the decoys', and secrets that a session has seen.
type Secrets interface {
	// Leaks finds them in what a call would send.
	Leaks(session string, call effect.Call, effects []events.Effect) (leaks []events.Leak, unscanned bool)
	// Seen fingerprints the recognisable secrets in a result, or the first of them.
	Seen(output string) (seen []events.SeenSecret, more bool)
	// Decoys returns the paths of those whose values a result shows.
	Decoys(output string) []string
	// Mask hides them in text. Without a session it hides the vault's alone.
	Mask(session, text string) string
	Locked() bool
}

// Hooks knows the settings through which agents call fwlog.
type Hooks interface {
	// Files returns those that hold the hooks.
	Files(in *Input, workspace string) []string
	// Weakens reports whether new content for a settings file would undo one of edits.
	Weakens(edits []events.SettingsEdit, file, before, after string) bool
	// Complete reports whether the agent that sent in has all of its hooks.
	Complete(in *Input, installed []events.Install) bool
	// CheckChange says why the agent must not load changed settings, or "" if it may.
	CheckChange(in *Input, installed []events.Install) (blocked string)
}

// A Judge rules on the inputs of one log. It is safe for concurrent use.
type Judge struct {
	config Config
	log    book.Log

	foresight foresight
	indexes   *packages.Store
	hooked    hookedCalls
	pinning   sync.Mutex
	startup   startup.Cache

	// These belong to whoever has the log's turn.
	policies  policy.Resolver
	delivered deliveries
}

// New returns a judge that records in log.
func New(log book.Log, config Config) *Judge {
	return &Judge{config: config, log: log, indexes: packages.NewStore(config.GuardHome)}
}

// Rule judges in, and returns once the ruling is recorded. After an error the
// front end must not let a call run.
func (j *Judge) Rule(in Input) (Ruling, error) {
	if j.wasRelayed(&in) {
		return Ruling{Answer: Answer{Verdict: events.Allow}}, nil
	}
	o := j.observe(in)
	if o.ordinary {
		return Ruling{}, nil
	}
	ruling, recorded := j.findEarlier(o)
	if !recorded {
		err := j.log.Do(func(page *book.Page) (err error) {
			ruling, err = j.enter(page, o)
			return err
		})
		if err != nil {
			return Ruling{}, err
		}
	}
	o.finishSaving(&ruling)
	j.noteHooked(o, ruling)
	j.followWithheld(o)
	j.follow(in.Call, &ruling)
	return ruling, nil
}

// findEarlier returns the ruling of an earlier try that was recorded and not answered.
func (j *Judge) findEarlier(o *observation) (ruling Ruling, found bool) {
	if !o.in.Again {
		return Ruling{}, false
	}
	if ruling.Event, found = j.log.Find(o.in.ID); found {
		j.log.Read(func(state *projections.State) { ruling.Answer = o.answer(ruling.Event, state) })
	}
	return ruling, found
}

// follow does what comes between recording an event and answering it.
func (j *Judge) follow(call effect.Call, ruling *Ruling) {
	c, ev := &j.config, ruling.Event
	switch verdict := ruling.Answer.Verdict; {
	case ev.Type == events.TypeSessionEnd && c.Ended != nil:
		c.Ended()
	case ev.Type != events.TypeDecision:
	case verdict == events.Hold && c.Held != nil:
		c.Held(call, ev)
	case !verdict.Stricter(events.Ask) && c.Rewrite != nil:
		ruling.Answer.Command = c.Rewrite(call, ev)
	}
}

// Undelivered records that a ruling came too late, so that the front end blocked
// a call which the log shows as let through.
func (j *Judge) Undelivered(ruling Ruling, now time.Time) error {
	ev := ruling.Event
	if ev.Type != events.TypeDecision || ruling.Answer.Verdict.Stricter(events.Ask) {
		return nil
	}
	return j.log.Do(func(page *book.Page) error {
		leaf := events.Leaf{Time: now, Session: ev.Session, Agent: ev.Agent, Tool: ev.Tool, Call: ev.Call}
		_, err := page.Add(leaf, &events.Undelivered{Decision: ev.Seq})
		return err
	})
}

// DryLog returns a log that takes state over, has policyText in force, and stores
// nothing.
func DryLog(state *projections.State, policyText string) (book.Log, error) {
	if _, err := policy.Parse(policyText); err != nil {
		return nil, err
	}
	// Event 0 is never a cause, and a policy event would need the approver.
	state.Size = max(state.Size, 1)
	state.Policy.Hash, state.Policy.Text = policy.Hash(policyText), policyText
	return book.New(state), nil
}
