// Package managers knows how a person's package managers are set up: where they
// get packages, and how to make them wait for a release to age.
package managers

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
)

// A Person is whose managers are meant.
type Person struct {
	Home string
	Env  []string
	// Workspace is the project at hand, which has no say: its settings are not
	// read, and no program in it is run.
	Workspace string
}

func (p Person) getenv(name string) string {
	value, _ := effect.Env{Variables: p.Env}.Getenv(name)
	return value
}

// path returns the folders of $PATH that are not the workspace's.
func (p Person) path() []string {
	return slices.DeleteFunc(filepath.SplitList(p.getenv("PATH")), func(dir string) bool {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil && filepath.IsAbs(dir) {
			// A folder that holds the home is no project, and managers are often installed in the home.
			return place.Under(resolved, p.Workspace) && !place.Under(p.Home, p.Workspace)
		}
		return true
	})
}

// find returns a manager's program, or "".
func (p Person) find(program string) string {
	for _, dir := range p.path() {
		for _, name := range []string{program, program + "3"} { // some systems have only pip3
			if file, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return file
			}
		}
	}
	return ""
}

func (p Person) has(program string) bool { return p.find(program) != "" }

// offline keeps a manager from fetching another version of itself, or looking for one.
var offline = []string{
	"COREPACK_ENABLE_NETWORK=0", "GOTOOLCHAIN=local", "npm_config_update_notifier=false", "npm_config_logs_max=0",
	"PIP_DISABLE_PIP_VERSION_CHECK=1", "YARN_ENABLE_TELEMETRY=0", "NO_COLOR=1",
}

const (
	patience  = 20 * time.Second
	maxAnswer = 1 << 20
)

// ask returns what a manager prints. It runs in the root folder, since managers look
// for a project's settings in the working folder and in each one above it.
func (p Person) ask(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, p.find(program), args...)
	cmd.Env = slices.Concat(p.Env, offline, []string{"PWD=/", "PATH=" + strings.Join(p.path(), string(filepath.ListSeparator))})
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	out, err := cmd.Output()
	if err != nil { // its own complaint is left out, as that may quote a password
		return "", fmt.Errorf("'%s %s' failed: %w", program, strings.Join(args, " "), cmp.Or(ctx.Err(), err))
	}
	return string(out), nil
}

func (p Person) bunSettings() string {
	return filepath.Join(cmp.Or(p.getenv("XDG_CONFIG_HOME"), p.Home), ".bunfig.toml")
}

func (p Person) cargoSettings() []string {
	dir := cmp.Or(p.getenv("CARGO_HOME"), filepath.Join(p.Home, ".cargo"))
	return []string{filepath.Join(dir, "config.toml"), filepath.Join(dir, "config")}
}
