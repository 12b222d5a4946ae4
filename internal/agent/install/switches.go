package install

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/sys/jsonc"
)

// Switches returns the settings, in user, project and managed files, that turn off
// the agent's hooks without a word.
func (s Site) Switches(name agent.Name) []Problem {
	managed, _ := s.Target(name, Managed)
	files := s.Targets(name)
	var extra []string
	switch name {
	case agent.Codex:
		return s.codexSwitches(holdsHook(managed.Path))
	case agent.Claude:
		extra, _ = filepath.Glob(filepath.Join(filepath.Dir(managed.Path), "managed-settings.d", "*.json"))
	case agent.Gemini:
		extra = []string{
			filepath.Join(filepath.Dir(managed.Path), "system-defaults.json"),
			s.getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), s.getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"),
		}
	}
	for _, path := range extra {
		if path != "" {
			files = append(files, Target{name, Managed, path})
		}
	}
	managedHooks := slices.ContainsFunc(files, func(t Target) bool { return t.Scope == Managed && holdsHook(t.Path) })

	var problems []Problem
	for _, t := range files {
		// A file that does not parse switches nothing.
		if file, _, err := loadSettings(t); err == nil {
			problems = append(problems, file.switches(t, managedHooks)...)
		}
	}
	for _, variable := range claudeOffVariables {
		if name == agent.Claude && truthy(s.getenv(variable)) {
			problems = append(problems, Problem{What: variable + " is set, which turns hooks off", Fix: "unset it"})
		}
	}
	return problems
}

// claudeOffVariables stand for Claude Code's --bare and --safe-mode.
var claudeOffVariables = []string{"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"}

func truthy(value string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(value)))
}

// setting returns the value at a JSON pointer, as text without quotes.
func (s settings) setting(pointer string) string {
	if v := s.root.Find(pointer); v != nil {
		var text string
		if jsonc.Decode(*v, &text) == nil {
			return text
		}
		bare := v.Clone()
		bare.Minimize()
		return bare.String()
	}
	return ""
}

// switches looks in one file. managedHooks says whether fwlog's hooks are in the
// managed settings, which only those settings can turn off.
func (s settings) switches(t Target, managedHooks bool) (problems []Problem) {
	switch s.agent {
	case agent.Claude:
		if s.setting("/disableAllHooks") == "true" && (t.Scope == Managed || !managedHooks) {
			problems = append(problems, switchedOff(t.Path, `"disableAllHooks": true`))
		}
		if s.setting("/allowManagedHooksOnly") == "true" && !managedHooks {
			problems = append(problems, managedOnly(s.agent, t.Path, "allowManagedHooksOnly"))
		}
		for _, variable := range claudeOffVariables {
			if truthy(s.setting("/env/" + variable)) {
				problems = append(problems, switchedOff(t.Path, "env."+variable))
			}
		}
	case agent.Gemini:
		for _, section := range []string{"hooksConfig", "hooks"} {
			if s.setting("/"+section+"/enabled") == "false" {
				problems = append(problems, switchedOff(t.Path, section+".enabled to false"))
			}
			// The list names hooks by their name, or else by their command.
			if off := s.setting("/" + section + "/disabled"); strings.Contains(off, `"fwlog"`) || strings.Contains(off, hookProgram) {
				problems = append(problems, switchedOff(t.Path, "fwlog's entry in "+section+".disabled"))
			}
		}
	}
	return problems
}

func switchedOff(path, setting string) Problem {
	return Problem{What: fmt.Sprintf("%s sets %s, which turns fwlog's hooks off", path, setting), Fix: "remove that setting"}
}

func managedOnly(name agent.Name, path, setting string) Problem {
	return Problem{
		What: fmt.Sprintf("%s sets %s, and fwlog's hooks are not managed ones", path, setting),
		Fix:  "have the administrator deploy what this prints: " + Target{Agent: name, Scope: Managed}.InstallCommand(),
	}
}
