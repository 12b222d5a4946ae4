package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/fwlog/fwlog/events"
)

// Access is all that it takes to connect to a remote.
type Access struct {
	events.RemoteAdd
	Login Login
	// These stand in for files that are not on disk.
	CredsText, CAText string
}

// A Login is a password or a token. It never goes into an event.
type Login struct {
	User     string `json:"user,omitzero"`
	Password string `json:"password,omitzero"`
	Token    string `json:"token,omitzero"`
}

// LoginFromEnv reads the variables that NATS's own command line reads.
func LoginFromEnv() Login {
	return Login{os.Getenv("NATS_USER"), os.Getenv("NATS_PASSWORD"), os.Getenv("NATS_TOKEN")}
}

// ParseURLs reads a list of servers as NATS tools take it: separated by commas,
// with the scheme and port optional. Its errors never repeat a secret.
func ParseURLs(list string) ([]string, error) {
	if strings.Contains(list, "@") {
		return nil, errors.New("a password or token in a URL would show in the process list and the shell's history: " +
			"pass it in NATS_USER and NATS_PASSWORD, or in NATS_TOKEN")
	}
	if strings.ContainsAny(list, "?#") {
		return nil, errors.New("a server's URL takes no query: write it as nats://HOST:PORT")
	}
	var urls []string
	for server := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		canonical, err := parseURL(server)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(urls, canonical) {
			urls = append(urls, canonical)
		}
	}
	if len(urls) == 0 {
		return nil, errors.New("no server given: write it as nats://HOST:PORT")
	}
	return urls, nil
}

var defaultPorts = map[string]string{"nats": "4222", "tls": "4222", "ws": "80", "wss": "443"}

func parseURL(server string) (string, error) {
	if !strings.Contains(server, "://") {
		server = "nats://" + server
	}
	u, err := url.Parse(server)
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
		return "", errors.New("cannot read the server's URL: write it as nats://HOST:PORT")
	}
	if defaultPorts[u.Scheme] == "" {
		return "", fmt.Errorf("NATS does not speak %s: use nats://, tls://, ws:// or wss://", u.Scheme)
	}
	port := cmp.Or(u.Port(), defaultPorts[u.Scheme])
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", fmt.Errorf("the port of %s is not between 1 and 65535", u.Hostname())
	}
	return (&url.URL{Scheme: u.Scheme, Host: net.JoinHostPort(strings.ToLower(u.Hostname()), port)}).String(), nil
}

// options reads the key files afresh, so that one replaced on disk is used from
// the next connection on.
func (a Access) options() ([]nats.Option, error) {
	var options []nats.Option
	if a.Creds != "" {
		creds, _, err := readKeyFile(a.Creds)
		if err != nil {
			return nil, err
		}
		options = append(options, nats.UserCredentialBytes(creds))
	}
	if a.CredsText != "" {
		options = append(options, nats.UserCredentialBytes([]byte(a.CredsText)))
	}
	if a.NKey != "" {
		_, pair, err := readKeyFile(a.NKey)
		if err != nil {
			return nil, err
		}
		public, err := pair.PublicKey()
		if err != nil {
			return nil, err
		}
		options = append(options, nats.Nkey(public, pair.Sign))
	}
	if a.TLSCA != "" {
		options = append(options, nats.RootCAs(a.TLSCA))
	}
	if a.CAText != "" {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(a.CAText)) // with none in it, no server is trusted
		options = append(options, nats.Secure(&tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}))
	}
	if a.TLSCert != "" {
		options = append(options, nats.ClientCert(a.TLSCert, a.TLSKey))
	}
	if a.Login.User != "" {
		options = append(options, nats.UserInfo(a.Login.User, a.Login.Password))
	}
	if a.Login.Token != "" {
		options = append(options, nats.Token(a.Login.Token))
	}
	return options, nil
}

// readKeyFile reads an nkey or creds file, and finds the user's seed in it.
func readKeyFile(path string) ([]byte, nkeys.KeyPair, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, nil, err
	}
	contents := []byte(strings.TrimSpace(text) + "\n")
	pair, err := nkeys.ParseDecoratedUserNKey(contents)
	if err != nil {
		return nil, nil, fmt.Errorf("%s holds no NATS user seed, which begins with SU", path)
	}
	return contents, pair, nil
}
