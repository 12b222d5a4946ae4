package agent

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var claude = adapter{
	title:  "Claude Code",
	resume: "claude --resume",
	kinds: map[string]judge.Kind{
		"SessionStart": judge.SessionStart, "SessionEnd": judge.SessionEnd, "UserPromptSubmit": judge.Prompt,
		"PreToolUse": judge.BeforeTool, "PreSkillShellCommand": judge.BeforeTool, "PostToolUse": judge.AfterTool, "PostToolUseFailure": judge.AfterTool,
		"SubagentStart": judge.SubagentStart, "SubagentStop": judge.SubagentStop, "Stop": judge.TurnEnd, "ConfigChange": judge.ConfigChange,
		"DirectoryAdded": judge.WorkspaceAdd,
	},
	complete: completeClaude,
	reply:    replyClaude,
}

// promptingModes are the permission modes in which "ask" shows a prompt.
var promptingModes = []string{"default", "acceptEdits", "auto", "plan"}

// claudeVersion finds 2.1.358 in "claude-code_2-1-358_harness".
var claudeVersion = lazyregexp.New(`^claude-code_(\d[\d-]{0,20})_`)

func completeClaude(ev *Event, p *payload, caller Caller) (err error) {
	ev.ProjectDir = caller.getenv("CLAUDE_PROJECT_DIR")
	ev.ForksInWorkspace = true // it looks for sessions in the present project only
	ev.Attended = caller.getenv("CLAUDE_CODE_SESSION_ATTENDED") == "1" && slices.Contains(promptingModes, ev.PermissionMode)
	if ev.Kind == judge.SessionStart {
		if version := claudeVersion.FindStringSubmatch(caller.getenv("AI_AGENT")); version != nil {
			ev.Version = strings.ReplaceAll(version[1], "-", ".")
		}
	}
	if !ev.isTool() {
		return nil
	}
	ev.Call, err = ClaudeCall(string(p.Tool), p.Input, ev.Dir)
	server := peek[struct {
		Name   string `json:"name"`
		Source string `json:"source"`
	}](p.ClaudeServer)
	if ev.Call.Kind == effect.MCP && server.Source != "" {
		ev.Call.Server.Name = cmp.Or(bounded(server.Name), ev.Call.Server.Name)
		ev.Call.Server.FromRepo = server.Source == "project"
	} else {
		noteRepoServer(&ev.Call, Claude, caller)
	}

	switch ev.Name {
	case "PreToolUse":
		ev.CanRewrite = ev.Call.Kind == effect.Shell
	case "PreSkillShellCommand":
		// No result follows a skill's command, so the log would never learn of a yes.
		ev.Attended = false
	case "PostToolUse":
		ev.SetResult(p.Response)
		if ev.Call.Kind == effect.Shell {
			readClaudeExit(ev, p.Response)
		}
	case "PostToolUseFailure":
		ev.Output, ev.Status = judge.OutputText(p.Error, ev.Call.Kind), p.failure()
		if ev.Status == events.Failed {
			ev.Exit = judge.ExitFailure
		}
	}
	return err
}

// readClaudeExit reads the result of a shell command that Claude Code does not call a failure.
func readClaudeExit(ev *Event, response jsontext.Value) {
	switch result := peek[struct {
		Stdout      jsontext.Value `json:"stdout"`
		Interrupted bool           `json:"interrupted"`
		Background  string         `json:"backgroundTaskId"`
		// Meaning explains a status of 1 from grep, diff, test and the like.
		Meaning string `json:"returnCodeInterpretation"`
	}](response); {
	case result.Interrupted:
		ev.Status = events.Interrupted
	case result.Meaning != "":
		ev.Exit = judge.ExitFailure
	case result.Stdout.Kind() == '"' && result.Background == "":
		ev.Exit = judge.ExitSuccess
	}
}

// failure says how a call that did not succeed ended.
func (p *payload) failure() events.Status {
	if p.Interrupt.Kind() == 't' {
		return events.Interrupted
	}
	return events.Failed
}

func replyClaude(ev Event, answer judge.Answer) (r *reply, err error) {
	r = &reply{SystemMessage: answer.Warning}
	switch {
	case ev.Kind == judge.ConfigChange && answer.Verdict == events.Deny:
		r.Decision, r.Reason = "block", answer.Reason
	case answer.Verdict != events.Allow:
		r.Specific = specific{Event: ev.Name, Decision: string(answer.Verdict), Reason: answer.Reason}
	case answer.Result != nil:
		// Output of any other shape than the tool's own would be ignored.
		r.Specific.Event, r.Specific.UpdatedOutput = ev.Name, answer.Result
	}
	if answer.Command != "" {
		r.Specific.Event = ev.Name
		r.Specific.UpdatedInput, err = rewrittenInput(ev, answer.Command)
	}
	return r, err
}
