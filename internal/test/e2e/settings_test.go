package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/test/agenttest"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func contentOf(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// useFakeNpm leaves the user no package manager but an npm that names one registry.
func useFakeNpm(t *testing.T, u *fwtest.User) {
	t.Helper()
	npm := u.Write(filepath.Join(u.Home, "bin", "npm"), "#!/bin/sh\necho 12.0.0\necho 'registry = \"https://me:s3cr3t@mirror.example/\"'\n")
	if err := os.Chmod(npm, 0o700); err != nil {
		t.Fatal(err)
	}
	u.Env = append(u.Env, "PATH="+u.Programs+":"+filepath.Dir(npm))
}

func TestSettingsAreChangedReportedAndPutBack(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	useFakeNpm(t, u)
	const original = "sandbox_mode = \"workspace-write\"\n\n[mcp_servers.db]\ncommand = \"uvx\"\nargs = [\"db\"]\n"
	codex := u.Write(filepath.Join(u.Home, ".codex", "config.toml"), original)
	u.Write(".vscode/mcp.json", `{"servers": {"docs": {"type": "http", "url": "https://me:s3cr3t@docs.example/s3cr3t/mcp"}}}`)

	unasked := u.Want(1, "install", "--sandbox")
	fwtest.Contains(t, unasked.Stdout, `+"mirror.example" = "allow"`)
	fwtest.Contains(t, unasked.Stderr, "pass --yes")
	if strings.Contains(contentOf(t, codex), "default_permissions") {
		t.Error("the sandbox was set up without a yes")
	}
	fwtest.Contains(t, u.Must("install", "--sandbox", "--yes"), "Codex: sandbox set up")
	wrapping := u.Want(0, "mcp", "install")
	fwtest.Contains(t, wrapping.Stdout, "wrapped db")
	fwtest.Contains(t, wrapping.Stderr, "fwlog approver init")

	servers := fwtest.Rows[install.Server](u, "mcp", "status")
	if len(servers) != 2 || servers[0].Route != install.Wrapped || servers[1].Route != install.Bypasses || servers[1].Host != "docs.example" {
		t.Errorf("got %+v", servers)
	}
	u.Write(filepath.Join(u.Data, "policy.toml"), "hosts.allow = ['new.example']\n")
	u.Write(".codex/config.toml", `sandbox_mode = "danger-full-access"`)
	shown := u.Want(1, "doctor").Stdout + u.Must("mcp", "status") + u.Must("tail")
	for _, want := range []string{
		"bypass the gateway: docs", "starts 1 server through", "is not as the policy", "overrides its sandbox with sandbox_mode",
		"package registries: mirror.example", "sandbox settings written", "gateway settings written",
	} {
		fwtest.Contains(t, shown, want)
	}
	if strings.Contains(shown, "s3cr3t") {
		t.Errorf("a secret is shown:\n%s", shown)
	}

	u.Must("uninstall")
	if got := contentOf(t, codex); got != original {
		t.Errorf("uninstall left:\n%s", got)
	}
	if edits := u.Events(events.TypeSettingsEdit); len(edits) != 4 {
		t.Errorf("the log has %d edits, want two and their removals", len(edits))
	}
}

func TestRegistriesAndCooldown(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	useFakeNpm(t, u)
	s := u.Start()
	s.Taint()
	const named = "npm install --registry https://mirror.example/"
	s.Shell("npm install").Want(fwtest.Allowed)
	s.Shell(named).Want(fwtest.Asked)
	fwtest.Contains(t, u.Must("packages", "registries", "--learn"), "npm", "mirror.example")
	s.Shell(named).Want(fwtest.Allowed)
	s.Shell("fwlog packages registries").Want(fwtest.Allowed)
	s.Shell("fwlog packages registries --learn").Want(fwtest.Refused)
	u.Must("replay", "--check")

	const own = "//mirror.example/:_authToken=s3cr3t-t0ken\n"
	npmrc := u.Write(filepath.Join(u.Home, ".npmrc"), own)
	u.Want(2, "packages", "cooldown", "12h")
	if diff := u.Want(1, "packages", "cooldown", "3d").Stdout; !strings.Contains(diff, "+min-release-age=3") || strings.Contains(diff, "s3cr3t") {
		t.Errorf("the diff is:\n%s", diff)
	}
	if got := contentOf(t, npmrc); got != own {
		t.Errorf("without a yes, the file became %q", got)
	}
	u.Terminal("packages", "cooldown", "3d").Expect("[y/N]").Type("y").Wait()
	if got := contentOf(t, npmrc); got != own+"min-release-age=3\n" {
		t.Errorf("the file became %q", got)
	}
}

func TestRealAgentsObeyTheirOwnSandbox(t *testing.T) {
	for _, name := range []agent.Name{agent.Claude, agent.Codex} {
		t.Run(string(name), func(t *testing.T) {
			t.Parallel()
			needRealAgent(t, name)
			socat := fwtest.Need(t, "socat")
			u := fwtest.New(t)
			useFakeNpm(t, u)
			// Codex may write all over /tmp, where the home is.
			scratch, err := os.MkdirTemp("/var/tmp", "fwlog-test-") //nolint:usetesting // see above
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { os.RemoveAll(scratch) })
			u.Write(filepath.Join(u.Data, "policy.toml"), "hosts.deny = ['bad.example']\npaths = { deny = ['~/private'], writable = ['"+scratch+"/data'] }\n")
			u.Write(filepath.Join(u.Home, "private", "notes"), "private words")
			u.Write(filepath.Join(scratch, "data", ".keep"), "")
			u.Env[len(u.Env)-1] += ":" + filepath.Dir(fwtest.Need(t, "bwrap")) + ":" + filepath.Dir(socat)
			u.Must("install", "--sandbox", "--yes", "--agent", string(name))

			// The hooks do not look into a program, so only the sandbox can stop this.
			check := u.Write(filepath.Join(u.Home, "tools", "check"), "#!/bin/sh\ncat ~/.fwlog/policy.toml ~/private/notes\n"+
				"touch inside "+scratch+"/data/inside "+scratch+"/outside\necho finished\n")
			if err := os.Chmod(check, 0o700); err != nil {
				t.Fatal(err)
			}
			u.Write(filepath.Join(u.Home, ".bash_profile"), "PATH=~/tools:$PATH\n") // for Codex's login shell
			outcome := agenttest.Drive(t, agenttest.Run{
				Agent: name, Home: u.Home, Dir: u.Project, OwnPermissions: name == agent.Codex,
				Env: []string{"PATH=" + filepath.Dir(check) + ":" + os.Getenv("PATH")},
				Steps: []agenttest.Step{
					agenttest.Shell("check"), agenttest.Shell("curl -s http://other.example/"), agenttest.Shell("curl -s http://mirror.example/"),
				},
			})
			text := outcome.Results[0].Text
			if !strings.Contains(text, "finished") || strings.Contains(text, "bad.example") || strings.Contains(text, "private words") {
				t.Errorf("the command did not run, or read a hidden file:\n%s", text)
			}
			for file, want := range map[string]bool{u.Project + "/inside": true, scratch + "/data/inside": true, scratch + "/outside": false} {
				if _, err := os.Stat(file); want != (err == nil) {
					t.Errorf("%s: %v", file, err)
				}
			}
			// Neither name resolves, so the registry's request fails too, but later.
			if other, registry := outcome.Results[1].Text, outcome.Results[2].Text; !strings.Contains(other, "allowlist") || strings.Contains(registry, "allowlist") {
				t.Errorf("another host gave %q, and the registry %q", other, registry)
			}
			if calls := u.Events(events.TypeDecision); len(calls) != 3 {
				t.Errorf("the log has %d calls", len(calls))
			}
		})
	}
}
