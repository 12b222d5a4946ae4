package install

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
)

// HookFiles returns the settings files that hold fwlog's hooks now, and with
// Codex's the file that trusts them. env may move the agents' folders.
func HookFiles(userHome, workspace string, env ...string) []string {
	site := Site{UserHome: userHome, Project: workspace, Env: env}
	var files []string
	for _, name := range agent.Names() {
		for _, t := range site.Targets(name) {
			if !holdsHook(t.Path) {
				continue
			}
			files = append(files, t.Path)
			if name == agent.Codex && !slices.Contains(files, site.TrustFile()) {
				files = append(files, site.TrustFile())
			}
		}
	}
	return files
}

// holdsHook is a quick look, which a mere mention of the program satisfies.
func holdsHook(path string) bool {
	content, _ := readFile(path)
	return bytes.Contains(content, []byte(hookProgram))
}

// CheckConfigChange says why Claude Code must not load the settings that ev reports
// as changed, or "" if it may. installed is what the log says was installed.
func CheckConfigChange(ev agent.Event, userHome string, installed []events.Install) (blocked string) {
	site := Site{UserHome: userHome, Project: cmp.Or(ev.ProjectDir, ev.Dir)}
	scope, isSettings := map[string]Scope{
		"user_settings": User, "project_settings": Project, "local_settings": Local, "policy_settings": Managed,
	}[ev.Source]
	if ev.Agent != agent.Claude || ev.Source == "skills" || !isSettings && ev.ConfigPath == "" {
		return ""
	}
	t, _ := site.Target(agent.Claude, scope)
	t.Path = cmp.Or(ev.ConfigPath, t.Path)

	var problems []Problem
	if file, _, err := loadSettings(t); err == nil {
		managed, _ := site.Target(agent.Claude, Managed)
		problems = file.switches(t, holdsHook(managed.Path))
	}
	for _, record := range installed {
		if realPath(record.Path) == realPath(t.Path) {
			problems = append(problems, site.Inspect(t, &record).Problems...)
		}
	}
	if len(problems) == 0 {
		return ""
	}
	return "fwlog kept the earlier settings for this session: " + problems[0].What +
		". To remove fwlog, the person runs 'fwlog uninstall'; to repair it, 'fwlog doctor'."
}
