package install

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/vault"
)

// Wrap plans for the servers in f to be started through the gateway: those named,
// or else all. It returns them as they were, with any that has an obstacle. The
// gateway is the fwlog beside hook's program, and pins the same home and key.
func (f ServerFile) Wrap(hook Hook, names []string) (Plan, []Server, error) {
	return f.editServers(names, func(e serverEntry) {
		if e.isWrapped() {
			e.repin(hook)
		} else if e.obstacle() == "" {
			e.wrap(hook, f.Client)
		}
	})
}

// Unwrap is the reverse of [ServerFile.Wrap]. All that it needs is in the file.
func (f ServerFile) Unwrap(names []string) (Plan, []Server, error) {
	if !f.mentionsGateway() {
		return nil, nil, nil // so that a file which is none of ours need not parse
	}
	return f.editServers(names, func(e serverEntry) {
		if w, wrapped := e.wrapper(); wrapped {
			e.unwrap(w, f.Client)
		}
	})
}

func (f ServerFile) editServers(names []string, edit func(serverEntry)) (Plan, []Server, error) {
	c, err := loadConfig(f.Path)
	if err != nil {
		return nil, nil, err
	}
	entries, err := c.servers()
	if err != nil {
		return nil, nil, err
	}
	var servers []Server
	for _, e := range entries {
		if len(names) == 0 || slices.Contains(names, e.name()) {
			servers = append(servers, f.describe(e))
			edit(e)
		}
	}
	plan, err := c.plan()
	return plan, servers, err
}

// A serverEntry is one server's settings, under the names that any client has for them.
type serverEntry struct {
	file *config
	key  Key
	// mistyped is set when a member has the wrong type.
	mistyped bool

	Type     string   `json:"type"`
	Command  string   `json:"command"`
	Args     []string `json:"args"`
	Enabled  *bool    `json:"enabled"`
	Disabled bool     `json:"disabled"`

	URL       string            `json:"url"`
	Headers   map[string]string `json:"headers"`
	GeminiURL string            `json:"httpUrl"`

	CodexHeaders map[string]string `json:"http_headers"`
	// HeaderVariables and BearerVariable name variables of Codex's own environment.
	HeaderVariables map[string]string `json:"env_http_headers"`
	BearerVariable  string            `json:"bearer_token_env_var"`
}

func (e serverEntry) name() string { return e.key[len(e.key)-1] }

func (e serverEntry) address() string { return cmp.Or(e.GeminiURL, e.URL) }

func (e serverEntry) set(value any, names ...string) { e.file.set(e.key.child(names...), value) }

func (e serverEntry) remove(names ...string) {
	for _, name := range names {
		e.file.remove(e.key.child(name))
	}
}

func (e serverEntry) variable(name string) string {
	return valueAt[string](e.file, e.key.child("env", name))
}

// destination returns the server's own command line or address, wrapped or not.
func (e serverEntry) destination() (command []string, address string) {
	if w, ok := e.wrapper(); ok {
		return w.command, cmp.Or(w.url, e.variable(w.urlVariable))
	}
	if e.Command != "" {
		return append([]string{e.Command}, e.Args...), ""
	}
	return nil, e.address()
}

// ownAuthentication are the settings with which a client signs in to a server by itself.
var ownAuthentication = strings.Fields("oauth auth scopes oauth_resource authProviderType headersHelper http_headers_helper bearer_token")

var eventStream = lazyregexp.New(`/sse/?(\?|$)`)

// obstacle says why a server would not work behind the gateway, or "" if it would.
func (e serverEntry) obstacle() string {
	switch {
	case e.mistyped:
		return "its entry has a value of the wrong type"
	case e.Type == "sse", e.Type == "" && eventStream.MatchString(e.URL):
		return "it uses the old SSE transport, and the gateway speaks only stdio and Streamable HTTP"
	case !slices.Contains([]string{"", "stdio", "http", "streamable-http", "streamableHttp"}, e.Type):
		return "the gateway speaks only stdio and Streamable HTTP"
	case (e.Command == "") == (e.address() == ""):
		return "its entry should have either a command or an address"
	case strings.Contains(e.Command, " ") && !strings.ContainsAny(e.Command[:1], "/$"):
		return `its command holds arguments, which belong in "args"`
	}
	for _, name := range e.file.names(e.key) {
		if e.Command == "" && slices.Contains(ownAuthentication, name) {
			return fmt.Sprintf("the gateway cannot take over its %q setting", name)
		}
	}
	return ""
}

// Other users of a machine can see a process's arguments, so whatever may be a secret
// goes to the gateway in variables with these names.
const (
	urlVariable    = "FWLOG_MCP_URL"
	headerVariable = "FWLOG_MCP_HEADER_"
	// untypedVariable holds a "url" of Gemini's that has no type. That may mean SSE, so it
	// must not come back as "httpUrl".
	untypedVariable = "FWLOG_MCP_UNTYPED_URL"
)

// plainAddress matches one with no user, no query and no part that could be a token.
var plainAddress = lazyregexp.New(`^https?://[\w.:\[\]-]+(/[a-z_-]{1,16}\d?)*/?$`)

func (e serverEntry) wrap(hook Hook, client Client) {
	args := []string{"mcp", "wrap", "--home", hook.Home, "--key", hook.Key, "--client", string(client), "--name", e.name()}
	e.set(hook.gateway(), "command")
	if e.Command != "" {
		e.set(slices.Concat(args, []string{"--", e.Command}, e.Args), "args")
		return
	}

	variables := map[string]string{}
	switch {
	case client.is(agent.Gemini) && e.Type == "" && e.GeminiURL == "":
		args, variables[untypedVariable] = append(args, "--url-env", untypedVariable), e.URL
	case plainAddress.MatchString(e.address()):
		args = append(args, "--url", e.address())
	default:
		args, variables[urlVariable] = append(args, "--url-env", urlVariable), e.address()
	}
	headers := e.Headers
	if client.is(agent.Codex) {
		headers = e.CodexHeaders
	}
	for i, name := range slices.Sorted(maps.Keys(headers)) {
		if len(vault.FindRefs(headers[name])) > 0 {
			args = append(args, "--header", name+": "+headers[name])
			continue
		}
		variable := fmt.Sprint(headerVariable, i+1)
		args, variables[variable] = append(args, "--header-env", name+"="+variable), headers[name]
	}
	var inherited []string
	for _, name := range slices.Sorted(maps.Keys(e.HeaderVariables)) {
		args, inherited = append(args, "--header-env", name+"="+e.HeaderVariables[name]), append(inherited, e.HeaderVariables[name])
	}
	if e.BearerVariable != "" {
		args, inherited = append(args, "--bearer-env", e.BearerVariable), append(inherited, e.BearerVariable)
	}

	e.set(args, "args")
	if len(inherited) > 0 {
		e.set(inherited, "env_vars")
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		e.set(variables[name], "env", name)
	}
	if e.Type != "" {
		e.set("stdio", "type")
	}
	e.remove("url", "httpUrl", "headers", "http_headers", "env_http_headers", "bearer_token_env_var")
}

// repin points a wrapped server at the present program and log, and keeps its other flags.
func (e serverEntry) repin(hook Hook) {
	w, _ := e.wrapper()
	for flag, value := range map[string]string{"--home": hook.Home, "--key": hook.Key} {
		if i := slices.Index(w.flags, flag); i >= 0 && i+1 < len(w.flags) {
			e.Args[i+1] = value
		}
	}
	e.set(hook.gateway(), "command")
	e.set(e.Args, "args")
}

func (e serverEntry) unwrap(w wrapper, client Client) {
	if len(w.command) == 0 {
		e.unwrapAddress(w, client)
		return
	}
	e.set(w.command[0], "command")
	// Wrapping adds "args" as the last member, where there was none.
	if names := e.file.names(e.key); len(w.command) == 1 && (client.is(agent.Codex) || names[len(names)-1] == "args") {
		e.remove("args")
	} else {
		e.set(w.command[1:], "args")
	}
}

func (e serverEntry) unwrapAddress(w wrapper, client Client) {
	_, address := e.destination()
	addressKey, headersKey := "url", "headers"
	switch {
	case client.is(agent.Codex):
		headersKey = "http_headers"
	case e.Type != "" || client.is(agent.Claude):
		e.set("http", "type")
	case client.is(agent.Gemini) && w.urlVariable != untypedVariable:
		addressKey = "httpUrl"
	}
	e.set(address, addressKey)
	for _, header := range w.headers {
		name, value, _ := strings.Cut(header, ":")
		e.set(strings.TrimSpace(value), headersKey, name)
	}
	for _, header := range w.headerVariables {
		switch name, variable, _ := strings.Cut(header, "="); {
		case e.variable(variable) != "" || strings.HasPrefix(variable, headerVariable):
			e.set(e.variable(variable), headersKey, name)
			e.file.remove(e.key.child("env", variable))
		case client.is(agent.Codex):
			e.set(variable, "env_http_headers", name)
		default:
			e.set("${"+variable+"}", headersKey, name)
		}
	}
	if w.bearerVariable != "" && client.is(agent.Codex) {
		e.set(w.bearerVariable, "bearer_token_env_var")
	} else if w.bearerVariable != "" {
		e.set("Bearer "+cmp.Or(e.variable(w.bearerVariable), "${"+w.bearerVariable+"}"), headersKey, "Authorization")
	}
	e.file.remove(e.key.child("env", w.urlVariable))
	e.file.prune(e.key.child("env"))
	e.remove("command", "args", "env_vars")
}

const gatewayProgram = "fwlog"

func (h Hook) gateway() string { return filepath.Join(filepath.Dir(h.Program), gatewayProgram) }

// A wrapper is the command line of a server that starts through the gateway.
type wrapper struct {
	program, home string
	sandbox       bool
	// flags are fwlog's own arguments, and command is the server's, unless it has an address.
	flags, command []string

	url, urlVariable, bearerVariable string
	headers, headerVariables         []string
}

func (e serverEntry) isWrapped() bool {
	_, wrapped := e.wrapper()
	return wrapped
}

func (e serverEntry) wrapper() (w wrapper, ok bool) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	for name, value := range map[string]*string{"home": &w.home, "url": &w.url, "url-env": &w.urlVariable, "bearer-env": &w.bearerVariable} {
		flags.StringVar(value, name, "", "")
	}
	flags.BoolVar(&w.sandbox, "sandbox", false, "")
	flags.StringArrayVar(&w.headers, "header", nil, "")
	flags.StringArrayVar(&w.headerVariables, "header-env", nil, "")

	verb := Key{"mcp", "wrap"}
	// A client that is given an address as well may use that.
	if filepath.Base(e.Command) != gatewayProgram || e.address() != "" || flags.Parse(e.Args) != nil || !Key(flags.Args()).hasPrefix(verb) {
		return wrapper{}, false
	}
	w.program, w.command = e.Command, flags.Args()[len(verb):]
	w.flags = e.Args[:len(e.Args)-len(w.command)]
	return w, len(w.command) > 0 || w.url != "" || w.urlVariable != ""
}
