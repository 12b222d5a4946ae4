package judge

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/policy"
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
	// own and repo are the person's policy file and the workspace's, where they were read.
	own, repo policy.File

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

// observe looks at everything outside the log that bears on an event.
func (j *Judge) observe(in Input) *observation {
	if in.Kind == AfterTool {
		in.Call.Command = curl.Original(in.Call.Command)
	}
	o := &observation{in: in, leaf: events.Leaf{ID: in.ID, Time: in.Time, Session: in.Session, Agent: in.Agent}}
	if in.Kind == BeforeTool || in.Kind == AfterTool {
		o.leaf.Tool, o.leaf.Call = j.label(in.Session, in.Call.Tool), in.CallID
	}
	// Other events are not judged, and nobody would see a warning about them.
	if in.Kind == BeforeTool || in.Kind == SessionStart || in.Kind == Prompt {
		o.own = j.readOwnPolicy()
	}
	workspace := j.observeSession(o)
	label := func(text string) string { return j.label(in.Session, text) }
	subagent := events.Subagent{ID: label(in.Subagent.ID), Kind: label(in.Subagent.Kind)}

	if in.Invalid != nil {
		j.observeInvalid(o)
		return o
	}
	switch in.Kind {
	case SessionStart:
		o.repo = readRepoPolicy(workspace)
	case BeforeTool:
		o.repo = readRepoPolicy(workspace)
		j.observeCall(o, workspace)
	case AfterTool:
		j.observeResult(o, workspace)
	case Prompt:
		o.detail = &events.Prompt{Length: len(in.Prompt), Hosts: j.namedHosts(in), PermissionMode: label(in.PermissionMode)}
	case SessionEnd:
		o.detail = &events.SessionEnd{Reason: label(in.Source)}
	case SubagentStart:
		o.detail = (*events.SubagentStart)(&subagent)
	case SubagentStop:
		o.detail = (*events.SubagentStop)(&subagent)
	case TurnEnd:
		o.detail = &events.TurnEnd{}
	case ConfigChange:
		o.detail = &events.ConfigChange{Source: label(in.Source), Path: label(in.ConfigPath), Blocked: label(j.checkChange(&in))}
	case Content:
		o.detail = &events.Result{Taint: events.Taint{Untrusted: label(in.Taint.Untrusted), Sensitive: label(in.Taint.Sensitive)}}
	default:
		o.detail = &events.Notice{Name: label(in.Name)}
	}
	return o
}

func (j *Judge) observeInvalid(o *observation) {
	if o.in.Kind == AfterTool && o.in.Session != "" {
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

func (j *Judge) checkChange(in *Input) (blocked string) {
	if j.config.Hooks == nil {
		return ""
	}
	var installed []events.Install
	j.log.Read(func(state *projections.State) {
		for _, record := range state.Agents.Installs {
			installed = append(installed, record.Install)
		}
	})
	return j.config.Hooks.CheckChange(in, installed)
}
