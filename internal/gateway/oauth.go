package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/vault"
)

// The fields of the secret that holds a login.
const (
	fieldAccess  = "access_token"
	fieldRefresh = "refresh_token"
	fieldClient  = "client_id"
	fieldSecret  = "client_secret"
	fieldAddress = "token_url"
)

var notInNames = lazyregexp.New(`[^\w.-]|\W$`)

// loginName names the secret that holds a server's login.
func loginName(server string) string { return "mcp/" + notInNames.ReplaceAllString(server, "_") }

// A Login is a person's OAuth sign-in to a [Remote].
type Login struct {
	// Server is the name that the gateway has for it.
	Server string
	Remote Remote
	// Client is set for a server that does not let clients register themselves.
	Client *oauthex.ClientCredentials
	// Port is the one that the browser comes back to, on this machine. Zero is any.
	Port int
	// Visit has the person open an address in their browser.
	Visit func(address string)
}

// Binding returns the binding under which the gateway may use the login.
func (l Login) Binding() (events.Binding, error) {
	binding, err := secrets.HostBinding(l.Remote.origin())
	binding.Name = loginName(l.Server)
	return binding, err
}

// Run signs in, and returns what the vault is to keep.
func (l Login) Run(ctx context.Context) (put secrets.Put, err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", l.Port))
	if err != nil {
		return put, err
	}
	defer listener.Close()
	redirect := "http://" + listener.Addr().String() + "/callback"
	config := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, PreregisteredClient: l.Client, RequestRefreshToken: true,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "fwlog", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			return l.awaitCode(ctx, listener, args.URL)
		},
		NewTokenSource: func(_ context.Context, config *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			put = loginValues(loginName(l.Server), config, token)
			return oauth2.StaticTokenSource(token), nil
		},
	}
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return put, err
	}
	// The server's refusal says where its authorization server is.
	probe := message{Version: "2.0", ID: encode(1), Method: "ping"}
	s := &httpSession{Remote: l.Remote, client: &http.Client{CheckRedirect: sameOrigin, Timeout: briefly}}
	response, err := s.attempt(ctx, http.MethodPost, s.headerFor(probe), probe.bytes(), "")
	if err != nil {
		return put, fmt.Errorf("cannot reach %s: %w", l.Remote.origin(), err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized {
		return put, fmt.Errorf("%s asks for no login (it replied %s); check the address, or wrap it as it is", l.Remote.origin(), response.Status)
	}
	return put, handler.Authorize(ctx, response.Request, response)
}

// awaitCode has the person visit address, and returns what their browser brings back.
func (l Login) awaitCode(ctx context.Context, listener net.Listener, address string) (*auth.AuthorizationResult, error) {
	sent, err := ParseURL(address)
	if err != nil {
		return nil, err
	}
	returned := make(chan *http.Request, 1)
	server := &http.Server{ReadHeaderTimeout: briefly, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("state") != sent.Query().Get("state") {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintln(w, "fwlog has the answer. You can close this page.")
		select {
		case returned <- r:
		default:
		}
	})}
	go server.Serve(listener) //nolint:errcheck // It ends with Shutdown.
	defer func() {
		ctx, cancel := context.WithTimeout(ctx, exitTime)
		defer cancel()
		_ = server.Shutdown(ctx) // only so that the page arrives whole
	}()
	l.Visit(address)
	select {
	case r := <-returned:
		if refused := r.FormValue("error"); refused != "" {
			return nil, fmt.Errorf("the login was refused: %s", cmp.Or(r.FormValue("error_description"), refused))
		}
		return &auth.AuthorizationResult{Code: r.FormValue("code"), State: r.FormValue("state"), Iss: r.FormValue("iss")}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// loginValues returns a login as the vault keeps it.
func loginValues(name string, config *oauth2.Config, token *oauth2.Token) secrets.Put {
	put := secrets.Put{Replace: true, Values: map[vault.Ref][]byte{}, Settings: []vault.Ref{{Name: name, Field: fieldClient}, {Name: name, Field: fieldAddress}}}
	for field, value := range map[string]string{
		fieldAccess: token.AccessToken, fieldRefresh: token.RefreshToken,
		fieldClient: config.ClientID, fieldSecret: config.ClientSecret, fieldAddress: config.Endpoint.TokenURL,
	} {
		if value != "" {
			put.Values[vault.Ref{Name: name, Field: field}] = []byte(value)
		}
	}
	return put
}

// StoredLogin returns the fields that the vault holds of a server's login.
func StoredLogin(store vault.Store, server string) (refs []vault.Ref, err error) {
	items, err := store.List()
	if errors.Is(err, vault.ErrNoVault) {
		return nil, nil
	}
	for _, item := range items {
		if item.Ref.Name == loginName(server) {
			refs = append(refs, item.Ref)
		}
	}
	return refs, err
}

// A tokenSource gives a gateway the token of a stored login. A nil one has none.
type tokenSource struct {
	secrets *Secrets
	server  string
	remote  Remote

	mu      sync.Mutex
	current oauth2.Token
	config  oauth2.Config
}

// findLogin returns nil if nobody has signed in to the server.
func findLogin(ctx context.Context, g *Gateway, remote Remote) (*tokenSource, error) {
	t := &tokenSource{secrets: &g.Secrets, server: g.Origin.Server, remote: remote}
	if err := t.load(ctx); err != nil || t.current.AccessToken == "" {
		return nil, err
	}
	return t, nil
}

func (t *tokenSource) load(ctx context.Context) error {
	refs, err := StoredLogin(secrets.Store(t.secrets.Vault.Home), t.server)
	if err != nil {
		return err
	}
	values, err := t.secrets.values(ctx, t.remote, refs)
	if err != nil {
		return err
	}
	field := func(name string) string { return string(values[vault.Ref{Name: loginName(t.server), Field: name}]) }
	t.current = oauth2.Token{AccessToken: field(fieldAccess), RefreshToken: field(fieldRefresh)}
	t.config = oauth2.Config{ClientID: field(fieldClient), ClientSecret: field(fieldSecret), Endpoint: oauth2.Endpoint{TokenURL: field(fieldAddress)}}
	return nil
}

func (t *tokenSource) token() string {
	if t == nil {
		return ""
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.current.AccessToken
}

// renew returns a token in place of one that the server has refused.
func (t *tokenSource) renew(ctx context.Context, refused string) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current.AccessToken != refused {
		return t.current.AccessToken, nil
	}
	// A refresh token may work only once. So gateways take turns, and a request
	// that is cancelled does not stop the new one from being stored.
	lock, err := os.OpenFile(t.secrets.Vault.Home.Path("login.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{CheckRedirect: sameOrigin, Timeout: briefly})
	if err := t.load(ctx); err != nil || t.current.AccessToken != refused {
		return t.current.AccessToken, err
	}
	token, err := t.config.TokenSource(ctx, &oauth2.Token{RefreshToken: t.current.RefreshToken}).Token()
	if err != nil {
		// The rest of the error is the server's own text.
		cause, _, _ := strings.Cut(withoutURL(err).Error(), "\n")
		return "", fmt.Errorf("%s; the person should run 'fwlog mcp login' again", cause)
	}
	t.current = *token
	put := loginValues(loginName(t.server), &t.config, token)
	t.secrets.hide(secrets.Reply{Values: put.Values, Settings: put.Settings}.Secrets())
	return token.AccessToken, t.secrets.Vault.Put(ctx, put)
}
