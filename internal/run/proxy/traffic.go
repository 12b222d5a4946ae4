package proxy

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwlog/fwlog/events"
)

// A meter counts a run's traffic with one host. The judge and the log are given
// totals since the run began, so telling them twice counts nothing twice.
type meter struct {
	host string
	// turn is held from asking until counting, so that connections side by side
	// cannot each spend the last of a budget.
	turn                     sync.Mutex
	metered                  atomic.Bool
	requests, sent, received atomic.Int64
	// reported is what the log holds. Whoever reports changes it, under the proxy's mu.
	reported events.HostTraffic
}

func (m *meter) totals() events.HostTraffic {
	return events.HostTraffic{Host: m.host, Requests: int(m.requests.Load()), Sent: m.sent.Load(), Received: m.received.Load()}
}

func (p *Proxy) meter(to target) *meter {
	host := to.host()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.meters[host] == nil {
		p.meters[host] = &meter{host: host, reported: events.HostTraffic{Host: host}}
	}
	return p.meters[host]
}

// spend has an act judged that adds requests and bytes to a host's totals, and
// counts those if it may go ahead.
func (p *Proxy) spend(m *meter, act Act, requests, bytes int64) error {
	m.turn.Lock()
	defer m.turn.Unlock()
	act.Connection.Count, act.Connection.Bytes = int(m.requests.Load()+requests), m.sent.Load()+bytes
	answer, err := p.rule(act)
	if err == nil {
		m.metered.Store(answer.Metered)
		m.requests.Add(requests)
		m.sent.Add(bytes)
	}
	return err
}

// spendBytes is [Proxy.spend] for what is about to be sent on a connection that is open.
func (p *Proxy) spendBytes(m *meter, bytes int64) error {
	p.sending.Lock()
	defer p.sending.Unlock()
	more := Act{Connection: events.Effect{Host: m.host, Traits: []events.Trait{events.TraitConnected}}}
	for _, other := range p.unreported() {
		if other != m && other.metered.Load() {
			more.Elsewhere = append(more.Elsewhere, other.totals())
		}
	}
	return p.spend(m, more, 0, bytes)
}

// A meteredConn is a connection out of the sandbox.
type meteredConn struct {
	net.Conn
	proxy *Proxy
	meter *meter
}

// track makes conn one that is counted, and that [Proxy.cut] ends.
func (p *Proxy) track(conn net.Conn, to target) (*meteredConn, error) {
	c := &meteredConn{conn, p, p.meter(to)}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.ctx.Err(); err != nil {
		conn.Close()
		return nil, err
	}
	p.open[c] = true
	return c, nil
}

// Write sends nothing that would go over a budget.
func (c *meteredConn) Write(data []byte) (int, error) {
	if c.meter.metered.Load() {
		if err := c.proxy.spendBytes(c.meter, int64(len(data))); err != nil {
			return 0, err
		}
	} else {
		c.meter.sent.Add(int64(len(data)))
	}
	return c.Conn.Write(data)
}

func (c *meteredConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.meter.received.Add(int64(n))
	return n, err
}

// copyTo passes all that is received on to client. It gives io.Copy the bare
// sockets, between which Linux moves the bytes without copying them.
func (c *meteredConn) copyTo(client net.Conn) error {
	const step = 8 << 20 // so that the count keeps up with a long download
	c.proxy.copying.RLock()
	defer c.proxy.copying.RUnlock()
	for {
		n, err := io.CopyN(client, c.Conn, step)
		c.meter.received.Add(n)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (c *meteredConn) Close() error {
	c.proxy.mu.Lock()
	delete(c.proxy.open, c)
	c.proxy.mu.Unlock()
	return c.Conn.Close()
}

func (p *Proxy) openConns() []*meteredConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.open))
}

// cut ends every connection out of the sandbox.
func (p *Proxy) cut() {
	for _, conn := range p.openConns() {
		conn.Close()
	}
}

const (
	// watchEvery bounds how long a connection outlives a stop.
	watchEvery = 250 * time.Millisecond
	// Totals are recorded seldom, so that they do not crowd out the session's calls,
	// and sooner where a budget is being spent, so that the hook knows of that.
	reportEvery, reportSpendingEvery = 5 * time.Minute, 2 * time.Second
)

// watch cuts the connections of a run that is stopped, and records its totals.
func (p *Proxy) watch() {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	for reported := time.Now(); ; {
		select {
		case <-p.ctx.Done():
			return
		case <-ticker.C:
		}
		if len(p.openConns()) > 0 && p.stopped(p.ctx) {
			p.cut()
		}
		spending := slices.ContainsFunc(p.unreported(), (*meter).spending)
		if since := time.Since(reported); since > reportEvery || spending && since > reportSpendingEvery {
			_ = p.report(p.ctx) // the next report holds these totals too
			reported = time.Now()
		}
	}
}

// spending reports whether more has gone from a budget than a download's
// acknowledgements take.
func (m *meter) spending() bool {
	const acknowledgements = 4 << 10
	now := m.totals()
	return m.metered.Load() && (now.Requests > m.reported.Requests || now.Sent > m.reported.Sent+acknowledgements)
}

func (p *Proxy) unreported() []*meter {
	p.mu.Lock()
	defer p.mu.Unlock()
	meters := slices.SortedFunc(maps.Values(p.meters), func(a, b *meter) int { return strings.Compare(a.host, b.host) })
	return slices.DeleteFunc(meters, func(m *meter) bool { return m.totals() == m.reported })
}

// report records the totals that have changed.
func (p *Proxy) report(ctx context.Context) error {
	const hostsPerEvent = 100
	for meters := range slices.Chunk(p.unreported(), hostsPerEvent) {
		report := Report{Run: p.config.Run}
		for _, m := range meters {
			report.Hosts = append(report.Hosts, m.totals())
		}
		if _, err := TrafficMethod.Call(ctx, p.config.Home, report); err != nil {
			return err
		}
		p.mu.Lock()
		for i, m := range meters {
			m.reported = report.Hosts[i]
		}
		p.mu.Unlock()
	}
	return nil
}
