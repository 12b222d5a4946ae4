package agent

import (
	"path/filepath"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// addedSettings is where each agent's settings name more folders to work in.
type addedSettings struct {
	Claude struct {
		Dirs []string `json:"additionalDirectories"`
	} `json:"permissions" toml:"-"`
	Codex struct {
		Dirs []string `toml:"writable_roots"`
	} `json:"-" toml:"sandbox_workspace_write"`
	Gemini struct {
		Dirs []string `json:"includeDirectories"`
	} `json:"context" toml:"-"`
}

// addedDirs returns the folders that the person gave an agent as it started, on its
// command line or in their own settings. A repository's settings do not count, since
// a clone may only tighten.
func addedDirs(ev *Event, caller Caller) (dirs []string) {
	// By a compaction the session may be in another folder than the paths were meant from.
	if ev.Source == string(events.SourceCompact) {
		return nil
	}
	running, args := program(caller.Args)
	if running != ev.sender() {
		args = nil
	}
	// Settings that cannot be read add nothing.
	var settings addedSettings
	switch ev.sender() {
	case Claude:
		_ = readSettings(filepath.Join(caller.folder(".claude"), "settings.json"), &settings)
		dirs = append(flagValues(args, "--add-dir", true), settings.Claude.Dirs...)
	case Codex:
		_ = readSettings(filepath.Join(caller.folder(".codex"), "config.toml"), &settings)
		dirs = append(flagValues(args, "--add-dir", false), settings.Codex.Dirs...)
	case Gemini:
		_ = readSettings(filepath.Join(caller.folder(".gemini"), "settings.json"), &settings)
		for _, list := range flagValues(args, "--include-directories", false) {
			dirs = append(dirs, strings.Split(list, ",")...)
		}
		dirs = append(dirs, settings.Gemini.Dirs...)
	case Cursor: // which names its folders in every event
	}
	for i, dir := range dirs {
		if dir = strings.TrimSpace(dir); dir == "~" || strings.HasPrefix(dir, "~/") {
			dir = caller.home() + dir[1:]
		}
		dirs[i] = resolve(ev.Dir, dir)
	}
	return dirs
}

// flagValues returns the values of a flag that may be repeated. A greedy one takes
// every word up to the next flag.
func flagValues(args []string, flag string, greedy bool) (values []string) {
	taking := false
	for _, arg := range args {
		switch value, joined := strings.CutPrefix(arg, flag+"="); {
		case arg == "--":
			return values
		case strings.HasPrefix(arg, "-"):
			if taking = arg == flag; joined {
				values = append(values, value)
			}
		case taking:
			values, taking = append(values, arg), greedy
		}
	}
	return values
}
