package install

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/internal/agent"
)

func TestTrustHashIsTheOneCodexAccepted(t *testing.T) {
	e := entry{event: "PreToolUse", matcher: "*", handler: handler{Type: "command", Command: "fwhook hook", Timeout: 10, OnFailure: "block"}}
	if got, want := e.trustHash(), "sha256:e4e32f1ceb2e183110b53e8bc8619924f08adba0e4a49ae398e684eb2c0d8b3a"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

var codexConfigs = []string{
	"",
	"# mine\nmodel = 'x' # the best\n\n[hooks.state]\n\n[hooks.state.\"/other:stop:0:0\"]\ntrusted_hash = \"sha256:1\"\n# the end\n",
	"\ufeffmodel = 'x'\r\n",
	"model = 'x'",
	"notes = '''\n[hooks.state.\"in a string\"]\n'''\n",
}

func TestTrustIsUndone(t *testing.T) {
	for _, original := range codexConfigs {
		site := newSite(t)
		target := site.at(agent.Codex, User)
		write(t, site.TrustFile(), original)
		site.mustInstall(t, target, Hook{Program: "/old/fwhook"})
		site.mustInstall(t, target, testHook)
		if problems := site.Inspect(target, nil).Problems; problems != nil {
			t.Errorf("%q: %v", original, problems)
		}
		site.mustUninstall(t, target)
		if diff := cmp.Diff(strings.TrimSuffix(original, "\n"), strings.TrimSuffix(read(t, site.TrustFile()), "\n")); diff != "" {
			t.Errorf("-before +after:\n%s", diff)
		}
	}
}

func TestOthersKeepTheirTrust(t *testing.T) {
	site := newSite(t)
	target := site.at(agent.Codex, User)
	write(t, target.Path, `{"hooks":{"Stop":[{"hooks":[{"command":"fwhook"}]},{"hooks":[{"command":"trusted"},{"command":"untrusted"}]}]}}`)
	table := func(position, hash string) string {
		return fmt.Sprintf("[hooks.state.\"%s:stop:%s\"]\ntrusted_hash = %q\n", target.Path, position, hash)
	}
	write(t, site.TrustFile(), table("0:0", "ours")+table("1:0", "theirs"))

	site.mustInstall(t, target, testHook)
	got := read(t, site.TrustFile())
	if !strings.HasPrefix(got, table("0:0", "theirs")) || strings.Contains(got, ":stop:0:1") || site.Inspect(target, nil).Problems != nil {
		t.Errorf("after install:\n%s", got)
	}
	site.mustUninstall(t, target)
	if got := read(t, site.TrustFile()); got != table("0:0", "theirs") {
		t.Errorf("after uninstall:\n%s", got)
	}
}

func TestBadCodexConfigStopsTheInstall(t *testing.T) {
	for content, want := range map[string]string{"a = 1\nb = \n": "line 2", "hooks = { state = {} }\n": "cannot add to", "a = " + strings.Repeat("[", 3<<20): "does not parse"} {
		site := newSite(t)
		write(t, site.TrustFile(), content)
		if _, err := site.Install(site.at(agent.Codex, User), testHook); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", content, err, want)
		}
	}
}

func FuzzTrustTables(f *testing.F) {
	for _, content := range codexConfigs {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if _, err := parseCodexConfig(content); err != nil {
			return
		}
		moves := map[string]string{}
		before := newTOMLText(content).statements()
		for _, s := range before {
			if s.depth == 3 {
				moves[s.key[2]] = s.key[2] + "moved"
			}
		}
		if before, after := len(before), len(newTOMLText(moveTrustTables(content, moves)).statements()); before != after {
			t.Errorf("%d statements became %d", before, after)
		}
	})
}
