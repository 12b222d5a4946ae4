// Package proxy is a sandbox's only way to the network, and a front end of the
// judge. It holds no rule: it says what a program is about to do, and does that or
// refuses as the daemon answers.
//
// Most connections are tunnels, of which it sees the host and counts the bytes. It
// reads the requests to a host only if that gets a secret, or if the policy limits
// it to some methods and paths.
package proxy

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/vault"
)

// A Config describes one run of a sandbox, whose start is in the log.
type Config struct {
	Home home.Dir
	Run  string
	// Args are the command, and Process the resolved path of its program.
	Args    []string
	Process string
	// Environ is the environment outside the sandbox, and Hosts are those of [Hosts].
	Environ []string
	Hosts   []events.SandboxHost

	Variables secrets.Variables
	Vault     secrets.Client

	// Network is the machine's own unless it is set.
	Network *Network
}

// A Network is what lies beyond the proxy.
type Network struct {
	Resolve func(ctx context.Context, name string) ([]netip.Addr, error)
	// Dial is given an address from Resolve, or the name of an upstream proxy.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// SystemRoots returns the authorities that the system trusts, whatever the
	// environment says.
	SystemRoots func() *x509.CertPool
}

// A Proxy serves one run.
type Proxy struct {
	config   Config
	network  *Network
	upstream upstreamFunc

	// variables are what the program gets in place of secrets, and of references.
	variables    []string
	placeholders []placeholder
	// values are all the secrets that the run was given.
	values map[vault.Ref][]byte
	// limited are the names, and after "*." the domains, that the policy limits.
	limited []string
	// local are the targets on this machine, by their ports.
	local map[uint16]target
	// authority and bundle are unset if no host is inspected.
	authority *authority
	bundle    []byte
	userRoots func() *x509.CertPool

	server    *http.Server
	inspected *handoff
	// ctx ends when the proxy is closed.
	ctx      context.Context
	cancel   context.CancelFunc
	watching sync.WaitGroup
	// copying is read-locked by each tunnel whose latest bytes are yet to be counted.
	copying sync.RWMutex
	// sending is to the budget that all hosts share what a meter's turn is to one host's.
	sending sync.Mutex

	mu         sync.Mutex
	meters     map[string]*meter
	transports map[target]*http.Transport
	open       map[*meteredConn]bool
	refused    []string
}

// patience is how long a peer may take over a step that needs no thought.
const patience = 30 * time.Second

// New returns the proxy of a run, with the secrets that its variables name.
func New(ctx context.Context, config Config) (*Proxy, error) {
	p := &Proxy{
		config: config, network: config.Network, inspected: newHandoff(), values: map[vault.Ref][]byte{},
		meters: map[string]*meter{}, transports: map[target]*http.Transport{}, open: map[*meteredConn]bool{},
	}
	if p.network == nil {
		p.network = machineNetwork()
	}
	var err error
	if p.upstream, err = readUpstream(config.Environ); err != nil {
		return nil, err
	}
	setUp, err := SetUpMethod.Call(ctx, config.Home, config.Run)
	if err != nil {
		return nil, err
	}
	p.limited = setUp.Limited
	p.withholdKeys()
	if err := p.withholdSecrets(ctx); err != nil {
		return nil, err
	}
	p.findLocal(setUp.Registries)
	if err := p.prepareInspection(); err != nil {
		return nil, fmt.Errorf("make the run's certificate authority: %w", err)
	}
	p.server = &http.Server{
		Handler: http.HandlerFunc(p.handle), ConnContext: withTunnel,
		ReadHeaderTimeout: patience, ErrorLog: silent,
	}
	// An interrupt is the program's to answer, which may take the network.
	p.ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go p.Serve(p.inspected)
	p.watching.Go(p.watch)
	return p, nil
}

// silent keeps net/http off the terminal, which belongs to the program.
var silent = log.New(io.Discard, "", 0)

// Serve answers the clients of listener until the proxy is closed.
func (p *Proxy) Serve(listener net.Listener) {
	_ = p.server.Serve(listener) // without its listener the sandbox has no network, as its program will say
}

// Forward takes each client of listener for one that has asked for a tunnel to one
// of [Proxy.LocalPorts]. It returns when the proxy is closed.
func (p *Proxy) Forward(listener net.Listener, port uint16) {
	defer context.AfterFunc(p.ctx, func() { listener.Close() })()
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go p.tunnel(&peekedConn{Conn: client}, p.local[port], func(error) {})
	}
}

// Close ends every connection, and records the run's totals.
func (p *Proxy) Close() error {
	p.cancel()
	p.watching.Wait()
	p.server.Close()
	p.inspected.Close()
	p.cut()
	p.copying.Lock()
	defer p.copying.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.ctx), patience)
	defer cancel()
	if err := p.report(ctx); err != nil {
		return fmt.Errorf("record the sandbox's traffic: %w", err)
	}
	return nil
}

// Refused returns the hosts to which a connection was refused, and none let through since.
func (p *Proxy) Refused() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.refused)
}

// Secrets returns the values to mask in the program's output.
func (p *Proxy) Secrets() map[vault.Ref][]byte { return p.values }

// CA returns the authorities for the program to trust, in PEM: the person's, and
// the run's own. It is nil if the person's will do.
func (p *Proxy) CA() []byte { return p.bundle }

// Environ returns the variables that send the program to the proxy at address, and
// to the file that holds [Proxy.CA], followed by those that stand for secrets.
func (p *Proxy) Environ(address, caFile string) []string {
	const local = "localhost,127.0.0.1,0.0.0.0,::1" // the sandbox's own servers, as they name themselves
	environ := []string{
		"NO_PROXY=" + local, "no_proxy=" + local, "GIT_SSH_COMMAND=" + sshCommand(p.config.Environ),
		// Node 22 warns of the first at each start. The option that would silence that
		// warning alone keeps Node 18 from starting.
		"NODE_USE_ENV_PROXY=1", "NODE_NO_WARNINGS=" + cmp.Or(getenv(p.config.Environ, "NODE_NO_WARNINGS"), "1"),
	}
	for _, name := range proxyVariables {
		environ = append(environ, name+"=http://"+address)
	}
	if p.bundle != nil {
		for _, name := range rootsVariables {
			environ = append(environ, name+"="+caFile)
		}
	}
	return append(environ, p.variables...)
}

var proxyVariables = []string{
	"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy",
	"npm_config_https_proxy", "npm_config_proxy", "YARN_HTTPS_PROXY", "YARN_HTTP_PROXY",
}

// handle answers one request of the program.
func (p *Proxy) handle(w http.ResponseWriter, r *http.Request) {
	if to, ok := tunnelOf(r.Context()); ok {
		p.relay(w, r, to, true)
		return
	}
	to, err := targetOf(r)
	switch {
	case err != nil:
		http.Error(w, "fwlog: "+err.Error(), http.StatusBadRequest)
	case r.Method == http.MethodConnect:
		p.connect(w, to)
	default:
		p.relay(w, r, to, false)
	}
}
