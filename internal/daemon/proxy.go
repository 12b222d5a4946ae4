package daemon

import (
	"context"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/run/proxy"
	"github.com/fwlog/fwlog/projections"
)

// handleProxies serves the proxies of running sandboxes.
func (d *daemon) handleProxies() {
	handle(d, proxy.RuleMethod, d.ruleOnConnection)
	handle(d, proxy.TrafficMethod, d.recordTraffic)
	handle(d, proxy.SetUpMethod, func(_ context.Context, _ request, run string) (setUp proxy.SetUp, err error) {
		d.log.Read(func(state *projections.State) { setUp.Registries = policy.RegistryHosts(state.Registries) })
		setUp.Limited, err = d.judge.LimitedHosts(run, d.Now())
		return setUp, err
	})
	handle(d, proxy.StoppedMethod, func(_ context.Context, _ request, run string) (stopped bool, _ error) {
		d.log.Read(func(state *projections.State) { _, stopped = state.Stopped(state.Session(run)) })
		return stopped, nil
	})
}

func (d *daemon) ruleOnConnection(_ context.Context, _ request, act proxy.Act) (proxy.Answer, error) {
	// A result that never arrived taints the run, and so lowers its budgets.
	if err := d.recordUnread(); err != nil {
		return proxy.Answer{}, err
	}
	in := act.Input()
	in.Time, in.Home = d.Now(), d.userHome
	ruling, err := d.judge.Rule(in)
	if err != nil {
		return proxy.Answer{}, err
	}
	answer := proxy.Answer{Refusal: ruling.Answer.Reason}
	d.log.Read(func(state *projections.State) { answer.Metered = policy.Metered(state, act.Run, act.Connection.Host) })
	return answer, nil
}

func (d *daemon) recordTraffic(_ context.Context, _ request, report proxy.Report) (client.None, error) {
	for i := range report.Hosts {
		report.Hosts[i].Host = redact.Text(d.vault.keeper.Scanner.Mask(report.Run, report.Hosts[i].Host))
	}
	return client.None{}, d.commit(func(page *book.Page) error {
		for i := range report.Hosts {
			report.Hosts[i].Metered = policy.Metered(page.State, report.Run, report.Hosts[i].Host)
		}
		leaf := events.Leaf{Time: d.Now(), Session: report.Run, Agent: events.SandboxAgent}
		_, err := page.Add(leaf, &events.SandboxTraffic{Hosts: report.Hosts})
		return err
	})
}
