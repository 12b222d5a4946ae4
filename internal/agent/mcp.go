package agent

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/jsonc"
	"github.com/fwlog/fwlog/internal/sys/regular"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

func mcpTool(server, name string) tool {
	return func(call *effect.Call, _ *toolInput) {
		call.Kind = effect.MCP
		call.Server = effect.Server{Name: cmp.Or(bounded(server), effect.UnnamedServer), Tool: bounded(name)}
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
	mcpTool(optional[string](in, "server", "serverName"), effect.ReadResource)(call, in)
}

// listResources is a call of the server that it names. With none, it only shows
// what the agent has at hand, as a search for tools does.
func listResources(call *effect.Call, in *toolInput) {
	call.Kind = effect.Bookkeeping
	if server := optional[string](in, "server", "serverName"); server != "" {
		mcpTool(server, "list_resources")(call, in)
	}
}

// repoServers names the file in which a repository defines servers for each client.
var repoServers = map[Name]string{
	Claude: ".mcp.json", Codex: ".codex/config.toml", Gemini: ".gemini/settings.json", Cursor: ".cursor/mcp.json", "vscode": ".vscode/mcp.json",
}

// ServerCall returns a client's call of an MCP tool, as its server gets it.
func ServerCall(client Name, caller Caller, server, tool string, arguments []byte) effect.Call {
	call := effect.Call{Tool: "mcp__" + bounded(server) + "__" + bounded(tool), Dir: caller.Dir, Input: arguments}
	if len(arguments) == 0 {
		call.Input = []byte("{}")
	}
	mcpTool(server, tool)(&call, nil)
	noteRepoServer(&call, client, caller)
	return call
}

// noteRepoServer marks an MCP server as the repository's if one of the client's files,
// between the user's home and the call's folder or one of roots, defines it. Most
// agents do not say where a server came from.
func noteRepoServer(call *effect.Call, client Name, caller Caller, roots ...string) {
	config := repoServers[client]
	if call.Kind != effect.MCP || config == "" {
		return
	}
	for _, dir := range append([]string{call.Dir}, roots...) {
		for ; dir != caller.home() && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if definesServer(filepath.Join(dir, config), call.Server.Name) {
				call.Server.FromRepo = true
				return
			}
		}
	}
}

// definesServer reports whether the file may define the server. One that cannot
// be understood may.
func definesServer(path, server string) bool {
	var config struct {
		Servers map[string]struct{} `json:"mcpServers" toml:"mcp_servers"`
		VSCode  map[string]struct{} `json:"servers" toml:"-"`
	}
	if _, err := os.Stat(path); err != nil {
		return errors.Is(err, fs.ErrPermission) || !regular.Absent(err)
	}
	err := readSettings(path, &config)
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(config.Servers)), maps.Keys(config.VSCode)) {
		// Agents rewrite the punctuation in a server's name.
		if server == effect.UnnamedServer || strings.EqualFold(lettersOf(name), lettersOf(server)) {
			return true
		}
	}
	return err != nil
}

// readSettings decodes an agent's file of JSON or TOML.
func readSettings[T any](path string, into *T) error {
	const maxSize = 1 << 20
	file, _, err := regular.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := textfile.Read(file, maxSize)
	if err != nil {
		return err
	}
	if filepath.Ext(path) == ".toml" {
		return toml.Unmarshal([]byte(text), into)
	}
	root, err := jsonc.Parse([]byte(text + "\n")) // which ends a comment on the last line
	if err != nil {
		return err
	}
	return jsonc.Decode(root, into)
}

var punctuation = strings.NewReplacer("-", "", "_", "", ".", "", " ", "")

func lettersOf(name string) string { return punctuation.Replace(name) }
