package proxy

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/policy"
)

// Hosts returns what a run admits from its start: the model's API if args start an
// agent, the host of the remote origin, and those that the person has allowed. The
// judge adds the policy's hosts and the registries.
func Hosts(args, environ []string, origin string, allowed []string) ([]events.SandboxHost, error) {
	var hosts []events.SandboxHost
	add := func(address, why string) {
		if host, ok := effect.Host(address); ok && !slices.Contains(hosts, events.SandboxHost{Host: host, Why: why}) {
			hosts = append(hosts, events.SandboxHost{Host: host, Why: why})
		}
	}
	model := findModel(args, environ)
	for _, api := range model.apis {
		add(api.Host, events.HostModel)
	}
	for _, login := range model.logins {
		add(login, events.HostLogin)
	}
	add(remoteAddress(origin), events.HostOrigin)
	for _, typed := range allowed {
		host, err := policy.SpellHost(strings.TrimSpace(typed))
		if err != nil {
			return nil, fmt.Errorf("--allow-host %q: %w", typed, err)
		}
		hosts = append(hosts, events.SandboxHost{Host: host, Why: events.HostFlag})
	}
	return hosts, nil
}

// Errands returns the hosts that the agent which args start, if any, contacts by itself.
func Errands(args, environ []string) []string { return findModel(args, environ).errands }

// remoteAddress returns the host and port of a git remote, or "" for a folder.
func remoteAddress(remote string) string {
	if !strings.Contains(remote, "://") {
		// git takes [user@]host:path for ssh, unless a slash comes before the colon.
		host, _, found := strings.Cut(remote, ":")
		if !found || strings.Contains(host, "/") {
			return ""
		}
		remote = "ssh://" + host
	}
	u, err := url.Parse(remote)
	switch {
	case err != nil:
		return ""
	case u.Port() == "" && strings.Contains(u.Scheme, "ssh"):
		return u.Host + ":22"
	case u.Port() == "" && u.Scheme == "git":
		return u.Host + ":9418"
	}
	return u.Host
}

// LocalPorts returns the ports of this machine that the run is meant to reach. A program
// in the sandbox has a loopback of its own, so each needs a [Proxy.Forward].
func (p *Proxy) LocalPorts() []uint16 { return slices.Sorted(maps.Keys(p.local)) }

const firstUnprivilegedPort = 1024

// findLocal notes which of the run's hosts, the registries and the secrets' hosts are on this machine.
func (p *Proxy) findLocal(registries []string) {
	hosts := slices.Clone(registries)
	for _, host := range p.config.Hosts {
		hosts = append(hosts, host.Host)
	}
	for _, ph := range p.placeholders {
		for _, binding := range ph.hosts {
			hosts = append(hosts, binding.Host)
		}
	}
	p.local = map[uint16]target{}
	for _, host := range hosts {
		// A sandbox cannot open a low port. Asking for one stops the run, so only the person does.
		named := slices.Contains(p.config.Hosts, events.SandboxHost{Host: host, Why: events.HostFlag})
		if to, err := parseTarget(host, 0); err == nil && effect.IsLoopback(host) && (named || to.port >= firstUnprivilegedPort) {
			p.local[to.port] = to
		}
	}
}
