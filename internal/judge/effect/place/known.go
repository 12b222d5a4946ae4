package place

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// A Known is a file or folder that exists, and that the table of roles names.
type Known struct {
	// Path is as it was found, and may be or pass through a symbolic link.
	Path string
	// Role is empty for an exception, such as a public key among private ones.
	Role events.Role
	// Within is set when the role covers all that a folder holds.
	Within bool
}

// Trees returns the workspace and its other worktrees. There are none for a
// workspace that holds the home.
func (m *Map) Trees() []string {
	if m.marks.Workspace == "" {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(m.worktrees()), func(tree string) bool { return tree == m.marks.Workspace || m.HoldsHome(tree) })
	return append([]string{m.marks.Workspace}, others...)
}

// Known looks on the disk for credentials, settings and files that run by themselves,
// and for the exceptions among them. What can lie at any depth is looked for only at
// the top of the home and of each of the [Map.Trees].
func (m *Map) Known() []Known {
	s := survey{Map: m, listed: map[string][]fs.DirEntry{}, seen: map[string]bool{}}
	tops := append(m.Trees(), m.marks.Home)
	for _, p := range patterns {
		if !slices.Contains([]events.Role{"", events.RoleCredentials, events.RoleSettings, events.RoleAutorun}, p.role) {
			continue
		}
		switch p.anchor {
		case "/":
			s.find(p, "", p.parts)
			continue
		case "~":
			s.find(p, m.marks.Home, p.parts)
		default:
			for _, top := range tops {
				s.find(p, top, p.parts)
			}
		}
		for _, moved := range m.marks.Moved {
			usual := strings.Split(moved.Usual, "/")
			if len(usual) <= len(p.parts) && slices.Equal(usual, p.parts[:len(usual)]) && m.Exists(moved.Dir) {
				s.find(p, moved.Dir, p.parts[len(usual):])
			}
		}
	}
	return s.found
}

type survey struct {
	*Map
	listed map[string][]fs.DirEntry
	seen   map[string]bool
	found  []Known
}

// find notes what parts, the rest of p, match from file on. The first pattern to match a path decides.
func (s *survey) find(p rolePattern, file string, parts []string) {
	if len(parts) == 0 {
		if !s.seen[file] {
			s.seen[file], s.found = true, append(s.found, Known{file, p.role, p.within})
		}
		return
	}
	entries, listed := s.listed[file]
	if !listed {
		entries = s.readDir(file)
		s.listed[file] = entries
	}
	for _, entry := range entries {
		if ok, _ := path.Match(parts[0], strings.ToLower(entry.Name())); ok {
			s.find(p, file+"/"+entry.Name(), parts[1:])
		}
	}
}
