package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// skills is how many the equipped workspace has, each with one page of reference.
const skills = 50

// starting measures what the scan of an unchanged workspace adds to a session's start.
// The difference also holds the look at what the agent loads by itself.
func (r *rig) starting(ctx context.Context) ([]row, error) {
	bare, equipped := filepath.Join(r.scratch, "bare"), r.equipped
	if err := exec.CommandContext(ctx, "git", "init", "--quiet", bare).Run(); err != nil {
		return nil, err
	}
	time.Sleep(1100 * time.Millisecond) // a file that has only just changed is scanned each time
	start := func(dir string) contender {
		return func(ctx context.Context) (sample, error) {
			payload, err := json.Marshal(hookEvent{Name: "SessionStart", Session: fmt.Sprint("bench-", time.Now().UnixNano()), Dir: dir, Source: "startup"})
			if err != nil {
				return sample{}, err
			}
			s, err := r.time(ctx, payload, r.fwhook, "--agent", "claude", "--home", string(r.empty))
			if err == nil && len(s.stdout) > 0 {
				err = fmt.Errorf("fwhook objected to a start in %s: %s", dir, s.stdout)
			}
			return s, err
		}
	}
	if _, err := start(bare)(ctx); err != nil { // which starts the daemon
		return nil, err
	}
	first, err := start(equipped)(ctx)
	if err != nil {
		return nil, err
	}
	runs, err := compare(ctx, r.rounds, start(bare), start(equipped))
	if err != nil {
		return nil, err
	}
	without, with := runs[0].median(), runs[1].median()
	return []row{
		{
			what: fmt.Sprintf("added to a start by %d unchanged skills, p50", skills), measured: short(with),
			baseline: "an empty workspace, " + short(without), value: (with - without).Seconds() * 1000, unit: " ms", atMost: 5,
		},
		timeRow("a daemon's first start there", first.wall, "an empty workspace", without, 0),
	}, stopDaemon(r.empty)
}

// equip fills a workspace with more start-up files than most have.
func equip(dir string) error {
	prose := strings.Repeat("Run the tests of the package that you changed, and keep each function to one job.\n", 60)
	files := map[string]string{
		"CLAUDE.md": "See @AGENTS.md\n" + prose, "AGENTS.md": prose,
		".claude/settings.json": `{"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "sh scripts/format.sh"}]}]}}`,
		"scripts/format.sh":     "jq -r .tool_input.file_path | xargs gofmt -w\n",
		".mcp.json":             `{"mcpServers": {"browser": {"command": "npx", "args": ["-y", "@playwright/mcp"]}}}`,
		".vscode/tasks.json":    `{"tasks": [{"label": "test", "command": "go test ./..."}]}`,
	}
	for i := range skills {
		files[fmt.Sprintf(".claude/skills/skill%d/SKILL.md", i)] = "---\nname: skill\n---\nState: !`git status`\n" + prose
		files[fmt.Sprintf(".claude/skills/skill%d/reference.md", i)] = prose
	}
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
			return err
		}
	}
	return nil
}
