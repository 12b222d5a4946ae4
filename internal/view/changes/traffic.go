package changes

import "github.com/fwlog/fwlog/events"

// A Wire is what sandboxes' proxies have counted to and from a host.
type Wire struct {
	Requests int   `json:"requests"`
	Sent     int64 `json:"sent"`
	Received int64 `json:"received"`
}

type runAndHost struct{ run, host string }

// addTraffic takes a run's totals in place of its earlier ones.
func (g *gathering) addTraffic(run string, traffic *events.SandboxTraffic) {
	for _, now := range traffic.Hosts {
		key, wire := runAndHost{run, now.Host}, &g.host(now.Host).Wire
		before := g.totals[key]
		wire.Requests += now.Requests - before.Requests
		wire.Sent += now.Sent - before.Sent
		wire.Received += now.Received - before.Received
		g.totals[key] = now
	}
}

func (g *gathering) host(name string) *Host {
	if g.hosts[name] == nil {
		g.hosts[name] = &Host{Name: name}
	}
	return g.hosts[name]
}
