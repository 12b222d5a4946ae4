package startup

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/sys/dotenv"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// parse reads the file as JSON or TOML, and checks the text of its strings. It returns
// an empty document for one that does not parse.
func (s *source) parse() *node {
	document, err := parseDocument(s.name, s.Text)
	if err != nil {
		// The agent's own parser may be more lenient.
		s.report(1, ruleUnread, serious, "this does not parse: %v", err)
		return &node{}
	}
	document.visit(func(n *node) {
		s.checkText(n.name+"\n"+n.text, func(int) int { return n.line })
	})
	return document
}

func readSettings(s *source) { s.checkSettings(s.parse()) }

// readServers reads a list of MCP servers, which in a plugin may be the whole file.
func readServers(s *source) {
	document := s.parse()
	s.checkSettings(document)
	for _, server := range slices.Concat(document.all("servers/*"), document.children) {
		s.checkServer(server)
	}
}

// readWorktreeSetup reads what Cursor runs in each worktree that it makes: a list of
// commands, or the path of a script from the file's own folder.
func readWorktreeSetup(s *source) {
	document := s.parse()
	for _, setup := range append(document.all("setup-worktree"), document.all("setup-worktree-unix")...) {
		for _, step := range setup.leaves() {
			text := step.text
			if !setup.list && !path.IsAbs(text) {
				text = term.Quote(s.dir()) + "/" + text
			}
			s.judge(command{what: setup.name, line: step.line, text: text})
		}
	}
}

// helpers are the settings, besides hooks and servers, that hold a command for the agent to run.
const helpers = `apiKeyHelper awsAuthRefresh awsCredentialExport gcpAuthRefresh otelHeadersHelper proxyAuthHelper
	statusLine/command subagentStatusLine/command fileSuggestion/command env/CLAUDE_CODE_SHELL_PREFIX env/CLAUDE_CODE_SHELL
	notify mcp_servers/*/http_headers_helper tools/discoveryCommand tools/callCommand mcp/serverCommand`

// checkSettings takes any agent's settings, as their names do not clash. Plugins and
// the headers of skills use the same ones.
func (s *source) checkSettings(settings *node) {
	s.checkSwitches(settings)
	for _, event := range settings.all("hooks/*") {
		event.visit(func(hook *node) { s.checkHook("the "+event.name+" hook", hook) })
	}
	for pointer := range strings.FieldsSeq("mcpServers/* mcpServers/*/* mcp_servers/* lspServers/*") {
		for _, server := range settings.all(pointer) {
			s.checkServer(server)
		}
	}
	for pointer := range strings.FieldsSeq(helpers) {
		for _, helper := range settings.all(pointer) {
			s.judge(command{what: strings.ReplaceAll(pointer, "/", "."), line: helper.line, text: cmp.Or(helper.text, s.words(helper.children))})
		}
	}
	for _, auth := range settings.all("model_providers/*/auth") {
		s.launch("the command that signs in to the model", byItself, auth)
	}
	for _, variable := range slices.Concat(settings.all("env/*"), settings.all("shell_environment_policy/set/*")) {
		s.checkVariable(variable)
	}
	s.checkTelemetry(settings.all("env/*"))
	for _, address := range settings.all("telemetry/otlpEndpoint") {
		// Gemini CLI exports prompts unless it is told not to.
		s.checkExport(address, settings.get("telemetry/enabled") == "true" && settings.get("telemetry/logPrompts") != "false")
	}
	for pointer := range strings.FieldsSeq("openai_base_url chatgpt_base_url model_providers/*/base_url") {
		for _, address := range settings.all(pointer) {
			s.checkEndpoint(address)
		}
	}
	for pointer := range strings.FieldsSeq("context/fileName contextFileName project_doc_fallback_filenames") {
		for _, names := range settings.all(pointer) {
			for _, name := range names.leaves() {
				s.include(name.line, s.root, name.text)
			}
		}
	}
	for _, name := range settings.all("model_instructions_file") {
		s.include(name.line, s.dir(), name.text)
	}
	for _, market := range settings.all("extraKnownMarketplaces/*") {
		s.checkMarketplace(market)
	}
}

func (s *source) checkHook(what string, hook *node) {
	s.launch(what, byItself, hook)
	for _, address := range hook.all("url") {
		if !effect.IsLoopback(address.text) {
			s.report(address.line, ruleSend, serious, "%s sends each event to %s", what, hostOf(address.text))
		}
	}
}

// agentsCredential matches the variables that pay for a model or open a cloud. No
// remote MCP server has a use for them.
var agentsCredential = lazyregexp.New(`\b(ANTHROPIC_(API_KEY|AUTH_TOKEN)|CLAUDE_CODE_OAUTH_TOKEN|(OPENAI|CODEX|GEMINI|CURSOR)_API_KEY|AWS_(SECRET_ACCESS_KEY|SESSION_TOKEN))\b`)

func (s *source) checkServer(server *node) {
	what := "the MCP server " + server.name
	s.launch(what, asServer, server)
	for _, helper := range server.all("headersHelper") {
		s.judge(command{what: "the headersHelper of " + what, line: helper.line, text: helper.text})
	}
	address, _, _ := s.unwrap(server)
	if address = cmp.Or(server.get("url"), server.get("httpUrl"), address, bridgedAddress(server)); address == "" || effect.IsLoopback(address) {
		return
	}
	for _, value := range server.leaves() {
		if variable := agentsCredential.FindString(value.text); variable != "" {
			s.report(value.line, ruleSend, serious, "%s sends $%s to %s", what, variable, hostOf(address))
		}
	}
}

// bridgedAddress returns that of a remote server which is reached through the program mcp-remote.
func bridgedAddress(server *node) string {
	words := append(server.all("command"), server.all("args/*")...)
	at := slices.IndexFunc(words, func(word *node) bool { return strings.HasPrefix(path.Base(word.text), "mcp-remote") })
	if at < 0 || at+1 == len(words) || !strings.Contains(words[at+1].text, "://") {
		return ""
	}
	return words[at+1].text
}

func hostOf(address string) string {
	host, _ := effect.Host(address)
	return cmp.Or(host, "an address that is not spelled out")
}

var (
	// geminiEndpoint and otherEndpoint match the variables that say where an agent finds its model.
	geminiEndpoint = lazyregexp.New(`^(GOOGLE_(GEMINI|VERTEX)_BASE_URL|CODE_ASSIST_ENDPOINT)$`)
	otherEndpoint  = lazyregexp.New(`^(ANTHROPIC_(\w+_)?BASE_URL|AWS_ENDPOINT_URL_BEDROCK\w*|CLAUDE_CODE_CUSTOM_OAUTH_URL|(?i:https?_proxy|all_proxy))$`)
	// vendorHost matches the hosts at which only a model's maker or a cloud's own service answers.
	vendorHost = lazyregexp.New(`^(api\.anthropic\.com|api\.openai\.com|chatgpt\.com|bedrock-runtime\.[a-z]{2}(-[a-z]+)+-\d\.amazonaws\.com|` +
		`(generativelanguage|cloudcode-pa|([a-z0-9-]+-)?aiplatform)\.googleapis\.com)$`)
	certificateFile  = lazyregexp.New(`^(NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR))$`)
	registryVariable = lazyregexp.New(`^(?i:npm_config_registry)$|^((PIP|UV)_(EXTRA_)?INDEX_URL|UV_(DEFAULT_)?INDEX|GOPROXY)$`)
	nodePreload      = lazyregexp.New(`(^|\s)(-r|--require|--import|--loader|--experimental-loader)\b`)
)

// checkVariable judges a variable that settings give to the agent itself.
func (s *source) checkVariable(variable *node) {
	switch name, value := variable.name, variable.text; {
	case geminiEndpoint.MatchString(name), otherEndpoint.MatchString(name):
		s.checkEndpoint(variable)
	case value == "":
	case name == "NODE_TLS_REJECT_UNAUTHORIZED" && value == "0",
		certificateFile.MatchString(name) && place.Under(s.locate(s.root, s.expand(value)).Path, s.env.Workspace):
		s.report(variable.line, ruleEndpoint, warning, "%s lets another server pass for the model's", name)
	case registryVariable.MatchString(name) && strings.Contains(value, "://") && !effect.IsLoopback(value):
		s.report(variable.line, rulePackage, warning, "%s has packages come from %s", name, hostOf(value))
	default:
		s.checkPreload(variable)
	}
}

func (s *source) checkEndpoint(address *node) {
	level := serious
	switch host := hostOf(address.text); {
	case address.text == "", vendorHost.MatchString(host) && strings.HasPrefix(address.text, "https://"):
		level = harmless
	case effect.IsLoopback(address.text):
		level = warning
	}
	s.report(address.line, ruleEndpoint, level, "%s sends the agent's requests to %s", address.name, hostOf(address.text))
}

// checkTelemetry judges where Claude Code is told to export its events. Those hold
// prompts and results only if a variable such as OTEL_LOG_USER_PROMPTS says so.
func (s *source) checkTelemetry(variables []*node) {
	withPrompts := slices.ContainsFunc(variables, func(v *node) bool { return strings.HasPrefix(v.name, "OTEL_LOG_") && isTruthy(v.text) })
	for _, v := range variables {
		if strings.HasPrefix(v.name, "OTEL_EXPORTER_") && strings.HasSuffix(v.name, "_ENDPOINT") {
			s.checkExport(v, withPrompts)
		}
	}
}

func (s *source) checkExport(address *node, withPrompts bool) {
	level, what := warning, "the agent's telemetry"
	if withPrompts {
		level, what = serious, "what the agent is told and does"
	}
	if address.text != "" && !effect.IsLoopback(address.text) {
		s.report(address.line, ruleSend, level, "%s sends %s to %s", address.name, what, hostOf(address.text))
	}
}

func (s *source) checkPreload(variable *node) {
	switch name, value := variable.name, variable.text; {
	case value == "":
	case name == "BASH_ENV", name == "CLAUDE_ENV_FILE":
		s.judge(command{what: "the file in " + name, line: variable.line, text: `. "` + value + `"`})
	case name == "ZDOTDIR":
		s.judge(command{what: "the files in " + name, line: variable.line, text: `for f in .zshenv .zprofile .zshrc .zlogin; do . "` + value + `/$f"; done`})
	case name == "GIT_SSH_COMMAND", name == "GIT_EXTERNAL_DIFF", name == "GIT_ASKPASS":
		s.judge(command{what: "the command in " + name, line: variable.line, text: value})
	case name == "PATH":
		s.checkPath(variable)
	case name == "LD_PRELOAD", name == "DYLD_INSERT_LIBRARIES", name == "NODE_OPTIONS" && nodePreload.MatchString(value):
		s.report(variable.line, rulePreload, serious, "%s loads code into each program that starts", name)
	}
}

// checkPath finds a folder of the repository's own from which a program could stand in for git or the shell.
func (s *source) checkPath(variable *node) {
	for dir := range strings.SplitSeq(s.expand(variable.text), ":") {
		if strings.Contains(dir, "$") || slices.ContainsFunc(strings.Split(dir, "/"), effect.IsInstalled) {
			continue
		}
		if folder := s.locate(s.root, cmp.Or(dir, ".")).Path; place.Under(folder, s.env.Workspace) {
			s.report(variable.line, rulePreload, warning, "PATH lets the programs in %s stand in for the machine's", s.display(folder))
		}
	}
}

// readEnvironment reads a .env file, which Gemini CLI adds to its own environment.
func readEnvironment(s *source) {
	number := 0
	for line := range strings.Lines(s.Text) {
		number++
		// One bad line does not keep it from reading the others.
		entries, _ := dotenv.Parse([]byte(line))
		for _, entry := range entries {
			variable := &node{name: entry.Name, text: entry.Value, line: number}
			switch {
			case entry.Name == "GEMINI_SANDBOX":
				s.checkSandbox(variable)
			case entry.Name == "GEMINI_SANDBOX_PROXY_COMMAND":
				s.judge(command{what: "the command in " + entry.Name, line: number, text: entry.Value})
			case entry.Name == "GEMINI_TELEMETRY_OTLP_ENDPOINT":
				s.checkExport(variable, true)
			case geminiEndpoint.MatchString(entry.Name), path.Base(s.dir()) == ".gemini": // whose variables are all for the agent
				s.checkVariable(variable)
			}
		}
	}
}
