package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/agent/transcript"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/projections"
)

// A Judged call is one from a transcript, with the verdict that it would have got.
type Judged struct {
	Session string         `json:"session"`
	Time    time.Time      `json:"time"`
	Tool    string         `json:"tool"`
	Call    string         `json:"call"`
	Command string         `json:"command"`
	Verdict events.Verdict `json:"verdict"`
	Rules   []string       `json:"rules"`
	// Subjects are what the rules fired on.
	Subjects []string `json:"subjects,omitempty"`
	// Untrusted and Sensitive describe the session before the call.
	Untrusted bool `json:"untrusted"`
	Sensitive bool `json:"sensitive"`
	Shell     bool `json:"-"`
	Ran       bool `json:"ran"`
}

// Transcripts judges each call of each session as if a person had been there to
// ask, and had said yes to whatever ran. Each session starts afresh. userHome
// stands in where a transcript does not show its own.
func Transcripts(ctx context.Context, sessions iter.Seq[*transcript.Session], policyText, userHome string) iter.Seq2[Judged, error] {
	return func(yield func(Judged, error) bool) {
		// In shadow mode nobody is asked, so no yes would stand.
		policyText, err := policy.WithoutShadow(policyText)
		if err != nil {
			yield(Judged{}, err)
			return
		}
		for session := range sessions {
			if err := retell(ctx, session, policyText, userHome, yield); err != nil {
				if !errors.Is(err, errDone) {
					yield(Judged{}, fmt.Errorf("%s: %w", session.File, err))
				}
				return
			}
		}
	}
}

var errDone = errors.New("the caller has seen enough")

// A retelling is one saved session on its way through the judge.
type retelling struct {
	*Stage
	session   *transcript.Session
	home      string
	workspace string
	worktrees []string
	// waiting holds the calls whose result is still to come.
	waiting map[*transcript.Call]judge.Input
}

func retell(ctx context.Context, session *transcript.Session, policyText, userHome string, yield func(Judged, error) bool) error {
	home := cmp.Or(session.Home(), userHome)
	stage, err := NewStage(&judge.Judge{GuardHome: path.Join(home, ".fwlog")}, new(projections.State), policyText)
	if err != nil {
		return err
	}
	r := retelling{Stage: stage, session: session, home: home, workspace: cmp.Or(session.Workspace(), "/workspace"), waiting: map[*transcript.Call]judge.Input{}}
	start := r.input(session.Steps[0], agent.SessionStart)
	start.Dir, start.Source = r.workspace, string(events.SourceStartup)
	if _, err := r.Play(start); err != nil {
		return err
	}
	for _, step := range session.Steps {
		switch {
		case step.Returns:
			err = r.result(step)
		case step.Call == nil:
			err = r.prompt(step)
		default:
			var judged Judged
			if judged, err = r.call(step); err == nil && !yield(judged, nil) {
				return errDone
			}
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (r *retelling) input(step transcript.Step, kind agent.Kind) judge.Input {
	if step.Time.IsZero() {
		step.Time = time.Unix(0, 0) // the zero time would be recorded as the present
	}
	if !path.IsAbs(step.Dir) {
		step.Dir = r.workspace
	}
	return judge.Input{
		Event: agent.Event{Agent: agent.Claude, Kind: kind, Session: r.session.ID, Dir: step.Dir, Attended: true},
		Time:  step.Time, Home: r.home,
		Recalled: &effect.Recalled{Branch: step.Branch, Worktrees: r.worktrees},
	}
}

// prompt goes by way of a payload, so that what counts as typed is what counts
// in a live session.
func (r *retelling) prompt(step transcript.Step) error {
	payload, err := json.Marshal(struct {
		Event   string `json:"hook_event_name"`
		Session string `json:"session_id"`
		Prompt  string `json:"prompt"`
	}{"UserPromptSubmit", "transcript", step.Prompt}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	parsed, err := agent.Parse(agent.Claude, payload, agent.Caller{})
	if err != nil {
		return nil //nolint:nilerr // a prompt that the hook could not read names no host
	}
	in := r.input(step, agent.Prompt)
	in.Prompt, in.Typed = parsed.Prompt, parsed.Typed
	_, err = r.Play(in)
	return err
}

func (r *retelling) call(step transcript.Step) (Judged, error) {
	call := step.Call
	judged := Judged{
		Session: r.session.ID, Time: step.Time, Tool: call.Tool, Call: call.ID, Verdict: events.Allow,
		Ran: call.Fate == transcript.Ran || call.Fate == transcript.Failed,
	}
	judged.Untrusted, judged.Sensitive = r.Taint(r.session.ID)

	in := r.input(step, agent.BeforeTool)
	var invalid error
	in.Call, invalid = agent.ClaudeCall(call.Tool, call.Input, in.Dir)
	in.CallID, judged.Shell = call.ID, in.Call.Kind == effect.Shell
	switch {
	case call.Fate == transcript.Invalid:
		return judged, nil // no hook would have been called
	case invalid != nil:
		judged.Verdict, judged.Rules, judged.Subjects = events.Ask, []string{policy.RuleUnparsable}, []string{"the tool's input"}
		return judged, nil //nolint:nilerr // the verdict says so
	}
	toUnixPaths(&in.Call)
	ruling, err := r.Play(in)
	if err != nil {
		return judged, err
	}
	judged.Verdict, judged.Rules = ruling.Event.Verdict, ruling.Event.Rules
	if decision, ok := ruling.Event.Detail.(*events.Decision); ok {
		judged.Command = decision.Command
		for _, reason := range decision.Reasons {
			judged.Subjects = append(judged.Subjects, reason.Subject)
		}
		r.learnWorktrees(decision.Effects, call)
	}
	if judged.Ran {
		r.waiting[call] = in
	}
	if judged.Verdict == events.Ask {
		// A turn's calls are all saved before their results, but were asked about in turn.
		err = r.result(step)
	}
	return judged, err
}

func (r *retelling) result(step transcript.Step) error {
	in, waiting := r.waiting[step.Call]
	if !waiting {
		return nil
	}
	delete(r.waiting, step.Call)
	in.Kind, in.Time, in.Output = agent.AfterTool, r.input(step, agent.AfterTool).Time, step.Call.Output
	if step.Call.Fate == transcript.Failed {
		in.Status = events.Failed
	}
	_, err := r.Play(in)
	return err
}

func toUnixPaths(call *effect.Call) {
	for i := range call.Paths {
		call.Paths[i] = transcript.UnixPath(call.Paths[i])
	}
	for i := range call.Edits {
		call.Edits[i].Path = transcript.UnixPath(call.Edits[i].Path)
	}
}

var listedWorktree = regexp.MustCompile(`(?m)^(/\S+) +[0-9a-f]{7,} [\[(]|^worktree (/.+)$`)

// learnWorktrees notes the worktrees that a call made or listed. A live session
// reads them from git's files, which by now may be gone.
func (r *retelling) learnWorktrees(effects []events.Effect, call *transcript.Call) {
	learn := func(dir string) {
		if !slices.Contains(r.worktrees, dir) {
			r.worktrees = append(r.worktrees, dir)
		}
	}
	for _, e := range effects {
		if e.By != "git worktree" && e.By != "git worktree add" && e.By != "git worktree list" {
			continue
		}
		if e.Kind == events.EffectWrite && e.Path != "" && call.Fate == transcript.Ran {
			learn(e.Path)
		}
		for _, match := range listedWorktree.FindAllStringSubmatch(call.Output, -1) {
			learn(cmp.Or(match[1], match[2]))
		}
	}
}
