package install

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge/startup"
	"github.com/fwlog/fwlog/internal/sys/jsonc"
)

// Switches returns the settings, in user, project and managed files, that turn off
// the agent's hooks without a word.
func (s Site) Switches(name agent.Name) []Problem {
	managedHooks := s.hasManagedHooks(name)
	if name == agent.Codex {
		return s.codexSwitches(managedHooks)
	}
	var problems []Problem
	inForce := s.inForce(name)
	for _, t := range s.Sources(name) {
		file, _, err := loadSettings(t)
		switch {
		case !slices.Contains(inForce, t):
			if holdsHook(t.Path) {
				problems = append(problems, outranked(t, inForce))
			}
		case err == nil:
			problems = append(problems, file.switches(t, managedHooks)...)
		case t.Scope == Managed: // any other file that does not parse switches nothing
			problems = append(problems, Problem{What: "cannot tell whether hooks are allowed: " + err.Error(), Fix: "have the administrator correct the file"})
		}
	}
	if name == agent.Gemini {
		problems = append(problems, s.geminiSandboxVariable()...)
		if HasSandbox(name) && s.getenv("SEATBELT_PROFILE") == profileName {
			problems = slices.DeleteFunc(problems, func(p Problem) bool { return p.sandboxed })
		}
	}
	for _, off := range startup.HookSwitches {
		if variable := off.Variable(); off.Agent == string(name) && variable != "" && off.Off(s.getenv(variable)) {
			problems = append(problems, Problem{What: variable + " is set, which turns hooks off", Fix: "unset it"})
		}
	}
	return problems
}

// inForce returns the sources that the agent heeds. Of its managed ones Claude Code
// takes only the first profile, if there is one, unless that says to merge them.
func (s Site) inForce(name agent.Name) []Target {
	sources := s.Sources(name)
	for _, t := range sources {
		if name != agent.Claude || !isProfile(t.Path) {
			continue
		}
		file, _, err := loadSettings(t)
		if err != nil || len(file.object().Members) == 0 {
			continue
		}
		if file.setting("/managedSourcesBehavior") == "merge" {
			break
		}
		return slices.DeleteFunc(sources, func(other Target) bool { return other.Scope == Managed && other != t })
	}
	return sources
}

// outranked is the problem of a managed file that is not among those in force.
func outranked(t Target, inForce []Target) Problem {
	profile := inForce[len(inForce)-1]
	return Problem{
		What: fmt.Sprintf("%s takes the place of %s, so the hooks in that do not run", profile.Path, t.Path),
		Fix:  `have the administrator move them into the profile, or set "managedSourcesBehavior" to "merge" there`,
	}
}

func (s Site) hasManagedHooks(name agent.Name) bool {
	return slices.ContainsFunc(s.inForce(name), func(t Target) bool { return t.Scope == Managed && s.Inspect(t, nil).Hook != nil })
}

// setting returns the value at a JSON pointer, as text without quotes.
func (s settings) setting(pointer string) string {
	if v := s.root.Find(pointer); v != nil {
		var text string
		if jsonc.Decode(*v, &text) == nil {
			return text
		}
		return compact(v)
	}
	return ""
}

// switches looks in one file. managedHooks says whether fwlog's hooks are in the
// managed settings, which only those settings can turn off.
func (s settings) switches(t Target, managedHooks bool) (problems []Problem) {
	for _, off := range startup.HookSwitches {
		spared := off.SparesManaged && managedHooks && t.Scope != Managed
		if off.Agent == string(s.agent) && !spared && off.Off(s.setting(off.Pointer)) {
			problems = append(problems, switchedOff(t.Path, off.Spelled))
		}
	}
	switch s.agent {
	case agent.Claude:
		if s.setting("/allowManagedHooksOnly") == "true" && !managedHooks {
			problems = append(problems, managedOnly(s.agent, t.Path, "allowManagedHooksOnly"))
		}
		if t.Scope == Managed && !managedHooks && s.locksHooksToPlugins() {
			problems = append(problems, managedOnly(s.agent, t.Path, "strictPluginOnlyCustomization"))
		}
	case agent.Gemini:
		if s.geminiSandbox() {
			problems = append(problems, sandboxed(t.Path+" sets tools.sandbox"))
		}
	}
	return problems
}

// locksHooksToPlugins reads a setting that is true, false or a list of what it locks.
// Claude Code takes any other value for true.
func (s settings) locksHooksToPlugins() bool {
	value := s.setting("/strictPluginOnlyCustomization")
	if strings.HasPrefix(value, "[") {
		return strings.Contains(value, `"hooks"`)
	}
	return value != "" && value != "false"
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
