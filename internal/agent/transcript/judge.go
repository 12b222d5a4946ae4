package transcript

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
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
	// Grants would have let it through, were they allowed in its Workspace.
	Grants    []events.Grant `json:"grants,omitempty"`
	Workspace string         `json:"workspace,omitzero"`
}

// Judge judges each call of each session as if a person had been there to
// ask, and had said yes to whatever ran. Each session starts afresh. userHome
// stands in where a transcript does not show its own.
func Judge(ctx context.Context, sessions iter.Seq[*Session], policyText, userHome string, allowed ...projections.Allowance) iter.Seq2[Judged, error] {
	return func(yield func(Judged, error) bool) {
		// In shadow mode nobody is asked, so no yes would stand.
		policyText, err := policy.WithoutShadow(policyText)
		if err != nil {
			yield(Judged{}, err)
			return
		}
		for session := range sessions {
			if err := play(ctx, session, &projections.State{Allowances: allowed}, policyText, userHome, yield); err != nil {
				if !errors.Is(err, errDone) {
					yield(Judged{}, fmt.Errorf("%s: %w", session.File, err))
				}
				return
			}
		}
	}
}

var errDone = errors.New("the caller has seen enough")

// A player puts one saved session to the judge.
type player struct {
	judge     *judge.Judge
	log       book.Log
	session   *Session
	home      string
	workspace string
	worktrees []string
	tempDirs  []string
	// files holds the files that the session wrote whole, as it has edited them since.
	files map[string]string
	// waiting holds the calls whose result is still to come.
	waiting map[*Call]judge.Input
}

func play(ctx context.Context, session *Session, state *projections.State, policyText, userHome string, yield func(Judged, error) bool) error {
	home := cmp.Or(session.Home(), userHome)
	log, err := judge.DryLog(state, policyText)
	if err != nil {
		return err
	}
	p := player{
		// The machine that the session ran on may not be this one, so only the usual place of fwlog's home is known.
		judge: judge.New(log, judge.Config{GuardHome: path.Join(home, ".fwlog")}), log: log,
		session: session, home: home, workspace: cmp.Or(session.Workspace(), "/workspace"), waiting: map[*Call]judge.Input{},
		files: map[string]string{}, tempDirs: session.TempDirs(), worktrees: slices.Clone(session.Worktrees),
	}
	start := p.input(session.Steps[0], judge.SessionStart)
	start.Dir, start.Source = p.workspace, string(events.SourceStartup)
	if _, err := p.judge.Rule(start); err != nil {
		return err
	}
	for _, step := range session.Steps {
		switch {
		case step.Returns:
			err = p.result(step)
		case step.Call == nil:
			err = p.prompt(step)
		default:
			var judged Judged
			if judged, err = p.call(step); err == nil && !yield(judged, nil) {
				return errDone
			}
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (p *player) input(step Step, kind judge.Kind) judge.Input {
	if step.Time.IsZero() {
		step.Time = time.Unix(0, 0) // the zero time would be recorded as the present
	}
	if !path.IsAbs(step.Dir) {
		step.Dir = p.workspace
	}
	return judge.Input{
		Agent: "transcript", Kind: kind, Session: p.session.ID, Dir: step.Dir, Time: step.Time, Home: p.home,
		Attended: true, CanRewrite: true, TempDirs: p.tempDirs,
		Recalled: &effect.Recalled{Branch: step.Branch, Worktrees: p.worktrees, Files: p.files},
	}
}

func (p *player) prompt(step Step) error {
	in := p.input(step, judge.Prompt)
	in.Prompt, in.Typed = step.Prompt, agent.Typed(step.Prompt)
	_, err := p.judge.Rule(in)
	return err
}

func (p *player) call(step Step) (Judged, error) {
	call := step.Call
	judged := Judged{
		Session: p.session.ID, Time: step.Time, Tool: call.Tool, Call: call.ID, Verdict: events.Allow,
		Ran: call.Fate == Ran || call.Fate == Failed,
	}
	p.log.Read(func(state *projections.State) {
		if session := state.Session(p.session.ID); session != nil {
			judged.Untrusted, judged.Sensitive = session.Untrusted.Active(), session.Sensitive.Active()
		}
	})

	in := p.input(step, judge.BeforeTool)
	in.Call, in.Invalid = p.session.describe(call, in.Dir)
	in.CallID, judged.Shell = call.ID, in.Call.Kind == effect.Shell
	if call.Fate == Invalid {
		return judged, nil // no hook would have been called
	}
	toUnixPaths(&in.Call)
	ruling, err := p.judge.Rule(in)
	if err != nil {
		return judged, err
	}
	judged.Verdict, judged.Rules = ruling.Event.Verdict, ruling.Event.Rules
	if in.Invalid != nil {
		// The log names no rule for this, and the summary counts by rule.
		judged.Rules, judged.Subjects = []string{policy.RuleUnparsable}, []string{"the tool's input"}
		return judged, nil //nolint:nilerr // the verdict says so
	}
	if decision, ok := ruling.Event.Detail.(*events.Decision); ok {
		judged.Command = decision.Command
		for _, reason := range decision.Reasons {
			judged.Subjects = append(judged.Subjects, reason.Subject)
		}
		if decision.Grantable && !slices.ContainsFunc(decision.Grants, policy.NamesCall) {
			judged.Grants = decision.Grants
			p.log.Read(func(state *projections.State) { judged.Workspace = state.Session(p.session.ID).Workspace })
		}
		p.learnWorktrees(decision.Effects, call)
	}
	if judged.Ran {
		p.waiting[call] = in
		p.learnFiles(in.Call)
	}
	if judged.Verdict == events.Ask {
		// A turn's calls are all saved before their results, but were asked about in turn.
		err = p.result(step)
	}
	return judged, err
}

func (p *player) result(step Step) error {
	in, waiting := p.waiting[step.Call]
	if !waiting {
		return nil
	}
	delete(p.waiting, step.Call)
	in.Kind, in.Time, in.Output = judge.AfterTool, p.input(step, judge.AfterTool).Time, step.Call.Output
	if step.Call.Fate == Failed {
		in.Status = events.Failed
	}
	_, err := p.judge.Rule(in)
	return err
}

func (p *player) learnFiles(call effect.Call) {
	for _, edit := range call.Edits {
		file := edit.Path
		if !path.IsAbs(file) {
			file = path.Join(call.Dir, file)
		}
		if edit.Whole || edit.Delete {
			p.files[file] = edit.New
		} else if text, known := p.files[file]; known {
			p.files[file] = strings.Replace(text, edit.Old, edit.New, 1)
		}
	}
}

func toUnixPaths(call *effect.Call) {
	for i := range call.Paths {
		call.Paths[i] = UnixPath(call.Paths[i])
	}
	for i := range call.Edits {
		call.Edits[i].Path = UnixPath(call.Edits[i].Path)
	}
}

var listedWorktree = lazyregexp.New(`(?m)^(/\S+) +[0-9a-f]{7,} [\[(]|^worktree (/.+)$`)

// learnWorktrees notes the worktrees that a call made or listed. A live session
// reads them from git's files, which by now may be gone.
func (p *player) learnWorktrees(effects []events.Effect, call *Call) {
	learn := func(dir string) {
		if !slices.Contains(p.worktrees, dir) {
			p.worktrees = append(p.worktrees, dir)
		}
	}
	for _, e := range effects {
		if e.By != "git worktree" && e.By != "git worktree add" && e.By != "git worktree list" {
			continue
		}
		if e.Kind == events.EffectWrite && e.Path != "" && call.Fate == Ran {
			learn(e.Path)
		}
		for _, match := range listedWorktree.FindAllStringSubmatch(call.Output, -1) {
			learn(cmp.Or(match[1], match[2]))
		}
	}
}
