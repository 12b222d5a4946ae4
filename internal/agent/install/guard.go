package install

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// Guard tells the judge about the installed hooks. It implements [judge.Hooks].
type Guard struct{}

// maxGuarded is how much of a settings file is searched for the hooks.
const maxGuarded = 4 << 20

// Files returns the settings files that hold fwlog's hooks now, and with Codex's
// the file that trusts them.
func (Guard) Files(in *judge.Input, workspace string) []string {
	site := Site{UserHome: in.Home, Project: workspace, Env: in.Env}
	var files []string
	for _, name := range agent.Names() {
		for _, t := range site.Targets(name) {
			// One that cannot be read just now may hold them.
			if text, err := regular.ReadText(t.Path, maxGuarded); err == nil && !strings.Contains(text, hookProgram) {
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

// Complete reports whether one of the agent's files holds every hook, as install
// wrote it. installed is what the log says was installed.
func (Guard) Complete(in *judge.Input, installed []events.Install) bool {
	site := Site{UserHome: in.Home, Project: in.Root, Env: in.Env}
	return slices.ContainsFunc(site.Targets(agent.Name(in.Agent)), func(t Target) bool {
		var record *events.Install
		if i := slices.IndexFunc(installed, func(r events.Install) bool { return r.Path == t.Path }); i >= 0 {
			record = &installed[i]
		}
		setup := site.Inspect(t, record)
		return len(setup.Lines) > 0 && len(setup.Problems) == 0
	})
}

// holdsHook is a quick look, which a mere mention of the program satisfies.
func holdsHook(path string) bool {
	content, _ := readFile(path)
	return bytes.Contains(content, []byte(hookProgram))
}

// CheckChange says why Claude Code must not load the settings that in reports
// as changed, or "" if it may. installed is what the log says was installed.
func (Guard) CheckChange(in *judge.Input, installed []events.Install) (blocked string) {
	site := Site{UserHome: in.Home, Project: cmp.Or(in.ProjectDir, in.Dir)}
	scope, isSettings := map[string]Scope{
		"user_settings": User, "project_settings": Project, "local_settings": Local, "policy_settings": Managed,
	}[in.Source]
	if in.Agent != string(agent.Claude) || in.Source == "skills" || !isSettings && in.ConfigPath == "" {
		return ""
	}
	t, _ := site.Target(agent.Claude, scope)
	t.Path = cmp.Or(in.ConfigPath, t.Path)

	var problems []Problem
	if file, _, err := loadSettings(t); err == nil {
		problems = file.switches(t, site.hasManagedHooks(agent.Claude))
	}
	for _, record := range installed {
		if realPath(record.Path) == realPath(t.Path) {
			problems = append(problems, site.Inspect(t, &record).Problems...)
		}
	}
	// The session never had the hooks that an earlier fwlog did not install.
	problems = slices.DeleteFunc(problems, func(p Problem) bool { return p.outdated })
	if len(problems) == 0 {
		return ""
	}
	return "fwlog kept the earlier settings for this session: " + problems[0].What +
		". To remove fwlog, the person runs 'fwlog uninstall'; to repair it, 'fwlog doctor'."
}
