package install

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/internal/agent"
)

const claudeServers = `{
  "numStartups": 3,
  "mcpServers": {
    "memory": {
      "type": "stdio",
      "command": "npx",
      "args": [
        "-y",
        "server-memory", // pinned
        "--name"
      ],
      "env": {"KEY": "v"}
    },
    "empty": {"command": "/opt/my tools/serve", "args": [], "env": {}},
    "bare": {
      "command": "serve"
    }
  },
  "projects": {"/home/u/app": {"mcpServers": {"local": {"command": "uvx", "args": ["db"]}}}}
}
`

const codexServers = `model = 'x' # mine

[mcp_servers.memory]
command = "npx"
args = [
  '-y', # quietly
  "server-memory",
]

[mcp_servers.memory.env]
KEY = "v"

[mcp_servers."my.bare"]
command = "serve"   # built here

[mcp_servers]
inline = { args = ["db"], command = "uvx" }
dotted.command = "dots"

[[skills.config]]
command = "other"
`

func (s Site) serverFile(client Client) ServerFile {
	files := s.ServerFiles()
	return files[slices.IndexFunc(files, func(f ServerFile) bool { return f.Client == client })]
}

func (f ServerFile) mustWrap(t testing.TB, hook Hook) Plan {
	t.Helper()
	plan, _, err := f.Wrap(hook, nil)
	must(t, err)
	must(t, plan.Apply())
	return plan
}

func (f ServerFile) mustUnwrap(t testing.TB) {
	t.Helper()
	plan, _, err := f.Unwrap(nil)
	must(t, err)
	must(t, plan.Apply())
}

func (f ServerFile) mustList(t testing.TB) (lines []string) {
	t.Helper()
	servers, err := f.Servers()
	must(t, err)
	for _, s := range servers {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(s.Name, " ", s.Route, " ", s.Program, s.Host, " ", s.Project)))
	}
	return lines
}

// presentHook is beside an fwlog that exists.
func (s Site) presentHook(t testing.TB) Hook {
	write(t, s.Root+"/bin/fwlog", "")
	return Hook{Program: s.Root + "/bin/fwhook", Home: testHook.Home, Key: testHook.Key}
}

func TestAnAddressThatMayBeSSEComesBackAsItWas(t *testing.T) {
	site := newSite(t)
	f := site.serverFile("gemini")
	write(t, f.Path, `{"mcpServers": {"a": {"url": "https://a.example/events"}}}`)
	f.mustWrap(t, site.presentHook(t))
	f.mustUnwrap(t)
	if got := read(t, f.Path); !strings.Contains(got, `"url": "https://a.example/events"`) || strings.Contains(got, "env") {
		t.Errorf("it came back as %s", got)
	}
}

func TestUnwrapUndoesWrap(t *testing.T) {
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	claude := []string{"memory wrapped npx", "empty wrapped serve", "bare wrapped serve", "local wrapped uvx /home/u/app"}
	codex := []string{"dotted wrapped dots", "inline wrapped uvx", "memory wrapped npx", "my.bare wrapped serve"}
	for _, tc := range []struct {
		client   Client
		original string
		want     []string
	}{
		{"claude", claudeServers, claude},
		{ClaudeDesktop, windows(claudeServers), claude},
		{"codex", codexServers, codex},
		{"codex", windows(codexServers), codex},
		{VSCode, "{\n\t// mine\n\t\"servers\": {\"a\": {\"command\": \"x\", \"args\": [\"y\",],},},\n\t\"inputs\": []\n}", []string{"a wrapped x"}},
	} {
		site := newSite(t)
		f, hook := site.serverFile(tc.client), site.presentHook(t)
		write(t, f.Path, tc.original)
		f.mustWrap(t, Hook{Program: "/gone/fwhook", Home: "/old", Key: "old"})
		if got := f.mustList(t); !strings.Contains(got[0], string(Broken)) {
			t.Errorf("%s: with a missing fwlog, got %q", tc.client, got)
		}
		f.mustWrap(t, hook)
		if got, text := f.mustList(t), read(t, f.Path); !slices.Equal(got, tc.want) || strings.Contains(text, `old"`) {
			t.Errorf("%s: got %q, want %q, in\n%s", tc.client, got, tc.want, text)
		}
		if again := f.mustWrap(t, hook); len(again) > 0 {
			t.Errorf("%s: wrapping again changes:\n%s", tc.client, again.Diff())
		}
		f.mustUnwrap(t)
		if diff := cmp.Diff(tc.original, read(t, f.Path)); diff != "" {
			t.Errorf("%s: -before +after:\n%s", tc.client, diff)
		}
	}
}

func valuesOf(t testing.TB, path, content string) any {
	t.Helper()
	c, err := parseConfig(path, []byte(content))
	must(t, err)
	return valueAt[any](c, nil)
}

func TestWrappingAnAddressKeepsSecretsOutOfArguments(t *testing.T) {
	const address, headers = `"https://me:s3cr3t@mcp.example/s/s3cr3t/mcp?k=s3cr3t"`, `{"X-Team": "s3cr3t", "Authorization": "Bearer vault://docs"}`
	for client, original := range map[Client]string{
		"claude": `{"mcpServers": {"docs": {"type": "http", "url": ` + address + `, "headers": ` + headers + `}}}`,
		"gemini": `{"mcpServers": {"docs": {"httpUrl": "https://mcp.example/v1/mcp", "headers": ` + headers + `, "timeout": 5}}}`,
		"cursor": `{"mcpServers": {"docs": {"url": ` + address + `, "env": {"A": "b"}}}}`,
		"codex": "[mcp_servers.docs]\nurl = " + address + "\nbearer_token_env_var = 'TOKEN'\nenv_http_headers = { X-Org = 'ORG' }\n\n" +
			"[mcp_servers.docs.http_headers]\nX-Team = 's3cr3t'\n\n[tui]\ntheme = 'x'\n",
	} {
		site := newSite(t)
		f := site.serverFile(client)
		write(t, f.Path, original)
		diff := f.mustWrap(t, site.presentHook(t)).RedactedDiff()
		c, err := loadConfig(f.Path)
		must(t, err)
		entries, err := c.servers()
		must(t, err)
		if shown := fmt.Sprint(entries[0].Args, diff); strings.Contains(shown, "s3cr3t") {
			t.Errorf("%s: a secret is in the arguments or the diff: %s", client, shown)
		}
		if got := f.mustList(t); got[0] != "docs wrapped mcp.example" {
			t.Errorf("%s: got %q", client, got)
		}
		if got := valueAt[[]string](c, entries[0].key.child("env_vars")); client.is(agent.Codex) && !slices.Equal(got, []string{"ORG", "TOKEN"}) {
			t.Errorf("Codex would pass on %q", got)
		}
		f.mustUnwrap(t)
		if diff := cmp.Diff(valuesOf(t, f.Path, original), valuesOf(t, f.Path, read(t, f.Path))); diff != "" {
			t.Errorf("%s: -before +after:\n%s", client, diff)
		}
	}
}

func TestWhatWouldBreakIsLeftUnwrapped(t *testing.T) {
	for entry, want := range map[string]string{
		`{"type": "sse", "url": "https://a.example/"}`: "SSE",
		`{"url": "https://a.example/sse?key=1"}`:       "SSE",
		`{"type": "ws", "url": "wss://a.example/"}`:    "only stdio",
		`{"url": "https://a.example/", "oauth": {}}`:   `"oauth"`,
		`{"command": "npx -y server"}`:                 "holds arguments",
		`{"command": "npx", "args": "server"}`:         "wrong type",
		`7`:                                            "wrong type",
		`null`:                                         "either",
	} {
		site := newSite(t)
		f := site.serverFile("cursor")
		write(t, f.Path, `{"mcpServers": {"a": `+entry+`, "other": {"command": "x"}}}`)
		plan, servers, err := f.Wrap(testHook, []string{"a"})
		if err != nil || len(plan) > 0 || len(servers) != 1 || !strings.Contains(servers[0].Obstacle, want) {
			t.Errorf("%s: got %+v, %v, and\n%s", entry, servers, err, plan.Diff())
		}
	}
}

func TestALargeClaudeFileIsRead(t *testing.T) {
	f := newSite(t).serverFile("claude")
	write(t, f.Path, `{"mcpServers": {"a": {"command": "x", "disabled": true}}, "history": [`+strings.Repeat("{},", 20_000)+`{}]}`)
	if got := f.mustList(t); !slices.Equal(got, []string{"a disabled x"}) {
		t.Errorf("got %q", got)
	}
}

// FuzzWrap demands that the text of a file says just what its edited values do.
func FuzzWrap(f *testing.F) {
	f.Add(claudeServers, false)
	f.Add(codexServers, true)
	f.Add("mcp_servers = { a = { url = 'https://a.example/?k=1', http_headers = { A = 'b' } } }", true)
	f.Add("mcp_servers.a.url = 'https://a.example/?k=1'\nmcp_servers.a.http_headers.A = 'b'", true)
	f.Fuzz(func(t *testing.T, content string, isTOML bool) {
		path, client := "x.json", Client(agent.Claude)
		if isTOML {
			path, client = "x.toml", Client(agent.Codex)
		}
		c, err := parseConfig(path, []byte(content))
		if err != nil {
			return
		}
		entries, _ := c.servers()
		for _, e := range entries {
			if !e.isWrapped() && e.obstacle() == "" {
				e.wrap(testHook, client)
			}
		}
		if plan, _ := c.plan(); len(plan) > 0 {
			if diff := cmp.Diff(valueAt[any](c, nil), valuesOf(t, path, string(plan[0].After))); diff != "" {
				t.Errorf("-meant +written:\n%s", diff)
			}
		}
	})
}
