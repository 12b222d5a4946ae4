package proxy

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/vault"
)

// The daemon's methods. It keeps nothing of a run but the log, so it may be
// restarted between any two of them.
const (
	// RuleMethod judges an act, and returns once that is recorded.
	RuleMethod client.Method[Act, Answer] = "proxy.rule"
	// SetUpMethod says what a run's proxy must know before its program starts.
	SetUpMethod client.Method[string, SetUp] = "proxy.setup"
	// StoppedMethod says whether the person has stopped a run.
	StoppedMethod client.Method[string, bool] = "proxy.stopped"
	// TrafficMethod records a run's totals.
	TrafficMethod client.Method[Report, client.None] = "proxy.traffic"
)

// Tool is the name under which the log shows the proxy's acts.
const Tool = "network"

// A SetUp lists the hosts that a run's policies limit to methods and paths, and the registries.
type SetUp struct {
	Limited    []string `json:"limited,omitempty"`
	Registries []string `json:"registries,omitempty"`
}

// An Act is something that a program in a sandbox is about to do on the network.
type Act struct {
	Run string `json:"run"`
	// Connection is an [events.EffectConnect], and Secrets are the uses in a request.
	Connection events.Effect   `json:"connection"`
	Secrets    []events.Effect `json:"secrets,omitempty"`
	// Elsewhere are the totals of the other hosts that count against a budget, where
	// the log may be behind.
	Elsewhere []events.HostTraffic `json:"elsewhere,omitempty"`
}

// An Answer is the ruling on an [Act].
type Answer struct {
	// Refusal is empty if the act may go ahead.
	Refusal string `json:"refusal,omitzero"`
	// Metered is set if what is sent to the host counts against a budget.
	Metered bool `json:"metered,omitzero"`
}

// A Report brings the totals of the hosts whose traffic has changed.
type Report struct {
	Run   string               `json:"run"`
	Hosts []events.HostTraffic `json:"hosts"`
}

// Input puts the act to the judge.
func (a Act) Input() judge.Input {
	e := a.Connection
	// Acts that one answer should settle have the same identity, so that a host is
	// held once and recorded once, whatever is asked of it.
	words, identity := "connect to "+e.Host, []string{e.Host, e.Target, e.Note}
	switch {
	case e.Scope != "":
		method, path, _ := strings.Cut(e.Scope, " ")
		words = method + " " + e.Host + path
	case e.Target != "":
		words = fmt.Sprintf("dial the %s address %s for %s", e.Network, e.Target, e.Host)
	case e.Has(events.TraitConnected):
		words, identity = "send more to "+e.Host, append(identity, "more")
	}
	for _, use := range a.Secrets {
		words, identity = words+" with "+use.Target, append(identity, e.Scope, use.Target)
	}
	return judge.Input{
		Kind: judge.BeforeTool, Agent: events.SandboxAgent, Session: a.Run,
		Call:     effect.Call{Kind: effect.Fetch, Tool: Tool, URLs: []string{words}, Input: fmt.Appendf(nil, "%q", identity)},
		Observed: append([]events.Effect{e}, a.Secrets...), Elsewhere: a.Elsewhere,
	}
}

// A refusal is the error of an act that must not go ahead. It is the whole message.
type refusal string

func (r refusal) Error() string { return string(r) }

// rule asks the daemon about an act. Having no answer is a refusal too.
func (p *Proxy) rule(act Act) (Answer, error) {
	act.Run, act.Connection.Kind = p.config.Run, events.EffectConnect
	answer, err := RuleMethod.Call(p.ctx, p.config.Home, act)
	if err != nil {
		answer.Refusal = "fwlog could not judge this connection, and so refused it: " + err.Error()
	}
	p.noteOutcome(act.Connection.Host, answer.Refusal != "")
	if answer.Refusal != "" {
		return answer, refusal(answer.Refusal)
	}
	return answer, nil
}

func (p *Proxy) noteOutcome(host string, refused bool) {
	const most = 100 // the log has them all
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refused = slices.DeleteFunc(p.refused, func(earlier string) bool { return earlier == host })
	if refused && len(p.refused) < most && p.ctx.Err() == nil {
		p.refused = append(p.refused, host)
	}
}

// connection describes a connection to a target, as far as its name tells.
func connection(to target, traits ...events.Trait) events.Effect {
	return events.Effect{Host: to.host(), Network: effect.NetworkOf(to.name), Traits: traits}
}

// maxPath is the longest path that is judged. It is longer than servers take.
const maxPath = 16 << 10

// requestAct describes a request that would carry secrets.
func requestAct(r *http.Request, to target, secrets []vault.Ref) Act {
	act := Act{Connection: connection(to, events.TraitInspected)}
	// The query stays out of the log, and no limit looks at it.
	act.Connection.Scope = r.Method + " " + cmp.Or(r.URL.EscapedPath(), "/")
	if r.ContentLength != 0 {
		act.Connection.Traits = append(act.Connection.Traits, events.TraitUpload)
	}
	for _, ref := range secrets {
		use := events.Effect{Kind: events.EffectUseSecret, Target: ref.String(), Host: to.authority()}
		if to.scheme == "http" {
			use.Traits = []events.Trait{events.TraitPlain}
		}
		act.Secrets = append(act.Secrets, use)
	}
	return act
}

// mismatch records that a connection to one host was used to ask for another, and
// returns the refusal.
func (p *Proxy) mismatch(to target, how string) error {
	e := connection(to, events.TraitUnsafe)
	e.Note = fmt.Sprintf("%.300s", how)
	_, err := p.rule(Act{Connection: e})
	return cmp.Or[error](err, refusal("fwlog refused this connection: "+e.Note))
}

// stopped reports whether the run must lose its network. Not knowing is no pass.
func (p *Proxy) stopped(ctx context.Context) bool {
	stopped, err := StoppedMethod.Call(ctx, p.config.Home, p.config.Run)
	return stopped || err != nil
}
