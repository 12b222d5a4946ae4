package natstest

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	roles "github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// The members that every [Team] has.
const (
	Admin   = "admin"
	Auditor = "auditor"
)

// A Team is three nodes run from deploy/nats-server.conf as it is shipped.
type Team struct {
	Nodes []*Node

	t   testing.TB
	dir string
}

// StartTeam enrols an admin, an auditor and the named machines, starts the nodes
// and has the admin make the stream.
func StartTeam(t testing.TB, machines ...string) *Team {
	t.Helper()
	team := &Team{t: t, dir: t.TempDir()}
	root, err := fwtest.ModuleRoot()
	must(t, err)
	config, err := os.ReadFile(filepath.Join(root, "deploy", "nats-server.conf"))
	must(t, err)
	members := []string{team.enrol(roles.Auditor, Auditor)}
	for _, name := range machines {
		members = append(members, team.enrol(roles.Machine, name))
	}
	team.write("nats-server.conf", string(config))
	team.write("admin.conf", team.enrol(roles.Admin, Admin))
	team.write("members.conf", strings.Join(members, ""))
	WriteCertificates(t, filepath.Join(team.dir, "tls"))

	routes := freeURLs(t, 3)
	for i, route := range routes {
		node := newNode(t, "n"+strconv.Itoa(i+1), team.dir)
		node.args = []string{"-c", "nats-server.conf"}
		node.env = []string{
			"NODE_NAME=" + node.Name, "NODE_STORE=" + node.Store(),
			"CLIENT_LISTEN=127.0.0.1:" + node.port(), "ROUTE_LISTEN=" + strings.TrimPrefix(route, "nats://"),
			"ROUTE_1=" + routes[0], "ROUTE_2=" + routes[1], "ROUTE_3=" + routes[2],
		}
		node.Start()
		team.Nodes = append(team.Nodes, node)
	}
	admin := team.Dial(Admin)
	defer admin.Close()
	Eventually(t, "the stream is made", func() error {
		// A request made before the nodes have elected a leader is never answered.
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		return admin.CreateStream(ctx, len(routes))
	})
	return team
}

func (team *Team) enrol(role roles.Role, name string) string {
	pair, err := nkeys.CreateUser()
	must(team.t, err)
	seed, err := pair.Seed()
	must(team.t, err)
	public, err := pair.PublicKey()
	must(team.t, err)
	team.write(name+".nk", string(seed))
	config, err := fleet.MemberConfig(role, name, public)
	must(team.t, err)
	return config
}

func (team *Team) write(name, text string) {
	must(team.t, os.WriteFile(filepath.Join(team.dir, name), []byte(text), 0o600))
}

// Access is how a member reaches the cluster.
func (team *Team) Access(member string) remote.Access {
	return remote.Access{RemoteAdd: events.RemoteAdd{
		Name: "team", URLs: URLs(team.Nodes),
		NKey: filepath.Join(team.dir, member+".nk"), TLSCA: filepath.Join(team.dir, "tls", "ca.pem"),
	}}
}

// Dial connects a member until the test ends.
func (team *Team) Dial(member string) *remote.Conn {
	team.t.Helper()
	return Dial(team.t, team.Access(member))
}

// Dial connects until the test ends.
func Dial(t testing.TB, access remote.Access) (conn *remote.Conn) {
	t.Helper()
	Eventually(t, "a server takes the connection", func() (err error) {
		conn, err = remote.Dial(t.Context(), access)
		return err
	})
	t.Cleanup(conn.Close)
	return conn
}

// Client connects a member with NATS's own client, until the test ends.
func (team *Team) Client(member string) *nats.Conn {
	team.t.Helper()
	access := team.Access(member)
	key, err := nats.NkeyOptionFromSeed(access.NKey)
	must(team.t, err)
	nc, err := nats.Connect(strings.Join(access.URLs, ","), key, nats.RootCAs(access.TLSCA))
	must(team.t, err)
	team.t.Cleanup(nc.Close)
	return nc
}

// Info waits until the stream has a leader, and returns what that says of it.
func (team *Team) Info(options ...jetstream.StreamInfoOpt) (info *jetstream.StreamInfo) {
	team.t.Helper()
	nc := team.Client(Admin)
	defer nc.Close()
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(time.Second))
	must(team.t, err)
	Eventually(team.t, "the stream has a leader", func() error {
		stream, err := js.Stream(context.Background(), remote.Stream)
		if err == nil {
			info, err = stream.Info(context.Background(), options...)
		}
		if err == nil && info.Cluster.Leader == "" {
			err = errors.New("it has none")
		}
		return err
	})
	return info
}

// Leader returns the node that leads the stream.
func (team *Team) Leader() *Node {
	team.t.Helper()
	name := team.Info().Cluster.Leader
	return team.Nodes[slices.IndexFunc(team.Nodes, func(node *Node) bool { return node.Name == name })]
}

// WriteCertificates makes dir, with node.pem and node-key.pem for 127.0.0.1 and
// the ca.pem that vouches for them.
func WriteCertificates(t testing.TB, dir string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	template.Subject.CommonName = "node"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	must(t, os.MkdirAll(dir, 0o700))
	for name, block := range map[string]*pem.Block{
		"ca.pem":       {Type: "CERTIFICATE", Bytes: certificate},
		"node.pem":     {Type: "CERTIFICATE", Bytes: certificate},
		"node-key.pem": {Type: "PRIVATE KEY", Bytes: key},
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
}
