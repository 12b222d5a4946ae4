package install

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/sys/jsonc"
)

// A Client is a program that starts MCP servers: an agent by its name, or one of those below.
type Client string

// The clients that have no hooks.
const (
	ClaudeDesktop Client = "claude-desktop"
	VSCode        Client = "vscode"
)

// Clients returns every client.
func Clients() (all []Client) {
	for _, name := range agent.Names() {
		all = append(all, Client(name))
	}
	return append(all, ClaudeDesktop, VSCode)
}

// Title returns the client's name as its makers write it.
func (c Client) Title() string {
	if title, ok := map[Client]string{ClaudeDesktop: "Claude Desktop", VSCode: "VS Code"}[c]; ok {
		return title
	}
	return agent.Name(c).Title()
}

func (c Client) is(name agent.Name) bool { return c == Client(name) }

// A ServerFile is a settings file that may list a client's MCP servers.
type ServerFile struct {
	Client Client `json:"client"`
	Scope  Scope  `json:"scope,omitzero"`
	Path   string `json:"path"`
}

// ServerFiles returns the person's files and the project's, whether or not they exist.
func (s Site) ServerFiles() (files []ServerFile) {
	add := func(client Client, scope Scope, parts ...string) {
		f := ServerFile{client, scope, filepath.Join(parts...)}
		// The project may be the user's home.
		if parts[0] != "" && !slices.ContainsFunc(files, func(other ServerFile) bool { return other.Path == f.Path }) {
			files = append(files, f)
		}
	}
	addAgent := func(name agent.Name, file string) {
		add(Client(name), User, s.Folder(name), file)
		add(Client(name), Project, s.Project, layouts[name].folder, file)
	}
	add(Client(agent.Claude), User, absolute(cmp.Or(s.getenv("CLAUDE_CONFIG_DIR"), s.UserHome)), ".claude.json")
	add(Client(agent.Claude), Project, s.Project, ".mcp.json")
	addAgent(agent.Codex, "config.toml")
	addAgent(agent.Gemini, "settings.json")
	addAgent(agent.Cursor, "mcp.json")

	apps := cmp.Or(s.getenv("XDG_CONFIG_HOME"), filepath.Join(s.UserHome, ".config"))
	if runtime.GOOS == "darwin" {
		apps = filepath.Join(s.UserHome, "Library", "Application Support")
	}
	add(ClaudeDesktop, User, apps, "Claude", "claude_desktop_config.json")
	for _, edition := range []string{"Code", "Code - Insiders"} {
		add(VSCode, User, apps, edition, "User", "mcp.json")
		profiles, _ := filepath.Glob(filepath.Join(apps, edition, "User", "profiles", "*", "mcp.json"))
		for _, path := range profiles {
			add(VSCode, User, path)
		}
	}
	add(VSCode, Project, s.Project, ".vscode", "mcp.json")
	return files
}

// maxServers is far more than anyone has in one file.
const maxServers = 2000

// servers returns those in a file of any client's.
func (c *config) servers() (entries []serverEntry, err error) {
	gather := func(parent *hujson.Value, key Key) {
		list := as[hujson.Object](member(as[hujson.Object](parent), key[len(key)-1]))
		for i := 0; list != nil && i < len(list.Members) && len(entries) <= maxServers; i++ {
			var e serverEntry
			e.mistyped = jsonc.Decode(list.Members[i].Value, &e) != nil
			e.file, e.key = c, key.child(nameOf(list.Members[i]))
			entries = append(entries, e)
		}
	}
	for _, name := range []string{"mcpServers", "mcp_servers", "servers"} {
		gather(&c.values.root, Key{name})
	}
	// Claude Code keeps a person's servers for one project here.
	if projects := as[hujson.Object](c.find(Key{"projects"})); projects != nil {
		for _, project := range projects.Members {
			gather(&project.Value, Key{"projects", nameOf(project), "mcpServers"})
		}
	}
	if len(entries) > maxServers {
		return nil, fmt.Errorf("%s lists more than %d servers", c.path, maxServers)
	}
	return entries, nil
}

// A Route says how a client reaches a server.
type Route string

// The routes.
const (
	Wrapped  Route = "wrapped"  // through the gateway
	Bypasses Route = "bypasses" // directly
	Broken   Route = "broken"   // through an fwlog that is missing
	Disabled Route = "disabled" // not at all
)

// A Server is one entry of a [ServerFile]. It holds none of the entry's secrets.
type Server struct {
	ServerFile
	Name string `json:"name"`
	// Project is the one folder in which Claude Code uses it, if it is so limited.
	Project string `json:"project,omitzero"`
	// Program is the name of the program that it runs, or Host the one that it is at.
	Program string `json:"program,omitzero"`
	Host    string `json:"host,omitzero"`
	Route   Route  `json:"route"`
	// Obstacle says why it cannot be wrapped, if it cannot.
	Obstacle string `json:"obstacle,omitzero"`
}

// Servers returns those in the file.
func (f ServerFile) Servers() ([]Server, error) {
	_, servers, err := f.editServers(nil, func(serverEntry) {})
	return servers, err
}

// HoldsWrapped reports whether a server in the file starts through the gateway.
func (f ServerFile) HoldsWrapped() (found bool) {
	_, _, _ = f.editServers(nil, func(e serverEntry) { found = found || e.isWrapped() }) // a file that cannot be read starts none
	return found
}

// mentionsGateway spares the parsing of a file in which nothing can be wrapped.
func (f ServerFile) mentionsGateway() bool {
	content, err := readFile(f.Path)
	return err != nil || strings.Contains(string(content), gatewayProgram)
}

// WrappedFor returns the client that program is, and the names of the servers that it
// would start through the gateway in this project.
func (s Site) WrappedFor(program string) (client Client, names []string) {
	client = Client(strings.TrimSuffix(filepath.Base(program), "-agent"))
	for _, f := range s.ServerFiles() {
		if f.Client != client || !f.mentionsGateway() {
			continue
		}
		servers, _ := f.Servers() // a file that cannot be read starts none
		for _, server := range servers {
			if server.Route == Wrapped && (server.Project == "" || server.Project == s.Project) {
				names = append(names, server.Name)
			}
		}
	}
	return client, names
}

func (f ServerFile) describe(e serverEntry) Server {
	s := Server{ServerFile: f, Name: e.name(), Route: Bypasses}
	if e.key[0] == "projects" {
		s.Project = e.key[1]
	}
	if w, ok := e.wrapper(); !ok {
		s.Obstacle = e.obstacle()
	} else if s.Route = Wrapped; filepath.IsAbs(w.program) {
		if _, err := exec.LookPath(w.program); err != nil {
			s.Route = Broken
		}
	}
	if e.Disabled || isFalse(e.Enabled) {
		s.Route = Disabled
	}
	if command, address := e.destination(); len(command) > 0 {
		program := command[0]
		if !filepath.IsAbs(program) { // it may be a whole command line
			program, _, _ = strings.Cut(program, " ")
		}
		s.Program = redact.Text(filepath.Base(program))
	} else if host, ok := effect.Host(address); ok && strings.Contains(address, "://") {
		s.Host = redact.Text(host)
	}
	return s
}

// WrapCommand is the command line that wraps the servers in f.
func (f ServerFile) WrapCommand() string {
	command := "fwlog mcp install --client " + string(f.Client)
	if f.Scope == Project {
		command += " --scope project"
	}
	return command
}
