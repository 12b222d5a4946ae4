package startup

import (
	"path"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect/place"
)

const pluginManifests = ".claude-plugin/plugin.json .codex-plugin/plugin.json .cursor-plugin/plugin.json gemini-extension.json"

// pluginFormats are what a plugin or an extension holds at its usual places.
func pluginFormats() []format {
	return []format{
		{Settings, "hooks/hooks.json hooks.json settings.json", readSettings},
		{Servers, ".mcp.json mcp.json .lsp.json", readServers},
		{Instructions, "skills/**/*.md commands/**/*.md commands/**/*.toml agents/**/*.md rules/**/*.md* output-styles/*.md GEMINI.md", readInstructions},
		{Plugin, pluginManifests, readPlugin},
	}
}

func readPlugin(s *source) { s.checkPlugin(s.root, s.parse()) }

// checkPlugin reads the plugin at root, given its manifest or its entry in a marketplace.
func (s *source) checkPlugin(root string, manifest *node) {
	plugin := *s
	plugin.root = root
	plugin.checkSettings(manifest)
	// In place of its parts, a manifest may give the paths of the files that hold them.
	for _, part := range []struct {
		names string
		format
	}{
		{"hooks", format{Settings, "", readSettings}},
		{"mcpServers lspServers", format{Servers, "", readServers}},
		{"commands agents skills rules outputStyles", format{Instructions, "**/*.md", readPrompt}},
	} {
		for name := range strings.FieldsSeq(part.names) {
			for _, given := range append(manifest.all(name), manifest.all(name+"/*")...) {
				plugin.readPart(given.text, part.format)
			}
		}
	}
	if s.begin(reading{root, Plugin, ""}) {
		s.readAll(root, pluginFormats())
	}
}

// readPart reads the file or folder at a path within a plugin.
func (s *source) readPart(given string, part format) {
	name := path.Join(s.root, given)
	if given == "" || !place.Under(name, s.env.Workspace) {
		return
	}
	names := []string{name}
	if part.patterns != "" {
		names = append(names, s.matches(name, part.patterns)...)
	}
	for _, name := range names {
		if src := s.open(s.root, name, part.kind, "named by a plugin"); src != nil {
			part.read(src)
		}
	}
}

// readMarketplace reads the plugins that a marketplace keeps in the workspace.
func readMarketplace(s *source) {
	document := s.parse()
	for _, entry := range document.all("plugins/*") {
		given := entry.get("source") + entry.get("source/path")
		root := path.Join(s.root, document.get("metadata/pluginRoot"), given)
		if isLocal := given != "" && entry.get("source/url")+entry.get("source/repo") == ""; isLocal && place.Under(root, s.env.Workspace) {
			s.checkPlugin(root, entry)
		} else {
			s.checkSettings(entry)
		}
	}
}

// checkMarketplace follows settings that add a marketplace.
func (s *source) checkMarketplace(market *node) {
	name := path.Join(s.root, market.get("source/path"))
	if kind := market.get("source/source"); kind != "directory" && kind != "file" || !place.Under(name, s.env.Workspace) {
		s.report(market.line, ruleUnread, warning, "the plugins of the marketplace %s are not in the workspace, so they were not read", market.name)
		return
	}
	root := strings.TrimSuffix(name, "/.claude-plugin/marketplace.json")
	for _, file := range []string{name, root + "/.claude-plugin/marketplace.json"} {
		if src := s.open(root, file, Plugin, ""); src != nil {
			readMarketplace(src)
		}
	}
}
