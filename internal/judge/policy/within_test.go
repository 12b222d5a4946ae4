package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
)

// beyond holds, for each key, a policy and a boundary that it goes beyond by that key
// alone, and the example that shows it, where a call can.
var beyond = map[string]struct{ file, boundary, example string }{
	"mode":                          {`mode = "shadow"`, ``, "sudo true"},
	"notify":                        {`notify = "page-me"`, ``, ""},
	"hosts.allow":                   {`hosts.allow = "*.wiki.example"`, `hosts.allow = "wiki.example"`, "curl https://other.wiki.example/"},
	"hosts.deny":                    {`hosts.deny = "paste.example:8443"`, `hosts.deny = "paste.example"`, "curl https://paste.example/"},
	"hosts.limit":                   {`hosts.limit = "GET,POST git.example"`, `hosts.limit = ["GET git.example", "POST git.example/team"]`, "POST git.example/ from a sandbox"},
	"hosts.defaults":                {``, `hosts.defaults = false`, "curl https://github.com/"},
	"paths.writable":                {`paths.writable = "~/notes"`, `paths.writable = "~/notes/*.md"`, "touch ~/notes"},
	"paths.untrusted":               {``, `paths.untrusted = "~/Downloads"`, "cat ~/Downloads"},
	"paths.secret":                  {`paths.secret = "config/*.pem"`, `paths.secret = "*.pem"`, "cat other.pem"},
	"paths.deny":                    {`paths.deny = "/srv/a"`, `paths.deny = "/srv/{a,b}"`, "cat /srv/b"},
	"mcp.trust":                     {`mcp.trust = "wiki*"`, `mcp.trust = "wiki"`, "the tool mcp__wikiother__list_items"},
	"mcp.deny":                      {``, `mcp.deny = "prod"`, "the tool mcp__prod__list_items"},
	"packages.allow":                {`packages.allow = "@types/*"`, `packages.allow = "@types/node"`, "installing @types/other"},
	"packages.ignore_advisories":    {`packages.ignore_advisories = "MAL-1"`, ``, "installing a package that mal-1 lists"},
	"send.allow":                    {`send.allow = "git.example/team/*"`, `send.allow = "git.example/team/app"`, "git push https://git.example/team/other main"},
	"send.preset":                   {`send.preset = "overnight"`, ``, "git push of a topic branch to the origin"},
	"prompts.count_as_yes":          {``, `prompts.count_as_yes = false`, "git push of a topic branch to the origin"},
	"prompts.hold_unasked":          {``, `prompts.hold_unasked = true`, "npm publish"},
	"scan.mode":                     {`scan.mode = "log"`, ``, ""},
	"undo.save":                     {`undo.save = false`, ``, ""},
	"undo.days":                     {`undo.days = 1`, ``, ""},
	"undo.max_size":                 {`undo.max_size = "1 MiB"`, ``, ""},
	"retention.days":                {`retention.days = 30`, ``, ""},
	"retention.max_size":            {`retention.max_size = "1 GiB"`, ``, ""},
	"retention.archive":             {`retention.archive = "/mnt/nas"`, ``, ""},
	"undo.always_ask":               {``, `undo.always_ask = true`, "git reset --hard"},
	"budgets.clean.host_bytes":      {`budgets.clean.host_bytes = "5 MiB"`, ``, "a web search"},
	"budgets.clean.requests":        {`budgets.clean.requests = 301`, ``, "301 web searches in ten minutes"},
	"budgets.untrusted.host_bytes":  {`budgets.untrusted.host_bytes = "unlimited"`, ``, "a web search"},
	"budgets.untrusted.total_bytes": {``, `budgets.untrusted.total_bytes = 0`, "a web search"},
	"budgets.untrusted.requests":    {``, `budgets.untrusted.requests = 3`, "4 web searches in ten minutes"},
	"rules":                         {`rules.sudo.untrusted = "hold"`, `rules.sudo.untrusted = "deny"`, "sudo true"},
	"custom": {
		`custom = [{command = "terraform apply -lock", verdict = "deny"}]`, `custom = [{command = "terraform apply", verdict = "deny"}]`, "terraform apply",
	},
}

func mustParseTeam(t testing.TB, text string) *Team {
	t.Helper()
	team, err := ParseTeam(text)
	if err != nil {
		t.Fatalf("ParseTeam(%q): %v", text, err)
	}
	return team
}

func TestEveryKeyIsCompared(t *testing.T) {
	t.Parallel()
	keys := slices.DeleteFunc(append(slices.Collect(maps.Keys(settings)), "rules", "custom"), isTeamOnly) // TestATeamsFloorIsCompared has those
	for _, key := range keys {
		tt, listed := beyond[key]
		if comparisons[key] == nil || !listed {
			t.Errorf("%s needs a row in comparisons (within_keys.go), and one in beyond (within_test.go)", key)
			continue
		}
		file, boundary := mustParse(t, tt.file), mustParse(t, tt.boundary)
		findings := file.Within(boundary)
		if len(findings) != 1 || !strings.HasPrefix(findings[0].Key, key) || findings.Undecided() {
			t.Errorf("%s: got %v, want one finding about that key", key, findings)
		} else if e := findings[0].Example; (e == nil) != (tt.example == "") || e != nil && e.Call != tt.example {
			t.Errorf("%s: got %v, want the example %q", key, findings, tt.example)
		}
		if findings := boundary.Within(file); len(findings) > 0 && key != "paths.secret" {
			t.Errorf("%s: the stricter policy is not within the other: %v", key, findings)
		}
	}
}

func TestEveryRuleHasAnExample(t *testing.T) {
	t.Parallel()
	for _, rule := range catalogue {
		if rule.Fixed && rule.Verdicts == alwaysDeny {
			continue
		}
		for _, kind := range []string{"clean", "untrusted"} {
			with := func(verdict events.Verdict) *Policy {
				return mustParse(t, fmt.Sprintf("prompts.hold_unasked = true\nrules.%s.%s = %q", rule.ID, kind, verdict))
			}
			file := mustParse(t, "prompts.hold_unasked = true")
			if !rule.Fixed {
				file = with(events.Allow)
			}
			findings := file.Within(with(events.Deny))
			if len(findings) == 1 && findings[0].Example != nil {
				continue
			}
			t.Errorf("%s in a %s session needs a probe: %v", rule.ID, kind, findings)
		}
	}
}

func TestWhatStaysWithin(t *testing.T) {
	t.Parallel()
	for _, tt := range [][2]string{
		{`hosts.allow = ["a.wiki.example", "www.wiki.example"]`, `hosts.allow = "*.wiki.example"`},
		{"hosts.allow = 'a.example'\nhosts.deny = 'example'", ``},
		{`hosts.allow = "a.example"`, "[rules]\nfetch = 'allow'\nsandbox-host = 'allow'\nagent-errand = 'allow'"},
		{`send.allow = ["git.example/team/app", "mcp:tracker", "mailto:ann@example.com"]`, `send.allow = ["git.example", "mcp:*", "mailto:*@example.com"]`},
		{`paths.writable = ["~/notes/2026/*.md", "build"]`, `paths.writable = "~/notes"`},
		{`paths.deny = ["~/.SSH", "**/*.key", "/srv/a", "/srv/b"]`, `paths.deny = ["~/.ssh/id_*", "config/prod-*.key", "/srv/{a,b}/x"]`},
		{`paths.deny = "/"`, `paths.deny = ["~/x", "../y"]`},
		{`hosts.limit = "HEAD *.git.example/team/app"`, `hosts.limit = "GET a.git.example/team"`},
		{`custom = [{command = "terraform", verdict = "deny"}]`, `custom = [{command = "terraform apply", verdict = "hold"}]`},
		{`custom = [{command = "git push origin", verdict = "allow"}]`, `custom = [{command = "git push", verdict = "allow"}]`},
		{`budgets.clean.requests = 1000`, `rules.over-budget.clean = "allow"`},
		{`rules.unasked = "allow"`, ``},
	} {
		if findings := mustParse(t, tt[0]).Within(mustParse(t, tt[1])); len(findings) > 0 {
			t.Errorf("%q is not within %q: %v", tt[0], tt[1], findings)
		}
	}
}

func TestADeniedAddressThatIsAllowedStillOpensTheWayForOtherNames(t *testing.T) {
	t.Parallel()
	for address, isBeyond := range map[string]bool{"10.0.0.5": true, "127.0.0.1:5432": true, "169.254.169.254": true, "8.8.8.8": false, "localhost": false} {
		findings := mustParse(t, fmt.Sprintf("hosts = {allow = %[1]q, deny = %[1]q}", address)).Within(mustParse(t, ""))
		if (len(findings) > 0) != isBeyond || isBeyond && findings.Undecided() {
			t.Errorf("%s: got %v", address, findings)
		}
	}
}

func TestWhatCannotBeDecidedIsNoPass(t *testing.T) {
	t.Parallel()
	// The two lists match the same files, but no one entry of the first covers the second.
	findings := mustParse(t, `paths.deny = ["/srv/a", "/srv/b"]`).Within(mustParse(t, `paths.deny = "/srv/[ab]"`))
	if !findings.Undecided() || !strings.Contains(findings[0].String(), "cannot decide") {
		t.Errorf("got %v", findings)
	}
	findings = mustParse(t, "mode = 'shadow'\npaths.deny = '/srv/*/x'").Within(mustParse(t, `paths.deny = "/srv/[ab]/x"`))
	if findings.Undecided() || len(findings) == 0 {
		t.Errorf("one certain finding settles it, but got %v", findings)
	}
}

func TestATeamsFloorIsCompared(t *testing.T) {
	t.Parallel()
	const deploy = "[[custom]]\nid = 'deploy'\ncommand = 'make deploy'\nverdict = 'hold'"
	for _, tt := range []struct{ file, boundary, key, example string }{
		{``, `rules.sudo = "ask"`, "rules.sudo", "sudo true"},
		{`rules.sudo = "hold"`, `review.rules = "sudo"`, "rules.sudo", "sudo true"},
		{deploy, "review.rules = 'deploy'\n" + deploy, "custom", "make deploy"},
		{`mode = "enforce"`, `team.lock = true`, lockKey, "sudo true"},
		{``, `mode = "enforce"`, "mode", "rm -r .git"},
		{``, `budgets.untrusted.requests = 40`, "budgets.untrusted.requests", "41 web searches in ten minutes"},
		{``, `scan.mode = "enforce"`, "scan.mode", ""},
	} {
		file, boundary := mustParseTeam(t, tt.file), mustParseTeam(t, tt.boundary)
		findings := file.Within(boundary)
		i := slices.IndexFunc(findings, func(f Finding) bool { return f.Key == tt.key })
		if i < 0 || findings[i].Undecided || tt.example != "" && findings[i].Example.Call != tt.example {
			t.Errorf("%q within %q: got %v", tt.file, tt.boundary, findings)
		}
		if findings := boundary.Within(file); len(findings) > 0 {
			t.Errorf("%q is not within %q: %v", tt.boundary, tt.file, findings)
		}
	}
}
