// Package agent speaks each coding agent's hook protocol: payload in, reply out.
package agent

import (
	"github.com/fwlog/fwlog/internal/judge"
)

// A Name is an agent as fwhook's --agent flag spells it.
type Name string

// The agents.
const (
	Claude Name = "claude"
	Codex  Name = "codex"
	Gemini Name = "gemini"
	Cursor Name = "cursor"
)

// Names lists every agent whose hooks can be installed.
func Names() []Name { return []Name{Claude, Codex, Gemini, Cursor} }

// Title is the agent's name as its maker writes it.
func (n Name) Title() string {
	if a := adapters[n]; a != nil {
		return a.title
	}
	return string(n)
}

// A Caller is what is known of the process that ran the hook.
type Caller struct {
	// Env holds the few variables that fwhook forwards, as NAME=value.
	Env []string
	// Args is the agent's command line, when its process was found.
	Args []string
	// Terminal is set when that process reads from and writes to a terminal.
	Terminal bool
	// Dir is the hook's working directory.
	Dir string
}

// An Event is a hook payload in the terms of the judge. Its agent is the one that
// sent the payload, which may not be the one whose hook this is.
type Event struct {
	judge.Input
}

func (ev Event) sender() Name { return Name(ev.Agent) }

// A Response is what the hook's process prints and exits with.
type Response struct {
	Stdout, Stderr []byte
	Exit           int
}
