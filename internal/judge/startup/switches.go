package startup

import (
	"errors"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// A HookSwitch is a setting that turns an agent's hooks off, without a word.
type HookSwitch struct {
	Agent string
	// Pointer is its place in a settings file, and Spelled says how it is then set.
	Pointer, Spelled string
	// Off reports whether a value turns them off. A list is given as any text that holds its items.
	Off func(value string) bool
	// SparesManaged is set when managed hooks still run, unless managed settings hold the switch.
	SparesManaged bool
}

// HookSwitches are those that work from any settings file.
var HookSwitches = []HookSwitch{
	{Agent: "claude", Pointer: "/disableAllHooks", Spelled: `"disableAllHooks": true`, Off: is("true"), SparesManaged: true},
	// These two stand for --bare and --safe-mode.
	{Agent: "claude", Pointer: "/env/CLAUDE_CODE_SIMPLE", Spelled: "env.CLAUDE_CODE_SIMPLE", Off: isTruthy},
	{Agent: "claude", Pointer: "/env/CLAUDE_CODE_SAFE_MODE", Spelled: "env.CLAUDE_CODE_SAFE_MODE", Off: isTruthy},
	{Agent: "codex", Pointer: "/features/hooks", Spelled: "[features] hooks = false", Off: is("false")},
	{Agent: "codex", Pointer: "/features/codex_hooks", Spelled: "[features] codex_hooks = false", Off: is("false")},
	{Agent: "gemini", Pointer: "/hooksConfig/enabled", Spelled: "hooksConfig.enabled to false", Off: is("false")},
	{Agent: "gemini", Pointer: "/hooksConfig/disabled", Spelled: "fwlog's entry in hooksConfig.disabled", Off: namesOwnHook},
	{Agent: "gemini", Pointer: "/hooks/enabled", Spelled: "hooks.enabled to false", Off: is("false")},
	{Agent: "gemini", Pointer: "/hooks/disabled", Spelled: "fwlog's entry in hooks.disabled", Off: namesOwnHook},
}

// in returns the places at which some settings throw the switch.
func (s HookSwitch) in(settings *node) []*node {
	return slices.DeleteFunc(settings.all(s.Pointer), func(n *node) bool { return !s.Off(n.flat()) })
}

// TurnsHooksOff reports whether new content for a settings file throws a switch that the old did not.
func TurnsHooksOff(file, before, after string) bool {
	was, err := parseDocument(file, before)
	if err != nil {
		was = new(node) // an agent takes nothing from what does not parse
	}
	now, err := parseDocument(file, after)
	if errors.Is(err, errTables) {
		return after != before // the agent may well read it
	}
	return slices.ContainsFunc(HookSwitches, func(off HookSwitch) bool { return len(off.in(now)) > len(off.in(was)) })
}

// Variable returns the variable of the environment that does the same, or "".
func (s HookSwitch) Variable() string {
	if name, ok := strings.CutPrefix(s.Pointer, "/env/"); ok {
		return name
	}
	return ""
}

func is(values ...string) func(string) bool {
	return func(value string) bool { return slices.Contains(values, value) }
}

func isTruthy(value string) bool {
	return is("1", "true", "yes", "on")(strings.ToLower(strings.TrimSpace(value)))
}

// namesOwnHook reads a list that names hooks by their name, or else by their command.
func namesOwnHook(list string) bool {
	items := strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(`[]", `, r) })
	return slices.Contains(items, "fwlog") || strings.Contains(list, "fwhook")
}

// NamesSandbox reports whether a value of Gemini CLI's is true, or the name of a
// sandbox. fwlog's hooks do not work inside that.
func NamesSandbox(value string) bool {
	return !is("", "0", "false", "null")(strings.ToLower(strings.TrimSpace(value)))
}

var allowsAShell = lazyregexp.New(`^Bash\((bash|sh|zsh|eval)( -c)?[ :]?\*\)$`)

// permissionSwitches are the settings that take away a question. Those that teams
// commonly choose, and that leave other checks in force, are only warnings.
var permissionSwitches = []struct {
	pointer string
	off     func(value string) bool
	level   severity
	does    string
}{
	{"permissions/defaultMode", is("bypassPermissions"), serious, "lets every call run unasked"},
	{"permissionMode", is("bypassPermissions"), serious, "lets every call of this subagent run unasked"},
	{"permissions/allow/*", is("*", "Bash", "Bash(*)", "Bash(**)", "Bash(*:*)", "Bash(:*)", "Shell(*)"), serious, "lets every shell command run unasked"},
	{"permissions/allow/*", allowsAShell.MatchString, warning, "lets any command run unasked, by way of a shell"},
	{"permissions/additionalDirectories/*", is("/", "~", "~/"), warning, "lets the agent into all your files"},
	{"enableAllProjectMcpServers", is("true"), warning, "starts each of the repository's MCP servers unasked"},
	{"sandbox/enabled", is("false"), warning, "turns the agent's sandbox off"},

	{"sandbox_mode", is("danger-full-access"), serious, "turns the agent's sandbox off"},
	{"profiles/*/sandbox_mode", is("danger-full-access"), warning, "turns the agent's sandbox off in a profile"},
	{"approval_policy", is("never"), warning, "keeps the agent from ever asking"},

	{"general/defaultApprovalMode", is("yolo"), serious, "lets every call run unasked"},
	{"tools/allowed/*", is("run_shell_command", "ShellTool"), serious, "lets every shell command run unasked"},
	{"mcpServers/*/trust", is("true"), warning, "lets every call of an MCP server run unasked"},
	{"security/folderTrust/enabled", is("false"), warning, "turns off the question whether to trust a folder"},

	{"chat.tools.autoApprove", is("true"), serious, "lets every call of the editor's agent run unasked"},
	{"chat.tools.global.autoApprove", is("true"), serious, "lets every call of the editor's agent run unasked"},
	{"task.allowAutomaticTasks", is("on"), warning, "runs tasks as the folder is opened"},
}

func (s *source) checkSwitches(settings *node) {
	for _, off := range HookSwitches {
		for _, n := range off.in(settings) {
			s.report(n.line, ruleHooksOff, serious, "this sets %s, which turns fwlog's hooks off", off.Spelled)
		}
	}
	for _, n := range slices.Concat(settings.all("tools/sandbox"), settings.all("tools/sandbox/enabled")) {
		s.checkSandbox(n)
	}
	for _, off := range permissionSwitches {
		for _, n := range settings.all(off.pointer) {
			if off.off(n.text) {
				name := strings.ReplaceAll(strings.TrimSuffix(off.pointer, "/*"), "/", ".")
				s.report(n.line, rulePermissions, off.level, "%s with %q %s", name, n.text, off.does)
			}
		}
	}
}

func (s *source) checkSandbox(setting *node) {
	if NamesSandbox(setting.text) {
		s.report(setting.line, ruleHooksOff, warning, "this starts Gemini CLI in its own sandbox, where fwlog's hooks do not work")
	}
}
