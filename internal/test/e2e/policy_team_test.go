package e2e

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/teamtest"
	"github.com/fwlog/fwlog/ledger"
)

func TestCheckingAPolicyWithinABoundary(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	check := func(code int, file, boundary string, flags ...string) fwtest.Result {
		t.Helper()
		paths := []string{u.Write(filepath.Join(u.Project, "new.toml"), file), "--within", u.Write(filepath.Join(u.Project, "boundary.toml"), boundary)}
		return u.Want(code, append(append([]string{"policy", "check"}, paths...), flags...)...)
	}
	fwtest.Contains(t, check(0, "\ufeff[hosts]\r\nallow = 'a.Wiki.example'\r\n", "hosts.allow = '*.wiki.example'").Stdout, "is within")
	fwtest.Contains(t, check(3, "paths.deny = ['/srv/a', '/srv/b']", "paths.deny = '/srv/[ab]'").Stdout, "cannot decide")
	fwtest.Contains(t, check(3, "", "mdoe = 1").Stderr, "the boundary", "line 1")
	check(0, "", "rules.sudo = 'ask'")
	fwtest.Contains(t, check(1, "", "rules.sudo = 'ask'", "--team").Stdout, "left to each member", "sudo true")
	fwtest.Contains(t, check(1, "", "review.rules = 'sudo'").Stdout, "hold for a reviewer")
	u.Want(2, "policy", "check", "--within", "boundary.toml")

	// The example is one that the person can try.
	r := check(1, "hosts.allow = '*.wiki.example'", "hosts.allow = 'wiki.example'", "--json")
	answer := decodeWithin(t, r.Stdout)
	for file, code := range map[string]int{"new.toml": 0, "boundary.toml": 1} {
		u.Want(code, "check", "--untrusted", "--policy", filepath.Join(u.Project, file), "--", answer[0].Example.Call)
	}
}

func decodeWithin(t *testing.T, text string) policy.Findings {
	t.Helper()
	var answer struct {
		Within   bool            `json:"within"`
		Findings policy.Findings `json:"findings"`
	}
	if err := json.Unmarshal([]byte(text), &answer); err != nil || answer.Within || len(answer.Findings) == 0 {
		t.Fatalf("got %s (%v)", text, err)
	}
	return answer.Findings
}

// underTeamsPolicy returns a user whose log holds a team's policy, and who has no cluster.
func underTeamsPolicy(t *testing.T, text string) *fwtest.User {
	u := fwtest.New(t)
	log, err := ledger.Open(t.Context(), u.Data, ledger.Options{NoSync: true})
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	add := func(leaf events.Leaf, detail events.Detail) {
		draft, err := events.NewDraft(leaf, detail)
		if err == nil {
			_, err = log.Append(t.Context(), draft)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	add(teamtest.Join())
	add(teamtest.Policy(1, text))
	return u
}

func TestNoCommandOffersAWayBelowTheTeamsFloor(t *testing.T) {
	t.Parallel()
	u := underTeamsPolicy(t, "review.rules = 'sudo'\nrules.destroy-infrastructure = 'ask'\n")
	s := u.Start()
	s.Shell("sudo true").Want(fwtest.Refused, "the team's rule", "the team's reviewers")
	s.Shell("terraform destroy").Want(fwtest.Asked, "the team's rule")
	decisions := u.Events(events.TypeDecision)
	held, asked := decisions[0], strconv.FormatUint(decisions[1].Seq, 10)

	id := events.HoldID(s.ID, held.Detail.(*events.Decision).Action)
	fwtest.Contains(t, u.Want(1, "queue", "approve", id).Stderr, "fwlog fleet queue")
	fwtest.Contains(t, u.Must("policy", "show"), "revision 1", "#   sudo: hold for a reviewer")
	for want, args := range map[string][]string{
		"put the team's policy in force": {"explain", asked},
		"team:     hold for a reviewer":  {"explain", "sudo"},
		"the team's reviewers":           {"report"},
	} {
		if out := u.Must(args...); !strings.Contains(out, want) || strings.Contains(out, "[rules]") || strings.Contains(out, "allow add") {
			t.Errorf("%v should say %q, and offer nothing:\n%s", args, want, out)
		}
	}
	fwtest.Contains(t, u.Must("explain", "edit-ci"), "to quiet")
	fwtest.Contains(t, u.Must("replay", "--check"), "2 verdicts recomputed, 0 differences")
}

func TestATeamsPolicyOfALaterReleaseBlocksCalls(t *testing.T) {
	t.Parallel()
	u := underTeamsPolicy(t, "later = true")
	u.Write(filepath.Join(u.Data, "policy.toml"), "mode = 'shadow'")
	call := u.Start().Shell("ls")
	if said := call.Reason + call.Stderr; call.Verdict == fwtest.Allowed || !strings.Contains(said, "cannot read the team's policy") {
		t.Errorf("got %s: %s", call.Verdict, said)
	}
	fwtest.Contains(t, u.Run("doctor").Stdout, "every call is blocked")
}
