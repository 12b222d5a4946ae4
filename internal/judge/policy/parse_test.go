package policy

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func mustParse(t testing.TB, text string) *Policy {
	t.Helper()
	p, err := Parse(text)
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return p
}

// everything is the template with each of its examples switched on.
var everything = regexp.MustCompile(`(?m)^# (\[.*\]$|[a-z_-]+ = )`).ReplaceAllString(Template, "$1")

func TestFaultsNameLineKeyAndNearMiss(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`mdoe = "shadow"`:                                      `line 1: mdoe: unknown key; did you mean "mode"?`,
		`Mode = "shadow"`:                                      `line 1: Mode: unknown key; did you mean "mode"?`,
		"\n\nmode = \"shadwo\"":                                `line 3: mode: unknown value "shadwo"; did you mean "shadow"?`,
		`mode = "off"`:                                         `the choices are enforce, shadow`,
		`mode = shadow`:                                        `text goes in quotes`,
		`mode = “shadow”`:                                      `line 1: mode: use straight quotes`,
		`mode = true`:                                          `line 1: mode: want one of enforce, shadow, in quotes`,
		"mode = 'shadow'\r\nmode = 'enforce'":                  `line 2: mode: `,
		"[host]\nallow = ['a.example']":                        `line 1: host: unknown key; did you mean "hosts"?`,
		"[hosts]\r\nalow = []":                                 `line 2: hosts.alow: unknown key; did you mean "allow"?`,
		"[hosts]\nmode = 'shadow'":                             `line 2: hosts.mode: "mode" belongs at the top of the file`,
		"[rules]\nmode = 'shadow'":                             `line 2: rules.mode: "mode" belongs at the top of the file`,
		"hosts = ['a.example']":                                `line 1: hosts: this is a table`,
		"[hosts]\nallow = [\n 'a.example',\n 'no host',\n]":    `line 4: hosts.allow: "no host": want one host`,
		"[hosts]\nallow = [1]":                                 `line 2: hosts.allow: want text in quotes`,
		"[hosts]\nallow = [{a = 1}]":                           `line 2: hosts.allow: want text in quotes`,
		"[hosts]\ndefaults = 'no'":                             `want true or false`,
		"[paths]\ndeny = ['a[']":                               `a bracket or brace is not closed`,
		"[paths]\ndeny = ['$XDG_DATA_HOME/x']":                 `a path begins with`,
		"[send]\nallow = ['https://api.example/upload']":       `want a host alone, or a repository`,
		"[send]\npreset = 'overnigth'":                         `did you mean "overnight"?`,
		"[budgets.untrusted]\nrequests = -1":                   `line 2: budgets.untrusted.requests: want a whole number`,
		"[budgets.untrusted]\nhost_bytes = '64 kibble'":        `want a size`,
		"[budgets.untrusted]\nhost_bytes = '1.000 KiB'":        `want a size`,
		"[budgets.untrusted]\nhost-bytes = 1":                  `did you mean "host_bytes"?`,
		"[rules]\nsudoo = 'deny'":                              `line 2: rules.sudoo: no such rule; did you mean "sudo"?`,
		"[rules]\nsudo = 'block'":                              `the choices are allow, ask, hold, deny`,
		"[rules]\nsudo = { untrustd = 'deny' }":                `did you mean "untrusted"?`,
		"sudo = 'deny'":                                        `belongs under [rules]`,
		"[rules]\nprotect-fwlog = 'ask'":                       `no policy can change that`,
		"[custom]\ncommand = 'x'":                              `in double brackets`,
		"[[custom]]\ncommand = 'x'":                            `line 1: custom: a rule needs a verdict`,
		"[[custom]]\nverdict = 'deny'":                         `either a command or a tool`,
		"[[custom]]\ncomand = 'x'":                             `line 2: custom.comand: unknown key; did you mean "command"?`,
		"notify = 'mail me | tee x'":                           `no shell runs this`,
		"\xff\xfem\x00":                                        `save it as UTF-8`,
		"\n# caf\xe9":                                          `line 2: this line is not UTF-8`,
		strings.Repeat("#\n", MaxText):                         `longer than 30 KiB`,
		"a = " + strings.Repeat("[", 9000) + "\nmode = 'nope'": `line `,
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.60q) = %v, want %s", text, err, want)
		}
	}
}

func TestEveryFaultIsListed(t *testing.T) {
	t.Parallel()
	token := "ghp_" + "Zx81Qw7Lk2Pm9Rt4Vb6Nc3Hs5Jd0Fg8Ya1Ue"
	faults := Faults("mode = 'x'\nnotify = ['page', '"+token+"']\n[hots]\nallow = []\ndeny = []\n[rules]\nx = 1\n", false)
	var lines []int
	for _, fault := range faults {
		lines = append(lines, fault.Line)
		if strings.Contains(fault.Error(), token) {
			t.Errorf("a fault shows the secret: %v", fault)
		}
	}
	if diff := cmp.Diff([]int{1, 2, 3, 7}, lines); diff != "" {
		t.Errorf("%v\n%s", faults, diff)
	}
}

func TestSavedFormsReadAlike(t *testing.T) {
	t.Parallel()
	want := mustParse(t, `mode = "shadow"
[hosts]
allow = ["docs.example.com", "*.wiki.example", "example.com:8443", "xn--bcher-kva.example"]
[send]
allow = ["git.example/team/project", "mcp:tracker"]
[budgets.untrusted]
host_bytes = 2048
[[custom]]
command = ["git", "commit", "-m", "a b"]
verdict = "ask"
`).Settings()
	got := mustParse(t, "\ufeff"+strings.ReplaceAll(`
  mode = ' Shadow '  # for now
hosts.allow = [" HTTPS://Docs.Example.COM/guide?x=1", "https://*.WIKI.example/", "http://example.com:8443", "Bücher.example.",]
send = { allow = ["git@git.example:Team/Project.git", "MCP:Tracker"] }
custom = [{ command = "git  commit -m 'a b'", verdict = "ASK" }]
[budgets]
untrusted.host_bytes = "2kib"`, "\n", "\r\n")).Settings()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTemplate(t *testing.T) {
	t.Parallel()
	builtIn := mustParse(t, "").Settings()
	if diff := cmp.Diff(builtIn, mustParse(t, Template).Settings()); diff != "" {
		t.Errorf("the template sets something:\n%s", diff)
	}
	if diff := cmp.Diff(builtIn.Budgets, mustParse(t, everything).Settings().Budgets); diff != "" {
		t.Errorf("the template misstates the budgets:\n%s", diff)
	}
	entries, _ := readDocument(everything)
	shown := map[string]bool{}
	for _, e := range entries {
		shown[e.key] = true
	}
	for _, key := range allKeys() {
		if table, _, _ := strings.Cut(key, "."); !shown[key] && key != "budgets" && table != "team" && table != "review" {
			t.Errorf("the template leaves out %s", key)
		}
	}
}

func TestWithShadowKeepsTheRest(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"mode = 'enforce' # mine\n":            "mode = \"shadow\" # mine\n",
		"[hosts]\r\ndeny = []\r\n":             "mode = \"shadow\"\r\n[hosts]\r\ndeny = []\r\n",
		"mode = 'Shadow'":                      "mode = 'Shadow'",
		"[hosts]\n# mode = \"enforce\"\n":      "mode = \"shadow\"\n[hosts]\n# mode = \"enforce\"\n",
		"# a\n# mode = \"enforce\"\n[hosts]\n": "# a\nmode = \"shadow\"\n[hosts]\n",
		"":                                     strings.Replace(Template, `# mode = "enforce"`, `mode = "shadow"`, 1),
	} {
		if got, err := WithShadow(text); err != nil || got != want {
			t.Errorf("WithShadow(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
	if _, err := WithShadow("mdoe = 1"); err == nil {
		t.Error("a broken policy was changed")
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"", everything, "custom = [{tool = 'a*', verdict = 'deny'}, {}]", "[rules.send]\nclean = 'ask'",
		"hosts.deny = ['[::1]:80', '*', '10.0.0.1:*']", "hosts.allow = [[]]", "review.rules = 'sudo'\nteam.lock = true", "mode = \"\"\"\nenforce\"\"\"",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseRepo(text)
		if team, err := ParseTeam(text); err == nil && len(team.Within(team)) > 0 {
			t.Fatalf("a team's policy is not within itself: %v", team.Within(team))
		}
		p, err := Parse(text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "line ") {
				t.Fatalf("the error names no line: %v", err)
			}
			return
		}
		builtIn := mustParse(t, "")
		if p.Within(builtIn); len(p.Within(p)) > 0 {
			t.Fatalf("a policy is not within itself: %v", p.Within(p))
		}
		builtIn.Within(p)
		if shadowed, err := WithShadow(text); len(shadowed) <= MaxText && (err != nil || !mustParse(t, shadowed).Shadow()) {
			t.Fatalf("WithShadow = %q, %v", shadowed, err)
		}
		shown, err := p.Settings().TOML()
		if err != nil || len(shown) > MaxText {
			t.Skip()
		}
		if again, _ := mustParse(t, shown).Settings().TOML(); again != shown {
			t.Fatalf("what is shown means something else:\n%s", cmp.Diff(shown, again))
		}
	})
}
