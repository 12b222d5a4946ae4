package run

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/startup"
	"github.com/fwlog/fwlog/internal/run/sandbox"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// appearedRoom is how many bytes of paths one event takes, however they are escaped.
const appearedRoom = 8 << 10

// listStartupFiles lists the workspace's, if the program can write there. One that is
// read-only may be as large as the whole home.
func (c *contained) listStartupFiles() startup.Listing {
	if c.plan.Access(c.plan.Workspace) != sandbox.Writable {
		return startup.Listing{}
	}
	return startup.List(c.plan.Workspace)
}

// reportAppeared tells the person, and notes in ending, which files the run has left
// for programs outside the sandbox to load.
func (c *contained) reportAppeared(before startup.Listing, ending *events.SandboxExit) {
	var paths []string
	for _, name := range c.listStartupFiles().Since(before) {
		paths = append(paths, filepath.Join(c.plan.Workspace, name))
	}
	// The plan knows of those in the home and in other worktrees too, but may name a whole folder.
	for _, path := range c.plan.Appeared() {
		if !slices.ContainsFunc(paths, func(listed string) bool { return strings.HasPrefix(listed+"/", path+"/") }) {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return
	}
	room := appearedRoom
	for _, path := range paths {
		path = strings.ToValidUTF8(path, "\ufffd")
		if room -= len(path) + len(`"",`); room < 0 {
			ending.MoreAppeared++
		} else {
			ending.Appeared = append(ending.Appeared, path)
		}
	}
	list := term.Escape(strings.Join(ending.Appeared, ", "))
	if ending.MoreAppeared > 0 {
		list += " and " + term.Number(ending.MoreAppeared) + " more"
	}
	c.Vault.Notef("warning: settings or start-up files are new or changed, and take effect outside the sandbox: %s", list)
}
