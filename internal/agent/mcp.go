package agent

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/jsonc"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// unnamedServer stands for an MCP server that the agent does not identify.
const unnamedServer = "unnamed"

func mcpTool(server, name string) tool {
	return func(call *effect.Call, _ *toolInput) {
		call.Kind = effect.MCP
		call.Server = effect.Server{Name: cmp.Or(bounded(server), unnamedServer), Tool: bounded(name)}
	}
}

// bounded keeps a name as people write it in a policy, unless it is absurdly long.
func bounded(name string) string {
	if len(name) > maxID {
		return safeID(name)
	}
	return name
}

// lookup finds a built-in tool, or one spelled mcp__SERVER__TOOL.
func (box toolbox) lookup(name string) tool {
	if rest, ok := strings.CutPrefix(name, "mcp__"); ok {
		if server, name, ok := strings.Cut(rest, "__"); ok {
			return mcpTool(server, name)
		}
	}
	return box[name]
}

func readResource(call *effect.Call, in *toolInput) {
	mcpTool(optional[string](in, "server", "serverName"), "read_resource")(call, in)
}

// listResources is a call of the server that it names. With none, it only shows
// what the agent has at hand, as a search for tools does.
func listResources(call *effect.Call, in *toolInput) {
	call.Kind = effect.Bookkeeping
	if server := optional[string](in, "server", "serverName"); server != "" {
		mcpTool(server, "list_resources")(call, in)
	}
}

// noteRepoServer marks an MCP server as the repository's if a file called config,
// between the call's folder and the user's home, defines it. Most agents do not
// say where a server came from.
func noteRepoServer(call *effect.Call, config string, caller Caller) {
	if call.Kind != effect.MCP {
		return
	}
	userHome := caller.getenv("HOME")
	if userHome == "" {
		userHome, _ = os.UserHomeDir()
	}
	for dir := call.Dir; dir != filepath.Clean(userHome) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if definesServer(filepath.Join(dir, config), call.Server.Name) {
			call.Server.FromRepo = true
			return
		}
	}
}

// definesServer reports whether the file may define the server. One that cannot
// be understood may.
func definesServer(path, server string) bool {
	const maxConfig = 1 << 20
	info, err := os.Stat(path)
	if err != nil {
		return errors.Is(err, fs.ErrPermission)
	}
	if !info.Mode().IsRegular() || info.Size() > maxConfig {
		return true
	}
	names, err := serverNames(path)
	for _, name := range names {
		// Agents rewrite the punctuation in a server's name.
		if server == unnamedServer || strings.EqualFold(lettersOf(name), lettersOf(server)) {
			return true
		}
	}
	return err != nil
}

func serverNames(path string) (names []string, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var config struct {
		Servers map[string]struct{} `json:"mcpServers" toml:"mcp_servers"`
	}
	if filepath.Ext(path) == ".toml" {
		err = toml.Unmarshal(textfile.Decode(content), &config)
	} else if root, parseErr := jsonc.Parse(content); parseErr != nil {
		err = parseErr
	} else {
		err = jsonc.Decode(root, &config)
	}
	for name := range config.Servers {
		names = append(names, name)
	}
	return names, err
}

var punctuation = strings.NewReplacer("-", "", "_", "", ".", "", " ", "")

func lettersOf(name string) string { return punctuation.Replace(name) }
