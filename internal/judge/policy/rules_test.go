package policy

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/events"
)

var update = flag.Bool("update", false, "rewrite docs/rules.md from the catalogue")

// examples holds, for the rules that one effect fires, such an effect.
var examples = map[string]events.Effect{
	RuleFetch:            get("a.example:8443"),
	RuleSend:             push("team/app"),
	RuleInstall:          {Kind: events.EffectInstall, Target: "@scope/left-pad"},
	RuleWriteOutside:     writes(`/home/u/my "notes".txt`),
	RuleEditCI:           file(events.EffectWrite, "/home/u/app/ci.yml", events.RoleCI),
	RuleEditInstructions: file(events.EffectDelete, "/home/u/app/AGENTS.md", events.RoleInstructions),
	RuleInlineCode:       kind(events.EffectInlineCode, "python"),
	RuleStartAgent:       kind(events.EffectStartAgent, "claude"),
	RuleRunStream:        kind(events.EffectRunStream, "sh"),
	RuleDiscard:          kind(events.EffectDiscard, "git reset"),
	RuleDeleteOutside:    file(events.EffectDelete, "/home/u/.cache/app", "", recursive),
	RuleDestroy:          kind(events.EffectDestroy, "terraform destroy"),
	RuleSudo:             sudo,
	RuleCredentials:      file(events.EffectRead, "/home/u/.aws/credentials", events.RoleCredentials),
	RuleAutorun:          file(events.EffectWrite, "/home/u/app/.envrc", events.RoleAutorun),
	RuleEditSettings:     file(events.EffectWrite, "/home/u/app/.mcp.json", events.RoleSettings),
	RuleEditCredentials:  file(events.EffectWrite, "/home/u/app/.netrc", events.RoleCredentials),
	RuleInteractive:      {Kind: events.EffectUnparsable, Traits: []events.Trait{events.TraitInteractive}},
	RuleUnknownTool:      kind(events.EffectUnknownTool, "Bash"),
	RuleUnparsable:       kind("from-a-later-version", ""),
	RuleMetadata:         {Kind: events.EffectFetch, Network: events.NetworkMetadata},
	RuleWipe:             file(events.EffectDelete, "/home/u/app/.git", events.RoleVital, recursive),
	RuleGuard:            kind(events.EffectTamper, "fwhook"),
	RuleOversize:         kind(events.EffectOversize, ""),
}

func TestRulesFireAndGoQuietAsTheCatalogueSays(t *testing.T) {
	t.Parallel()
	for id, e := range examples {
		rule, _ := Lookup(id)
		answer := func(v events.Verdict) string { return string(v) + " " + id }
		if rule.Clean == events.Allow {
			newWorld(t, "").want("allow", e)
		} else {
			newWorld(t, "").want(answer(rule.Clean), e)
		}
		w := newWorld(t, "").untrusted().want(answer(rule.Untrusted), e)
		if !rule.Fixed {
			subject := w.last.Detail.(*events.Decision).Reasons[0].Subject
			newWorld(t, rule.QuietFor(subject)).untrusted().want("allow", e)
		}
	}
}

func TestQuietLinesParseWhateverTheSubject(t *testing.T) {
	t.Parallel()
	for _, rule := range catalogue {
		if rule.Fixed != (rule.Quiet == "") {
			t.Errorf("%s: fixed = %t, quiet = %q", rule.ID, rule.Fixed, rule.Quiet)
		}
		for _, subject := range []string{"", "*", unknownHost, "/a\"]\nmode = 'shadow'", `/a"] #`, "/x/[", "\x7f", "mcp:a"} {
			quiet := rule.QuietFor(subject)
			if mustParse(t, quiet).Shadow() || strings.Contains(quiet, "*") {
				t.Errorf("%s: the subject %q gives %q", rule.ID, subject, quiet)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.facts.Command = "https://blog.example/post?session=1"
	w.want("allow", events.Effect{Kind: events.EffectFetch, Channel: events.ChannelWeb, Host: "blog.example"})
	w.facts.Attended = false
	upload := post("api.example", 1)
	w.want("hold send", upload)
	want := `fwlog holds this call for approval: it sends data off this machine (api.example) [send].
The session is untrusted since event 2: https://blog.example/post (Bash).
Instead, keep the work local, and tell the person what is ready to send.
Once it is approved, make exactly the same call again. There is no approver yet; the first command sets one up.
For the person, in their own terminal (not for the agent): fwlog approver init
For the person, in their own terminal (not for the agent): fwlog queue approve ` + events.HoldID("one", actionOf(upload))
	if diff := cmp.Diff(want, Refusal(w.last, &w.state)); diff != "" {
		t.Error(diff)
	}

	says := func(words string) {
		t.Helper()
		if got := Refusal(w.last, &w.state); !strings.Contains(got, words) {
			t.Errorf("the refusal lacks %q:\n%s", words, got)
		}
	}
	w.add(events.Leaf{}, &events.Rejection{Action: actionOf(upload), Reason: "wait for the review"})
	w.call(upload)
	says("wait for the review")
	w.call(events.Effect{Kind: events.EffectUseSecret, Target: "vault://key#a", Path: "/opt/my tool"})
	says(ForThePerson + "fwlog vault allow key --process '/opt/my tool'")
	w.call(events.Effect{Kind: events.EffectUseSecret, Target: "vault://key"})
	says("`fwlog run --env NAME=vault://key -- COMMAND`")
	w.add(events.Leaf{}, &events.SessionStop{})
	w.call()
	says(ForThePerson + "fwlog session resume one")
}

func TestRefusalKeepsLoggedTextHarmless(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").untrusted()
	var effects []events.Effect
	for i := range 50 {
		effects = append(effects, writes(fmt.Sprint("/etc/\x1b[2J\u202e\n`rm -rf /`", i, strings.Repeat("é", 4000))))
	}
	w.call(effects...)
	refusal := Refusal(w.last, &w.state)
	if len(refusal) > 1200 || strings.ContainsAny(refusal, "\x1b\u202e") || strings.Contains(refusal, "`rm") || strings.Count(refusal, "\n") != 2 {
		t.Errorf("%d bytes: %q", len(refusal), refusal)
	}
}

func TestRulesPageIsCurrent(t *testing.T) {
	t.Parallel()
	const page = "../../../docs/rules.md"
	if *update {
		if err := os.WriteFile(page, []byte(rulesPage()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(page)
	if diff := cmp.Diff(rulesPage(), string(got)); err != nil || diff != "" {
		t.Errorf("%s is out of date (%v); run go test ./internal/judge/policy -update\n%s", page, err, diff)
	}
}

func TestPolicyPageExamplesParse(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/policy.md")
	blocks := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllSubmatch(page, -1)
	if len(blocks) == 0 {
		t.Fatalf("no examples (%v)", err)
	}
	for _, block := range blocks {
		if text := string(block[1]); IsForTeam(text) {
			mustParseTeam(t, text)
		} else {
			mustParse(t, text)
		}
	}
	for key := range settings {
		if _, name := splitKey(key); !strings.Contains(string(page), name+"`") {
			t.Errorf("the page leaves out %s", key)
		}
	}
}

func rulesPage() string {
	var page strings.Builder
	page.WriteString(`# Rules

<!-- Generated from internal/judge/policy/rules.go by: go test ./internal/judge/policy -update -->

A call that meets no rule is allowed. When several rules object, the strictest wins. Where nobody can be asked, ask
becomes hold. [policy.md](policy.md) says what makes a session untrusted and how to change a verdict, and
[effects.md](effects.md) how fwlog works out what a call does.
`)
	for _, section := range []struct {
		title    string
		verdicts Verdicts
		fixed    bool
	}{
		{"Allowed in a clean session, asked about in an untrusted one", askIfUntrusted, false},
		{"Asked about in a clean session, denied in an untrusted one", askOrDeny, false},
		{"Always asked about", alwaysAsk, false},
		{"Asked about under a [task contract](tasks.md), and no policy can lift them", alwaysAsk, true},
		{"Held for an approval: in a sandbox, or in an unattended session with `hold_unasked = true`", alwaysHold, false},
		{"Always held for an approval, and no policy can change the verdict", alwaysHold, true},
		{"Always denied", alwaysDeny, false},
		{"Always denied, and no policy can change the verdict", alwaysDeny, true},
	} {
		var rows strings.Builder
		for _, rule := range catalogue {
			if rule.Verdicts != section.verdicts || rule.Fixed != section.fixed {
				continue
			}
			fmt.Fprintf(&rows, "| `%s` | %s | %s |", rule.ID, rule.Reason, rule.Instead)
			if !rule.Fixed {
				fmt.Fprintf(&rows, " `%s` |", strings.ReplaceAll(rule.Quiet, "\n", "` `"))
			}
			rows.WriteString("\n")
		}
		header := "| Rule | The call | What the agent is told to do | To quiet it |\n|---|---|---|---|"
		if section.fixed {
			header = "| Rule | The call | What the agent is told to do |\n|---|---|---|"
		}
		if rows.Len() > 0 {
			fmt.Fprintf(&page, "\n## %s\n\n%s\n%s", section.title, header, &rows)
		}
	}
	page.WriteString("\n## Built-in hosts\n\nAn untrusted session may fetch from these, within its budget.\n\n")
	fmt.Fprintf(&page, "%s\n", regexp.MustCompile(`(.{1,116}) `).ReplaceAllString(strings.Join(DefaultHosts(), ", ")+". ", "$1\n"))
	return strings.TrimRight(page.String(), "\n") + "\n"
}
