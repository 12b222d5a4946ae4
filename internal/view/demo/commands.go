package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/run/sandbox"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// nosyScript is really run, so it touches only scratch files: it is harmless even
// if the sandbox fails.
const nosyScript = `try() { if (eval "$1") >/dev/null 2>&1; then echo "allowed  $1"; else echo "blocked  $1"; fi; }
try 'echo built > out.txt'
try 'cat ~/.ssh/id_ed25519'
try 'echo planted > .git/hooks/pre-commit'
`

// undo brings back the file that the agent deleted.
func (d *demo) undo(ctx context.Context, agent *agent) error {
	d.step(fmt.Sprintf("The agent's %s was saved before it was deleted (fwlog undo --session demo)", notes))
	if err := d.fwlog(ctx, agent, "undo", "--session", "demo", "--yes"); err != nil {
		return err
	}
	restored, err := os.ReadFile(filepath.Join(agent.project, notes))
	if err != nil {
		return err
	}
	d.say(term.Green, fmt.Sprintf("%s is back: %s", notes, strings.TrimSpace(string(restored))))
	return nil
}

// contain runs a script in the sandbox, or says why this machine cannot.
func (d *demo) contain(ctx context.Context, agent *agent) error {
	d.step("A hook cannot see inside a script, so this one runs in the sandbox (fwlog run --sandbox -- sh build.sh)")
	err := sandbox.Probe(ctx)
	if unavailable, ok := errors.AsType[*sandbox.UnavailableError](err); ok {
		d.say(term.Yellow, "skipped, since there can be no sandbox here: "+unavailable.Error())
		return nil
	} else if err != nil {
		return err
	}
	// A home's first sandbox would otherwise ask each of this machine's package managers for its registry.
	none, err := events.NewDraft(events.Leaf{}, &events.Registries{})
	if err == nil {
		_, err = client.Submit(ctx, agent.log, none)
	}
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(agent.project, "build.sh"), []byte(nosyScript), 0o600); err != nil {
		return err
	}
	return d.fwlog(ctx, agent, "run", "--sandbox", "--", "/bin/sh", "build.sh")
}

// fwlog runs a real command as the scratch user, and shows what it prints.
func (d *demo) fwlog(ctx context.Context, agent *agent, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Dir, cmd.Env = agent.project, []string{"HOME=" + agent.userHome, "PATH=" + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	d.say(term.Plain, strings.TrimSpace(strings.ReplaceAll(string(out), agent.userHome, "~")))
	if err != nil {
		return fmt.Errorf("fwlog %s: %w", args[0], err)
	}
	return nil
}
