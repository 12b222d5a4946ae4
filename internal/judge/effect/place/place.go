// Package place says where a path leads, whose it is and what it is for.
package place

import (
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
)

// Landmarks are the absolute paths that give the others their meaning.
type Landmarks struct {
	Home, Workspace string
	// Worktrees are those of the workspace that git's files do not list.
	Worktrees []string
	TempDirs  []string

	GuardHome     string
	GuardPrograms []string
}

// A Map is the file system as one call sees it, with the links and folders that
// the call itself makes.
type Map struct {
	marks Landmarks
	tree
	// listed is set once marks.Worktrees holds git's own list too.
	listed bool
}

// A Place is a path with symlinks followed.
type Place struct {
	Path string
	// Zone is empty when the path could lead anywhere.
	Zone events.Zone
	Role events.Role
	// Unresolved is set when Path holds a [shell.Hole].
	Unresolved bool
}

// New returns a map around the landmarks. spend is told of work, and reports
// whether to go on.
func New(marks Landmarks, spend func(work int) bool) *Map {
	m := &Map{tree: newTree(spend)}
	m.marks = Landmarks{
		Home: m.Real(marks.Home), Workspace: m.Real(marks.Workspace), GuardHome: m.Real(marks.GuardHome),
		Worktrees: slices.Clone(marks.Worktrees), GuardPrograms: slices.Clone(marks.GuardPrograms),
	}
	for _, program := range marks.GuardPrograms {
		m.marks.GuardPrograms = append(m.marks.GuardPrograms, m.Real(program))
	}
	for _, dir := range append([]string{"/tmp", "/var/tmp", "/dev/shm"}, marks.TempDirs...) {
		if dir = m.Real(dir); len(dir) > 1 {
			m.marks.TempDirs = append(m.marks.TempDirs, dir)
		}
	}
	if m.marks.Workspace == "/" || Under(m.marks.Home, m.marks.Workspace) {
		m.marks.Workspace = "" // a session that begins in the home does not own it
	}
	return m
}

// Under reports whether file is dir or lies within it.
func Under(file, dir string) bool {
	rest, ok := strings.CutPrefix(file, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// Locate returns the place that name leads to from dir.
func (m *Map) Locate(dir, name string) Place { return m.locate(dir, name, true) }

// LocateLink is like [Map.Locate], but a final symlink is itself the place.
func (m *Map) LocateLink(dir, name string) Place { return m.locate(dir, name, false) }

func (m *Map) locate(dir, name string, follow bool) Place {
	if !path.IsAbs(name) && !strings.HasPrefix(name, shell.Hole) {
		name = dir + "/" + name
	}
	if known, _, unresolved := strings.Cut(name, shell.Hole); unresolved {
		cut := strings.LastIndexByte(known, '/') + 1
		return m.locateWithin(name[:cut], name[cut:])
	}
	p := Place{Path: m.resolve(name, follow)}
	p.Zone = m.zone(p.Path)
	p.Role = m.role(p.Path, p.Zone)
	// A dotfile that links into a repository is still that dotfile.
	if written := path.Clean(name); p.Role == "" && written != p.Path {
		p.Role = m.role(written, m.zone(written))
	}
	return p
}

// locateWithin places a name with holes by the folder that it is known to be in.
func (m *Map) locateWithin(dir, rest string) Place {
	p := Place{Path: rest, Unresolved: true}
	if dir != "" {
		dir = m.Real(dir)
		p.Path = strings.TrimSuffix(dir, "/") + "/" + rest
		// With the variable empty, "$PWD/$x" is the workspace itself.
		whole := dir == m.marks.Workspace && strings.Trim(rest, shell.Hole+"/*.") == ""
		if !whole && !strings.Contains(rest, "..") {
			p.Zone = m.zone(p.Path)
		}
	}
	p.Role = m.role(p.Path, p.Zone)
	return p
}

// zone goes by the nearest landmark, so a home in a temporary folder is the home.
func (m *Map) zone(file string) events.Zone {
	if Under(file, m.marks.Workspace) || slices.ContainsFunc(m.worktrees(), func(root string) bool { return Under(file, root) }) {
		return events.ZoneWorkspace
	}
	zone, nearest := events.ZoneSystem, ""
	if Under(file, m.marks.Home) {
		zone, nearest = events.ZoneHome, m.marks.Home
	}
	for _, dir := range m.marks.TempDirs {
		if len(dir) > len(nearest) && Under(file, dir) {
			zone, nearest = events.ZoneTemp, dir
		}
	}
	return zone
}

func (m *Map) worktrees() []string {
	if m.listed || m.marks.Workspace == "" {
		return m.marks.Worktrees
	}
	m.listed = true
	if repo, ok := gitdir.Open(m.marks.Workspace); ok {
		for _, root := range repo.Worktrees() {
			// The list is a file in the workspace, so only a tree that points back counts.
			if other, ok := gitdir.Open(root); ok && m.Real(other.Common) == m.Real(repo.Common) {
				m.marks.Worktrees = append(m.marks.Worktrees, m.Real(root))
			}
		}
	}
	return m.marks.Worktrees
}

// AddWorktree makes dir part of the workspace, unless it holds other things.
func (m *Map) AddWorktree(dir string) {
	if !m.Exists(dir) {
		m.marks.Worktrees = append(m.worktrees(), dir)
	}
}

// Whole returns p as the place of an effect on all that it holds.
func (m *Map) Whole(p Place) Place {
	switch {
	case p.Unresolved:
	case m.isVital(p):
		p.Role = events.RoleVital
	case m.holdsGuard(p.Path):
		p.Role = events.RoleGuard
	case slices.Contains(m.marks.TempDirs, p.Path):
		p.Zone = events.ZoneSystem // other programs' files are in there
	}
	return p
}

func (m *Map) isVital(p Place) bool {
	dir := strings.TrimSuffix(p.Path, "/*")
	if m.HoldsHome(dir) {
		return true
	}
	if root, inside, ok := strings.Cut(dir+"/", "/.git/"); ok {
		nested := p.Zone == events.ZoneTemp ||
			p.Zone == events.ZoneWorkspace && root != m.marks.Workspace && !slices.Contains(m.worktrees(), root)
		return !nested && (inside == "" || inside == "objects/" || inside == "refs/")
	}
	return Under(m.marks.Workspace, p.Path) && m.IsDir(m.marks.Workspace+"/.git")
}

// HoldsHome reports whether dir is the home or a folder above it.
func (m *Map) HoldsHome(dir string) bool { return dir == "" || dir == "/" || Under(m.marks.Home, dir) }

func (m *Map) holdsGuard(dir string) bool {
	return Under(m.marks.GuardHome, dir) ||
		slices.ContainsFunc(m.marks.GuardPrograms, func(program string) bool { return Under(program, dir) })
}

// Content returns p as the place of a read of all that it holds.
func (m *Map) Content(p Place) Place {
	switch {
	case p.Unresolved:
	case m.HoldsHome(p.Path):
		p.Role = events.RoleCredentials
	case p.Path == m.marks.GuardHome:
		p.Role = events.RoleGuardKeys
	}
	return p
}
