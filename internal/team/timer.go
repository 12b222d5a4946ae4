package team

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"howett.net/plist"

	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
)

// BeatEvery is how often the timer records a heartbeat. It is shorter than the time
// after which an idle daemon exits, so a member's daemon stays, and hears of a stop.
const BeatEvery = 15 * time.Minute

// A Timer is a job of the user's service manager that runs 'fwlog team heartbeat'.
type Timer struct {
	// Files holds the content of each of its files, by path.
	Files map[string][]byte
	// start and stop are command lines. Of start, only the last must succeed.
	start [][]string
	stop  []string
}

// NewTimer returns the timer of a home on a system: systemd's, or on macOS launchd's.
func NewTimer(goos string, getenv func(string) string, program string, dir home.Dir) (Timer, error) {
	command := []string{program, "team", "heartbeat", "--home", string(dir)}
	// One person may have several homes.
	name := fmt.Sprintf("fwlog-heartbeat-%.4x", sha256.Sum256([]byte(dir)))
	if goos == "darwin" {
		return launchdTimer(filepath.Join(getenv("HOME"), "Library", "LaunchAgents", name+".plist"), name, command)
	}
	config := cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(getenv("HOME"), ".config"))
	return systemdTimer(filepath.Join(config, "systemd", "user", name), command), nil
}

const (
	serviceUnit = `[Unit]
Description=Tell fwlog's team that this machine still records

[Service]
Type=oneshot
ExecStart=%s
# The daemon that it starts must outlive it.
KillMode=process
`
	timerUnit = `[Unit]
Description=Tell fwlog's team that this machine still records

[Timer]
OnStartupSec=1min
OnCalendar=*:0/%.0f
RandomizedDelaySec=2min

[Install]
WantedBy=timers.target
`
)

func systemdTimer(stem string, command []string) Timer {
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = strings.ReplaceAll(strconv.Quote(word), "%", "%%")
		if i > 0 { // systemd expands no variable in the program's own path
			words[i] = strings.ReplaceAll(words[i], "$", "$$")
		}
	}
	unit := filepath.Base(stem) + ".timer"
	return Timer{
		Files: map[string][]byte{
			stem + ".service": fmt.Appendf(nil, serviceUnit, strings.Join(words, " ")),
			stem + ".timer":   fmt.Appendf(nil, timerUnit, BeatEvery.Minutes()),
		},
		start: [][]string{{"systemctl", "--user", "daemon-reload"}, {"systemctl", "--user", "enable", "--now", unit}},
		stop:  []string{"systemctl", "--user", "disable", "--now", unit},
	}
}

func launchdTimer(path, label string, command []string) (Timer, error) {
	job, err := plist.MarshalIndent(struct {
		Label            string
		ProgramArguments []string
		StartInterval    int
		RunAtLoad        bool
		// The daemon that it starts must outlive it.
		AbandonProcessGroup bool
	}{label, command, int(BeatEvery.Seconds()), true, true}, plist.XMLFormat, "\t")
	domain := "gui/" + strconv.Itoa(os.Getuid())
	stop := []string{"launchctl", "bootout", domain + "/" + label}
	return Timer{Files: map[string][]byte{path: job}, start: [][]string{stop, {"launchctl", "bootstrap", domain, path}}, stop: stop}, err
}

// Install writes the timer's files, and starts it.
func (t Timer) Install(ctx context.Context) (err error) {
	for path, content := range t.Files {
		if err := errors.Join(durable.MkdirAll(filepath.Dir(path), 0o755), durable.WriteFile(path, content, 0o644)); err != nil {
			return err
		}
	}
	for _, command := range t.start {
		err = manage(ctx, command)
	}
	return err
}

// Remove stops the timer, and removes its files.
func (t Timer) Remove(ctx context.Context) error {
	var errs []error
	stop := sync.OnceValue(func() error { return manage(ctx, t.stop) })
	for path := range t.Files {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			_ = stop() // it may never have started
			errs = append(errs, os.Remove(path))
		}
	}
	return errors.Join(errs...)
}

func manage(ctx context.Context, command []string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if out, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %s", command[0], cmp.Or(string(bytes.TrimSpace(out)), err.Error()))
	}
	return nil
}
