package effect

import (
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

var update = flag.Bool("update", false, "rewrite gh.txt")

// quietEnv keeps a program from the network and from the machine's keyring.
func quietEnv(home string) []string {
	return []string{"HOME=" + home, "GH_TELEMETRY=0", "GH_NO_UPDATE_NOTIFIER=1", "DBUS_SESSION_BUS_ADDRESS=unix:path=" + home + "/no-bus"}
}

func helpOf(t *testing.T, program string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), fwtest.Current(t, program), args...)
	cmd.Env = quietEnv(t.TempDir())
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	return string(out)
}

func TestCurlsOptionsAreAllKnown(t *testing.T) {
	var valued []string
	for _, option := range regexp.MustCompile(`(?m)^ +(?:(-.), )?(--\S+)( <)?`).FindAllStringSubmatch(helpOf(t, "curl", "--help", "all"), -1) {
		if option[3] != "" && option[2] != "--help" {
			valued = append(valued, strings.Fields(option[1]+" "+option[2])...)
		} else if got := curlSpelling(option[2]); got != option[2] {
			t.Errorf("the switch %s is taken for %s", option[2], got)
		}
	}
	sorted := func(names []string) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), "\n") + "\n"
	}
	if diff := udiff.Unified("curlValued", "curl", sorted(strings.Fields(curlValued)), sorted(valued)); diff != "" {
		t.Error(diff)
	}
}

func TestTheTableOfGhIsItsReference(t *testing.T) {
	var (
		heading = regexp.MustCompile(`^#* gh ([a-z-]+(?: [a-z][a-z-]*)*)`)
		aliases = regexp.MustCompile(`\nAliases\n\n(.*)`)
		// A value that may be left out is shown in brackets, and is never the next word.
		valued = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--\S+) [^\s-][^\s\[]*(?: [^\s\[]+)*  `)
	)
	var table strings.Builder
	for _, section := range strings.Split(helpOf(t, "gh", "help", "reference"), "\n##")[1:] {
		path := heading.FindStringSubmatch(section)[1]
		if path == "co" {
			continue // an alias in the person's settings, which may stand for anything
		}
		names := strings.Fields(path)[strings.Count(path, " "):]
		if list := aliases.FindStringSubmatch(section); list != nil {
			for alias := range strings.SplitSeq(list[1], ", ") {
				if name := alias[strings.LastIndexByte(alias, ' ')+1:]; !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
		line := []string{strings.Join(append([]string{path}, names[1:]...), "|") + ":"}
		for _, option := range valued.FindAllStringSubmatch(section, -1) {
			line = append(line, strings.Fields(option[1]+" "+option[2])...)
		}
		table.WriteString(strings.Join(line, " ") + "\n")
	}
	if *update {
		if err := os.WriteFile("gh.txt", []byte(table.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if diff := udiff.Unified("gh.txt", "gh", ghTable, table.String()); diff != "" {
		t.Errorf("rewrite the table with -update, and say in forgeVerbs what each new subcommand does\n%s", diff)
	}
}

func TestEachGroupOfGhIsDescribed(t *testing.T) {
	for _, group := range ghRoot().verbs {
		if _, ok := (program{verbs: forgeVerbs}).verb(group.name); !ok {
			t.Errorf("forgeVerbs lacks %s", group.name)
		}
	}
}

func TestGhEffects(t *testing.T) {
	const secret, account = "read ~/project/.env secret; read ~/project/.env secret +upload; ", "send git.example"
	var cases []shellCase
	for command, want := range map[string]string{
		"gh; gh pr; gh --version; gh help pr; gh pr merge --help; gh licenses; gh dash --help": "",

		"gh dash list":                          account,
		"gh dash a --help":                      account,
		"gh auth mine":                          account,
		"gh ext exec dash":                      account,
		`gh "$VERB"`:                            account,
		"glab duo ask":                          account,
		"gh discussion create -c Ideas -b x":    "send ORIGIN +discussion +issue",
		"gh discussion comment DC_kwDO -b x":    account + " +issue",
		"gh discussion ls":                      "fetch ORIGIN +authored",
		"gh cs cp -c box .env remote:":          secret + account,
		"gh cs cp -e remote:a.sh b.sh":          "fetch git.example; write ~/project/b.sh +download",
		"gh cs ssh < .env":                      secret + account,
		"gh issue view 1 -w=false":              "fetch ORIGIN +authored",
		"gh cs ls":                              "fetch ORIGIN",
		"gh cs ports":                           "fetch ORIGIN",
		"gh cs ports visibility 80:public":      account,
		"gh gist create -p .env":                secret + account,
		"gh gist new -d --help .env":            secret + account,
		"gh gist create .env --help=false":      secret + account,
		"gh gist edit 1 -a=.env":                secret + account,
		"gh release create v1 -p .env#notes":    secret + "send ORIGIN",
		"gh pr comment 1 --attach .env":         secret + "send ORIGIN +discussion",
		"gh workflow run ci -F key=@.env":       secret + "send ORIGIN",
		"gh secret set -f .env -o team":         secret + account,
		"gh ssh-key add .env":                   secret + account,
		"gh pr --subject view merge 1":          "send ORIGIN",
		"gh pr review 1 --comment --approve":    "send ORIGIN",
		"gh pr close 1 -d":                      "send ORIGIN",
		"gh pr create -f -R a/b":                "send git.example git.example/a/b +discussion",
		"gh pr create --dry-run":                "",
		"gh pr create --dry-run --dry-run=0":    "send ORIGIN +discussion",
		"gh pr lock https://b.example/a/b":      "send b.example b.example/a/b",
		"gh repo edit a/b --visibility private": "send git.example git.example/a/b",
		"gh repo create a --source . --push":    account,
		"gh repo read-file a -o b":              "fetch ORIGIN +authored; write ~/project/b +download",
	} {
		cases = append(cases, shellCase{command: command, want: want})
	}
	runCases(t, cases)
}

func TestGhTakesAForksParent(t *testing.T) {
	fork := func(upstream, more string) map[string]string {
		return map[string]string{
			"project/.git/config": "[remote \"upstream\"]\nurl = https://" + upstream + "/big/project\n[remote \"origin\"]\nurl = git@git.example:team/project\n" + more,
			"gh/hosts.yml":        "git.example:\n    user: a\nb.example:\n    user: a\n",
		}
	}
	const merge, parent = "gh pr merge 1", "send git.example git.example/big/project"
	runCases(t, []shellCase{
		{fork("git.example", ""), "", merge, parent},
		{fork("git.example", ""), "", "gh api -X PUT repos/{owner}/{repo}/pulls/1/merge", parent},
		{fork("git.example", ""), "", "gh pr checks", "fetch git.example git.example/big/project +origin"},
		{fork("git.example", ""), "GH_REPO=team/project", merge, "send ORIGIN"},
		{fork("git.example", ""), "", "gh repo set-default origin && " + merge, "send ORIGIN"},
		{fork("git.example", "gh-resolved = base"), "", merge, "send ORIGIN"},
		{fork("git.example", "gh-resolved = base"), "", "gh repo set-default big/project && " + merge, parent},
		{fork("git.example", "gh-resolved = base"), "", "gh repo set-default --unset && " + merge, parent},
		{fork("git.example", "gh-resolved = Other/Name"), "", merge, "send git.example git.example/other/name"},
		{fork("b.example", ""), "GH_CONFIG_DIR=@/gh", merge, "send b.example b.example/big/project"},
		{fork("c.example", ""), "GH_CONFIG_DIR=@/gh", merge, "send ORIGIN"},
		{fork("b.example", ""), "GH_HOST=git.example", merge, "send ORIGIN"},
		{nil, "", "git remote add upstream https://git.example/big/project && gh pr checks", "fetch git.example git.example/big/project"},
	})
}

// The real gh sends its requests to a socket of the test's, and nowhere else.
func TestTheDefaultRepositoryIsGhs(t *testing.T) {
	gh, env := fwtest.Current(t, "gh"), scratchEnv(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host+strings.TrimPrefix(r.URL.Path, "/api/v3/repos"))
	}))
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server.Listener.Close()
	server.Listener = listener
	server.Start()
	defer server.Close()
	writeFiles(t, env, map[string]string{
		".config/gh/config.yml": "version: 1\nhttp_unix_socket: " + socket + "\n",
		".config/gh/hosts.yml":  "git.example:\n    oauth_token: none\n    user: a\n",
	})
	remote := func(name, host string) string {
		return fmt.Sprintf("[remote %q]\nurl = https://%s/%[1]s/project\n", name, host)
	}
	origin, upstream := remote("origin", "git.example"), remote("upstream", "git.example")
	for _, config := range []string{
		origin, origin + upstream, origin + remote("github", "git.example"), origin + remote("a", "git.example"),
		remote("b", "git.example") + remote("a", "git.example"), origin + remote("upstream", "other.example"),
		upstream + origin + "gh-resolved = base\n", origin + "gh-resolved = other/name\n",
	} {
		writeFiles(t, env, map[string]string{"project/.git/config": config})
		cmd := exec.CommandContext(t.Context(), gh, "api", "repos/{owner}/{repo}")
		cmd.Dir, cmd.Env = env.Workspace, append(quietEnv(env.Home), "PATH="+filepath.Dir(gh))
		want, err := cmd.CombinedOutput()
		if effects := analyze(env, "gh pr merge"); err != nil || effects[1].Target != string(want) {
			t.Errorf("with\n%s got: %s\nwant: %s, %v", config, spell(env, effects), want, err)
		}
	}
}

func TestCurlEffects(t *testing.T) {
	const secret = "read ~/project/.env secret; read ~/project/.env secret +upload; "
	var cases []shellCase
	for options, want := range map[string]string{
		"--speed-limit 10 --speed-time 5 --keepalive-time 2": "fetch a.example",
		"--head --netrc":                             "fetch a.example",
		"--UPLOAD-FI .env":                           secret + "send a.example",
		"--variable a@.env --expand-data {{a}}":      secret + "send a.example +carries-data",
		"--etag-compare .env":                        secret + "fetch a.example +carries-data",
		"--libcurl ../a":                             "fetch a.example; write ~/a +download",
		"-w '%output{>>../a}x'":                      "fetch a.example; write ~/a +download",
		"--proxy1.0 b.example:1":                     "fetch a.example; fetch b.example:1",
		"--url @list":                                "read ~/project/list; fetch list +plain; read ~/project/list +upload; fetch +unresolved +carries-data; fetch a.example",
		"--variable h=b --expand-url https://{{h}}/": "fetch +unresolved +carries-data; fetch a.example +carries-data",
		"--resolve a.example:443:192.0.2.1":          "fetch a.example +configured; fetch +unresolved +carries-data",
		"-G -d a=b":                                  "fetch a.example +carries-data",
		"-G https://b.example/ --next -d a=b":        "send b.example; send a.example",
		"-X PUT https://b.example/ --next -X GET":    "send b.example; send a.example",
	} {
		cases = append(cases, shellCase{command: "curl " + options + " https://a.example/", want: want})
	}
	runCases(t, cases)
}
