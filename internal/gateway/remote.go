package gateway

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/vault"
)

// A Remote is a server that speaks Streamable HTTP.
type Remote struct {
	URL *url.URL
	// Header goes with each request. Its values may hold references to the vault.
	Header http.Header
}

// ParseURL reads a server's address. Its error does not repeat the address, which may hold a secret.
func ParseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("a server's address is a URL such as https://mcp.example/mcp")
	}
	return u, nil
}

func (r Remote) launch() []string { return []string{r.URL.String()} }

func (r Remote) origin() string { return r.URL.Scheme + "://" + r.URL.Host }

func (r Remote) use() (destination, error) {
	to, err := secrets.HostBinding(r.origin())
	return destination{Host: to.Host, Plain: to.Plain, Args: []string{"fwlog", "mcp", "wrap", "--url", r.origin()}}, err
}

func (r Remote) connect(ctx context.Context, g *Gateway) (connection, error) {
	refs := map[vault.Ref]bool{}
	for name := range r.Header {
		for _, ref := range vault.FindRefs(r.Header.Get(name)) {
			refs[ref] = true
		}
	}
	values, err := g.Secrets.values(ctx, r, vault.SortedRefs(refs))
	if err != nil {
		return nil, err
	}
	s := &httpSession{
		Remote: Remote{r.URL, http.Header{}}, g: g, client: &http.Client{CheckRedirect: sameOrigin},
		incoming: make(chan []byte), mirrors: map[string][]mirror{}, running: map[string]context.CancelFunc{},
	}
	for name := range r.Header {
		s.Header.Set(name, vault.Expand(r.Header.Get(name), func(ref vault.Ref) string { return string(values[ref]) }))
	}
	if r.Header.Get("Authorization") == "" {
		if s.login, err = findLogin(ctx, g, r); err != nil {
			return nil, err
		}
	}
	s.ctx, s.end = context.WithCancel(context.WithoutCancel(ctx))
	return s, nil
}

// sameOrigin keeps headers and arguments from following a redirect to another host.
func sameOrigin(next *http.Request, via []*http.Request) error {
	const most = 5
	if first := via[0]; next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || next.Method != first.Method || len(via) > most {
		return http.ErrUseLastResponse
	}
	return nil
}
