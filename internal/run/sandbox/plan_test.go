package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A scratch is a home with a repository in it. Its methods take paths within that home.
type scratch struct {
	t *testing.T
	Request
}

func newScratch(t *testing.T, files ...string) *scratch {
	t.Parallel()
	home := filepath.Join(resolve(t.TempDir()), "home")
	s := &scratch{t, Request{Home: home, GuardHome: home + "/.fwlog", Dir: home + "/project", Program: "/bin/sh"}}
	s.repository("project")
	for _, file := range append(files, ".fwlog/keys/log") {
		s.write(file, "")
	}
	return s
}

func (s *scratch) path(name string) string { return filepath.Join(s.Home, name) }

func (s *scratch) check(errs ...error) {
	s.t.Helper()
	if err := errors.Join(errs...); err != nil {
		s.t.Fatal(err)
	}
}

func (s *scratch) write(name, content string) {
	s.t.Helper()
	s.check(os.MkdirAll(filepath.Dir(s.path(name)), 0o700), os.WriteFile(s.path(name), []byte(content), 0o600))
}

func (s *scratch) link(name, target string) {
	s.t.Helper()
	s.check(os.MkdirAll(filepath.Dir(s.path(name)), 0o700), os.Symlink(s.path(target), s.path(name)))
}

func (s *scratch) repository(dir string) {
	s.write(dir+"/.git/HEAD", "ref: refs/heads/main\n")
	for _, name := range []string{"config", "objects/.keep", "refs/.keep"} {
		s.write(dir+"/.git/"+name, "")
	}
}

func (s *scratch) plan() *Plan {
	s.t.Helper()
	plan, err := NewPlan(s.Request)
	s.check(err)
	return plan
}

// want plans a sandbox, and checks the access to paths that are separated by spaces.
func (s *scratch) want(accesses map[Access]string) *Plan {
	s.t.Helper()
	plan, names := s.plan(), []string{"read-only", "writable", "hidden", "private"}
	for want, paths := range accesses {
		for path := range strings.FieldsSeq(paths) {
			if got := plan.Access(s.path(path)); got != want {
				s.t.Errorf("%s is %s, want %s", path, names[got], names[want])
			}
		}
	}
	return plan
}

func TestWhatBecomesOfEachPath(t *testing.T) {
	accesses := map[Access]string{
		Writable: `project/main.go project/.env project/.git/index project/.git/modules/a/b/HEAD project/.claude/commands/c.md
			.claude/projects/p/1.jsonl .claude/.credentials.json .npm/_cacache/x go/pkg/mod/x .cargo/registry/x`,
		ReadOnly: `.bashrc notes .ssh/known_hosts .ssh/id.pub .ssh/config .aws/config go/bin/tool .cargo/config.toml .codex/config.toml
			.claude/settings.json .claude/hooks/h project/.claude/settings.local.json project/.mcp.json project/.fwlog.toml project/.envrc
			project/.gemini/trustedFolders.json project/.git/config project/.git/hooks/pre-push project/.git/modules/a/b/config`,
		Hidden: `.ssh/id .aws/credentials .netrc .docker/config.json .config/gh/hosts.yml .cargo/credentials.toml .codex/auth.json .fwlog/head`,
	}
	s := newScratch(t, strings.Fields(accesses[Writable]+" "+accesses[ReadOnly]+" "+accesses[Hidden])...)
	s.Agent = "claude"
	plan := s.want(accesses)
	for _, dir := range []string{"project/.git", "project/.claude", "project/.git/modules/a"} {
		if !plan.rules[s.path(dir)].pin {
			t.Errorf("%s can be renamed", dir)
		}
	}
	s.Agent = ""
	s.want(map[Access]string{ReadOnly: ".claude/projects/p/1.jsonl", Hidden: ".claude/.credentials.json"})
}

func TestVariablesMoveWhatIsProtected(t *testing.T) {
	s := newScratch(t, "cfg/gh/hosts.yml", ".config/gh/hosts.yml", "codex/config.toml", "codex/auth.json", "cache/x", "project/scripts/hooks/h")
	s.Agent, s.Environ = "codex", []string{"XDG_CONFIG_HOME=" + s.path("cfg"), "CODEX_HOME=" + s.path("codex"), "GOCACHE=" + s.path("cache"), "UV_CACHE_DIR=" + s.Home}
	s.write("project/.git/config", "[core]\n\thooksPath = scripts/hooks\n")
	s.want(map[Access]string{
		Hidden: "cfg/gh/hosts.yml .config/gh/hosts.yml", Writable: "codex/auth.json cache/x", ReadOnly: "codex/config.toml project/scripts/hooks/h notes",
	})
}

func TestWhatGitIncludesIsReadOnly(t *testing.T) {
	s := newScratch(t, "project/nested.conf", "project/release.conf", "project/other.conf", ".ssh/id")
	s.write("project/.git/config", "[include]\npath = ../team.conf\npath = ../../.ssh/id\n[includeIf \"onbranch:release\"]\npath = ../release.conf\n")
	s.write("project/team.conf", "[include]\npath = nested.conf\n")
	s.want(map[Access]string{ReadOnly: "project/team.conf project/nested.conf project/release.conf", Writable: "project/other.conf", Hidden: ".ssh/id"})
}

func TestLinksAreFollowed(t *testing.T) {
	s := newScratch(t, "dotfiles/key", "dotfiles/ssh-config", "dotfiles/aws/credentials", "project/conf/mcp.json")
	s.link(".ssh/id_rsa", "dotfiles/key")
	s.link(".ssh/config", "dotfiles/ssh-config")
	s.link(".aws", "dotfiles/aws")
	s.link("project/.mcp.json", "project/conf/mcp.json")
	plan := s.want(map[Access]string{Hidden: "dotfiles/key dotfiles/aws/credentials", ReadOnly: "dotfiles/ssh-config project/conf/mcp.json"})
	if got := plan.rules[s.path(".ssh/config")].link; got != s.path("dotfiles/ssh-config") {
		t.Errorf("ssh's settings lead to %q", got)
	}
}

func TestWhatOneRunLeavesDoesNotWidenTheNext(t *testing.T) {
	s := newScratch(t, ".ssh/id", ".ssh/other", "plain/file", "secrets/x")
	s.repository("victim")
	s.Agent = "claude"
	s.link("project/.envrc", ".ssh/id")
	s.link("project/.vscode", ".ssh")
	s.link(".claude/.claude.json", ".ssh/other")
	s.write("project/.git/worktrees/w/gitdir", s.path("victim/.git"))
	plan := s.want(map[Access]string{Hidden: ".ssh/id .ssh/other", ReadOnly: "victim/file"})
	if r, found := plan.rules[s.path(".ssh/other")]; found {
		t.Errorf("a key has the rule %+v", r)
	}

	s.Dir = s.path("plain")
	s.write("plain/.git", "gitdir: "+s.path("victim/.git"))
	s.want(map[Access]string{Writable: "plain/file", ReadOnly: "victim/file victim/.git/index"})
}

func TestTheHomeIsNoWorkspace(t *testing.T) {
	s := newScratch(t)
	s.Dir = s.Home
	s.want(map[Access]string{ReadOnly: "notes project/file"})
	s.Dir = s.path(".fwlog/keys")
	if _, err := NewPlan(s.Request); err == nil {
		t.Error("a sandbox would start in fwlog's home")
	}
}

func TestANamedPathIsOpenedAndNoMore(t *testing.T) {
	s := newScratch(t, ".bashrc", ".ssh/id", ".kube/config", "project/.mcp.json")
	s.Writable = []string{"~", "~/.kube", ".git/config"}
	s.want(map[Access]string{Writable: "notes .kube/config project/.git/config", ReadOnly: ".bashrc project/.mcp.json", Hidden: ".ssh/id .fwlog/keys"})
	for _, name := range []string{"", "missing", "/", "/dev/null", "~/.fwlog/keys"} {
		s.Writable = []string{name}
		if _, err := NewPlan(s.Request); !errors.Is(err, ErrWritable) {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestNpmKeepsItsMirror(t *testing.T) {
	s := newScratch(t)
	const kept = "registry=https://mirror.example/\n@team:registry=https://team.example/\n"
	s.write(".npmrc", "\ufeff//mirror.example/:_authToken=abc\n"+kept+"_auth = ZGV2\n//a.example/:_password=x\nproxy=http://dev:hunter2hunter2@p.example\n")
	if got := string(s.plan().rules[s.path(".npmrc")].standIn); got != kept {
		t.Errorf("npm would read %q", got)
	}
}

func TestTheEnvironmentIsFiltered(t *testing.T) {
	s := newScratch(t, ".npm/x")
	kept := []string{"LANG=C", "GOPROXY=https://mirror.example", "GIT_CONFIG_KEY_0=http.extraheader", "MAX_TOKENS=5", "TOKEN_FILE=/a"}
	withheld := []string{"AWS_SECRET_ACCESS_KEY", "DATABASE_URL", "DISPLAY", "GH_TOKEN", "GIT_CONFIG_VALUE_0", "https_proxy"}
	s.Environ = append([]string{
		"GH_TOKEN=x", "AWS_SECRET_ACCESS_KEY=x", "DATABASE_URL=postgres://dev:hunter2hunter2@db.example/a", "DISPLAY=:0", "TMPDIR=/outside",
		"https_proxy=http://p.example", "GIT_CONFIG_VALUE_0=Authorization: Bearer abcdefghijklmnop12345678",
	}, kept...)
	plan := s.plan()
	if !slices.Equal(plan.Withheld, withheld) {
		t.Errorf("withheld %q, want %q", plan.Withheld, withheld)
	}
	environ := plan.environ("run-1", "/inside", []string{"GH_TOKEN=placeholder"})
	for _, want := range append(kept, "TMPDIR=/inside", "GH_TOKEN=placeholder", "GIT_CONFIG_VALUE_0=", "GOCACHE=/inside/caches/gocache") {
		if !slices.Contains(environ, want) {
			t.Errorf("%s is missing from %q", want, environ)
		}
	}
	for _, unwanted := range []string{"hunter2", "/outside", "npm_config_cache"} {
		if strings.Contains(strings.Join(environ, " "), unwanted) {
			t.Errorf("%s is in %q", unwanted, environ)
		}
	}
}

func TestFilesThatAppear(t *testing.T) {
	s := newScratch(t, "project/.mcp.json")
	s.Agent = "codex"
	plan := s.plan()
	want := []string{".codex/config.toml", "project/.claude/settings.json", "project/.git/commondir"}
	for i, name := range want {
		s.write(name, ".")
		want[i] = s.path(name)
	}
	s.write("project/main.go", "")
	s.write(".bashrc", "") // which the program cannot have made
	if got := plan.Appeared(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// The profile is only compared with what it should say. It has not been run.
func TestSeatbeltProfile(t *testing.T) {
	s := newScratch(t, ".ssh/id", ".ssh/known_hosts", `odd") (allow default) \/x`)
	s.Writable = []string{s.path(`odd") (allow default) \`)}
	profile := s.plan().Seatbelt(Reach{Ports: []uint16{4321}, Temp: "/T", Folder: s.path(".fwlog/runs/r")})
	rest := strings.ReplaceAll(profile, s.Home, "~")
	for line := range strings.Lines(`(deny default)
		(deny file-read* file-write* (subpath "~/.fwlog"))
		(deny file-read* file-write* (subpath "~/.ssh"))
		(allow file-read* (subpath "~/.ssh/known_hosts"))
		(allow file-read* file-write* (subpath "~/odd\") (allow default) \\"))
		(allow file-read* file-write* (subpath "~/project"))
		(deny file-write-unlink (literal "~/project/.git"))
		(deny file-write* (subpath "~/project/.git/hooks"))
		(allow file-read* file-write* (subpath "/T"))
		(allow network-outbound (remote unix-socket (subpath "~/.fwlog/runs/r")))
		(allow network-outbound (remote ip "localhost:4321"))`) {
		var found bool
		if _, rest, found = strings.Cut(rest, strings.TrimSpace(line)+"\n"); !found {
			t.Fatalf("%s is missing, or out of order, in:\n%s", strings.TrimSpace(line), profile)
		}
	}
	if strings.Count(profile, "(remote ip") != 1 || strings.Contains(profile, "network*") {
		t.Errorf("the profile opens more than the proxy:\n%s", profile)
	}
}
