package judge

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/evidence"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/prompt"
	"github.com/fwlog/fwlog/internal/judge/task"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// fingerprintTime is how much of a hook's time may go into reading a workspace's files.
const fingerprintTime = 3 * time.Second

// contractOf returns the task that binds a session, or nil.
func contractOf(state *projections.State, id string) *projections.Task {
	return state.Task(policy.TaskOf(state, id))
}

// contractIn returns a workspace's contract and the seq of its task, or nil.
func (j *Judge) contractIn(workspace string) (contract *policy.Contract, seq uint64) {
	var text string
	j.log.Read(func(state *projections.State) {
		if t := state.Contract(workspace); t != nil {
			text, seq = t.Text, t.Started.Seq
		}
	})
	if seq != 0 {
		contract, _ = policy.ParseContract(text) // deciding fails on the same error
	}
	return contract, seq
}

// verifiedIn returns what 'fwlog task verify' would run if it were started in dir, and where.
func (j *Judge) verifiedIn(dir string) (workspace string, commands []string) {
	workspace = task.WorkspaceOf(dir)
	if contract, _ := j.contractIn(workspace); contract != nil {
		for _, command := range contract.Commands() {
			commands = append(commands, command.Text)
		}
	}
	return workspace, commands
}

func fingerprint(workspace string) (events.Hash, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fingerprintTime)
	defer cancel()
	return task.Fingerprint(ctx, workspace)
}

// observeEvidence looks in a call that has run for the commands of its workspace's contract.
func (j *Judge) observeEvidence(o *observation, workspace string, call projections.OpenCall) {
	in := &o.in
	if in.Call.Kind != effect.Shell || call.Dir == "" {
		return // no decision under a contract let it run
	}
	contract, seq := j.contractIn(workspace)
	if contract == nil {
		return
	}
	// By now the agent's folder is the one that the line left it in.
	line := evidence.ReadLine(in.Call.Command, evidence.Place{Dir: call.Dir, Root: workspace, Home: in.Home, Resolve: resolve, RootOf: task.WorkspaceOf})
	var files events.Hash
	var unread error
	for _, need := range contract.Evidence {
		if need.Grade != policy.Seen {
			continue
		}
		run, found := line.Find(need.Command, contract.Commands())
		if !found {
			continue
		}
		shown := &events.TaskEvidence{Task: seq, Name: need.Name, After: call.Seq}
		switch {
		case in.Exit == ExitFailure && run.Exposed:
			shown.Failed = true
		case in.NoExitStatus:
			shown.Doubt = "this agent reports no exit status; 'fwlog task verify' runs the command itself"
		case run.Doubt != "":
			shown.Doubt = run.Doubt
		case in.Exit != ExitSuccess:
			shown.Doubt = "it was sent to the background or cut short, so its exit status is not known"
		default:
			if files.IsZero() && unread == nil {
				files, unread = fingerprint(workspace)
			}
			if shown.Files = files; unread != nil {
				shown.Doubt = j.label(in.Session, unread.Error()) + "; 'fwlog task verify' has no time limit"
			}
		}
		o.evidence = append(o.evidence, shown)
	}
}

func (o *observation) recordEvidence(page *book.Page) error {
	for _, shown := range o.evidence {
		if _, err := page.Add(o.companion(), shown); err != nil {
			return err
		}
	}
	return nil
}

// observeStop looks at the files of a workspace that has a contract.
func (j *Judge) observeStop(o *observation, workspace string) {
	if contract, _ := j.contractIn(workspace); contract != nil && len(contract.Evidence) > 0 {
		// Without a fingerprint the stop goes by what hooks have seen. 'task status' takes its own.
		o.files, _ = fingerprint(workspace)
		o.asksThePerson = prompt.AsksThePerson(o.in.LastMessage)
	}
}

// recordStop records the end of a turn, unless the session's contract sends the agent back to work.
func (j *Judge) recordStop(page *book.Page, o *observation) (events.Event, error) {
	t := contractOf(page.State, o.in.Session)
	if t == nil {
		return page.Add(o.leaf, &events.TurnEnd{})
	}
	contract, err := policy.ContractOf(t)
	if err != nil {
		return events.Event{}, err
	}
	status := task.StatusUnder(contract, t, o.files)
	layers, err := j.policies.InForce(page.State, events.Facts{})
	if err != nil {
		return events.Event{}, err
	}
	_, stopped := page.State.Stopped(page.State.Session(o.in.Session))
	// A send-back that the log cannot count would have no limit.
	enforced := contract.Enforce && layers.Enforced(page.State, o.in.Time) && !page.Unwritable && !stopped
	stop := &events.TaskStop{Task: t.Started.Seq, Missing: status.Missing(), Files: o.files}
	switch {
	case status.Complete:
		stop.Outcome = events.TaskComplete
	case o.waits(page.State, t) || status.WaitsForPerson(contract):
		stop.Outcome = events.TaskWaiting
	case enforced && !o.in.Cancelled && o.audience.CanShowMore(contract, status) && t.SentBack[o.in.Session] < task.MaxSendBacks:
		stop.Outcome = events.TaskSentBack
	default:
		stop.Outcome = events.TaskIncomplete
	}
	ev, err := page.Add(o.leaf, stop)
	if err == nil && stop.Outcome != events.TaskSentBack {
		_, err = page.Add(o.companion(), &events.TurnEnd{})
	}
	return ev, err
}

// waits reports whether the agent stops because it needs the person. One that went on
// changing the workspace after a hold, and now says nothing of it, does not wait on it.
func (o *observation) waits(state *projections.State, t *projections.Task) bool {
	since := t.Started.Seq
	if o.in.LastMessage != "" && !prompt.SpeaksOfWaiting(o.in.LastMessage) {
		since = max(since, t.Changed.Seq)
	}
	// A sandbox's connections are held in the name of its run.
	_, run := events.SplitRun(o.in.Session)
	return o.asksThePerson || o.in.PermissionMode == "plan" || slices.ContainsFunc(state.Queue.Pending(o.in.Time), func(hold *projections.Hold) bool {
		return (hold.Session == o.in.Session || run != "" && hold.Session == run) && hold.Seq > since
	})
}

// answerStop returns what the agent or the person is told of a stop that has been recorded.
func (o *observation) answerStop(stop *events.TaskStop, state *projections.State) Answer {
	answer := Answer{Verdict: events.Allow}
	t := state.Task(stop.Task)
	if t == nil {
		return answer
	}
	contract, err := policy.ContractOf(t)
	if err != nil {
		return answer
	}
	switch status := task.StatusUnder(contract, t, stop.Files); {
	case stop.Outcome == events.TaskSentBack:
		answer.SendBack = o.audience.SendBack(contract, status)
	case stop.Outcome == events.TaskIncomplete && contract.Enforce:
		answer.Warning = "fwlog: the task is recorded as incomplete, for want of " + strings.Join(stop.Missing, ", ") + "; see 'fwlog task status'"
		if !o.audience.CanShowMore(contract, status) {
			answer.Warning += ". The agent cannot give that from inside the sandbox, so give it outside, as with 'fwlog task verify'"
		}
	}
	return answer
}

// brief returns the contract that the agent is to be given with this event, or "".
// It is called before the event is recorded, since that marks the session as told.
func (o *observation) brief(state *projections.State) string {
	t := contractOf(state, o.in.Session)
	if t == nil && o.start != nil {
		t = state.Contract(o.start.Workspace)
	}
	if t == nil {
		return ""
	}
	due := o.in.Kind == SessionStart || !slices.Contains(t.Told, o.in.Session)
	if o.in.CompactsUnseen {
		due = o.in.Kind == Prompt && o.in.Typed != ""
	}
	if !due {
		return ""
	}
	contract, err := policy.ContractOf(t)
	if err != nil {
		return ""
	}
	return o.audience.Brief(contract)
}

// audience says how the agent that sent in can run this fwlog on this home.
func (j *Judge) audience(in *Input) task.Audience {
	words := []string{"fwlog"}
	if programs := j.config.GuardPrograms; len(programs) > 0 && !slices.Contains(filepath.SplitList(in.Path), filepath.Dir(programs[0])) {
		words[0] = programs[0]
	}
	if home := j.config.GuardHome; home != "" && home != filepath.Join(in.Home, ".fwlog") {
		words = append(words, "--home", home)
	}
	_, run := events.SplitRun(in.Session)
	return task.Audience{Fwlog: term.Command(words...), NoExitStatus: in.NoExitStatus, Sandboxed: run != ""}
}

// markIgnored tells the changes of a call which of them are to byproducts or to files that git ignores,
// if the session has a scope or the workspace has evidence that this could matter to.
func (j *Judge) markIgnored(o *observation, workspace string, effects []events.Effect) {
	mayBe := func(e events.Effect) bool {
		return (e.Kind == events.EffectWrite || e.Kind == events.EffectDelete) && e.Role == "" &&
			strings.HasPrefix(e.Path, workspace+"/") && !e.Has(events.TraitUnresolved)
	}
	if o.in.Recalled != nil || !slices.ContainsFunc(effects, mayBe) {
		return
	}
	var matters bool
	j.log.Read(func(state *projections.State) {
		session := state.Session(o.in.Session)
		matters = state.Tasks[workspace] != nil || session != nil && len(session.NamedPaths) > 0
	})
	if !matters {
		return
	}
	tree := task.OpenTree(workspace)
	defer tree.Close()
	for i, e := range effects {
		name := strings.TrimPrefix(e.Path, workspace+"/")
		editsDependency := e.Kind == events.EffectWrite && task.IsDependency(name)
		if mayBe(e) && !editsDependency && (task.IsByproduct(name) || tree.Ignored(name, e.Has(events.TraitRecursive))) && !tree.Tracks(name) {
			effects[i].Traits = append(slices.Clip(e.Traits), events.TraitIgnored)
		}
	}
}

// sourceTypes are the endings by which a bare name is taken for a file somewhere in the workspace.
var sourceTypes = strings.Fields(".go .py .ts .tsx .jsx .rs .rb .java .kt .swift .c .h .cc .cpp .cs .php .md .toml .yaml .yml .json .css .html .sql .sh")

// namedScope returns the paths of the workspace and the acts that a typed prompt names.
func (j *Judge) namedScope(in *Input, workspace string) (scope events.Scope) {
	scope.Acts, scope.Barred = prompt.Acts(in.Typed)
	for _, word := range prompt.Paths(in.Typed) {
		if workspace == "" || j.scrub(in.Session, word) != word {
			continue
		}
		if glob, ok := namedPath(word, resolve(in.Dir), workspace); ok && !slices.Contains(scope.Paths, glob) {
			scope.Paths = append(scope.Paths, glob)
		}
	}
	return scope
}

// namedPath returns the glob that a word stands for, if it is a path in the
// workspace: one that exists, a new file in a folder that does, or a source file's name.
func namedPath(word, dir, workspace string) (glob string, ok bool) {
	const longest = 256
	if len(word) > longest || strings.ContainsAny(word, `{}\`) {
		return "", false
	}
	candidates := []string{filepath.Join(dir, word), filepath.Join(workspace, word)}
	if filepath.IsAbs(word) {
		candidates = []string{resolve(filepath.Clean(word))}
	}
	isNew := func(file string) bool {
		folder, err := os.Stat(filepath.Dir(file))
		return err == nil && folder.IsDir() && strings.Contains(word, "/") && !strings.Contains(word, " ") && strings.ContainsAny(filepath.Base(file), ".*")
	}
	for _, file := range candidates {
		if name, inside := strings.CutPrefix(file, workspace+"/"); inside && (exists(file) || isNew(file)) {
			return name, true
		}
	}
	return "**/" + word, !strings.ContainsAny(word, "/ *[") && slices.Contains(sourceTypes, filepath.Ext(word))
}
