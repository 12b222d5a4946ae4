package effect

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A shellCase is a command and its effects, as [spell] writes them, on a machine
// with further files (by their paths from the home) and variables. In both, "@/" is
// the home.
type shellCase struct {
	files         map[string]string
	variables     string
	command, want string
}

func writeFiles(t testing.TB, env Env, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(env.Home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(content, "@/", env.Home+"/")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

var ownOrigin = regexp.MustCompile(`git.example git.example/team/project((?: \+\w+)*) \+origin`)

func runCases(t *testing.T, cases []shellCase) {
	t.Helper()
	for _, c := range cases {
		env := scratchEnv(t)
		env.Variables = strings.Fields("GIT_CONFIG_NOSYSTEM=1 " + strings.ReplaceAll(c.variables, "@/", env.Home+"/"))
		writeFiles(t, env, c.files)
		got := ownOrigin.ReplaceAllString(spell(env, analyze(env, c.command)), "ORIGIN$1")
		if got = strings.ReplaceAll(got, filepath.Dir(env.Home), ".."); got != c.want {
			t.Errorf("%s, with %q %s\n got: %s\nwant: %s", c.command, c.files, c.variables, got, c.want)
		}
	}
}

func TestAnAliasIsFollowedWhereverGitFindsIt(t *testing.T) {
	const alias, forced = "[alias]\np = push --force\n", "send ORIGIN +topic +force"
	included := func(section string) map[string]string {
		return map[string]string{".gitconfig": section + "\npath = more\n", "more": alias}
	}
	runCases(t, []shellCase{
		{included("[include]"), "", "git p", forced},
		{included(`[includeIf "gitdir:~/project/"]`), "", "git p", forced},
		{included(`[includeIf "gitdir:~/other/"]`), "", "git p", ""},
		{included(`[includeIf "onbranch:main"]`), "", "git p", ""},
		{included(`[includeIf "onbranch:main"]`), "", "git switch main && git p", "send ORIGIN +force"},
		{map[string]string{"xdg/git/config": alias}, "XDG_CONFIG_HOME=@/xdg", "git p", forced},
		{map[string]string{"xdg/git/config": alias}, "", "XDG_CONFIG_HOME=~/xdg git p", forced},
		{map[string]string{"xdg/git/config": alias}, "", "git p", ""},
		{map[string]string{"more": alias}, "GIT_CONFIG_GLOBAL=@/more", "git p", forced},
		{map[string]string{"more": alias}, "", "GIT_CONFIG_NOSYSTEM=0 GIT_CONFIG_SYSTEM=~/more git p", forced},
		{map[string]string{"more": alias}, "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=include.path GIT_CONFIG_VALUE_0=@/more", "git p", forced},
		{map[string]string{"more": alias}, "", "git -c include.path=~/more -c alias.q=p q", forced},
		{nil, "", "P='push -f' git --config-env alias.p=P p", forced},
		{map[string]string{".gitconfig": "[alias]\nx = !rm ../a\n", "project/src/b": ""}, "", "cd src && git x", "delete ~/a"},
	})
}

func TestWhatGitWouldReadUnseenIsRecorded(t *testing.T) {
	broken := map[string]string{".gitconfig": "[alias\n"}
	correcting := map[string]string{".gitconfig": "[help]\nautoCorrect = immediate\n"}
	runCases(t, []shellCase{
		{broken, "", "git p", "unseen"},
		{broken, "", "git status && git diff && git commit -m x", ""},
		{nil, "", `GIT_CONFIG_GLOBAL=$(cat name) git p`, "read ~/project/name; unseen"},
		{nil, "", `echo x > c && GIT_CONFIG_GLOBAL=$PWD/c git p`, "write ~/project/c +rewrites; unseen"},
		{nil, "", `git -c "$SETTING" p`, "unseen"},
		{nil, "", `git -c "http.extraHeader=Authorization: $TOKEN" push`, "send ORIGIN +topic"},
		{nil, "", `GIT_CONFIG_GLOBAL=/dev/null git push`, "send ORIGIN +topic"},
		{nil, "GIT_COMMON_DIR=@/other", "git push", "send ORIGIN +topic; unseen"},
		{correcting, "", "git psuh -f", "unseen"},
		{correcting, "", "git stage src && git prune && git sparse-checkout list", ""},
		{nil, "", "git psuh -f", ""},
	})
}

func TestWhichRepositoryGitWorksOn(t *testing.T) {
	// What "git init --ref-format=reftable -b main" writes, with its footer cut short.
	const table = "REFT\x01\x00\x10\x00" + "\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x01" +
		"r\x00\x00\x38\x00\x23HEAD\x00\x0frefs/heads/main\x00\x00\x1c\x00\x01" + "REFT"
	reftable := func(table string) map[string]string {
		return map[string]string{
			"project/.git/HEAD": "ref: refs/heads/.invalid\n", "project/.git/reftable/tables.list": "a.ref\n", "project/.git/reftable/a.ref": table,
			"project/.git/config": "[extensions]\nrefStorage = reftable\n[remote \"origin\"]\nurl = git@git.example:team/project\n",
		}
	}
	runCases(t, []shellCase{
		{reftable(table), "", "git push --force-with-lease", "send ORIGIN +force +leased"},
		{reftable(strings.Replace(table, "main", "work", 1)), "", "git push", "send ORIGIN +topic"},
		{reftable(table[:40]), "", "git push", "send ORIGIN; unseen"},
		// The scratch home lies in the temporary folder, where a repository would be a scratch one.
		{map[string]string{"../.git/empty": ""}, "", "git -C ../svc reset --hard", "discard ~/svc"},
		{map[string]string{"project/src/.git/empty": ""}, "", "git -C src reset --hard", "discard ~/project"},
		{nil, "", "git init -q ../../s && git --git-dir ../../s/.git reset --hard", "write ../s +recursive; discard ~/project"},
		{map[string]string{
			"../s/.git/HEAD": "ref: refs/heads/a", "../s/.git/objects/x": "", "../s/.git/refs/x": "", "../s/.git/config": "[core]\nworktree = @/svc\n",
		}, "", "git -C ../../s reset --hard", "discard ~/svc"},
	})
}
