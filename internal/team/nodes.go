package team

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/offsite/remote"
)

// A Node is one nats-server of the team's cluster.
type Node struct {
	Host string
	// Port takes clients. The other nodes come to the port [RouteOffset] above it.
	Port int
}

// RouteOffset makes NATS's usual 6222 of its usual 4222.
const RouteOffset = 2000

// ParseNodes reads one or three addresses, with commas between and the port optional.
func ParseNodes(list string) ([]Node, error) {
	urls, err := remote.ParseURLs(list)
	if err != nil {
		return nil, err
	}
	switch given := len(strings.Fields(strings.ReplaceAll(list, ",", " "))); {
	case given > len(urls):
		return nil, errors.New("a node is named twice; on one host, give each its own port")
	case given != 1 && given != 3:
		return nil, fmt.Errorf("a team runs on one node or on three, and %d were given", given)
	}
	nodes := make([]Node, len(urls))
	for i, address := range urls {
		u, _ := url.Parse(address) // ParseURLs wrote it, with a port
		nodes[i].Host = u.Hostname()
		if nodes[i].Port, _ = strconv.Atoi(u.Port()); nodes[i].Port+RouteOffset > 65535 {
			return nil, fmt.Errorf("the nodes reach each other %d ports above %d, and there is no such port; choose a lower one", RouteOffset, nodes[i].Port)
		}
	}
	for _, node := range nodes {
		if slices.Contains(nodes, Node{node.Host, node.Port + RouteOffset}) {
			return nil, fmt.Errorf("%s would serve both clients and the other nodes; choose another port", node.address(RouteOffset))
		}
	}
	return nodes, nil
}

func (n Node) address(offset int) string {
	return net.JoinHostPort(n.Host, strconv.Itoa(n.Port+offset))
}

// listen is every interface, unless the node is only for trying things out on one machine.
func (n Node) listen(offset int) string {
	if n.Host != "localhost" && !net.ParseIP(n.Host).IsLoopback() {
		n.Host = "0.0.0.0"
	}
	return n.address(offset)
}

const nodeConfig = `# One node of a fwlog team's cluster. Run it from this folder:
#   nats-server -c nats-server.conf
# Inviting and retiring members needs no change here.

server_name: %s
listen: %q
max_payload: 8MB

tls {
  cert_file: "node.pem"
  key_file: "node-key.pem"
}

jetstream {
  store_dir: "data"
  # Without this a node acknowledges what it has not yet written to disk.
  sync_interval: always
}
%s
%s`

const clusterConfig = `
cluster {
  name: fwlog
  listen: %q
  routes: [%s]
  # A route may do anything. This authority signed the nodes, and its key is gone.
  tls {
    cert_file: "node.pem"
    key_file: "node-key.pem"
    ca_file: "ca.pem"
  }
}
`

// NodeName names the folder and the server of the ith node.
func NodeName(i int) string { return "n" + strconv.Itoa(i+1) }

// configOf returns the ith node's nats-server.conf, which ends in accounts.
func configOf(nodes []Node, i int, accounts string) []byte {
	var cluster string
	if len(nodes) > 1 {
		routes := make([]string, len(nodes))
		for j, node := range nodes {
			routes[j] = strconv.Quote("nats://" + node.address(RouteOffset))
		}
		cluster = fmt.Sprintf(clusterConfig, nodes[i].listen(RouteOffset), strings.Join(routes, ", "))
	}
	return fmt.Appendf(nil, nodeConfig, NodeName(i), nodes[i].listen(0), cluster, accounts)
}

const certificateYears = 10

// A certificate comes with its key.
type certificate struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

func newAuthority() (certificate, error) {
	return issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "fwlog team"}, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
}

// certify has c sign a node's certificate, which that also shows to the other nodes as a client.
func (c *certificate) certify(node Node) (certificate, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: node.Host}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if ip := net.ParseIP(node.Host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{node.Host}
	}
	return issue(template, c)
}

// issue makes a key and its certificate, which signs itself if there is no authority.
func issue(template *x509.Certificate, authority *certificate) (made certificate, err error) {
	if made.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return certificate{}, err
	}
	template.NotBefore, template.NotAfter = time.Now().AddDate(0, 0, -1), time.Now().AddDate(certificateYears, 0, 0)
	if authority == nil {
		authority = &certificate{template, made.key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, authority.Certificate, made.key.Public(), authority.key)
	if err == nil {
		made.Certificate, err = x509.ParseCertificate(der)
	}
	return made, err
}

func (c *certificate) pem() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})
}

func (c *certificate) keyPEM() ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(c.key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}
