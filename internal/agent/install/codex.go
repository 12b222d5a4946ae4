package install

import (
	"fmt"
	"path/filepath"

	"github.com/fwlog/fwlog/internal/agent"
)

// codexConfig is what bears on hooks in config.toml and requirements.toml.
type codexConfig struct {
	Features struct {
		Hooks    *bool `toml:"hooks"`
		OldHooks *bool `toml:"codex_hooks"`
	} `toml:"features"`
	ManagedOnly bool `toml:"allow_managed_hooks_only"`
	Hooks       struct {
		PreToolUse []group `toml:"PreToolUse"`
		State      map[string]struct {
			Hash    string `toml:"trusted_hash"`
			Enabled *bool  `toml:"enabled"`
		} `toml:"state"`
	} `toml:"hooks"`
	Projects map[string]struct {
		Trust string `toml:"trust_level"`
	} `toml:"projects"`
}

func parseCodexConfig(content []byte) (config codexConfig, err error) {
	err = decodeTOML(content, &config)
	return config, err
}

func loadCodexConfig(path string) (codexConfig, []byte, error) {
	content, err := readFile(path)
	if err != nil {
		return codexConfig{}, nil, err
	}
	parse := parseCodexConfig
	if isProfile(path) && content != nil {
		parse = parseCodexProfile
	}
	config, err := parse(content)
	if err != nil {
		return codexConfig{}, nil, fmt.Errorf("%s does not parse: %w", path, err)
	}
	return config, content, nil
}

func (c codexConfig) trusts(file string, e entry) bool {
	state := c.Hooks.State[e.trustKey(file)]
	return state.Hash == e.trustHash() && !isFalse(state.Enabled)
}

func isFalse(b *bool) bool { return b != nil && !*b }

// codexSwitches looks in each of Codex's TOML files.
func (s Site) codexSwitches(managedHooks bool) []Problem {
	requirements, _ := s.Target(agent.Codex, Managed)
	system := filepath.Dir(requirements.Path)
	paths := []string{s.TrustFile(), requirements.Path, filepath.Join(system, "config.toml"), filepath.Join(system, "managed_config.toml")}
	paths = append(paths, s.profiles(layouts[agent.Codex].domain)...)
	if project, ok := s.Target(agent.Codex, Project); ok && filepath.Dir(project.Path) != s.Folder(agent.Codex) {
		paths = append(paths, filepath.Join(filepath.Dir(project.Path), "config.toml"))
	}
	var problems []Problem
	for _, path := range paths {
		config, _, err := loadCodexConfig(path)
		if err != nil {
			problems = append(problems, unreadable(err))
		}
		if isFalse(config.Features.Hooks) || isFalse(config.Features.OldHooks) {
			problems = append(problems, switchedOff(path, "[features] hooks = false"))
		}
		if config.ManagedOnly && !managedHooks {
			problems = append(problems, managedOnly(agent.Codex, path, "allow_managed_hooks_only"))
		}
	}
	return problems
}

// codexTrust says which of fwlog's handlers in t Codex would skip.
func (s Site) codexTrust(t Target, entries []entry) []Problem {
	config, _, err := loadCodexConfig(s.TrustFile())
	if err != nil {
		return nil // codexSwitches reports it
	}
	var problems []Problem
	var skipped []string
	for _, e := range entries {
		if e.hook != nil && !config.trusts(t.Path, e) {
			skipped = append(skipped, e.event)
		}
	}
	if len(skipped) > 0 {
		problems = append(problems, t.reinstall("%s does not trust or enable the hook for %s, so Codex skips it", s.TrustFile(), list(skipped)))
	}
	if project := t.Project(); t.Scope == Project && config.Projects[project].Trust != "trusted" {
		problems = append(problems, Problem{
			What: fmt.Sprintf("Codex does not trust the project %s, so it does not load %s", project, t.Path),
			Fix:  "start codex there and trust the project",
		})
	}
	return problems
}

// inspectRequirements finds fwlog's hook in one of Codex's managed files, which are TOML.
func inspectRequirements(t Target) Setup {
	setup := Setup{Target: t}
	config, _, _ := loadCodexConfig(t.Path) // codexSwitches reports a file that does not parse
	for _, g := range config.Hooks.PreToolUse {
		for _, h := range g.Hooks {
			if hook, ok := ParseCommand(h.Command); ok {
				setup.Hook, setup.Lines = &hook, append(setup.Lines, h.Command)
			}
		}
	}
	return setup
}
