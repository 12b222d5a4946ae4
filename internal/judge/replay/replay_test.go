package replay

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
)

func audit(t *testing.T, log []events.Event) (Audit, []uint64) {
	t.Helper()
	var faults []uint64
	a, err := Check(logOf(log), "", func(d Difference) error { faults = append(faults, d.Seq); return nil })
	if err != nil {
		t.Fatal(err)
	}
	return a, faults
}

func compare(t *testing.T, log []events.Event, text string) Comparison {
	t.Helper()
	p, err := policy.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	c, err := Compare(logOf(log), p, "", func(Difference) error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAnyHistoryChecksOut(t *testing.T) {
	t.Parallel()
	commands := []string{
		"make check", "git push origin topic", "cat .env", "curl https://go.dev/?q=x", "curl -o ~/a.sh https://go.dev/a",
		"sh ~/a.sh", "cp ~/a.sh b.sh && ./b.sh", "sudo ls", "echo x > /tmp/t; sh /tmp/t", "gh pr comment 1 -b x", `cat $'\xff' > ~/$'\xfe'`,
	}
	policies := []string{"", `mode = "shadow"`, "budgets.untrusted.requests = 2", "send.preset = 'overnight'\npaths.deny = '~/a.sh'"}
	u := newUser(t)
	sessions := []string{u.begin().session, u.begin().session, u.begin().session}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 600 {
		n := random.IntN(1 << 30)
		u.session, u.unattended = sessions[n%3], n%5 == 0
		switch n % 41 {
		case 0:
			u.setPolicy(policies[i%len(policies)])
		case 1:
			u.write(policy.RepoFile, fmt.Sprintf("rules.sudo = 'deny'\nbudgets.clean.requests = %d", i%3))
		case 2:
			u.now = u.now.Add(time.Duration(n%30-10) * time.Minute)
		case 3:
			sessions[i%3] = u.begin().session
		default:
			u.shell(commands[n%len(commands)], []string{"", "same"}[min(n%4, 1)])
		}
	}
	if a, faults := audit(t, u.log.Events); a != (Audit{Decisions: a.Decisions}) || a.Decisions < 400 {
		t.Errorf("%+v, at %v", a, faults)
	}
}

// story is a short log: a fetch, a push that gets a yes, and two more pushes.
func story(t *testing.T) (u *user, fetch, firstPush, secondPush uint64) {
	u = newUser(t).begin()
	fetch = u.fetch().Event.Seq
	firstPush = u.shell("git push origin topic", "done").Event.Seq
	secondPush = u.shell("git push origin topic", "done").Event.Seq
	u.shell("git push origin main", "")
	return u, fetch, firstPush, secondPush
}

func TestCheckFindsDoctoredDecisions(t *testing.T) {
	t.Parallel()
	u, fetch, push, _ := story(t)
	for name, c := range map[string]struct {
		seq    uint64
		change func(*events.Event, *events.Decision)
		want   Audit
	}{
		"verdict":  {push, func(e *events.Event, _ *events.Decision) { e.Verdict = events.Allow }, Audit{Differences: 2}},
		"enforced": {fetch, func(e *events.Event, _ *events.Decision) { e.Enforced = false }, Audit{Differences: 1}},
		"policy":   {push, func(e *events.Event, _ *events.Decision) { e.Policy[0] = 1 }, Audit{Differences: 1}},
		"taint":    {fetch, func(_ *events.Event, d *events.Decision) { d.IfRun.Untrusted = "" }, Audit{Differences: 3}},
		"repo":     {push, func(_ *events.Event, d *events.Decision) { d.RepoPolicy[0] = 1 }, Audit{Differences: 1}},
		"engine":   {push, func(e *events.Event, d *events.Decision) { e.Rules, d.Engine = nil, 0 }, Audit{OtherEngine: 1}},
		"withheld": {fetch, func(e *events.Event, _ *events.Decision) { e.Detail = nil }, Audit{Unchecked: 3}},
	} {
		log := slices.Clone(u.log.Events)
		decision := *log[c.seq].Detail.(*events.Decision)
		log[c.seq].Detail = &decision
		c.change(&log[c.seq], &decision)
		c.want.Decisions = 4
		if got, faults := audit(t, log); got != c.want || len(faults) > 0 && faults[0] != c.seq {
			t.Errorf("%s: %+v at %v, want %+v", name, got, faults, c.want)
		}
	}
	if got, _ := audit(t, u.log.Events[push:]); got.Differences != 0 || got.Unchecked == 0 {
		t.Errorf("a range: %+v", got)
	}
}

func TestCompare(t *testing.T) {
	t.Parallel()
	u, _, _, _ := story(t)
	for text, want := range map[string][]string{
		"":                            nil,
		"send.preset = 'overnight'":   {"send ask>allow 1"},
		"rules.send = 'deny'":         {"send ask>deny 2", "send allow>deny 1"},
		"hosts.deny = 'blog.example'": {"send ask>allow 2", "denied-host allow>deny 1"},
	} {
		var got []string
		for _, s := range compare(t, u.log.Events, text).Shifts {
			got = append(got, fmt.Sprintf("%s %s>%s %d", s.Rule, s.From, s.To, s.Calls))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q:\n%s", text, diff)
		}
	}
}

func chainOf(u *user, seq uint64) (seqs []uint64) {
	links, err := Explain(logOf(u.log.Events[:seq]), u.log.Events[seq])
	u.must(err)
	for _, link := range links {
		seqs = append(seqs, link.Seq)
	}
	return seqs
}

func TestExplain(t *testing.T) {
	t.Parallel()
	u, fetch, firstPush, secondPush := story(t)
	if diff := cmp.Diff([]uint64{1, fetch, firstPush}, chainOf(u, secondPush)); diff != "" {
		t.Errorf("a push under a standing yes:\n%s", diff)
	}

	wrote := u.shell("echo x > ~/notes.txt", "done").Event.Seq
	began := uint64(len(u.log.Events))
	read := u.begin().shell("cat ~/notes.txt", "x").Event.Seq
	asked := u.shell("npm publish", "").Event.Seq
	if diff := cmp.Diff([]uint64{fetch, wrote, began, read}, chainOf(u, asked)); diff != "" {
		t.Errorf("taint carried by a file:\n%s", diff)
	}
}
