package install

import (
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"howett.net/plist"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge"
)

// An edit replaces the first old in a file under the site's root, or with no old
// writes the whole file.
type edit struct{ file, old, new string }

func (e edit) apply(t *testing.T, site Site) string {
	t.Helper()
	path, content := site.Root+"/"+e.file, e.new
	if name, managed := strings.CutPrefix(e.file, "managed "); managed {
		path = site.at(agent.Name(name), Managed).Path
	}
	if e.old != "" {
		content = strings.Replace(read(t, path), e.old, e.new, 1)
	}
	write(t, path, content)
	return path
}

const (
	claudeUser  = "home/.claude/settings.json"
	claudeLocal = "home/project/.claude/settings.local.json"
	codexHooks  = "home/.codex/hooks.json"
	codexUser   = "home/.codex/config.toml"
	geminiUser  = "home/.gemini/settings.json"
)

func TestProblems(t *testing.T) {
	for _, tt := range []struct {
		agent agent.Name
		edit  edit
		want  string
	}{
		{agent.Claude, edit{claudeUser, "{", `{"model":"opus","disableAllHooks":false,`}, ""},
		{agent.Claude, edit{claudeUser, `"timeout": 10`, `"timeout": 30, "statusMessage": "checking"`}, ""},
		{agent.Claude, edit{claudeUser, "", "{}"}, "are gone"},
		{agent.Claude, edit{claudeUser, "}", ""}, "does not parse"},
		{agent.Claude, edit{claudeUser, "{", "{ // hi"}, "comments"},
		{agent.Claude, edit{claudeUser, "{", `{"model":3,`}, "model has the wrong type"},
		{agent.Claude, edit{claudeUser, `"PreToolUse"`, `"pretooluse"`}, "no fwlog hook for PreToolUse"},
		{agent.Claude, edit{claudeUser, `"PreSkillShellCommand"`, `"Setup"`}, "no fwlog hook for PreSkillShellCommand"},
		{agent.Claude, edit{claudeUser, `"timeout": 10`, `"timeout": "3"`}, "hooks.PreToolUse[0].hooks[0].timeout has the wrong type"},
		{agent.Claude, edit{claudeUser, `"timeout": 10`, `"timeout": 0.001`}, "not as install wrote it"},
		{agent.Claude, edit{claudeUser, `"timeout"`, `"async": true, "timeout"`}, "not as install wrote it"},
		{agent.Claude, edit{claudeUser, `"hooks": [`, `"matcher": "Glob", "hooks": [`}, "not as install wrote it"},
		{agent.Claude, edit{claudeUser, "/.fwlog", "/.other"}, "not as install wrote it"},
		{agent.Claude, edit{claudeUser, "{", `{"disableAllHooks":true,`}, "disableAllHooks"},
		{agent.Claude, edit{claudeLocal, "", `{"disableAllHooks":true}`}, "disableAllHooks"},
		{agent.Claude, edit{claudeLocal, "", `{"env":{"CLAUDE_CODE_SIMPLE":"1"}}`}, "CLAUDE_CODE_SIMPLE"},
		{agent.Claude, edit{claudeLocal, "", `{"permissions":{"allow":["Bash(ls)"]}}`}, ""},
		{agent.Claude, edit{"managed claude", "", `{"allowManagedHooksOnly":true}`}, "allowManagedHooksOnly"},
		{agent.Claude, edit{claudeLocal, "", `{"strictPluginOnlyCustomization":true}`}, ""},
		{agent.Codex, edit{codexUser, "", ""}, "does not trust"},
		{agent.Codex, edit{codexUser, "trusted_hash", "enabled = false\ntrusted_hash"}, "enable the hook for PreToolUse,"},
		{agent.Codex, edit{codexHooks, `"timeout": 10`, `"timeout": 20`}, "does not trust"},
		{agent.Codex, edit{codexHooks, "{", `{"$schema":"x",`}, `"$schema"`},
		{agent.Codex, edit{codexUser, "[", "[features]\nhooks = false\n["}, "hooks = false"},
		{agent.Codex, edit{"home/project/.codex/config.toml", "", "features.hooks = false"}, "hooks = false"},
		{agent.Codex, edit{"managed codex", "", "allow_managed_hooks_only = true"}, "allow_managed_hooks_only"},
		{agent.Gemini, edit{geminiUser, "{", "{ // hi"}, ""},
		{agent.Gemini, edit{geminiUser, "10000", "10"}, "not as install wrote it"},
		{agent.Gemini, edit{geminiUser, "{", `{"hooksConfig":{"disabled":["fwlog"]},`}, "hooksConfig.disabled"},
		{agent.Gemini, edit{"home/project/.gemini/settings.json", "", `{"hooksConfig":{"enabled":false}}`}, "hooksConfig.enabled"},
		{agent.Gemini, edit{"managed gemini", "", `{"hooksConfig":{"enabled":false}}`}, "hooksConfig.enabled"},
		{agent.Gemini, edit{geminiUser, "{", `{"tools":{"sandbox":"docker"},`}, "tools.sandbox"},
		{agent.Gemini, edit{geminiUser, "{", `{"tools":{"sandbox":{"enabled":true}},`}, "tools.sandbox"},
		{agent.Gemini, edit{geminiUser, "{", `{"tools":{"sandbox":{"enabled":false,"command":"docker"}},`}, ""},
		{agent.Gemini, edit{geminiUser, "{", `{"tools":{"sandbox":false},`}, ""},
		{agent.Gemini, edit{"home/.gemini/.env", "", "\ufeffexport GEMINI_SANDBOX='Podman'\r\nnot a line\r\n"}, ".env sets GEMINI_SANDBOX"},
		{agent.Gemini, edit{"home/project/.env", "", "GEMINI_SANDBOX=false\n# GEMINI_SANDBOX=1\n"}, ""},
		{agent.Cursor, edit{"home/.cursor/hooks.json", `"version": 1`, `"version": 1`}, ""},
		{agent.Cursor, edit{"home/.cursor/hooks.json", `"failClosed": true`, `"failClosed": false`}, "not as install wrote it"},
	} {
		site := newSite(t)
		target := site.at(tt.agent, User)
		site.mustInstall(t, target, testHook)
		record := events.Install{Scope: string(User), Path: target.Path, Command: testHook.Command(tt.agent), Revision: Revision}
		path := tt.edit.apply(t, site)

		problems := slices.Concat(site.Inspect(target, &record).Problems, site.Switches(tt.agent))
		if got := fmt.Sprint(problems); !strings.Contains(got, tt.want) || (tt.want == "") != (problems == nil) {
			t.Errorf("%v: got %s, want %q", tt.edit, got, tt.want)
		}
		if tt.agent == agent.Claude {
			in := &judge.Input{Agent: string(agent.Claude), Home: site.UserHome, Kind: judge.ConfigChange, Dir: site.Project, ConfigPath: path}
			if blocked := (Guard{}).CheckChange(in, []events.Install{record}); (blocked == "") != (tt.want == "") {
				t.Errorf("%v: blocked is %q", tt.edit, blocked)
			}
		}
	}
}

func TestAnAdministratorsSwitches(t *testing.T) {
	const (
		device  = "Library/Managed Preferences/com.anthropic.claudecode.plist"
		ownUser = "Library/Managed Preferences/ana/com.anthropic.claudecode.plist"
		codex   = "Library/Managed Preferences/com.openai.codex.plist"
	)
	hooks, err := ManagedSettings(agent.Claude, testHook.Program)
	must(t, err)
	file := func(content string) edit { return edit{"managed claude", "", content} }
	profile := func(path string, format int, content string) edit {
		var keys map[string]any
		must(t, json.Unmarshal([]byte(content), &keys))
		encoded, err := plist.Marshal(keys, format)
		must(t, err)
		return edit{path, "", string(encoded)}
	}
	lockedWithHooks := strings.Replace(string(hooks), "{", `{"allowManagedHooksOnly":true,"strictPluginOnlyCustomization":true,`, 1)
	requirements := base64.StdEncoding.EncodeToString([]byte("allow_managed_hooks_only = true"))
	for i, tt := range []struct {
		edits []edit
		want  string
	}{
		{[]edit{file(`{"strictPluginOnlyCustomization":true}`)}, "strictPluginOnlyCustomization"},
		{[]edit{file(`{"strictPluginOnlyCustomization":["mcp","hooks"]}`)}, "strictPluginOnlyCustomization"},
		{[]edit{file(`{"strictPluginOnlyCustomization":"yes"}`)}, "strictPluginOnlyCustomization"},
		{[]edit{file(`{"strictPluginOnlyCustomization":["skills"]}`)}, ""},
		{[]edit{file(`{"strictPluginOnlyCustomization":false}`)}, ""},
		{[]edit{file(lockedWithHooks)}, ""},
		{[]edit{profile(device, plist.XMLFormat, `{"disableAllHooks":true}`)}, "plist sets \"disableAllHooks"},
		{[]edit{profile(ownUser, plist.BinaryFormat, `{"allowManagedHooksOnly":true}`)}, "plist sets allowManagedHooksOnly"},
		{[]edit{profile(device, plist.BinaryFormat, lockedWithHooks)}, ""},
		{[]edit{profile(device, plist.XMLFormat, `{"model":"opus"}`), file(`{"disableAllHooks":true}`)}, ""},
		{[]edit{profile(device, plist.XMLFormat, `{"model":"opus"}`), file(string(hooks))}, "plist takes the place of"},
		{[]edit{profile(device, plist.XMLFormat, `{"managedSourcesBehavior":"merge"}`), file(string(hooks))}, ""},
		{[]edit{{device, "", "bplist00 cut off"}}, "cannot tell"},
		{[]edit{profile(codex, plist.BinaryFormat, `{"requirements_toml_base64":"`+requirements+`"}`)}, "allow_managed_hooks_only"},
		{[]edit{profile(codex, plist.XMLFormat, `{"config_toml_base64":"?"}`)}, "does not parse"},
	} {
		site := newSite(t)
		site.User = "ana"
		for _, e := range tt.edits {
			e.apply(t, site)
		}
		problems := slices.Concat(site.Switches(agent.Claude), site.Switches(agent.Codex))
		if got := fmt.Sprint(problems); !strings.Contains(got, tt.want) || (tt.want == "") != (problems == nil) {
			t.Errorf("case %d: got %s, want %q", i, got, tt.want)
		}
	}
}

func TestConfigChangeAfterUninstall(t *testing.T) {
	site := newSite(t)
	target := site.at(agent.Claude, User)
	site.mustInstall(t, target, testHook)
	must(t, os.Remove(target.Path))
	in := &judge.Input{Agent: string(agent.Claude), Home: site.UserHome, Kind: judge.ConfigChange, Source: "user_settings"}
	if (Guard{}).CheckChange(in, []events.Install{{Path: target.Path}}) == "" {
		t.Error("deleting the file passes")
	}
	if blocked := (Guard{}).CheckChange(in, nil); blocked != "" {
		t.Errorf("with no install on record: %s", blocked)
	}
}

func TestAClonesCommandsAreNotOffered(t *testing.T) {
	site := newSite(t)
	target := site.at(agent.Claude, Project)
	site.mustInstall(t, target, testHook)
	edit{"home/project/.claude/settings.json", " || echo", "; touch planted || echo"}.apply(t, site)
	if lines := site.Inspect(target, nil).Lines; lines != nil {
		t.Errorf("with no record: %q", lines)
	}
	lines := site.Inspect(target, &events.Install{Command: testHook.Command(agent.Claude)}).Lines
	if len(lines) != 2 || strings.Contains(fmt.Sprint(lines), "planted") {
		t.Errorf("with a record: %q", lines)
	}
}

func TestOverlaps(t *testing.T) {
	for _, tt := range []struct {
		agent  agent.Name
		second Scope
		hook   Hook
		want   string
	}{
		{agent.Claude, Project, testHook, ""},
		{agent.Claude, Local, Hook{Program: "/old/fwhook"}, "--scope local"},
		{agent.Gemini, Managed, Hook{Program: testHook.Program}, "--scope user"},
		{agent.Codex, User, testHook, ""},
		{agent.Codex, Project, testHook, "--scope project"},
	} {
		site := newSite(t)
		site.mustInstall(t, site.at(tt.agent, User), testHook)
		site.mustInstall(t, site.at(tt.agent, tt.second), tt.hook)
		if problems := site.Overlaps(tt.agent); !strings.Contains(fmt.Sprint(problems), tt.want) || (tt.want == "") != (problems == nil) {
			t.Errorf("%s, %s: got %v, want %q", tt.agent, tt.second, problems, tt.want)
		}
	}
}

func TestHookFiles(t *testing.T) {
	site := newSite(t)
	site.Env = []string{"CODEX_HOME=" + site.Root + "/codex"}
	site.mustInstall(t, site.at(agent.Claude, Local), testHook)
	site.mustInstall(t, site.at(agent.Codex, User), testHook)
	write(t, site.Root+"/"+geminiUser, "{}")
	got := slices.DeleteFunc(Guard{}.Files(&judge.Input{Home: site.UserHome, Env: site.Env}, site.Project), func(path string) bool { return !strings.HasPrefix(path, site.Root) })
	if want := []string{site.Root + "/" + claudeLocal, site.Root + "/codex/hooks.json", site.Root + "/codex/config.toml"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
