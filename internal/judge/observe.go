package judge

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/projections"
)

// An Observation is all that was seen of one event, cleared of secrets.
type Observation struct {
	in   Input
	leaf events.Leaf
	// start is set when the event begins its session, or shows that it began.
	start *events.SessionStart
	repo  repoFile

	// facts describe a tool call. After one has run, they are gathered only when
	// its decision is not at hand.
	facts events.Facts
	// whole describes the unredacted command, in case it has to be cut.
	whole  func() events.Blob
	result *events.Result
	// detail records an event that takes no deciding.
	detail events.Detail
	// mask is set when a result holds one of the vault's values.
	mask func(string) string
}

// Observe looks at everything outside the log that bears on an event.
func (j *Judge) Observe(book *Book, in Input) *Observation {
	o := &Observation{in: in, leaf: events.Leaf{ID: in.ID, Time: in.Time, Session: in.Session, Agent: string(in.Agent)}}
	if in.Kind == agent.BeforeTool || in.Kind == agent.AfterTool {
		o.leaf.Tool, o.leaf.Call = j.label(in.Session, in.Call.Tool), in.CallID
	}
	workspace := j.observeSession(book, o)
	label := func(text string) string { return j.label(in.Session, text) }
	subagent := events.Subagent{ID: label(in.Subagent.ID), Kind: label(in.Subagent.Kind)}

	if in.Invalid != nil {
		j.observeInvalid(o)
		return o
	}
	switch in.Kind {
	case agent.SessionStart:
		o.repo = readRepoFile(workspace)
	case agent.BeforeTool:
		o.repo = readRepoFile(workspace)
		j.observeCall(book, o, workspace)
	case agent.AfterTool:
		j.observeResult(book, o, workspace)
	case agent.Prompt:
		o.detail = &events.Prompt{Length: len(in.Prompt), Hosts: j.namedHosts(in), PermissionMode: label(in.PermissionMode)}
	case agent.SessionEnd:
		o.detail = &events.SessionEnd{Reason: label(in.Source)}
	case agent.SubagentStart:
		o.detail = (*events.SubagentStart)(&subagent)
	case agent.SubagentStop:
		o.detail = (*events.SubagentStop)(&subagent)
	case agent.TurnEnd:
		o.detail = &events.TurnEnd{}
	case agent.ConfigChange:
		blocked := install.CheckConfigChange(in.Event, in.Home, installed(book))
		o.detail = &events.ConfigChange{Source: label(in.Source), Path: label(in.ConfigPath), Blocked: label(blocked)}
	default:
		o.detail = &events.Notice{Name: label(in.Name)}
	}
	return o
}

func (j *Judge) observeInvalid(o *Observation) {
	if o.in.Kind == agent.AfterTool && o.in.Session != "" {
		// The call has run and the model will read its result, whatever we say.
		o.result = &events.Result{Status: cmp.Or(o.in.Status, events.Succeeded), Output: o.in.Payload, Unread: true}
		o.result.Untrusted = "a result that fwlog could not read (" + j.label(o.in.Session, o.in.Invalid.Error()) + ")"
		return
	}
	o.detail = &events.Malformed{Reason: j.label(o.in.Session, o.in.Invalid.Error()), Input: o.in.Payload}
}

// observeSession returns the event's workspace, and notes a session's start if
// the log has yet to hear of it.
func (j *Judge) observeSession(book *Book, o *Observation) (workspace string) {
	in := &o.in
	if in.Session == "" {
		return ""
	}
	var begun bool
	book.Read(func(state *projections.State) {
		if session := state.Session(in.Session); session != nil {
			workspace, begun = session.Workspace, hasBegun(session, in.Process)
		}
	})
	if in.Kind != agent.SessionStart && begun || in.Dir == "" {
		return workspace
	}
	label := func(text string) string { return j.label(in.Session, text) }
	o.start = &events.SessionStart{
		Source: events.SourceUnseen, Dir: label(in.Dir), Home: label(resolve(in.Home)), Machine: j.Machine, User: j.User,
		PermissionMode: label(in.PermissionMode), Transcript: label(in.Transcript), AgentVersion: label(in.Version),
		Process: in.Process,
	}
	if in.Kind == agent.SessionStart {
		o.start.Source = events.StartSource(label(in.Source))
	}
	root := cmp.Or(workspace, resolve(projectDir(in)))
	if repo, ok := gitdir.Find(root); ok && (in.Recalled == nil || exists(root)) {
		root = repo.Root
		o.start.GitRemote, o.start.GitCommit = label(withoutUser(repo.RemoteURL("origin"))), label(repo.Commit())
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
	if in.Kind != agent.SessionStart && in.ProjectDir != "" && strings.HasPrefix(in.Dir, in.ProjectDir+"/") {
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

// maxNamedHosts keeps a pasted list within an event. Dropping a host only
// means being asked about it.
const maxNamedHosts = 200

func (j *Judge) namedHosts(in Input) []string {
	var hosts []string
	for _, host := range effect.Hosts(in.Typed) {
		if len(hosts) < maxNamedHosts && j.scrub(in.Session, host) == host {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func installed(book *Book) (installs []events.Install) {
	book.Read(func(state *projections.State) {
		for _, in := range state.Agents.Installs {
			installs = append(installs, in.Install)
		}
	})
	return installs
}
