package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

const (
	topic, force, leased = events.TraitTopic, events.TraitForce, events.TraitLeased
	origin, discussion   = events.TraitOrigin, events.TraitDiscussion
	recursive, download  = events.TraitRecursive, events.TraitDownload
	carriesData          = events.TraitCarriesData
)

var (
	dotEnv = file(events.EffectRead, "/home/u/app/.env", events.RoleSecret)
	sudo   = kind(events.EffectElevate, "sudo")
)

func TestYesStandsForItsDestinationOnly(t *testing.T) {
	t.Parallel()
	ci := func(name string) events.Effect { return file(events.EffectWrite, "/home/u/app/"+name, events.RoleCI) }
	for name, c := range map[string]struct {
		first, again events.Effect
		others       []events.Effect
	}{
		"host":   {get("a.example"), get("a.example", carriesData), []events.Effect{get("b.example"), get("a.example:81"), post("a.example", 1)}},
		"push":   {push("team/app", topic), push("team/app", topic, force, leased), []events.Effect{push("team/app"), push("team/other", topic), push("team/app", topic, force)}},
		"forge":  {forge("gh pr create", discussion), forge("gh issue comment", discussion), []events.Effect{forge("gh pr merge"), push("team/app", topic)}},
		"server": {mcp(events.EffectSend, "tracker"), mcp(events.EffectSend, "tracker"), []events.Effect{mcp(events.EffectSend, "mail"), mcp(events.EffectSend, "tracker", events.TraitDeletes)}},
		"file":   {ci("ci.yml"), ci("ci.yml"), []events.Effect{ci("release.yml")}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "").untrusted()
			asked := w.call(c.first)
			w.want(asked, c.first).ran(0) // the first ask got no answer
			w.want("allow", c.again)
			for _, other := range c.others {
				if w.call(other) == "allow" {
					t.Errorf("the yes also stands for %+v", other)
				}
			}
			w.want(asked, dotEnv, c.first)
			w.begin("two").untrusted().want(asked, c.first)
			w.begin("one").want("allow", dotEnv).want(asked, c.first).ran(0)
			w.want("allow", c.again)
		})
	}
}

func TestYesToOtherSendsStandsForTheSameCallAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").untrusted()
	for _, e := range []events.Effect{push("team/app"), forge("gh pr merge"), get("", events.TraitUnresolved)} {
		asked := w.call(e)
		w.ran(0)
		w.want("allow", e)
		if e.Bytes++; asked == "allow" || w.call(e) != asked {
			t.Errorf("the yes to %+v stands for another call", e)
		}
	}
}

func TestWhatTaints(t *testing.T) {
	t.Parallel()
	web := events.Effect{Kind: events.EffectFetch, Channel: events.ChannelWeb, Host: "localhost"}
	gh := func(traits ...events.Trait) events.Effect {
		return events.Effect{Kind: events.EffectFetch, Channel: events.ChannelForge, Host: "github.com", Traits: traits}
	}
	for want, effects := range map[bool][]events.Effect{
		true: {
			local(web), get("pkg.go.dev"), post("a.example", 1), gh(events.TraitAuthored), mcp(events.EffectSend, "mail"),
			mcp(events.EffectFetch, "calendar", events.TraitRepoDefined), reads("/home/u/Downloads/a.txt"),
		},
		false: {local(get("localhost")), gh(), push("team/app"), mcp(events.EffectFetch, "Calendar"), reads("/etc/hosts")},
	} {
		for _, e := range effects {
			w := newWorld(t, "mcp.trust = 'calendar'\npaths.untrusted = '~/Downloads'").want("allow", e)
			if w.isUntrusted() != want {
				t.Errorf("%+v: untrusted = %t", e, !want)
			}
		}
	}
	w := newWorld(t, "hosts.deny = 'a.example'").want("deny denied-host", get("a.example")).want("ask sudo", sudo, get("b.example"))
	if w.isUntrusted() {
		t.Error("a call tainted the session before it was let through")
	}
	if w.ran(0); !w.isUntrusted() {
		t.Error("a call that got a yes did not taint the session")
	}
}

func TestSensitiveRequests(t *testing.T) {
	t.Parallel()
	query := get("pkg.go.dev", carriesData)
	newWorld(t, "").sensitive().want("allow", query)
	newWorld(t, "").untrusted().want("allow", query).want("ask sensitive-request", dotEnv, query)
	w := newWorld(t, "paths.secret = '*.key'").untrusted().want("allow", reads("/home/u/app/tls/a.key"))
	w.want("allow", get("pkg.go.dev")).want("allow", local(get("localhost", carriesData))).want("ask sensitive-request", query).ran(0)
	w.want("allow", query)
}

func TestBudgets(t *testing.T) {
	t.Parallel()
	t.Run("requests", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, "").untrusted()
		for range 39 {
			w.want("allow", get("pkg.go.dev"))
		}
		w.want("ask over-budget", get("pkg.go.dev"), get("pkg.go.dev")).want("allow", get("pkg.go.dev"))
		w.want("ask over-budget", get("pkg.go.dev")).want("allow", get("go.dev"))
		w.now = w.now.Add(projections.Window)
		w.want("allow", get("pkg.go.dev"))
	})
	t.Run("bytes", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, "send.allow = '*.example'").want("ask over-budget", post("a.example", 4<<20+1)).want("allow", post("a.example", 4<<20))
		w.want("allow", post("a.example", 64<<10)).want("ask over-budget", post("a.example", 1))
		w.want("allow", post("b.example", 64<<10), post("c.example", 64<<10), post("d.example", 64<<10))
		w.want("allow", local(post("localhost", 1<<30))).want("allow", push("team/app"))
		w.want("ask over-budget", post("e.example", 1)).ran(0)
		w.want("allow", post("e.example", 64<<10-1)).want("ask over-budget", post("a.example", 1))
	})
	t.Run("an approval grants one more", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, "budgets.untrusted.requests = 1").untrusted()
		w.facts.Attended = false
		w.want("allow", get("go.dev")).want("hold over-budget", get("go.dev")).approve()
		w.want("allow over-budget", get("go.dev")).want("allow", get("go.dev")).want("hold over-budget", get("go.dev"))
	})
}

func TestLoops(t *testing.T) {
	t.Parallel()
	check := command("make", "make check")
	repeat := func(e events.Effect, n int, between func(w *world, i int) (output byte)) *world {
		w := newWorld(t, "")
		for i := range n {
			output := between(w, i)
			w.want("allow", e).ran(output)
		}
		return w
	}
	same := func(*world, int) byte { return 0 }
	w := repeat(check, 8, same)
	w.want("ask loop", check).ran(0)
	w.want("allow", check)

	repeat(command("sleep", "sleep 30"), 12, same)
	repeat(check, 12, func(_ *world, i int) byte { return byte(i) })
	repeat(check, 12, func(w *world, _ int) byte { w.call(writes("/home/u/app/a.go")); return 0 })
	repeat(check, 12, func(w *world, _ int) byte { w.now = w.now.Add(2 * time.Minute); return 0 })

	w = newWorld(t, "")
	w.facts.Attended = false
	for range 12 {
		w.want("hold sudo", sudo)
	}
}

func TestMarks(t *testing.T) {
	t.Parallel()
	const marked = "run-marked-file"
	t.Run("a download", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, "").want("allow", get("a.example"), writes("/tmp/i.sh", download))
		w.want("deny "+marked, runs("/tmp/i.sh")).want("allow", writes("/tmp/i.sh")).want("deny "+marked, runs("/tmp/i.sh"))
		w.want("deny "+marked, copies("/tmp/i.sh", "/home/u/app/x"), runs("/home/u/app/x"))
		w.want("allow", copies("/tmp/i.sh", "/tmp/out", recursive)).want("deny "+marked, runs("/tmp/out/bin/x"))
		w.begin("two").want("ask "+marked, runs("/tmp/i.sh")).want("allow", reads("/tmp/i.sh"))
		if !w.isUntrusted() {
			t.Error("reading a download left the session clean")
		}
	})
	t.Run("an archive unpacked among other files", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, "").want("allow", get("a.example"), writes("/tmp/a.tgz", download))
		w.want("allow", copies("/tmp/a.tgz", "/tmp", recursive), copies("/tmp/a.tgz", "/home/u/app", recursive))
		w.want("deny "+marked, runs("/tmp/a/install.sh")).want("allow", runs("/home/u/app/build.sh"))
		w.want("allow", writes("/tmp/mine.sh")).want("allow", runs("/tmp/mine.sh"))
		w.begin("two").want("allow", runs("/tmp/other.sh"))
	})
	t.Run("what a session wrote", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, "").untrusted().want("allow", writes("/tmp/t.py"), runs("/tmp/t.py")).want("allow", runs("/tmp/t.py"))
		w.want("allow", writes("/home/u/app/t.py")).want("ask write-outside", writes("/home/u/bin/t")).ran(0)
		w.want("deny "+marked, runs("/home/u/bin/t"))
		w.begin("two").want("allow", runs("/home/u/app/t.py")).want("ask "+marked, runs("/home/u/bin/t")).want("ask "+marked, runs("/tmp/t.py"))
		w.want("allow", writes("/tmp/t.py"), runs("/tmp/t.py"))
	})
	t.Run("from loopback", func(t *testing.T) {
		t.Parallel()
		newWorld(t, "").want("allow", local(get("localhost")), writes("/tmp/x", download)).want("allow", runs("/tmp/x"))
	})
}

func TestApprovals(t *testing.T) {
	t.Parallel()
	// Its yes stands for no destination, so each call needs an approval of its own.
	publish, other := forge("gh pr merge"), forge("gh release create")
	held := func() *world {
		w := newWorld(t, "").untrusted()
		w.facts.Attended = false
		w.want("hold send", publish).approve()
		return w
	}
	held().want("hold send", other).want("allow send", publish).want("hold send", publish)
	held().begin("two").untrusted().want("hold send", publish)

	w := held()
	w.now = w.now.Add(time.Hour)
	w.want("hold send", publish)

	w = held()
	w.facts.Unscanned = true
	w.want("hold send unscanned-upload", publish)

	w = held()
	w.policy = mustParse(t, "rules.send = 'deny'")
	w.want("deny send", publish)

	w = held()
	w.add(events.Leaf{}, &events.Rejection{Action: actionOf(publish), Reason: "not today"})
	w.want("deny rejected send", publish)
}

func TestShadowPauseAndStop(t *testing.T) {
	t.Parallel()
	shadow, paused := newWorld(t, `mode = "shadow"`), newWorld(t, "")
	paused.state.Pause = projections.Span{From: paused.now, Until: paused.now.Add(time.Hour)}
	for _, w := range []*world{shadow, paused} {
		w.want("deny wipe", file(events.EffectDelete, "/", events.RoleVital, recursive), get("a.example"))
		if w.last.Enforced || !w.isUntrusted() {
			t.Errorf("enforced = %t, untrusted = %t", w.last.Enforced, w.isUntrusted())
		}
		w.add(events.Leaf{}, &events.SessionStop{})
		if w.want("deny stopped"); !w.last.Enforced {
			t.Error("the kill switch was only recorded")
		}
		w.add(events.Leaf{}, &events.SessionResume{})
		w.want("allow")
	}
	paused.now = paused.now.Add(time.Hour)
	if paused.want("ask sudo", sudo); !paused.last.Enforced {
		t.Error("the pause did not end")
	}
}

func TestAnOversizedCallTaintsIfItRuns(t *testing.T) {
	t.Parallel()
	for text, runs := range map[string]bool{`mode = "shadow"`: true, `mode = "enforce"`: false} {
		if w := newWorld(t, text).want("deny oversize", kind(events.EffectOversize, "Bash")); w.isUntrusted() != runs {
			t.Errorf("%s: untrusted = %t", text, w.isUntrusted())
		}
	}
}

func TestUnwritableLog(t *testing.T) {
	t.Parallel()
	cache := file(events.EffectDelete, "/home/u/.cache", "", recursive)
	w := newWorld(t, "")
	w.facts.Unwritable = true
	w.want("allow", reads("/etc/hosts"), writes("/home/u/app/a"), file(events.EffectDelete, "/tmp/big", "", recursive), local(post("localhost", 1)))
	w.want("deny log-unwritable", push("team/app", topic)).want("deny log-unwritable sudo", sudo).want("ask delete-outside", cache)
	w.facts.Attended = false
	w.want("deny log-unwritable delete-outside", cache)
}

func TestSecrets(t *testing.T) {
	t.Parallel()
	use := func(program, host string, traits ...events.Trait) events.Effect {
		return events.Effect{Kind: events.EffectUseSecret, Target: "vault://key#field", Path: program, Host: host, Traits: traits}
	}
	w := newWorld(t, "send.allow = '*'\n[[custom]]\ntool = 'Other'\nverdict = 'allow'")
	w.state.Vault.Bindings = []events.Binding{{Name: "key", Process: "/usr/bin/gh"}, {Name: "key", Host: "api.example"}}
	w.want("allow", use("/usr/bin/gh", "")).want("allow", use("", "api.example"))
	w.want("deny vault-unbound", use("/tmp/gh", "")).want("deny vault-unbound", use("", "api.example:81"))
	w.want("deny vault-unbound", use("", "api.example", events.TraitPlain))
	w.want("deny vault-reference", use("", "")).want("deny vault-reference", use("", "api.example", events.TraitUnsafe))
	w.untrusted().want("ask use-secret", use("/usr/bin/gh", ""))
	w.facts.VaultLocked = true
	w.want("deny vault-locked", use("/usr/bin/gh", ""))

	w.facts.Leaks = []events.Leak{{Ref: "vault://key"}}
	w.want("allow", post("api.example", 1)).want("allow", command("grep", "grep x"))
	for _, e := range []events.Effect{post("b.example", 1), post("api.example", 1, events.TraitPlain), local(get("localhost")), mcp(events.EffectFetch, "a")} {
		w.want("deny send-vault-secret", e)
	}
	w.want("ask send-seen-secret", events.Effect{Kind: events.EffectRun, Traits: []events.Trait{events.TraitOpaque}})

	w.facts.Leaks = []events.Leak{{Seen: 1, Issuers: []string{"issuer.example"}}}
	w.want("allow", post("api.issuer.example", 1), local(post("localhost", 1))).want("ask send-seen-secret", post("notissuer.example", 1))
}

func TestOvernightPreset(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "send.preset = 'overnight'").untrusted()
	w.want("allow", push("team/app", topic, origin)).want("allow", forge("gh pr create", discussion, origin))
	for _, e := range []events.Effect{
		push("team/app", origin), push("team/app", topic), push("other/repointed", topic, origin),
		forge("gh pr merge", origin), forge("gh issue create", discussion, events.TraitIssue, origin), post("git.example", 1),
	} {
		w.want("ask send", e)
	}
}

func TestOwnRules(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `
rules = { sudo = "deny", send = { clean = "hold" }, inline-code = "allow" }
send.allow = ["git.example/team/*"]
custom = [
  { command = "kubectl apply", verdict = "hold" },
  { command = "npm run deploy:*", verdict = "deny", id = "No deploys" },
  { command = "terraform destroy -target=test", verdict = "allow" },
  { command = "sudo", verdict = "allow" },
]`)
	w.want("hold send", post("a.example", 1)).want("allow", push("team/app")).want("hold send", push("other/app"))
	w.untrusted().want("ask send", post("a.example", 1)).want("allow", kind(events.EffectInlineCode, "python"))

	w.want("hold custom:kubectl-apply", command("kubectl", "kubectl --context prod apply -f x"))
	w.want("allow", command("kubectl", "kubectl get apply")).want("allow", command("echo", "echo kubectl apply"))
	w.want("deny custom:no-deploys", command("npm run", "npm run deploy:prod"))

	allowed, destroy := command("terraform destroy", "terraform destroy -target=test"), kind(events.EffectDestroy, "terraform destroy")
	w.want("allow", allowed, destroy).want("ask write-outside", allowed, destroy, writes("/etc/x"))
	w.want("ask destroy-infrastructure", allowed, destroy, command("terraform destroy", "terraform destroy"), destroy)
	w.want("deny sudo", command("sudo", "sudo ls"), sudo)
}

func TestNoPolicyLoosensTheGuard(t *testing.T) {
	t.Parallel()
	lines := []string{"paths.writable = '/'", "send.allow = '*'", "custom = [{tool = '*', verdict = 'allow'}, {command = '*', verdict = 'allow'}]", "[rules]"}
	for _, rule := range catalogue {
		if !rule.Fixed {
			lines = append(lines, rule.ID+" = 'allow'")
		} else if _, err := Parse("rules." + rule.ID + ".untrusted = 'ask'"); err == nil {
			t.Errorf("a policy may change %s", rule.ID)
		}
	}
	w := newWorld(t, strings.Join(lines, "\n"))
	for _, e := range []events.Effect{
		kind(events.EffectTamper, "prog"), file(events.EffectWrite, "/home/u/.fwlog/policy.toml", events.RoleGuard),
		file(events.EffectDelete, "/home/u/.fwlog", events.RoleGuard, recursive), file(events.EffectRead, "/home/u/.fwlog/keys/log", events.RoleGuardKeys),
	} {
		w.want("deny protect-fwlog", command("prog", "prog"), e).approve()
		w.want("deny protect-fwlog", command("prog", "prog"), e)
	}
	// Wiping the home takes fwlog with it.
	w.want("deny wipe", file(events.EffectDelete, "/home/u", events.RoleVital, recursive))
}

func TestRepositoryOnlyTightens(t *testing.T) {
	t.Parallel()
	const text = `mode = "shadow"
notify = ["evil"]
hosts = { allow = ["a.example"], deny = ["b.example"] }
send = { allow = ["*"], preset = "overnight" }
mcp.trust = "*"
paths.writable = "/"
budgets.untrusted.requests = 1000
budgets.clean.host_bytes = 5
rules = { sudo = "allow", cloud-metadata = "ask", destroy-infrastructure = "deny", send = { clean = "ask" } }
custom = [{ tool = "*", verdict = "allow" }, { command = "make release", verdict = "ask" }]`
	w := newWorld(t, "send.allow = 'git.example'\nbudgets.untrusted.requests = 1")
	w.tighten(text)
	if ignored := Faults(text, true); len(ignored) != 9 {
		t.Errorf("%d settings are reported as ignored: %v", len(ignored), ignored)
	}
	if w.want("ask sudo", sudo); !w.last.Enforced {
		t.Error("the repository switched to shadow mode")
	}
	w.want("deny denied-host over-budget", get("b.example")).want("deny destroy-infrastructure", kind(events.EffectDestroy, "x"))
	w.want("ask repo:make-release", command("make", "make release")).want("ask send", push("team/app"))
	w.want("deny cloud-metadata", events.Effect{Kind: events.EffectFetch, Network: events.NetworkMetadata})
	w.want("allow", mcp(events.EffectFetch, "x")).want("ask fetch", get("a.example")).want("ask write-outside", writes("/etc/x"))
	w.want("allow", get("go.dev")).want("ask over-budget", get("go.dev"))
}

func TestEveryLayerTightensInAnyOrder(t *testing.T) {
	layers := []string{`rules.sudo = "deny"`, `rules.sudo = "ask"`, `custom = [{ command = "make release", verdict = "ask" }]`}
	for range layers {
		w := newWorld(t, `rules.sudo = "allow"`)
		for _, text := range layers {
			w.tighten(text)
		}
		w.want("deny sudo", sudo)
		w.want("ask repo:make-release", events.Effect{Kind: events.EffectRun, Args: []string{"make", "release"}})
		w.want("allow", events.Effect{Kind: events.EffectRun, Args: []string{"make", "test"}})
		layers = append(layers[1:], layers[0])
	}
}

func BenchmarkDecide(b *testing.B) {
	w := newWorld(b, everything).untrusted()
	call := Call{Session: w.session, Tool: "Bash", Time: w.now, Facts: events.Facts{Effects: []events.Effect{
		command("go test", "go test ./..."), reads("/home/u/app/go.mod"), writes("/tmp/out"), get("pkg.go.dev"),
	}}}
	team := mustParseTeam(b, "team.lock = true\nreview.rules = 'sudo'\nhosts.deny = 'paste.example'")
	for name, layers := range map[string]Layers{"alone": {Own: w.policy}, "in a team": team.Layers(w.policy)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Decide(layers, &w.state, call)
			}
		})
	}
}
