package managers

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"

	"golang.org/x/mod/semver"

	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// An ageSetting is where one manager takes a minimum release age.
type ageSetting struct {
	program string
	// since is the first version that has it. An earlier one may refuse to start.
	since string
	plan  func(p Person, version string, days int) (install.Plan, error)
}

const (
	minutesADay = 24 * 60
	secondsADay = minutesADay * 60
)

var ageSettings = []ageSetting{
	{"npm", "11.10.0", func(p Person, _ string, days int) (install.Plan, error) {
		file := cmp.Or(p.getenv("npm_config_userconfig"), p.getenv("NPM_CONFIG_USERCONFIG"), filepath.Join(p.Home, ".npmrc"))
		return install.SetINI(file, install.Key{"min-release-age"}, spell("%d", days))
	}},
	{"pnpm", "10.16.0", func(p Person, version string, days int) (install.Plan, error) {
		dir := filepath.Join(p.configDir("Library/Preferences"), "pnpm")
		if isBefore(version, "11.0.0") {
			return install.SetINI(filepath.Join(dir, "rc"), install.Key{"minimum-release-age"}, spell("%d", days*minutesADay))
		}
		return install.SetYAML(filepath.Join(dir, "config.yaml"), install.Key{"minimumReleaseAge"}, spell("%d", days*minutesADay))
	}},
	{"yarn", "4.10.0", func(p Person, _ string, days int) (install.Plan, error) {
		return install.SetYAML(filepath.Join(p.Home, ".yarnrc.yml"), install.Key{"npmMinimalAgeGate"}, spell("%d", days*minutesADay))
	}},
	{"bun", "1.3.0", func(p Person, _ string, days int) (install.Plan, error) {
		return install.Set(p.bunSettings(), install.Key{"install", "minimumReleaseAge"}, unlessZero(days*secondsADay))
	}},
	{"pip", "26.1.0", func(p Person, _ string, days int) (install.Plan, error) {
		return install.SetINI(p.pipSettings(), install.Key{"global", "uploaded-prior-to"}, spell("P%dD", days))
	}},
	{"uv", "0.9.17", func(p Person, _ string, days int) (install.Plan, error) {
		file := cmp.Or(p.getenv("UV_CONFIG_FILE"), filepath.Join(p.configDir(".config"), "uv", "uv.toml"))
		return install.Set(file, install.Key{"exclude-newer"}, unlessZero(spell("P%dD", days)))
	}},
	{"poetry", "2.4.0", func(p Person, _ string, days int) (install.Plan, error) {
		dir := cmp.Or(p.getenv("POETRY_CONFIG_DIR"), filepath.Join(p.configDir("Library/Application Support"), "pypoetry"))
		return install.Set(filepath.Join(dir, "config.toml"), install.Key{"solver", "min-release-age"}, unlessZero(days))
	}},
	{"bundle", "4.0.13", func(p Person, _ string, days int) (install.Plan, error) {
		dir := cmp.Or(p.getenv("BUNDLE_USER_HOME"), filepath.Join(p.Home, ".bundle"))
		return install.SetYAML(cmp.Or(p.getenv("BUNDLE_USER_CONFIG"), filepath.Join(dir, "config")), install.Key{"BUNDLE_COOLDOWN"}, spell(`"%d"`, days))
	}},
}

// spell returns "" for zero, which removes a setting.
func spell(format string, n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(format, n)
}

// unlessZero returns nil for zero, which removes a setting.
func unlessZero[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}

// configDir returns where programs keep their settings. onMac is that folder on macOS, under the home.
func (p Person) configDir(onMac string) string {
	usual := ".config"
	if runtime.GOOS == "darwin" {
		usual = onMac
	}
	return cmp.Or(p.getenv("XDG_CONFIG_HOME"), filepath.Join(p.Home, usual))
}

func (p Person) pipSettings() string {
	dir := filepath.Join(p.configDir("Library/Application Support"), "pip")
	if _, err := os.Stat(dir); err != nil { // on macOS, pip uses that folder only if it exists
		dir = filepath.Join(p.configDir(".config"), "pip")
	}
	return cmp.Or(p.getenv("PIP_CONFIG_FILE"), filepath.Join(dir, "pip.conf"))
}

// A Cooldown is the change to one manager's settings. Its Plan is empty if they are as asked.
type Cooldown struct {
	Manager string
	Plan    install.Plan
	// Err says why there can be none. It is a [TooOldError] if the manager lacks the setting.
	Err error
}

// A TooOldError is for a manager whose version has no minimum release age.
type TooOldError struct{ Version, Since string }

func (e TooOldError) Error() string {
	return fmt.Sprintf("version %s has no such setting; upgrade to %s or later", e.Version, e.Since)
}

// Cooldowns plans for each manager that is installed to pass over releases that are
// less than days old or, for zero, to have no such setting.
func (p Person) Cooldowns(ctx context.Context, days int) []Cooldown {
	cooldowns := make([]Cooldown, 0, len(ageSettings))
	var asking sync.WaitGroup
	for _, s := range ageSettings {
		if p.has(s.program) {
			cooldowns = append(cooldowns, Cooldown{Manager: s.program})
			c := &cooldowns[len(cooldowns)-1]
			asking.Go(func() { c.Plan, c.Err = p.cooldown(ctx, s, days) })
		}
	}
	asking.Wait()
	return cooldowns
}

var versionNumber = lazyregexp.New(`\d+\.\d+(\.\d+)?`)

func (p Person) cooldown(ctx context.Context, s ageSetting, days int) (install.Plan, error) {
	answer, err := p.ask(ctx, s.program, "--version")
	switch version := versionNumber.FindString(answer); {
	case err != nil:
		return nil, err
	case version == "":
		return nil, fmt.Errorf("'%s --version' printed no version, but %.60s", s.program, strconv.Quote(answer))
	case days > 0 && isBefore(version, s.since):
		return nil, TooOldError{version, s.since}
	default:
		return s.plan(p, version, days)
	}
}

func isBefore(version, other string) bool { return semver.Compare("v"+version, "v"+other) < 0 }
