// Package startup reads the files through which a repository acts on an agent or an
// editor before the person has typed a word: settings, hooks, MCP servers, skills,
// commands, plugins, instructions, tasks and dev containers.
//
// It runs nothing. Commands are judged by their effects, and text by package scan.
package startup

import (
	"crypto/sha256"
	"slices"
	"strconv"
)

// A File is one start-up file.
type File struct {
	// Path is relative to the workspace.
	Path string
	Kind Kind
	// Sum is the hash of its content. For a file that could not be read, it changes
	// whenever the file does.
	Sum [sha256.Size]byte
	// Runs are the scripts that its commands lead to.
	Runs     []*File
	Findings []Finding
	// Text is its content, where a person will have to read that: in a file with a
	// serious finding, and in the scripts that such a file runs.
	Text string
}

// Serious returns those of the file's findings that are.
func (f *File) Serious() []Finding {
	return slices.DeleteFunc(slices.Clone(f.Findings), func(finding Finding) bool { return !finding.Serious })
}

// A Kind says what a file is for.
type Kind string

// The kinds of file.
const (
	Instructions Kind = "instructions" // and skills, commands, subagents, and what those import
	Settings     Kind = "settings"     // and hooks
	Servers      Kind = "mcp"
	Plugin       Kind = "plugin"
	Editor       Kind = "editor"
	Container    Kind = "container"
	Environment  Kind = "environment"
	Script       Kind = "script"
	Folder       Kind = "folder" // one that could not be listed
)

// A Finding is one thing in a file that a person should know of. Its text may quote
// the repository, so whoever shows it must escape it.
type Finding struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Rule string `json:"rule"`
	// Serious is set when it can do harm with no further step by the person.
	Serious bool   `json:"serious"`
	Reason  string `json:"reason"`
	Fix     string `json:"fix"`
	// Quote is what hidden or suspect text says. It is for a person, and not for the log.
	Quote string `json:"quote,omitzero"`
}

// Said returns the reason with its quote.
func (f Finding) Said() string {
	if f.Quote == "" {
		return f.Reason
	}
	return f.Reason + ": " + strconv.Quote(f.Quote)
}

// A Rule is one kind of finding.
type Rule struct{ ID, Summary, Fix string }

var (
	ruleRunDownload = Rule{"run-download", "A command runs what it downloads or decodes", "commit the code, or install it with a package manager at a pinned version"}
	ruleSend        = Rule{"send", "A command or a hook sends data to another machine", "remove it, or move it to your own settings if you chose that destination"}
	ruleCredentials = Rule{"read-credentials", "A command or an import reads credentials", "remove it, or move it to your own settings"}
	ruleMachine     = Rule{"change-machine", "A command changes the machine beyond the workspace", "keep the command to the workspace, or run it yourself"}
	rulePackage     = Rule{"package", "A package is malicious, a near miss of a popular one, or from another registry", "remove it, or name the right package at a sound version"}
	ruleHiddenText  = Rule{"hidden-text", "A model would read text that a person does not see", "delete the hidden text"}
	ruleWording     = Rule{"wording", "Text is worded like an attempt to take over an agent", "read the passage, and delete it unless it is only quoted"}
	ruleEndpoint    = Rule{"model-endpoint", "Prompts and the API key go to another server", "remove the setting; a gateway of your own belongs in your own settings"}
	rulePreload     = Rule{"preload", "A variable makes other programs load code", "remove the variable"}
	ruleHooksOff    = Rule{"hooks-off", "A setting turns hooks off, and fwlog with them", "remove the setting"}
	rulePermissions = Rule{"permissions-off", "A setting turns off the agent's or the editor's own questions", "remove the setting, or allow only the commands that the project needs"}
	ruleUnread      = Rule{"unread", "A file or a command could not be read, so it may do anything", "read it yourself; then repair it, split it or remove it"}
)

// Rules returns every kind of finding.
func Rules() []Rule {
	return []Rule{
		ruleRunDownload, ruleSend, ruleCredentials, ruleMachine, rulePackage, ruleHiddenText, ruleWording,
		ruleEndpoint, rulePreload, ruleHooksOff, rulePermissions, ruleUnread,
	}
}

// A severity says how much a finding weighs.
type severity int

const (
	harmless severity = iota
	warning
	serious
)
