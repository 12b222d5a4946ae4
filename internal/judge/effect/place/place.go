// Package place says where a path leads, whose it is and what it is for.
package place

import (
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// Landmarks are the absolute paths that give the others their meaning.
type Landmarks struct {
	Home, Workspace string
	// Worktrees are those of the workspace that git's files do not list.
	Worktrees []string
	// Added are the folders that the person has added to it, with links followed.
	Added    []string
	TempDirs []string

	GuardHome     string
	GuardPrograms []string

	// Moved are the folders of settings that a variable has put elsewhere.
	Moved []Moved

	// Elsewhere is set for another machine or a container, of whose files this
	// disk tells nothing.
	Elsewhere bool
	// View is set for a sandbox on this machine.
	View regular.View
}

// Moved says that Dir holds what usually lies at Usual, within the home.
type Moved struct{ Dir, Usual string }

// A Map is the file system as one call sees it, with the links and folders that
// the call itself makes.
type Map struct {
	marks Landmarks
	tree
	// guardHomes are fwlog's home and, if that lies elsewhere, the usual one too: an agent
	// with a log of its own must not reach the log and the keys of the person's other agents.
	guardHomes []string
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

// New returns a map around the landmarks.
func New(marks Landmarks, meter Meter) *Map {
	m := &Map{tree: tree{nodes: make(map[string]node), meter: meter, elsewhere: marks.Elsewhere, view: marks.View}}
	m.marks = Landmarks{
		Home: m.Real(marks.Home), Workspace: m.Real(marks.Workspace),
		Worktrees: slices.Clone(marks.Worktrees), Added: marks.Added, GuardPrograms: slices.Clone(marks.GuardPrograms),
	}
	m.guardHomes = []string{m.Real(marks.GuardHome)}
	if usual := path.Join(marks.Home, ".fwlog"); marks.Home != "" && marks.GuardHome != "" && usual != marks.GuardHome {
		m.guardHomes = append(m.guardHomes, m.Real(usual))
	}
	for _, program := range marks.GuardPrograms {
		m.marks.GuardPrograms = append(m.marks.GuardPrograms, m.Real(program))
	}
	for _, moved := range marks.Moved {
		m.marks.Moved = append(m.marks.Moved, Moved{m.Real(moved.Dir), moved.Usual})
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

// UnderAnyCase is [Under] for the places that are guarded: macOS finds them in any
// letter case.
func UnderAnyCase(file, dir string) bool { return Under(strings.ToLower(file), strings.ToLower(dir)) }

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
		whole := (dir == m.marks.Workspace || slices.Contains(m.marks.Added, dir)) && strings.Trim(rest, shell.Hole+"/*.") == ""
		if !whole && !strings.Contains(rest, "..") {
			p.Zone = m.zone(p.Path)
		}
	}
	p.Role = m.role(p.Path, p.Zone)
	return p
}

func (m *Map) zone(file string) events.Zone {
	if m.isOwn(file) || underAny(file, m.marks.Added) {
		return events.ZoneWorkspace
	}
	return m.outerZone(file)
}

// isOwn reports whether file lies in the workspace proper, and not just in an added folder.
func (m *Map) isOwn(file string) bool {
	return Under(file, m.marks.Workspace) || underAny(file, m.worktrees())
}

func underAny(file string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Under(file, dir) })
}

// MayAdd reports whether dir is a place for a project's files that the workspace
// lacks. The home, its hidden folders and the temporary ones hold other programs'.
func (m *Map) MayAdd(dir string) bool {
	holdsTemp := slices.ContainsFunc(m.marks.TempDirs, func(temp string) bool { return Under(temp, dir) })
	hidden := strings.HasPrefix(dir, m.marks.Home+"/.") || UnderAnyCase(dir, m.marks.Home+"/Library")
	return !m.HoldsHome(dir) && !holdsTemp && !hidden && !m.isOwn(dir)
}

// outerZone goes by the nearest landmark, so a home in a temporary folder is the home.
func (m *Map) outerZone(file string) events.Zone {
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
	git := gitdir.NewReader(struct {
		Meter
		*tree
	}{m.meter, &m.tree})
	if repo, ok := git.Open(m.marks.Workspace); ok {
		for _, root := range repo.Worktrees() {
			// The list is a file in the workspace, so only a tree that points back counts.
			if other, ok := git.Open(root); ok && m.Real(other.Common) == m.Real(repo.Common) {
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
	if m.isAddedWhole(p) {
		p.Zone = m.outerZone(p.Path)
	}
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

// isAddedWhole reports whether p is all of an added folder, or a repository or its
// history in one. Leave to work in a folder is not leave to be rid of those.
func (m *Map) isAddedWhole(p Place) bool {
	if !underAny(p.Path, m.marks.Added) || m.isOwn(p.Path) {
		return false
	}
	return slices.Contains(m.marks.Added, p.Path) || m.Exists(p.Path+"/.git") || strings.Contains(strings.ToLower(p.Path)+"/", "/.git/")
}

func (m *Map) isVital(p Place) bool {
	dir := strings.TrimSuffix(p.Path, "/*")
	if m.HoldsHome(dir) {
		return true
	}
	if root, inside, ok := strings.Cut(strings.ToLower(dir)+"/", "/.git/"); ok {
		isRoot := func(dir string) bool { return strings.EqualFold(dir, root) }
		nested := p.Zone == events.ZoneTemp ||
			p.Zone == events.ZoneWorkspace && !isRoot(m.marks.Workspace) && !slices.ContainsFunc(m.worktrees(), isRoot)
		return !nested && (inside == "" || inside == "objects/" || inside == "refs/" || inside == "reftable/")
	}
	return UnderAnyCase(m.marks.Workspace, p.Path) && m.IsDir(m.marks.Workspace+"/.git")
}

// HoldsHome reports whether dir is the home or a folder above it.
func (m *Map) HoldsHome(dir string) bool {
	return dir == "" || dir == "/" || UnderAnyCase(m.marks.Home, dir)
}

func (m *Map) holdsGuard(dir string) bool {
	within := func(own string) bool { return UnderAnyCase(own, dir) }
	return slices.ContainsFunc(m.guardHomes, within) || slices.ContainsFunc(m.marks.GuardPrograms, within)
}

// Content returns p as the place of a read of all that it holds.
func (m *Map) Content(p Place) Place {
	switch {
	case p.Unresolved:
	case m.HoldsHome(p.Path):
		p.Role = events.RoleCredentials
	case slices.ContainsFunc(m.guardHomes, func(home string) bool { return strings.EqualFold(p.Path, home) }):
		p.Role = events.RoleGuardKeys
	}
	return p
}
