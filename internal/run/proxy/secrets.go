package proxy

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/vault"
)

// A placeholder is what the program holds in place of a secret.
type placeholder struct {
	text, value string
	// ref is zero for an agent's key that came from the environment.
	ref vault.Ref
	// hosts are where the value takes its place.
	hosts []events.Binding
}

// newPlaceholderText cannot be guessed by another user who can reach the proxy's port.
// Its end is always the same, since Claude Code asks about each key that ends otherwise.
func newPlaceholderText() string { return "fwlog-" + rand.Text() + "-placeholder-not-a-secret" }

// withholdKeys makes placeholders for the agent's keys to its model.
func (p *Proxy) withholdKeys() {
	model := findModel(p.config.Args, p.config.Environ)
	p.variables = model.quiet
	for _, name := range model.keys {
		if key := getenv(p.config.Environ, name); key != "" {
			text := newPlaceholderText()
			p.placeholders = append(p.placeholders, placeholder{text: text, value: key, hosts: model.apis})
			p.variables = append(p.variables, name+"="+text)
			p.values[vault.Ref{Name: name}] = []byte(key)
		}
	}
}

// withholdSecrets fills in the run's variables: with a placeholder for each secret
// that is bound to a host, and with the value of one that is bound to the program alone.
func (p *Proxy) withholdSecrets(ctx context.Context) error {
	config := &p.config
	refs, err := config.Variables.Refs()
	if err != nil {
		return err
	}
	var given secrets.Reply
	if len(refs) > 0 {
		if given, err = config.Vault.Use(ctx, secrets.Use{Refs: refs, Process: config.Process, Args: config.Args, Run: config.Run}); err != nil {
			return err
		}
	}
	inside := maps.Clone(given.Values)
	maps.Copy(p.values, given.Secrets())
	for ref, value := range given.Secrets() {
		hosts := slices.DeleteFunc(slices.Clone(given.Hosts), func(b events.Binding) bool { return b.Name != ref.Name })
		if len(hosts) > 0 {
			text := newPlaceholderText()
			p.placeholders = append(p.placeholders, placeholder{text, string(value), ref, hosts})
			inside[ref] = []byte(text)
		}
	}
	p.variables, err = config.Variables.Environ(p.variables, inside)
	return err
}

func (p *Proxy) placeholdersFor(to target) (found []placeholder) {
	host, plain := to.authority(), to.scheme == "http"
	for _, ph := range p.placeholders {
		if slices.ContainsFunc(ph.hosts, func(b events.Binding) bool { return b.Host == host && b.Plain == plain }) {
			found = append(found, ph)
		}
	}
	return found
}

func (p *Proxy) getsVaultSecret(to target) bool {
	return slices.ContainsFunc(p.placeholdersFor(to), func(ph placeholder) bool { return ph.ref != vault.Ref{} })
}

// substitute puts values in place of placeholders, and returns the vault's references
// among them. It leaves paths and bodies alone, which a host may well publish.
func substitute(header http.Header, placeholders []placeholder) (used []vault.Ref) {
	for _, ph := range placeholders {
		var found bool
		for _, values := range header {
			for i, value := range values {
				values[i] = ph.replaceIn(value)
				found = found || values[i] != value
			}
		}
		if found && ph.ref != (vault.Ref{}) {
			used = append(used, ph.ref)
		}
	}
	slices.SortFunc(used, func(a, b vault.Ref) int { return strings.Compare(a.String(), b.String()) })
	return used
}

// replaceIn also looks inside a user and password, which is how git sends a token.
func (ph placeholder) replaceIn(value string) string {
	if scheme, encoded, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Basic") {
		if login, err := base64.StdEncoding.DecodeString(encoded); err == nil && bytes.Contains(login, []byte(ph.text)) {
			return scheme + " " + base64.StdEncoding.EncodeToString(bytes.ReplaceAll(login, []byte(ph.text), []byte(ph.value)))
		}
	}
	return strings.ReplaceAll(value, ph.text, ph.value)
}

// askForWholeText keeps a reply from coming packed or in pieces, in which a secret
// would not be recognised. The transport asks for gzip itself, and unpacks that.
func askForWholeText(header http.Header) {
	for _, name := range []string{"Accept-Encoding", "Range", "If-Range", "Te"} {
		header.Del(name)
	}
}

// checkMaskable refuses a reply in which a secret could not be found.
func checkMaskable(reply *http.Response) error {
	packed := func(encoding string) bool { return encoding != "" && !strings.EqualFold(encoding, "identity") }
	switch {
	case reply.Body == http.NoBody:
		return nil
	case slices.ContainsFunc(reply.Header.Values("Content-Encoding"), packed):
		return errors.New("its reply is packed in a way that cannot be searched for secrets")
	}
	reply.Header.Del("Content-Length") // a mask has another length than its secret
	return nil
}

// A maskedReply hides the run's secrets in all that a host answers.
type maskedReply struct {
	http.ResponseWriter
	body *vault.Masker
}

func (p *Proxy) maskReply(w http.ResponseWriter) maskedReply {
	return maskedReply{w, vault.NewMasker(flushingWriter{w}, p.values)}
}

func (m maskedReply) WriteHeader(status int) {
	m.maskHeader()
	m.ResponseWriter.WriteHeader(status)
	if status >= http.StatusOK {
		_ = http.NewResponseController(m.ResponseWriter).Flush() // a client that is gone fails the next write
	}
}

func (m maskedReply) Write(data []byte) (int, error) { return m.body.Write(data) }

// close writes what was held back, and masks the trailers.
func (m maskedReply) close() {
	_ = m.body.Close() // nobody else could be told
	m.maskHeader()
}

func (m maskedReply) maskHeader() {
	for _, values := range m.Header() {
		for i, value := range values {
			values[i] = string(m.body.Mask([]byte(value)))
		}
	}
}

// A flushingWriter keeps a streamed reply from waiting in a buffer.
type flushingWriter struct{ http.ResponseWriter }

func (w flushingWriter) Write(data []byte) (int, error) {
	n, err := w.ResponseWriter.Write(data)
	return n, errors.Join(err, http.NewResponseController(w.ResponseWriter).Flush())
}
