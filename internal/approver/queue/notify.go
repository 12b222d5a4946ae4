package queue

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/sys/term"
)

// notifyTimeout is how long a notification's program may run.
const notifyTimeout = 30 * time.Second

// Notify announces item. It runs command, with no shell and the item on its
// standard input; with no command it raises a notification if there is a desktop.
func Notify(ctx context.Context, command []string, item Item) error {
	// The command may well send the item off the machine.
	item.Preview = Preview{}
	title, body := item.notification()
	return announce(ctx, command, title, body, item)
}

// notification names the rules and not the action, since any user can read a process's arguments.
// Where there is a link it names no rule either. It keeps the command, as no dashboard may be running.
func (it *Item) notification() (title, body string) {
	title = "fwlog holds a call from " + term.Escape(it.Agent)
	rules, advice := term.Escape(strings.Join(it.Rules, ", "))+": ", fmt.Sprintf("run 'fwlog queue approve %s'", it.ID)
	if it.Content != "" {
		title = "fwlog holds a " + term.Escape(it.Title())
		rules, advice = "", fmt.Sprintf("run 'fwlog queue show %s'", it.ID)
	}
	switch {
	case it.Review:
		return title, cmp.Or(it.Link, rules+"it waits for one of the team's reviewers")
	case it.Link != "":
		return title, it.Link + " or " + advice
	}
	return title, rules + advice
}

// announce runs command with news on its standard input, or else shows title and body on the desktop.
func announce[T any](ctx context.Context, command []string, title, body string, news T) error {
	if len(command) == 0 {
		if command = desktopCommand(runtime.GOOS, os.Getenv, title, body); command == nil {
			return nil
		}
	}
	line, err := json.Marshal(news, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin = bytes.NewReader(append(line, '\n'))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("announce with %s: %w", command[0], err)
	}
	return nil
}

// desktopCommand returns the command that raises a notification, or nil on a
// headless machine.
func desktopCommand(goos string, getenv func(string) string, title, body string) []string {
	switch {
	case goos == "darwin":
		const script = "display notification (item 2 of argv) with title (item 1 of argv)"
		return []string{"osascript", "-e", "on run argv", "-e", script, "-e", "end run", title, body}
	case getenv("DBUS_SESSION_BUS_ADDRESS")+getenv("DISPLAY")+getenv("WAYLAND_DISPLAY") != "":
		markup := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
		return []string{"notify-send", "--app-name=fwlog", "--", title, markup.Replace(body)}
	}
	return nil
}
