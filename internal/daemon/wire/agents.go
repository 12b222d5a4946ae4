package wire

import "slices"

// This file is all that fwhook knows of the agents. It must act on it when there
// is no daemon to ask, and cannot afford to link their adapters. The adapters'
// tests hold the two together.

// ProbeEvent is the hook event with which doctor tries an installed command line.
const ProbeEvent = "FWLOG_PROBE"

// Generic is the agent that speaks fwlog's own protocol.
const Generic = "generic"

// IsAgent reports whether fwhook's --agent flag takes name.
func IsAgent(name string) bool {
	return slices.Contains([]string{"claude", "codex", "gemini", "cursor", Generic}, name)
}

// MayBeToolCall reports whether an event must be blocked when it cannot be judged.
func MayBeToolCall(event string) bool {
	switch event {
	case "", ProbeEvent, "PreToolUse", "PreSkillShellCommand", "BeforeTool", "preToolUse",
		"beforeShellExecution", "beforeMCPExecution", "beforeReadFile", "beforeTabFileRead":
		return true
	}
	return false
}

// IsResult reports whether an event carries what a tool call returned, or other text from outside.
func IsResult(event string) bool {
	switch event {
	case "PostToolUse", "PostToolUseFailure", "AfterTool", "postToolUse", "postToolUseFailure", "afterShellExecution", "afterMCPExecution",
		"OutsideContent":
		return true
	}
	return false
}
