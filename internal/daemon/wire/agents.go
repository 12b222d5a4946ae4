package wire

import "slices"

// This file is all that fwhook knows of the agents. It must act on it when there
// is no daemon to ask, and cannot afford to link their adapters. The adapters'
// tests hold the two together.

// ProbeEvent is the hook event with which doctor tries an installed command line.
const ProbeEvent = "FWLOG_PROBE"

// IsAgent reports whether fwhook's --agent flag takes name.
func IsAgent(name string) bool {
	return slices.Contains([]string{"claude", "codex", "gemini", "cursor"}, name)
}

// MayBeToolCall reports whether an event must be blocked when it cannot be judged.
func MayBeToolCall(event string) bool {
	switch event {
	case "", ProbeEvent, "PreToolUse", "BeforeTool", "preToolUse",
		"beforeShellExecution", "beforeMCPExecution", "beforeReadFile", "beforeTabFileRead":
		return true
	}
	return false
}

// IsResult reports whether an event carries what a tool call returned.
func IsResult(event string) bool {
	switch event {
	case "PostToolUse", "PostToolUseFailure", "AfterTool", "postToolUse", "postToolUseFailure", "afterShellExecution", "afterMCPExecution":
		return true
	}
	return false
}

// Forwarded returns the variables of environ that bear on a decision. A hook
// inherits the agent's API keys, so this lists what to keep, not what to drop.
func Forwarded(environ []string) []string {
	return keep(environ,
		"HOME", "PATH", "TMPDIR", "CI", "GITHUB_ACTIONS", "AI_AGENT",
		"CLAUDE_CODE_SESSION_ATTENDED", "CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR",
		"CODEX_HOME", "GEMINI_CLI_HOME", "GEMINI_PROJECT_DIR")
}
