package projections

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// A Task is a workspace's latest contract, and what has been shown of it.
type Task struct {
	events.TaskStart
	Started Cause `json:"started"`
	Ended   Cause `json:"ended,omitzero"`
	// Evidence holds the latest that counted under each name, and Doubts any later
	// run that did not.
	Evidence map[string]Evidence `json:"evidence,omitempty"`
	Doubts   map[string]Cause    `json:"doubts,omitempty"`
	// Changed is the latest event that may have changed the workspace.
	Changed Cause `json:"changed,omitzero"`
	// Stopped is an agent's latest stop. Its words are an [events.TaskOutcome].
	Stopped Cause `json:"stopped,omitzero"`
	// Told are the sessions that have been given the contract, and SentBack counts
	// how often each was sent back to work.
	Told     []string       `json:"told,omitempty"`
	SentBack map[string]int `json:"sent_back,omitempty"`
}

// Evidence is one run of a command, an artifact or a person's word.
type Evidence struct {
	// Given has a person's words, if it is their word.
	Given  Cause `json:"given"`
	Person bool  `json:"person,omitzero"`
	// Session is that in which a hook saw the command run.
	Session  string          `json:"session,omitzero"`
	Artifact events.Artifact `json:"artifact,omitzero"`
	Failed   bool            `json:"failed,omitzero"`
	// Files is the fingerprint of the workspace that it holds for, and Stale the first
	// sign that the workspace has changed since.
	Files events.Hash `json:"files,omitzero"`
	Stale Cause       `json:"stale,omitzero"`
}

// Contract returns the task that binds a workspace's sessions, or nil.
func (s *State) Contract(workspace string) *Task {
	if task := s.Tasks[workspace]; task != nil && task.Ended.IsZero() {
		return task
	}
	return nil
}

// Task returns the task that began at seq, or nil once another has taken its place.
func (s *State) Task(seq uint64) *Task {
	for _, task := range s.Tasks {
		if task.Started.Seq == seq {
			return task
		}
	}
	return nil
}

// running returns the task that began at seq, unless it has ended.
func (s *State) running(seq uint64) (*Task, bool) {
	task := s.Task(seq)
	return task, task != nil && task.Ended.IsZero()
}

func (s *State) startTask(ev *events.Event, start *events.TaskStart) {
	if start.Workspace != "" && s.Contract(start.Workspace) == nil {
		put(&s.Tasks, start.Workspace, &Task{TaskStart: *start, Started: causedBy(ev, "")})
	}
}

func (s *State) endTask(ev *events.Event, end *events.TaskEnd) {
	if task, ok := s.running(end.Task); ok {
		task.compare(ev, end.Files)
		task.Ended, task.Told = causedBy(ev, ""), nil
	}
}

func (s *State) applyEvidence(ev *events.Event, shown *events.TaskEvidence) {
	switch task, ok := s.running(shown.Task); {
	case !ok:
	case shown.Doubt != "":
		put(&task.Doubts, shown.Name, causedBy(ev, shown.Doubt))
	default:
		task.add(ev, shown.Name, shown.After, Evidence{
			Given: causedBy(ev, ""), Session: ev.Session, Artifact: shown.Artifact, Failed: shown.Failed, Files: shown.Files,
		})
	}
}

func (s *State) applyAttest(ev *events.Event, attest *events.TaskAttest) {
	if task, ok := s.running(attest.Task); ok {
		task.add(ev, attest.Name, attest.After, Evidence{Given: causedBy(ev, attest.Word), Person: true, Files: attest.Files})
	}
}

func (s *State) applyStop(ev *events.Event, stop *events.TaskStop) {
	task, ok := s.running(stop.Task)
	if !ok {
		return
	}
	task.compare(ev, stop.Files)
	task.Stopped = causedBy(ev, string(stop.Outcome))
	if stop.Outcome == events.TaskSentBack {
		put(&task.SentBack, ev.Session, task.SentBack[ev.Session]+1)
	}
}

// tell notes that a session has heard of its contract, as it does at its start or with a prompt.
func (s *State) tell(session *Session) {
	if task := s.Contract(session.Workspace); task != nil {
		task.Told = with(task.Told, session.ID)
	}
}

func (t *Task) add(ev *events.Event, name string, after uint64, evidence Evidence) {
	t.compare(ev, evidence.Files)
	if t.Changed.Seq > after { // while the command ran
		evidence.Stale = t.Changed
	}
	put(&t.Evidence, name, evidence)
	delete(t.Doubts, name)
}

// compare outdates the evidence that was given for other files than these.
func (t *Task) compare(ev *events.Event, files events.Hash) {
	for name, evidence := range t.Evidence {
		if !files.IsZero() && files != evidence.Files && evidence.Stale.IsZero() {
			evidence.Stale = causedBy(ev, "the workspace's files were found changed")
			t.Evidence[name] = evidence
		}
	}
}

func (t *Task) change(ev *events.Event, what string) {
	t.Changed = causedBy(ev, what)
	for name, evidence := range t.Evidence {
		if evidence.Stale.IsZero() {
			evidence.Stale = t.Changed
			t.Evidence[name] = evidence
		}
	}
}

// outdate makes the evidence of every task stale, for an event that does not say which workspace it changed.
func (s *State) outdate(ev *events.Event, what string) {
	for _, task := range s.Tasks {
		task.change(ev, what)
	}
}

// outdateBy makes evidence stale in each workspace that a call may change, whoever's call it is.
func (s *State) outdateBy(ev *events.Event, effects []events.Effect) {
	for _, task := range s.Tasks {
		if i := slices.IndexFunc(effects, task.isChangedBy); i >= 0 {
			name := strings.TrimPrefix(effects[i].Path[len(task.Workspace):], "/")
			task.change(ev, effects[i].By+" changed "+cmp.Or(name, "the workspace"))
		}
	}
}

func (t *Task) isChangedBy(e events.Effect) bool {
	if e.Kind != events.EffectWrite && e.Kind != events.EffectDelete && e.Kind != events.EffectDiscard {
		return false
	}
	rest, inside := strings.CutPrefix(e.Path+"/", t.Workspace+"/")
	return inside && !strings.HasPrefix(rest, ".git/") && e.By != "mkdir" && e.Role != events.RoleAgentNotes &&
		!e.Has(events.TraitIgnored) && !e.Has(events.TraitAbsent)
}

// voidWords drops the evidence that rests on an earlier approver's word.
func (s *State) voidWords() {
	for _, task := range s.Tasks {
		maps.DeleteFunc(task.Evidence, func(_ string, evidence Evidence) bool { return evidence.Person })
	}
}

// maxScope bounds the paths that a session's prompts have named. The oldest give way.
const maxScope = 256

// name adds what a prompt names to the session's scope.
func (s *Session) name(scope events.Scope) {
	for _, path := range scope.Paths {
		s.NamedPaths = newest(with(s.NamedPaths, path), maxScope)
	}
	for _, act := range scope.Acts {
		s.NamedActs = with(s.NamedActs, act)
	}
	s.NamedActs = slices.DeleteFunc(s.NamedActs, func(act events.Act) bool { return slices.Contains(scope.Barred, act) })
}
