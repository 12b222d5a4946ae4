package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/gateway"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/vault"
)

// wrapFlags say which server a gateway stands in front of.
type wrapFlags struct {
	origin                         gateway.Origin
	url, urlEnv, bearerEnv         string
	headers, headerEnvs, fill      []string
	sandbox                        bool
	sandboxHosts, sandboxWritables []string
	timeout                        time.Duration
}

func (a *app) mcpWrapCommand() *cobra.Command {
	var w wrapFlags
	cmd := &cobra.Command{
		Use:   "wrap --name NAME (-- COMMAND [ARG]... | --url URL)",
		Short: "Stand between an MCP client and a server",
		Long: `Stand between an MCP client, which starts this command, and a server. Each call is judged and recorded before the
server gets it, its tools are pinned, and what it sends is screened. 'fwlog mcp install' writes this command for you.`,
		Example: `  fwlog mcp wrap --name memory -- npx -y @modelcontextprotocol/server-memory
  fwlog mcp wrap --name docs --url https://docs.example/mcp --header 'Authorization: Bearer vault://docs'`,
		Args: func(_ *cobra.Command, args []string) error {
			if w.urlEnv != "" {
				if w.url = os.Getenv(w.urlEnv); w.url == "" {
					return errors.New("the variable that --url-env names is not set; the client must pass it on")
				}
			}
			if (w.url == "") == (len(args) == 0) {
				return errors.New("give either the server's command, after --, or its --url")
			}
			if w.timeout <= 0 {
				return errors.New("--timeout must be a time such as 10m")
			}
			return checkServerName(w.origin.Server)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.wrap(cmd.Context(), &w, args) },
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&w.origin.Server, "name", "", "the server's `name` in the client's settings")
	flags.StringVar(&w.origin.Client, "client", "", "the `client`: claude, codex, gemini, cursor, claude-desktop or vscode")
	flags.StringVar(&w.origin.Key, "key", "", "the verifier `key` that the home's log must have")
	flags.StringVar(&w.url, "url", "", "the `address` of a server that speaks Streamable HTTP")
	flags.StringVar(&w.urlEnv, "url-env", "", "take the address from this `variable`, where it holds a secret")
	flags.StringArrayVar(&w.headers, "header", nil, "send a `header`, as 'Name: value'; the value may hold vault:// references")
	flags.StringArrayVar(&w.headerEnvs, "header-env", nil, "send a header whose value is in a `variable`, as Name=VARIABLE")
	flags.StringVar(&w.bearerEnv, "bearer-env", "", "send the bearer token that is in this `variable`")
	flags.StringArrayVar(&w.fill, "fill", nil, "fill this vault `reference` into the arguments of a tool")
	flags.BoolVar(&w.sandbox, "sandbox", false, "contain the server, as 'fwlog run --sandbox' does")
	flags.StringArrayVar(&w.sandboxHosts, "allow-host", nil, "let the contained server reach this `host`")
	flags.StringArrayVar(&w.sandboxWritables, "allow-write", nil, "let the contained server write in this `folder`")
	flags.DurationVar(&w.timeout, "timeout", 30*time.Minute, "how long the server may be silent while a request waits")
	cmd.MarkFlagsMutuallyExclusive("url", "url-env", "sandbox")
	return cmd
}

func checkServerName(name string) error {
	const longest = 100
	if name == "" || len(name) > longest || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("give --name, with the server's name in the client's settings (up to %d bytes)", longest)
	}
	return nil
}

func (a *app) wrap(ctx context.Context, w *wrapFlags, args []string) (err error) {
	if os.Getenv(wire.RunVariable) != "" {
		return fmt.Errorf("only hooks reach fwlog from a sandbox, so the MCP server %s was not started; %s", w.origin.Server, sandboxAdvice)
	}
	v := &vaultAccess{app: a}
	if err := v.find(); err != nil {
		return err
	}
	g := &gateway.Gateway{Origin: w.origin, Timeout: w.timeout, Notef: a.notef, Secrets: gateway.Secrets{Vault: v.client()}}
	g.Rule = func(ctx context.Context, req gateway.Request) (gateway.Reply, error) {
		return gateway.Method.CallLog(ctx, v.dir, w.origin.Key, req)
	}
	g.Origin.Env = wire.Forwarded(os.Environ())
	if g.Origin.Dir, err = os.Getwd(); err != nil {
		return err
	}
	if w.url != "" {
		g.Server, err = w.remote(a.notef)
	} else {
		g.Server, err = w.program(v.dir, args, a.stderr)
	}
	for _, typed := range w.fill {
		ref, refErr := vault.ParseRef(typed)
		g.Secrets.Fill, err = append(g.Secrets.Fill, ref), errors.Join(err, refErr)
	}
	if err != nil {
		return withCode(exitUsage, err)
	}
	return g.Run(ctx, a.stdin, a.stdout)
}

func (w *wrapFlags) program(dir home.Dir, args []string, stderr *os.File) (p gateway.Program, err error) {
	switch {
	case len(w.headers)+len(w.headerEnvs)+len(w.bearerEnv) > 0:
		return p, errors.New("headers go only to a server with a --url")
	case !w.sandbox && len(w.sandboxHosts)+len(w.sandboxWritables) > 0:
		return p, errors.New("--allow-host and --allow-write go with --sandbox")
	}
	self, err := os.Executable()
	p = gateway.Program{Args: args, Env: os.Environ(), Stderr: stderr, Run: []string{self, "run", "--home", string(dir)}}
	if w.sandbox {
		p.Sandbox = []string{"--sandbox"}
	}
	for _, host := range w.sandboxHosts {
		p.Sandbox = append(p.Sandbox, "--allow-host="+host)
	}
	for _, folder := range w.sandboxWritables {
		p.Sandbox = append(p.Sandbox, "--allow-write="+folder)
	}
	return p, err
}

// remote repeats no header's value in an error, as it may be a secret.
func (w *wrapFlags) remote(notef func(string, ...any)) (gateway.Remote, error) {
	address, err := gateway.ParseURL(w.url)
	errs, header := []error{err}, http.Header{}
	set := func(name, value string) {
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) || value == "" {
			errs = append(errs, errors.New("a header is given as --header 'Name: value' or --header-env Name=VARIABLE"))
		}
		header.Set(name, value)
	}
	for _, line := range w.headers {
		name, value, _ := strings.Cut(line, ":")
		set(name, value)
	}
	for _, assignment := range w.headerEnvs {
		// Such a header is optional in the clients' own settings.
		name, variable, _ := strings.Cut(assignment, "=")
		if value := os.Getenv(variable); variable != "" && strings.TrimSpace(value) == "" && httpguts.ValidHeaderFieldName(name) {
			notef("the header %s is left out, as its variable is empty or the client did not pass it on", name)
		} else {
			set(name, value)
		}
	}
	if token := os.Getenv(w.bearerEnv); token != "" {
		set("Authorization", "Bearer "+token)
	} else if w.bearerEnv != "" {
		errs = append(errs, errors.New("the variable that --bearer-env names is not set; the client must pass it on"))
	}
	return gateway.Remote{URL: address, Header: header}, errors.Join(errs...)
}

// sandboxAdvice is what to do about a gateway that cannot start in a sandbox.
const sandboxAdvice = "either unwrap with 'fwlog mcp uninstall', or start the client outside the sandbox and contain each server with 'fwlog mcp wrap --sandbox'"

// warnOfWrappedServers speaks before program is contained, since a client shows little of why a server failed.
func (a *app) warnOfWrappedServers(program string) {
	site, err := install.Here()
	if err != nil {
		return // the sandbox will say what is wrong with the folders
	}
	if client, names := site.WrappedFor(program); len(names) > 0 {
		a.notef("warning: only hooks reach fwlog from a sandbox, so these wrapped MCP servers of %s will not start: %s; %s",
			client.Title(), strings.Join(names, ", "), sandboxAdvice)
	}
}
