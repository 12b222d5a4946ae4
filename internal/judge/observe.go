package judge

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/task"
	"github.com/fwlog/fwlog/internal/secrets/curl"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/projections"
)

// An observation is all that was seen of one event, cleared of secrets.
type observation struct {
	in   Input
	leaf events.Leaf
	// start is set when the event begins its session, or shows that it began.
	start *events.SessionStart
	// added are the folders beside its workspace, and newlyAdded those of them that this event brings.
	added, newlyAdded []string
	// own and repo are the person's policy file and the workspace's, where they were read.
	own, repo policy.File

	// facts describe a tool call. After one has run, they are gathered only when
	// its decision is not at hand.
	facts events.Facts
	// loaded are the reads that the agent makes by itself at this point.
	loaded []events.Effect
	// startup is what the files hold through which the repository acts on it.
	startup startupScan
	// whole describes the unredacted command, in case it has to be cut.
	whole  func() events.Blob
	result *events.Result
	// left is what the files hold that such a call wrote.
	left map[string]events.Blob
	// detail records an event that takes no deciding.
	detail events.Detail
	// withheld is the content that enters the queue with this event.
	withheld []withholding
	// ordinary is set for what a server says outside a call, if nothing in it is worth a record.
	ordinary bool
	// saving, if set, waits until the copies of what the call changes are durable.
	saving func() error
	// replacement is set when the model must not see a result as it is.
	replacement jsontext.Value

	// evidence is what a result shows of the session's contract.
	evidence []*events.TaskEvidence
	// files is the workspace's fingerprint at the end of a turn, and asksThePerson is set
	// when that ends in a question.
	files         events.Hash
	asksThePerson bool
	audience      task.Audience
}

// observe looks at everything outside the log that bears on an event.
func (j *Judge) observe(in Input) *observation {
	if in.Kind == AfterTool {
		in.Call.Command = curl.Original(in.Call.Command)
	}
	if in.ComesAgain && in.Invalid == nil && j.config.Hooks != nil && j.config.Hooks.Complete(&in, j.installed()) {
		in.Kind = Other // to judge it twice would spend two approvals
	}
	o := &observation{in: in, leaf: events.Leaf{ID: in.ID, Time: in.Time, Session: in.Session, Agent: in.Agent}}
	if in.Kind == BeforeTool || in.Kind == AfterTool {
		o.leaf.Tool, o.leaf.Call = j.label(in.Session, in.Call.Tool), in.CallID
	}
	// Other events are not judged, and nobody would see a warning about them.
	if in.Kind == BeforeTool || in.Kind == SessionStart || in.Kind == Prompt {
		o.own = j.readOwnPolicy()
	}
	if in.Kind == SessionStart || in.Kind == Prompt || in.Kind == TurnEnd {
		o.audience = j.audience(&in)
	}
	workspace := j.observeSession(o)
	o.repo.Path = filepath.Join(workspace, policy.RepoFile)
	j.observeAdded(o, workspace)
	j.observeLoaded(o, workspace)
	j.observeStartup(o, workspace)
	label := func(text string) string { return j.label(in.Session, text) }
	subagent := events.Subagent{ID: label(in.Subagent.ID), Kind: label(in.Subagent.Kind)}

	if in.Invalid != nil {
		j.observeInvalid(o)
		return o
	}
	switch in.Kind {
	case SessionStart:
		o.repo = readRepoPolicy(in.View, workspace)
	case BeforeTool:
		o.repo = readRepoPolicy(in.View, workspace)
		j.observeCall(o, workspace)
	case AfterTool:
		j.observeResult(o, workspace)
	case Prompt:
		o.detail = j.observePrompt(&in, workspace)
	case SessionEnd:
		o.detail = &events.SessionEnd{Reason: label(in.Source)}
	case SubagentStart:
		o.detail = (*events.SubagentStart)(&subagent)
	case SubagentStop:
		o.detail = (*events.SubagentStop)(&subagent)
	case TurnEnd:
		j.observeStop(o, workspace)
	case ConfigChange:
		o.detail = &events.ConfigChange{Source: label(in.Source), Path: label(in.ConfigPath), Blocked: label(j.checkChange(&in))}
	case WorkspaceAdd:
		o.detail = &events.Notice{Name: label(in.Name)}
		if len(o.newlyAdded) > 0 {
			o.detail = &events.WorkspaceAdd{Dirs: o.newlyAdded}
		}
	case Content:
		if in.Relayed {
			j.observeMessage(o)
			break
		}
		j.observeContent(o)
	default:
		o.detail = &events.Notice{Name: label(in.Name)}
	}
	return o
}

func (j *Judge) observeInvalid(o *observation) {
	if (o.in.Kind == AfterTool || o.in.Kind == Content) && o.in.Session != "" {
		// The call has run and the model will read its result, whatever we say.
		o.result = &events.Result{Status: cmp.Or(o.in.Status, events.Succeeded), Output: o.in.Payload, Unread: true}
		o.result.Untrusted = "a result that fwlog could not read (" + j.label(o.in.Session, o.in.Invalid.Error()) + ")"
		return
	}
	o.detail = &events.Malformed{Reason: j.label(o.in.Session, o.in.Invalid.Error()), Input: o.in.Payload}
}

// observeSession returns the event's workspace, and notes a session's start if
// the log has yet to hear of it.
func (j *Judge) observeSession(o *observation) (workspace string) {
	in := &o.in
	if in.Session == "" {
		return ""
	}
	var begun bool
	j.log.Read(func(state *projections.State) {
		if session := state.Session(in.Session); session != nil {
			workspace, begun = session.Workspace, hasBegun(session, in.Process)
		}
	})
	if in.Kind != SessionStart && begun || in.Dir == "" {
		return workspace
	}
	label := func(text string) string { return j.label(in.Session, text) }
	o.start = &events.SessionStart{
		Source: events.SourceUnseen, Dir: label(in.Dir), Home: label(resolve(in.Home)), Machine: j.config.Machine, User: j.config.User,
		PermissionMode: label(in.PermissionMode), Transcript: label(in.Transcript), AgentVersion: label(in.Version),
		Process: in.Process,
	}
	if in.Kind == SessionStart {
		o.start.Source = events.StartSource(label(in.Source))
	}
	root := cmp.Or(workspace, resolve(cmp.Or(in.Root, projectDir(in))))
	if repo, ok := gitdir.Find(root); ok && (in.Recalled == nil || exists(root)) {
		root = repo.Root
		o.start.GitRemote, o.start.GitCommit = label(withoutUser(repo.RemoteURL("origin"))), label(repo.Commit())
		o.start.GitBranch = label(repo.Branch())
	}
	workspace = cmp.Or(workspace, root)
	o.start.Workspace = label(workspace)
	return workspace
}

// hasBegun reports whether the log holds the start of this run of a session.
func hasBegun(session *projections.Session, process events.Process) bool {
	return session != nil && session.Workspace != "" && (process.PID == 0 || process == session.Process)
}

// projectDir trusts the agent's word on where a session began only when that
// holds the present directory, since a repository can set the variable.
func projectDir(in *Input) string {
	if in.Kind != SessionStart && in.ProjectDir != "" && strings.HasPrefix(in.Dir, in.ProjectDir+"/") {
		return in.ProjectDir
	}
	return in.Dir
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && path != "" {
		return resolved
	}
	return path
}

// withoutUser drops the user from a web address, where forges take a token.
func withoutUser(remote string) string {
	if u, err := url.Parse(remote); err == nil && u.User != nil && strings.HasPrefix(u.Scheme, "http") {
		u.User = nil
		return u.String()
	}
	return remote
}

func (j *Judge) checkChange(in *Input) (blocked string) {
	if j.config.Hooks == nil {
		return ""
	}
	return j.config.Hooks.CheckChange(in, j.installed())
}

func (j *Judge) installed() (all []events.Install) {
	j.log.Read(func(state *projections.State) {
		for _, record := range state.Agents.Installs {
			all = append(all, record.Install)
		}
	})
	return all
}
