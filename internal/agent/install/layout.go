// Package install puts fwlog's hooks into the agents' settings, takes them out
// again, and says what would keep them from firing. With the same care it wraps
// MCP servers in the gateway, and sets up the agents' own sandboxes.
//
// It never writes unasked: [Site.Install] and [Site.Uninstall] return a [Plan],
// which can be shown as a diff or applied.
package install

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/agent"
)

// A Scope says for whom a settings file applies.
type Scope string

// The scopes.
const (
	User    Scope = "user"
	Project Scope = "project" // in the repository, for all who work on it
	Local   Scope = "local"   // in the repository, for one person
	Managed Scope = "managed" // the whole machine, by an administrator
)

// A Site is where the agents' files are.
type Site struct {
	// User is the account's name, and UserHome its home.
	User, UserHome string
	// Project is the repository's root, if there is one.
	Project string
	// Env may move an agent's folder, as CODEX_HOME does.
	Env []string
	// Root is put before the paths of managed files. It is empty but in tests.
	Root string
}

// A Target is a settings file that can hold one agent's hooks.
type Target struct {
	Agent agent.Name
	Scope Scope
	Path  string
}

// Project returns the project that t belongs to, or "" if it applies to all.
func (t Target) Project() string {
	if t.Scope != Project && t.Scope != Local {
		return ""
	}
	return filepath.Dir(filepath.Dir(t.Path))
}

// Abandoned reports whether t belongs to a project that has been deleted.
func (t Target) Abandoned() bool {
	_, err := os.Stat(t.Project())
	return t.Project() != "" && errors.Is(err, fs.ErrNotExist)
}

// A layout is how one agent is configured.
type layout struct {
	// programs start the agent, and npm is the package that may hold them.
	programs []string
	npm      string
	// folder holds file, under the user's home and under a project.
	folder, file, localFile string
	// managed is the administrator's file, on Linux and on macOS.
	managed [2]string
	// domain names its profiles on macOS.
	domain string
	events []hookEvent
	// flat is set when handlers are listed directly, rather than in groups.
	flat bool
	// timeout is in the agent's unit, and longer than fwhook's own deadline.
	timeout float64
}

type hookEvent struct {
	name string
	role role
	// since is the first [Revision] that hooked it.
	since int
}

// Revision numbers the present lists of events, so that an install which an
// earlier fwlog made can be told from one that has lost a hook.
const Revision = 1

// A role says what a failure of the hook does to an event.
type role int

const (
	records    role = iota // the event goes on, with a warning
	guardsTool             // the tool call is blocked
)

// hookEvents lists the events of revision 0, and then those that came later.
func hookEvents(beforeTool, others string, later ...hookEvent) []hookEvent {
	list := []hookEvent{{name: beforeTool, role: guardsTool}}
	for name := range strings.FieldsSeq(others) {
		list = append(list, hookEvent{name: name, role: records})
	}
	return append(list, later...)
}

var layouts = map[agent.Name]layout{
	agent.Claude: {
		programs: []string{"claude"}, npm: "@anthropic-ai/claude-code",
		folder: ".claude", file: "settings.json", localFile: "settings.local.json",
		managed: [2]string{"/etc/claude-code/managed-settings.json", "/Library/Application Support/ClaudeCode/managed-settings.json"},
		domain:  "com.anthropic.claudecode",
		events: hookEvents("PreToolUse", "PostToolUse PostToolUseFailure UserPromptSubmit SessionStart SessionEnd SubagentStart SubagentStop Stop ConfigChange",
			hookEvent{"PreSkillShellCommand", guardsTool, 1}, hookEvent{"DirectoryAdded", records, 1}),
		timeout: 10,
	},
	agent.Codex: {
		programs: []string{"codex"}, npm: "@openai/codex",
		folder: ".codex", file: "hooks.json",
		managed: [2]string{"/etc/codex/requirements.toml", "/etc/codex/requirements.toml"},
		domain:  "com.openai.codex",
		events:  hookEvents("PreToolUse", "PostToolUse UserPromptSubmit SessionStart SessionEnd SubagentStart SubagentStop Stop"),
		timeout: 10,
	},
	agent.Gemini: {
		programs: []string{"gemini"}, npm: "@google/gemini-cli",
		folder: ".gemini", file: "settings.json",
		managed: [2]string{"/etc/gemini-cli/settings.json", "/Library/Application Support/GeminiCli/settings.json"},
		events:  hookEvents("BeforeTool", "AfterTool BeforeAgent AfterAgent SessionStart SessionEnd"),
		timeout: 10_000,
	},
	agent.Cursor: {
		programs: []string{"cursor-agent", "cursor"},
		folder:   ".cursor", file: "hooks.json",
		managed: [2]string{"/etc/cursor/hooks.json", "/Library/Application Support/Cursor/hooks.json"},
		events: hookEvents("preToolUse", "postToolUse postToolUseFailure beforeSubmitPrompt sessionStart sessionEnd subagentStart subagentStop stop",
			hookEvent{"beforeMCPExecution", guardsTool, 1}),
		flat: true, // and no timeout, since sources disagree on its unit
	},
}

// Folder returns the agent's own folder for this user.
func (s Site) Folder(name agent.Name) string {
	switch claude, codex, gemini := s.getenv("CLAUDE_CONFIG_DIR"), s.getenv("CODEX_HOME"), s.getenv("GEMINI_CLI_HOME"); {
	case name == agent.Claude && claude != "":
		return absolute(claude)
	case name == agent.Codex && codex != "":
		return realPath(absolute(codex)) // as Codex does, and its trust goes by the path
	case name == agent.Gemini && gemini != "":
		return filepath.Join(absolute(gemini), layouts[name].folder)
	}
	return filepath.Join(s.UserHome, layouts[name].folder)
}

// Target returns the agent's file for a scope, if it has one.
func (s Site) Target(name agent.Name, scope Scope) (Target, bool) {
	l, t := layouts[name], Target{Agent: name, Scope: scope}
	switch {
	case scope == User:
		t.Path = filepath.Join(s.Folder(name), l.file)
	case scope == Project && s.Project != "":
		t.Path = filepath.Join(s.Project, l.folder, l.file)
	case scope == Local && s.Project != "" && l.localFile != "":
		t.Path = filepath.Join(s.Project, l.folder, l.localFile)
	case scope == Managed && runtime.GOOS == "darwin":
		t.Path = s.Root + l.managed[1]
	case scope == Managed:
		t.Path = s.Root + l.managed[0]
	}
	return t, t.Path != ""
}

// Targets returns the agent's file for each scope that it has here.
func (s Site) Targets(name agent.Name) []Target {
	var targets []Target
	for _, scope := range []Scope{User, Project, Local, Managed} {
		t, ok := s.Target(name, scope)
		// The project may be the user's home.
		if ok && !slices.ContainsFunc(targets, func(other Target) bool { return other.Path == t.Path }) {
			targets = append(targets, t)
		}
	}
	return targets
}

// Sources returns each file from which the agent would read hooks here: the
// [Site.Targets], and the other places where an administrator may put settings.
func (s Site) Sources(name agent.Name) []Target {
	managed, _ := s.Target(name, Managed)
	paths := s.profiles(layouts[name].domain)
	switch folder := filepath.Dir(managed.Path); name {
	case agent.Claude:
		parts, _ := filepath.Glob(filepath.Join(folder, "managed-settings.d", "*.json"))
		paths = append(paths, parts...)
	case agent.Gemini:
		paths = append(paths, filepath.Join(folder, "system-defaults.json"),
			s.getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), s.getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"))
	}
	sources := s.Targets(name)
	for _, path := range paths {
		if t := (Target{name, Managed, path}); path != "" && !slices.Contains(sources, t) {
			sources = append(sources, t)
		}
	}
	return sources
}

func (s Site) getenv(name string) string {
	for _, variable := range s.Env {
		if key, value, _ := strings.Cut(variable, "="); key == name {
			return value
		}
	}
	return ""
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// realPath follows the symlinks in as much of path as exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}
