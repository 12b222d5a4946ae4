package gitdir

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// A machine is a scratch home, in which the real git and this package read the same files.
type machine struct {
	describer
	t             *testing.T
	program, home string
	env           map[string]string
	missed        []error
}

func (*machine) Spend(int) bool { return true }

func (m *machine) Miss(err error) { m.missed = append(m.missed, err) }

func newMachine(t *testing.T) *machine {
	t.Parallel()
	home := new(describer).Real(t.TempDir())
	return &machine{t: t, home: home, env: map[string]string{"HOME": home, "GIT_CONFIG_SYSTEM": home + "/system"}}
}

func withGit(t *testing.T) *machine {
	m := newMachine(t)
	m.program = fwtest.Current(t, "git")
	return m
}

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) write(name, content string) {
	m.t.Helper()
	path := filepath.Join(m.home, name)
	m.must(os.MkdirAll(filepath.Dir(path), 0o700))
	m.must(os.WriteFile(path, []byte(content), 0o600))
}

func (m *machine) try(dir, stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(m.t.Context(), m.program, args...)
	cmd.Dir, cmd.Stdin = filepath.Join(m.home, dir), strings.NewReader(stdin)
	cmd.Env = []string{"PWD=" + cmd.Dir, "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a", "EMAIL=a@example.com", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(m.home)}
	for name, value := range m.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.Output()
	return strings.TrimSuffix(string(out), "\n"), err
}

func (m *machine) git(dir, words string) string {
	m.t.Helper()
	out, err := m.try(dir, "", strings.Fields(words)...)
	if err != nil {
		m.t.Fatalf("git %s: %v", words, err)
	}
	return out
}

func (m *machine) open(dir string) Repo {
	m.t.Helper()
	repo, ok := NewReader(m).Open(m.Real(filepath.Join(m.home, dir)))
	if !ok {
		m.t.Fatalf("%s is no repository", dir)
	}
	return repo
}

func (m *machine) config(repo Repo, dir string) Config {
	return repo.Config(Run{Dir: filepath.Join(m.home, dir), Getenv: func(name string) (string, bool) {
		value, set := m.env[name]
		return value, set
	}})
}

// listed reads what "git config --list -z" prints.
func listed(out string) (config Config) {
	for entry := range strings.SplitSeq(out, "\x00") {
		if key, value, valued := strings.Cut(entry, "\n"); valued {
			config = append(config, Setting{key, value})
		} else if key != "" {
			config = append(config, Setting{key, "true"})
		}
	}
	return config
}

func (m *machine) wantConfigOfGit(dir string) {
	m.t.Helper()
	got, want := m.config(m.open(dir), dir), listed(m.git(dir, "config --list -z"))
	if !slices.Equal(got, want) || m.missed != nil {
		m.t.Errorf("in %s with %v, missing %v\n got: %q\nwant: %q", dir, m.env, m.missed, got, want)
	}
}

var configTexts = []string{
	"[a]\nb = c\n[A \"Sub\"]\nB\n[a.Sub] c=1 [d]\n",
	"[alias]\n# a comment that ends in a backslash \\\np = push \\\n  --force ; why\n",
	"[a]\r\n\tb = \" c \" d\t e  \r\n\tc = \"#;\\\"\\\\\\n\\t\\b\"\r\n\td =\r\n",
	"\ufeff[a \"q\\\"] \\x\"]b=c",
	"[a \"\"]\nb = \"\" c\nd = e \\\n\n[a]b-1=c \"\"\nz=\\",
	"top = 1\n[ \"x\"]\ny=1\n",
	"[a\nb=c", "[a]\nb=\"c\n", "[a]\nb=\\x\n", "[a]\n1b=c\n", "[a]\nb c\n", "[a \"b\" ]\nc=d", "[]\na=b", "[a]\nb # c\n", "[a_b]\n",
}

func TestFilesParseAsInGit(t *testing.T) {
	m := withGit(t)
	for _, text := range configTexts {
		m.write("file", text)
		out, err := m.try("", "", "config", "--file=file", "--list", "-z")
		m.missed = nil
		if got := NewReader(m).savedAt(m.home + "/file"); (err != nil) != (m.missed != nil) || err == nil && !slices.Equal(got, listed(out)) {
			t.Errorf("%q\n got: %q, %v\nwant: %q, %v", text, got, m.missed, listed(out), err)
		}
	}
}

func TestSettingsComeFromWhereGitTakesThem(t *testing.T) {
	m := withGit(t)
	m.git("", "init -q app")
	m.git("app", "commit -qm first --allow-empty")
	m.git("app", "worktree add -q ../linked")
	for _, name := range []string{"system", ".gitconfig", ".config/git/config", "xdg/git/config", "other", "app/other", "linked/other", "app/.git/config.worktree"} {
		m.write(name, fmt.Sprintf("[from]\nfile = %s\n[include]\npath = ~/inc/first\npath = missing\n", name))
	}
	m.write("inc/first", "[include]\npath = ../inc/second\n[from]\nfile = first\n")
	m.write("inc/second", "[from]\nfile = second\n")
	m.wantConfigOfGit("app")
	m.git("app", "config extensions.worktreeConfig yes")
	m.git("linked", "config --worktree from.file linked")

	for _, variables := range [][]string{
		{},
		{"XDG_CONFIG_HOME=" + m.home + "/xdg"},
		{"XDG_CONFIG_HOME="},
		{"GIT_CONFIG_NOSYSTEM=0"},
		{"GIT_CONFIG_NOSYSTEM=On"},
		{"GIT_CONFIG_GLOBAL=" + m.home + "/other"},
		{"GIT_CONFIG_GLOBAL=other"},
		{"GIT_CONFIG_GLOBAL=/dev/null"},
		{"GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=A.B.C", "GIT_CONFIG_VALUE_0=", "GIT_CONFIG_KEY_1=include.path", "GIT_CONFIG_VALUE_1=~/other"},
		{`GIT_CONFIG_PARAMETERS='a.b=c' 'A.c' 'a.d'= 'a.e'='it'\''s'\!'' ` + Config{{"a.b=c.d", "'x y'"}}.Parameters()},
	} {
		for _, variable := range variables {
			name, value, _ := strings.Cut(variable, "=")
			m.env[name] = value
		}
		m.wantConfigOfGit("app")
		m.wantConfigOfGit("linked")
	}
}

func TestConditionsHoldAsInGit(t *testing.T) {
	m := withGit(t)
	m.git("", "init -q -b feat/cart Work/app")
	m.git("Work/app", "commit -qm first --allow-empty")
	m.git("Work/app", "remote add origin https://git.example/team/app.git")
	m.git("Work/app", "worktree add -q -b main ../../linked")
	m.git("", "init -q --ref-format=reftable -b feat {play}")
	m.must(os.Symlink("Work", m.home+"/link"))
	var global strings.Builder
	for i, condition := range strings.Fields(`gitdir:~/Work/ gitdir:~/work/ gitdir/i:~/wORK/ gitdir:./Work/ gitdir:app/ gitdir:app gitdir:app/.git
		gitdir:app/.git/ gitdir:~/*/.git gitdir:~/link/ gitdir:/ gitdir: gitdir:{play}/ gitdir:{Work,x}/ gitdir:W[!a-n]r?/ gitdir:~/**/app/** gitdir:~/W**/.git
		worktree:~/Work/ worktree:~/linked worktree:~/linked/ worktree/i:APP worktree:~/link/
		onbranch:feat onbranch:feat/ onbranch:feat* onbranch:*/cart onbranch:** onbranch:main
		hasconfig:remote.*.url:https://git.example/** hasconfig:remote.*.url:https://git.example/* hasconfig:remote.*.url:**/app.git`) {
		fmt.Fprintf(&global, "[includeIf %q]\npath = inc/%d\n", condition, i)
		m.write(fmt.Sprint("inc/", i), fmt.Sprintf("[held]\nit = %q\n", condition))
	}
	m.write(".gitconfig", global.String())
	for _, dir := range []string{"Work/app", "link/app", "linked", "{play}"} {
		got, want := m.config(m.open(dir), dir).All("held.it"), listed(m.git(dir, "config --list -z")).All("held.it")
		if !slices.Equal(got, want) || len(want) == 0 || m.missed != nil {
			t.Errorf("in %s, missing %v\n got: %q\nwant: %q", dir, m.missed, got, want)
		}
	}
}

func TestAliasesAndRemotesAreGits(t *testing.T) {
	m := withGit(t)
	m.git("", "init -q app")
	m.write(".gitconfig", `[alias]
		Plain = !echo plain
		both = !echo first
	[alias "both"]
		command = !echo second
	[alias "Größe"]
		command = !echo exact
	[alias ""]
		empty = !echo empty
	[url "ssh://b.example/"]
		insteadOf = short:
	[url "ssh://c.example/"]
		pushInsteadOf = https://a.example/
	[remote "r"]
		url = https://gone.example/
		url =
		url = short:x
		url = https://a.example/y`)
	config := m.config(m.open("app"), "app")
	for _, name := range []string{"plain", "PLAIN", "both", "BOTH", "Größe", "größe", "empty"} {
		if want, _ := m.try("app", "", name); strings.TrimPrefix(config.Alias(name), "!echo ") != want {
			t.Errorf("%s stands for %q, and printed %q", name, config.Alias(name), want)
		}
	}
	if got, want := config.RemoteURL("r"), m.git("app", "ls-remote --get-url r"); got != want {
		t.Errorf("it fetches from %s, want %s", got, want)
	}
}

func TestReferencesAreGits(t *testing.T) {
	for _, format := range []string{"--ref-format=files", "--ref-format=reftable", "--ref-format=reftable --object-format=sha256"} {
		t.Run(format, func(t *testing.T) {
			m := withGit(t)
			compare := func(dir string) {
				t.Helper()
				repo := m.open(dir)
				branch, _ := m.try(dir, "", "symbolic-ref", "-q", "HEAD")
				usual, _ := m.try(dir, "", "symbolic-ref", "-q", "refs/remotes/origin/HEAD")
				commit, _ := m.try(dir, "", "rev-parse", "-q", "--verify", "HEAD")
				got := []string{repo.Branch(), repo.DefaultBranch("origin"), repo.Commit()}
				want := []string{strings.TrimPrefix(branch, "refs/heads/"), strings.TrimPrefix(usual, "refs/remotes/origin/"), commit}
				if !slices.Equal(got, want) || m.missed != nil {
					t.Errorf("got %q, want %q, missing %v", got, want, m.missed)
				}
				all := strings.Fields(m.git(dir, "for-each-ref --format=%(refname)"))
				for _, name := range slices.Concat(all, []string{"refs/heads/b1", "refs/heads/b12x", "refs/heads", "refs/a", "refs/z", "../config"}) {
					if repo.Has(name) != slices.Contains(all, name) {
						t.Errorf("Has(%s) = %v", name, repo.Has(name))
					}
				}
			}
			m.git("", "init -q -b main app "+format)
			compare("app")
			m.git("app", "commit -qm first --allow-empty")
			var updates strings.Builder
			for i := range 300 { // several blocks
				fmt.Fprintf(&updates, "create refs/heads/b%d HEAD\n", i)
			}
			_, err := m.try("app", updates.String(), "update-ref", "--stdin")
			m.must(err)
			for _, step := range []string{
				"tag -am v1 v1", "pack-refs --all", "branch -D b1", "update-ref refs/remotes/origin/dev HEAD",
				"symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/dev", "symbolic-ref refs/heads/alias refs/heads/main",
			} {
				m.git("app", step)
			}
			for _, step := range []string{"symbolic-ref HEAD refs/heads/alias", "-c reftable.blockSize=256 pack-refs --all", "switch -q --detach"} {
				m.git("app", step)
				compare("app")
			}
			m.git("app", "worktree add -q ../linked b7")
			compare("linked")
		})
	}
}

func TestARepositoryIsWhatGitTakesForOne(t *testing.T) {
	m := withGit(t)
	const head = "ref: refs/heads/main\n"
	for i, files := range []map[string]string{
		{".git/x": ""},
		{".git/HEAD": head},
		{".git/HEAD": head, ".git/objects/x": ""},
		{".git/HEAD": head, ".git/objects/x": "", ".git/refs/x": ""},
		{".git/HEAD": "ref:\n\trefs/heads/main", ".git/objects/x": "", ".git/refs/x": ""},
		{".git/HEAD": strings.Repeat("A", 40), ".git/objects/x": "", ".git/refs/x": ""},
		{".git/HEAD": "main\n", ".git/objects/x": "", ".git/refs/x": ""},
		{".git/HEAD": "", ".git/objects/x": "", ".git/refs/x": ""},
		{".git": ""},
		{".git": "gitdir: gone\n"},
		{".git": "gitdir: d\r\n", "d/HEAD": head, "d/objects/x": "", "d/refs/x": ""},
	} {
		dir := fmt.Sprint("case", i)
		for name, content := range files {
			m.write(dir+"/"+name, content)
		}
		_, err := m.try(dir, "", "rev-parse", "--git-dir")
		if _, got := NewReader(m).Open(m.home + "/" + dir); got != (err == nil) {
			t.Errorf("%q counts as a repository: %v, and git says %v", files, got, err)
		}
	}
}
