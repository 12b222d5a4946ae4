package policy

import (
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
)

// inRun makes the world's session a sandbox's run that admits hosts.
func (w *world) inRun(hosts ...string) *world {
	start := &events.SandboxStart{Workspace: "/home/u/app"}
	for _, host := range hosts {
		start.Hosts = append(start.Hosts, events.SandboxHost{Host: host, Why: events.HostFlag})
	}
	w.session, w.facts.Attended = "run", false
	w.add(events.Leaf{Agent: events.SandboxAgent}, start)
	return w
}

func request(host, methodAndPath string) events.Effect {
	return events.Effect{Kind: events.EffectConnect, Host: host, Scope: methodAndPath, Count: 1, Traits: []events.Trait{events.TraitInspected}}
}

func TestHostLimits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `hosts.limit = ["get, Put  HTTPS://Git.example/team/*/wiki/", "GET *.cdn.example"]`).inRun("*")
	for _, fits := range []string{"GET /team/app/wiki", "HEAD /team/app/wiki/", "PUT /team/app/wiki/a%20page"} {
		w.want("allow", request("git.example", fits))
	}
	for _, beyond := range []string{
		"GET /", "GET /team/app", "GET /team/app/wikis", "POST /team/app/wiki", "get /team/app/wiki", "GET /Team/app/wiki",
		"GET /team/app/wiki/../../x", "GET /team/app/wiki/%2E%2E/x", "GET /team/app/wiki/%252e%252e/x", "GET /team/app/wiki/..;/x",
		"GET /team/app/wiki/..%5cx", "GET /team//wiki", "GET /team/a%2Fb/wiki", "GET /team/app/wiki/[redacted]", "GET /team/app/wiki/%zz",
	} {
		w.want("deny host-limit", request("git.example", beyond))
	}
	w.want("deny host-limit", request("www.git.example:8443", "DELETE /"))
	w.want("allow", request("a.cdn.example", "GET /a/../b"))
	w.want("allow", request("other.example", "DELETE /"))

	// A repository's limits narrow the person's, and open nothing.
	w.tighten(`hosts.limit = ["GET,DELETE git.example"]`)
	w.want("allow", request("git.example", "GET /team/app/wiki"))
	w.want("deny host-limit", request("git.example", "PUT /team/app/wiki"))
	w.want("deny host-limit", request("git.example", "DELETE /team/app/wiki"))
	newWorld(t, `hosts.limit = ["GET git.example"]`).inRun().want("hold sandbox-host", request("git.example", "GET /"))
}

func TestAMistakenHostLimitIsExplained(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"git.example": "want methods and then a host", "git.example GET": "the methods are", "GET *": "name a host",
		"GET git.example/{a": "not closed", "GET /team": "want one host",
	} {
		if _, err := Parse(`hosts.limit = ["` + text + `"]`); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzHostLimit(f *testing.F) {
	f.Add("GET,post https://git.example:8443/*/*/git-upload-pack/")
	f.Add("GET [::1]/a")
	f.Fuzz(func(t *testing.T, text string) {
		limit, err := parseHostLimit(text)
		if err != nil {
			return
		}
		if again, err := parseHostLimit(limit.String()); err != nil || again.String() != limit.String() {
			t.Errorf("%q is shown as %q, which reads as %q (%v)", text, limit, again, err)
		}
	})
}

func TestAnApprovalOpensOnlyTheHostsThatWereShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "rules.send = 'hold'").inRun().begin(events.InRun("s", "run"))
	w.facts.Command = `curl -d x https://shown.example "$OTHER"`
	effects := []events.Effect{post("shown.example", 1), post("other.example", 1)}
	w.want("hold send", effects...)
	w.approve()
	for _, approval := range w.state.Queue.Approvals {
		approval.Grants = nil // as with --once
	}
	w.want("allow send", effects...)
	w.session, w.facts = "run", events.Facts{PartOf: w.last.Seq}
	w.want("allow", request("shown.example", "POST /"))
	w.want("hold sandbox-host", request("other.example", "POST /"))
	w.now = w.now.AddDate(0, 0, 1)
	w.want("hold sandbox-host", request("shown.example", "POST /"))
}
