package proxy

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// A model is how an agent reaches its model.
type model struct {
	// apis are sent the variables that keys names.
	apis []events.Binding
	keys []string
	// logins renew a subscription's token.
	logins []string
	// quiet are variables that keep the agent from other hosts, each of which would be held.
	quiet []string
	// errands are such hosts that no variable keeps it from.
	errands []string
}

// findModel returns the model of the agent that args start, which is zero for any
// other program. It reads the person's own settings, and none of a repository's.
func findModel(args, environ []string) model {
	env := func(name string) string { return getenv(environ, name) }
	folder := func(variable, usual string) string { return cmp.Or(env(variable), filepath.Join(env("HOME"), usual)) }
	switch agent.Program(args) {
	case agent.Claude:
		var settings struct {
			Env struct {
				BaseURL string `json:"ANTHROPIC_BASE_URL"`
			} `json:"env"`
		}
		_ = json.Unmarshal(readSettings(folder("CLAUDE_CONFIG_DIR", ".claude"), "settings.json"), &settings) // the agent reports its own broken files
		return model{
			apis:   apisAt(cmp.Or(settings.Env.BaseURL, env("ANTHROPIC_BASE_URL")), "api.anthropic.com"),
			keys:   []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"},
			logins: []string{"platform.claude.com"},
			quiet:  []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"},
		}
	case agent.Codex:
		provider := codexProvider(readSettings(folder("CODEX_HOME", ".codex"), "config.toml"), args)
		m := model{
			apis:   apisAt(cmp.Or(provider.BaseURL, env("OPENAI_BASE_URL")), "api.openai.com", "chatgpt.com"),
			keys:   []string{"OPENAI_API_KEY", "CODEX_API_KEY"},
			logins: []string{"auth.openai.com"},
			// Its catalogue of plug-ins, its latest release, its tips and its metrics.
			errands: []string{"github.com", "api.github.com", "raw.githubusercontent.com", "chatgpt.com", "ab.chatgpt.com"},
		}
		if provider.EnvKey != "" {
			m.keys = []string{provider.EnvKey}
		}
		return m
	case agent.Gemini:
		return model{
			apis:   apisAt(env("GOOGLE_GEMINI_BASE_URL"), "generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com"),
			keys:   []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
			logins: []string{"oauth2.googleapis.com"},
			// Its usage statistics.
			errands: []string{"play.googleapis.com"},
		}
	default:
		return model{}
	}
}

// apisAt returns the host of a base URL, or without one the usual hosts.
func apisAt(baseURL string, usual ...string) (apis []events.Binding) {
	if u, err := url.Parse(baseURL); err == nil && u.Host != "" {
		usual = []string{u.Scheme + "://" + u.Host}
	}
	for _, address := range usual {
		if api, err := secrets.HostBinding(address); err == nil {
			apis = append(apis, api)
		}
	}
	return apis
}

// readSettings returns nothing for a file that is missing or cannot be read. The
// host that it names is then held like any other.
func readSettings(folder, name string) []byte {
	const most = 4 << 20
	text, _ := textfile.ReadFile(filepath.Join(folder, name), most)
	return []byte(text)
}

type provider struct {
	BaseURL string `toml:"base_url"`
	EnvKey  string `toml:"env_key"`
}

// codexProvider returns the provider that Codex's settings choose, after the
// overrides among args.
func codexProvider(settings []byte, args []string) provider {
	var config struct {
		BaseURL   string              `toml:"openai_base_url"`
		Chosen    string              `toml:"model_provider"`
		Providers map[string]provider `toml:"model_providers"`
	}
	_ = toml.Unmarshal(settings, &config) // the agent reports its own broken files
	for i, arg := range args[1:] {
		if flag := args[i]; flag == "-c" || flag == "--config" {
			// Codex takes a value that is not TOML for a string.
			if key, value, _ := strings.Cut(arg, "="); toml.Unmarshal([]byte(arg), &config) != nil {
				_ = toml.Unmarshal([]byte(key+"='"+value+"'"), &config)
			}
		}
	}
	return cmp.Or(config.Providers[config.Chosen], provider{BaseURL: config.BaseURL})
}
