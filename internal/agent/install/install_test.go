package install

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/judge"
)

var testHook = Hook{Program: "/opt/my tools/fwhook", Home: "/home/o'neil/.fwlog", Key: "fwlog/0123+4567+AbC/d"}

func newSite(t testing.TB) Site {
	t.Helper()
	root := realPath(t.TempDir())
	return Site{UserHome: root + "/home", Project: root + "/home/project", Root: root}
}

func (s Site) at(name agent.Name, scope Scope) Target {
	t, _ := s.Target(name, scope)
	return t
}

func write(t testing.TB, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o700))
}

func read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s Site) mustInstall(t testing.TB, target Target, hook Hook) Plan {
	t.Helper()
	plan, err := s.Install(target, hook)
	must(t, err)
	must(t, plan.Apply())
	return plan
}

func (s Site) mustUninstall(t testing.TB, target Target) {
	t.Helper()
	plan, err := s.Uninstall(target)
	must(t, err)
	must(t, plan.Apply())
}

const othersHooks = `{
    // mine
    "model": "opus", /* the big one */
    "hooks": {
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": "echo fwhook \u003e log"}]} // lint
        ],
        "BeforeTool": [ /* none yet */ ],
        "Notification": []
    },
    "z": 1.50 // last
}
`

var settingsFiles = map[string]string{
	"empty object":    "{}\n",
	"one line":        `{"b":1,"a":{"hooks":2}}`,
	"comments":        othersHooks,
	"windows":         "\ufeff" + strings.ReplaceAll(othersHooks, "\n", "\r\n"),
	"tabs":            "{\n\t\"a\": 1\n}",
	"trailing commas": "{\n  \"hooks\": {\n    \"SessionEnd\": [{\"hooks\": []},],\n  },\n}\n",
	"only a comment":  "// top\n{ // nothing\n}\n// bottom\n",
}

func TestUninstallUndoesInstall(t *testing.T) {
	for label, original := range settingsFiles {
		for _, name := range []agent.Name{agent.Claude, agent.Codex, agent.Gemini} {
			site := newSite(t)
			target := site.at(name, User)
			write(t, target.Path, original)
			site.mustInstall(t, target, testHook)

			installed := read(t, target.Path)
			file, _, err := loadSettings(target)
			must(t, err)
			if problems := target.incomplete(file.entries(), testHook.Command(name), Revision); problems != nil {
				t.Errorf("%s, %s: %v in\n%s", label, name, problems, installed)
			}
			if label == "windows" && strings.Count(installed, "\n") != strings.Count(installed, "\r\n") {
				t.Errorf("%s: mixed line endings in %q", name, installed)
			}
			if again := site.mustInstall(t, target, testHook); len(again) > 0 {
				t.Errorf("%s, %s: a second install changes:\n%s", label, name, again.Diff())
			}
			site.mustUninstall(t, target)
			if diff := cmp.Diff(original, read(t, target.Path)); diff != "" {
				t.Errorf("%s, %s: -before +after:\n%s", label, name, diff)
			}
		}
	}
}

func FuzzSettings(f *testing.F) {
	for _, content := range settingsFiles {
		f.Add([]byte(content))
	}
	f.Add([]byte("{\"hooks\":{\"Stop\":[// a\n{\"hooks\":[{\"command\":\"x\"} , // b\n{\"command\":\"fwhook\"}]}]}}"))
	f.Fuzz(func(t *testing.T, content []byte) {
		d, err := parseDocument(content)
		if err != nil {
			return
		}
		file, target, command := settings{d, agent.Claude}, Target{Agent: agent.Claude}, testHook.Command(agent.Claude)
		count := func() (others, ours int) {
			if file.document, err = parseDocument(file.bytes()); err != nil {
				t.Fatalf("the edit broke the file: %v", err)
			}
			for _, e := range file.entries() {
				if e.hook == nil {
					others++
				} else {
					ours++
				}
			}
			return others, ours
		}
		before, _ := count()
		if file.add(command) != nil {
			return
		}
		if others, ours := count(); others != before || ours != len(layouts[agent.Claude].events) || target.incomplete(file.entries(), command, Revision) != nil {
			t.Fatalf("installed badly:\n%s", file.bytes())
		}
		file.faults("")
		file.removeAll()
		if others, ours := count(); others != before || ours != 0 {
			t.Fatalf("removed badly:\n%s", file.bytes())
		}
	})
}

func TestInstallReplacesAnEarlierHook(t *testing.T) {
	site := newSite(t)
	target := site.at(agent.Claude, User)
	write(t, target.Path, `{"hooks":{"PreToolUse":[{"hooks":[{"command":"fwhook --agent claude"},{"command":"lint"}]}]}}`)
	site.mustInstall(t, target, Hook{Program: "/old/fwhook"})
	site.mustInstall(t, target, testHook)
	got := read(t, target.Path)
	if strings.Count(got, "fwhook") != len(layouts[agent.Claude].events) || strings.Contains(got, "/old/") || !strings.Contains(got, `[{"command":"lint"}]`) {
		t.Errorf("got:\n%s", got)
	}
	if setup := site.Inspect(target, nil); *setup.Hook != testHook || setup.Problems != nil {
		t.Errorf("read back %+v with %v", setup.Hook, setup.Problems)
	}
}

func TestBadFilesAreLeftAlone(t *testing.T) {
	for content, want := range map[string]string{
		"{\n  \"a\": 1\n  \"b\": 2}":      "line 3",
		`[]`:                              "not hold a JSON object",
		`{"hooks": {}, "hooks": {}}`:      `"hooks" twice`,
		`{"hooks": []}`:                   `"hooks" is not an object`,
		`{"hooks": {"Stop": "x"}}`:        `"hooks.Stop" is not a list`,
		"\xff\xfe{\x00}\x00":              "UTF-16",
		strings.Repeat(`{"a":[`, 600<<10): "objects and lists",
	} {
		site := newSite(t)
		target := site.at(agent.Claude, User)
		write(t, target.Path, content)
		if _, err := site.Install(target, testHook); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), target.Path) {
			t.Errorf("%.40q: got %.200v, want %q", content, err, want)
		}
	}
}

func TestSymlinksAndModesSurvive(t *testing.T) {
	site := newSite(t)
	kept, dangling := site.at(agent.Claude, User), site.at(agent.Gemini, User)
	write(t, site.UserHome+"/dotfiles/claude.json", "{}")
	must(t, os.Chmod(site.UserHome+"/dotfiles/claude.json", 0o664))
	for _, target := range []Target{kept, dangling} {
		must(t, os.MkdirAll(filepath.Dir(target.Path), 0o700))
		must(t, os.Symlink("../dotfiles/"+string(target.Agent)+".json", target.Path))
		site.mustInstall(t, target, testHook)
		if _, err := os.Readlink(target.Path); err != nil || !holdsHook(site.UserHome+"/dotfiles/"+string(target.Agent)+".json") {
			t.Errorf("%s was not written through its link: %v", target.Path, err)
		}
	}
	if info, err := os.Stat(kept.Path); err != nil || info.Mode() != 0o664 {
		t.Errorf("the mode became %v (%v)", info.Mode(), err)
	}
}

func TestAnEditMeanwhileIsNotLost(t *testing.T) {
	site := newSite(t)
	target := site.at(agent.Claude, User)
	plan, err := site.Install(target, testHook)
	must(t, err)
	write(t, target.Path, `{"new":1}`)
	if err := plan.Apply(); err == nil || read(t, target.Path) != `{"new":1}` {
		t.Errorf("got %v", err)
	}
}

// Each event's command line is run by a real shell, around a program that works,
// one that fails in silence, and one that is missing.
func TestCommandLines(t *testing.T) {
	dir := filepath.Join(t.TempDir(), `it's $HOME "here"`)
	write(t, dir+"/works/fwhook", "#!/bin/sh\nprintf '%s\\n' \"$4\"\n")
	write(t, dir+"/fails/fwhook", "#!/bin/sh\nexit 1\n")
	run := func(name agent.Name, folder string, r role) (stdout, stderr string, exit int) {
		hook := Hook{Program: dir + "/" + folder + "/fwhook", Home: dir}
		line := commandLine(name, hook.Command(name), r)
		if got, _ := ParseCommand(line); got != hook {
			t.Errorf("%s reads back as %+v", line, got)
		}
		var out, errs bytes.Buffer
		cmd := exec.Command("/bin/sh", "-c", line)
		cmd.Stdout, cmd.Stderr = &out, &errs
		_ = cmd.Run()
		return strings.TrimSpace(out.String()), errs.String(), cmd.ProcessState.ExitCode()
	}
	for _, name := range []agent.Name{agent.Gemini, agent.Cursor} {
		for r, wantExit := range map[role]int{guardsTool: 2, records: 0} {
			if stdout, stderr, exit := run(name, "works", r); stdout != dir || stderr != "" || exit != 0 {
				t.Errorf("%s: a working hook gave %q, %q, exit %d", name, stdout, stderr, exit)
			}
			for _, folder := range []string{"fails", "missing"} {
				if stdout, stderr, exit := run(name, folder, r); exit != wantExit || exit != 0 && (stderr == "" || stdout != "") {
					t.Errorf("%s, role %d: a hook that %s gave %q, %q, exit %d", name, r, folder, stdout, stderr, exit)
				}
			}
		}
	}
}

func TestManagedSettings(t *testing.T) {
	for _, name := range agent.Names() {
		site := newSite(t)
		content, err := ManagedSettings(name, testHook.Program)
		must(t, err)
		target := site.at(name, Managed)
		write(t, target.Path, string(content))
		setup := site.Inspect(target, nil)
		if want := (Hook{Program: testHook.Program, Home: eachUsersHome}); setup.Hook == nil || *setup.Hook != want || setup.Problems != nil || site.Switches(name) != nil {
			t.Errorf("%s: read back %+v with %v from:\n%s", name, setup.Hook, setup.Problems, content)
		}
	}
}

func TestFwhookBlocksJustTheEventsThatAreInstalledAsGuards(t *testing.T) {
	for _, name := range agent.Names() {
		guards := 0
		for _, event := range layouts[name].events {
			ev, _ := agent.Parse(name, []byte(`{"hook_event_name":"`+event.name+`"}`), agent.Caller{}) // the kind is told in spite of the error
			if ev.Kind == judge.Other {
				t.Errorf("%s's %s is installed, and its adapter does not know it", name, event.name)
			}
			if wire.MayBeToolCall(event.name) != (event.role == guardsTool) {
				t.Errorf("%s's %s: wire.MayBeToolCall disagrees with its role", name, event.name)
			}
			if event.role == guardsTool {
				guards++
			}
		}
		if guards == 0 {
			t.Errorf("nothing guards the tools of %s", name)
		}
	}
}
