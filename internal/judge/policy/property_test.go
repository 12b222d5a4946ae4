package policy

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/projections"
)

// Dice draw policies and calls from a few words, so that the two often meet.
type dice struct{ *rand.Rand }

func (d dice) pick(words string) string {
	choices := strings.Fields(words)
	return choices[d.IntN(len(choices))]
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

const (
	hostPatterns = "a.example *.a.example www.a.example *.www.a.example b.a.example a.example:8443 a.example:* * *.example github.com 10.0.0.1 *.10.0.0.1"
	globs        = "~/a ~/a/b ~/a/*.md ~/*/b ~/**/b ~/A ~/{a,c} ~ / /srv /srv/a* /srv/?b /srv/[ab]b a a/b *.md **/b ../a ~/a/** /home/u/a"
	namePatterns = "wiki wiki* *i* * db WIKI2"
	someRules    = "fetch send sensitive-request sudo install write-outside delete-outside force-push over-budget sandbox-host private-address unseen unknown-tool discard-work unasked"
)

// A draft holds the values of a policy's keys, as TOML.
type draft map[string]string

func (d dice) list(item func() string) string {
	items := make([]string, d.IntN(3))
	for i := range items {
		items[i] = item()
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (d dice) change(p draft) {
	quoted := func(words string) func() string { return func() string { return "'" + d.pick(words) + "'" } }
	set := func(keys, value string) { p[d.pick(keys)] = value }
	switch d.IntN(13) {
	case 0:
		set("hosts.allow hosts.deny", d.list(quoted(hostPatterns)))
	case 1:
		set("send.allow", d.list(quoted(hostPatterns+" a.example/team/* a.example/team/app mcp:wiki mcp:* mailto:*@a.example web-search")))
	case 2:
		set("paths.writable paths.untrusted paths.secret paths.deny", d.list(quoted(globs)))
	case 3:
		set("mcp.trust mcp.deny packages.allow packages.ignore_advisories", d.list(quoted(namePatterns)))
	case 4:
		set("hosts.defaults prompts.count_as_yes prompts.hold_unasked undo.always_ask team.lock", d.pick("true false"))
	case 5:
		set("budgets.clean.host_bytes budgets.clean.requests budgets.untrusted.host_bytes budgets.untrusted.total_bytes budgets.untrusted.requests", d.pick("0 2 50 'unlimited'"))
	case 6:
		set("hosts.limit", d.list(func() string {
			return fmt.Sprintf("'%s %s%s'", d.pick("GET POST GET,POST HEAD"), d.pick("a.example *.a.example b.a.example *.www.a.example"), d.pick("/ /a /a/b /*/b"))
		}))
	case 7:
		set("custom", d.list(func() string {
			subject := d.pick("command=['git'] command=['git','push'] command=['git','p*'] command=['git','*','main'] command=['git','push','main'] command=['g*'] tool='bash' tool='b*' tool='*'")
			return fmt.Sprintf("{id='mine', %s, verdict=%s}", subject, quoted("allow ask hold deny")())
		}))
	case 8:
		if d.oneIn(2) {
			set("mode", quoted("enforce shadow")())
		} else {
			set("send.preset", quoted("none overnight")())
		}
	case 9:
		set("review.rules", d.list(quoted(someRules+" mine")))
	default:
		set("rules."+d.pick(someRules)+"."+d.pick("clean untrusted"), quoted("allow ask hold deny")())
	}
}

func (p draft) String() (text string) {
	for _, key := range slices.Sorted(maps.Keys(p)) {
		text += key + " = " + p[key] + "\n"
	}
	return text
}

// vary returns base with n changes, each of which parse accepts.
func vary[P any](d dice, base draft, n int, parse func(string) (P, error)) (draft, P) {
	for {
		next := draft{}
		maps.Copy(next, base)
		d.change(next)
		if p, err := parse(next.String()); err == nil {
			if base, n = next, n-1; n == 0 {
				return base, p
			}
		}
	}
}

func (d dice) effect() events.Effect {
	host := d.pick("a.example www.a.example b.a.example x.www.a.example a.example:8443 c.example github.com 10.0.0.1")
	path := d.pick("/home/u /home/u/app /srv /home/u/app/x") + d.pick("/a /A /c /ab /bb /x.md") + d.pick("/ /b /x.md /y/b")
	path = strings.TrimSuffix(path, "/")
	name := d.pick("wiki wiki2 db other")
	switch d.IntN(14) {
	case 0:
		return get(host, events.Trait(d.pick("carries-data plain")))
	case 1:
		return post(host, d.Int64N(100))
	case 2:
		e := push("team/app", events.TraitOrigin, events.Trait(d.pick("topic force")))
		if d.oneIn(2) {
			e.Host, e.Target = host, host+d.pick("/team/app /team/lib /else/app")
		}
		return e
	case 3:
		return reads(path)
	case 4:
		return writes(path)
	case 5:
		return file(events.EffectDelete, path, "", events.TraitRecursive)
	case 6:
		e := mcp(events.EffectKind(d.pick("fetch send sample")), name, events.Trait(d.pick("carries-data navigates unnamed")))
		if e.Has(events.TraitNavigates) {
			e.Host = host
		} else if d.oneIn(3) {
			e.Recipients = []string{"ann@" + host}
		}
		return e
	case 7:
		return events.Effect{Kind: events.EffectKind(d.pick("install lookalike malware")), Target: name, Note: name}
	case 8:
		return kind(events.EffectKind(d.pick("elevate unknown-tool unseen")), "git push")
	case 9:
		return events.Effect{Kind: events.EffectDiscard, Loss: new(events.Loss)}
	case 10:
		return request(host, d.pick("GET POST HEAD")+" "+d.pick("/ /a /a/b /c/b"))
	case 11:
		return events.Effect{Kind: events.EffectConnect, Host: host, Target: "10.0.0.1", Network: events.NetworkPrivate}
	}
	e := command("git push", "git "+d.pick("push pull -C …")+" "+d.pick("push main origin")+" "+d.pick("main -f"))
	if slices.Contains(e.Args, "…") {
		e.Traits = []events.Trait{events.TraitCut}
	}
	return e
}

// scene returns a call, and a state in which a person may have loosened all sorts of things.
func (d dice) scene(t *testing.T) (*projections.State, Call) {
	w := newWorld(t, "")
	if d.oneIn(3) {
		w.inRun(d.pick("a.example * c.example")).begin(events.InRun("two", "run"))
	}
	if d.oneIn(2) {
		w.untrusted()
	}
	if d.oneIn(3) {
		w.sensitive()
	}
	call := Call{Session: w.session, Tool: "Bash", Time: w.now, Facts: events.Facts{Attended: !d.oneIn(3), Effects: []events.Effect{d.effect()}}}
	if d.oneIn(2) {
		call.Facts.Effects = append(call.Facts.Effects, d.effect())
	}
	session := w.state.Session(w.session)
	grants := Decide(w.inForce(), &w.state, call).Outcome.Grants
	switch d.IntN(8) {
	case 0:
		session.Yeses = grants
	case 1:
		w.state.Allowances = []projections.Allowance{{AllowAdd: events.AllowAdd{Workspace: session.Workspace, Grants: grants}, Seq: 1}}
	case 2:
		session.Requests, session.NamedHosts = []events.Request{{Kind: events.RequestPush}, {Kind: events.RequestPackage, Target: "wiki"}}, []string{"a.example"}
	case 3:
		w.state.Pause = projections.Span{From: w.now, Until: w.now.Add(time.Hour)}
	case 4:
		w.clear()
	}
	return &w.state, call
}

type scene struct {
	state *projections.State
	call  Call
}

func (d dice) scenes(t *testing.T, n int) []scene {
	all := make([]scene, n)
	for i := range all {
		all[i].state, all[i].call = d.scene(t)
	}
	return all
}

// firmness orders what rulings do to a call. It is written apart from the comparison's own.
func firmness(r Ruling) int {
	switch {
	case !r.Enforced:
		return 0
	case r.Outcome.Review:
		return 3
	}
	return map[events.Verdict]int{events.Ask: 1, events.Hold: 2, events.Deny: 4}[r.Verdict]
}

// checkWithin draws pairs of policies. Of those that are found within, no scene may come out more mildly.
func checkWithin[P any](t *testing.T, d dice, parse func(string) (P, error), within func(P, P) Findings, layers func(a, b P) (Layers, Layers)) {
	scenes := d.scenes(t, 600)
	var passed, shown, undecided int
	for range pairs {
		boundaryText, boundary := vary(d, nil, 1+d.IntN(8), parse)
		fileText, file := vary(d, boundaryText, 1+d.IntN(2), parse)
		if findings := within(file, file); len(findings) > 0 {
			t.Fatalf("this is not within itself:\n%s%v", fileText, findings)
		}
		switch findings := within(file, boundary); {
		case findings.Undecided():
			undecided++
			continue
		case len(findings) > 0:
			shown++
			continue
		}
		passed++
		own, wanted := layers(file, boundary)
		for range scenesForEach {
			s := scenes[d.IntN(len(scenes))]
			got, want := Decide(own, s.state, s.call), Decide(wanted, s.state, s.call)
			a, b := got.Outcome.IfRun, want.Outcome.IfRun
			taintsLess := b.Untrusted != "" && a.Untrusted == "" || b.Sensitive != "" && a.Sensitive == "" || b.Excused != "" && a.Excused+a.Untrusted == ""
			if firmness(got) < firmness(want) || taintsLess && firmness(got) < 4 {
				t.Fatalf("this policy:\n%swas found within:\n%sbut gives\n%+v\nand not\n%+v\nfor %+v\nunder %s", fileText, boundaryText, got, want, s.call, own.Own.text)
			}
		}
	}
	t.Logf("%d pairs: %d within, %d beyond, %d undecided", pairs, passed, shown, undecided)
	if passed < pairs/4 || shown < pairs/8 || undecided > pairs/8 {
		t.Error("too few pairs were decided for the test to mean much")
	}
}

const scenesForEach = 100

var pairs = map[bool]int{false: 60, true: 1500}[fwtest.Full()]

func TestAPolicyThatIsWithinIsNeverMilder(t *testing.T) {
	t.Parallel()
	checkWithin(t, dice{rand.New(rand.NewPCG(1, 1))}, Parse, (*Policy).Within, func(a, b *Policy) (Layers, Layers) { return Layers{Own: a}, Layers{Own: b} })
}

func TestATeamsPolicyThatIsWithinIsNeverMilderForAnyMember(t *testing.T) {
	t.Parallel()
	d := dice{rand.New(rand.NewPCG(2, 1))}
	checkWithin(t, d, ParseTeam, (*Team).Within, func(a, b *Team) (Layers, Layers) {
		_, own := vary(d, nil, 1+d.IntN(6), Parse)
		return a.Layers(own), b.Layers(own)
	})
}

// The measure is what the team's text does as a person's only policy, to a session in
// which nothing was ever loosened.
func TestNothingOnAMachineGoesBelowTheFloor(t *testing.T) {
	t.Parallel()
	d := dice{rand.New(rand.NewPCG(3, 1))}
	scenes, bound := d.scenes(t, 600), 0
	for range pairs {
		teamText, team := vary(d, nil, 1+d.IntN(8), ParseTeam)
		ownText, own := vary(d, nil, 1+d.IntN(8), Parse)
		plain := maps.Clone(teamText)
		maps.DeleteFunc(plain, func(key, _ string) bool { return isTeamOnly(key) })
		layers, measure := team.Layers(own), Layers{Own: mustParse(t, plain.String())}
		for range scenesForEach {
			s := scenes[d.IntN(len(scenes))]
			session := s.state.Session(s.call.Session)
			if len(session.Yeses) > 0 {
				continue // a yes to the team's question does stand
			}
			got := Decide(layers, s.state, s.call)
			strict := *session
			strict.Untrusted.Cause, strict.Sensitive.Cause = session.Untrusted.Ever(), session.Sensitive.Ever()
			unloosened := *s.state
			unloosened.Allowances = nil
			j := judgementOf(measure, &unloosened, &strict, s.call)
			for _, e := range s.call.Facts.Effects {
				j.weigh(e)
			}
			j.applyCustom(events.Effect{})
			for _, o := range j.objections {
				_, named := teamText["rules."+o.Rule+"."+map[bool]string{false: "clean", true: "untrusted"}[j.untrusted]]
				if !named && teamText[lockKey] != "true" && !isCustom(o.Rule) && !strings.HasPrefix(o.Rule, "denied-") {
					continue
				}
				if bound++; !got.Enforced || o.verdict.Stricter(got.Verdict) {
					t.Fatalf("the team's:\n%sand the person's:\n%sgive %+v, below %+v, for %+v", teamText, ownText, got, o, s.call)
				}
			}
		}
	}
	if bound < pairs {
		t.Errorf("only %d calls met a floor", bound)
	}
}
