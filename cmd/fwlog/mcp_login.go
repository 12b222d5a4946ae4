package main

import (
	"context"
	"os"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/gateway"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/vault"
)

func (a *app) mcpLoginCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	var login gateway.Login
	var address, clientID, secretEnv string
	cmd := &cobra.Command{
		Use:     "login --name NAME --url URL",
		Short:   "Sign in to a server with OAuth, and keep its tokens in the vault",
		Example: "  fwlog mcp login --name tracker --url https://tracker.example/mcp",
		Args:    cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error { return checkServerName(login.Server) }),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if address == "" {
				return usagef("give --url, with the address that the client's settings have for %s", login.Server)
			}
			if login.Remote.URL, err = gateway.ParseURL(address); err != nil {
				return withCode(exitUsage, err)
			}
			if clientID != "" {
				login.Client = &oauthex.ClientCredentials{ClientID: clientID}
			}
			if secretEnv != "" {
				if clientID == "" || os.Getenv(secretEnv) == "" {
					return usagef("--client-secret-env needs --client-id, and the name of a variable that is set")
				}
				login.Client.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: os.Getenv(secretEnv)}
			}
			login.Visit = func(address string) {
				a.printf("open this address in a browser on this machine:\n  %s\n", term.Escape(address))
			}
			return v.login(cmd.Context(), login)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&login.Server, "name", "", "the server's `name`, as 'fwlog mcp wrap' is given it")
	flags.StringVar(&address, "url", "", "the server's `address`")
	flags.StringVar(&clientID, "client-id", "", "the `id` of a client that you have registered, where fwlog may not register itself")
	flags.StringVar(&secretEnv, "client-secret-env", "", "the `variable` that holds that client's secret")
	flags.IntVar(&login.Port, "port", 0, "the `port` in the redirect address, http://127.0.0.1:PORT/callback (default any)")
	v.passphraseFlag(cmd)
	return cmd
}

func (v *vaultAccess) login(ctx context.Context, login gateway.Login) error {
	if err := v.find(); err != nil {
		return err
	}
	if _, err := v.items(); err != nil { // before the person goes to the trouble
		return err
	}
	binding, err := login.Binding()
	if err != nil {
		return err
	}
	put, err := login.Run(ctx)
	if err != nil {
		return err
	}
	// An earlier login's fields and bindings may be for another address.
	var earlier []vault.Ref
	if earlier, err = gateway.StoredLogin(v.store, login.Server); err == nil && len(earlier) > 0 {
		_, err = secrets.RemoveMethod.Call(ctx, v.dir, earlier)
	}
	if err == nil {
		err = v.client().Put(ctx, put)
	}
	if err != nil {
		return err
	}
	return v.allow(ctx, []events.Binding{binding})
}
