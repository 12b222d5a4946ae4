// Package sandbox runs a program that can write only where its work is, read no
// credentials, and reach nothing but a proxy and fwlog's hooks.
//
// [NewPlan] works out what becomes of each path, and [Command.Run] has the system
// enforce that: bubblewrap on Linux, and Seatbelt on macOS. The package decides
// nothing about the network, and records nothing; package run joins it to both.
package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
)

// A Request describes the program that a sandbox is for. All paths but those of
// Writable are absolute.
type Request struct {
	// Home is the user's, GuardHome is fwlog's, and Dir is where the program starts.
	Home, GuardHome, Dir string
	// Program is the file to run, and Agent the coding agent that it is, if any.
	Program, Agent string
	Environ        []string
	// Writable are the paths that the person has named. A name overrides what would
	// hide or protect that very path.
	Writable []string
}

// An Access is what a program in a sandbox can do with a path.
type Access int

// The kinds of access. Whatever has no rule is read-only.
const (
	ReadOnly Access = iota
	Writable
	Hidden
	// Private is a folder that is empty at the start, and gone at the end.
	Private
)

// A rule gives an access to a path and to all within that has no rule of its own.
type rule struct {
	access Access
	dir    bool
	// standIn, when set, is the content of a copy that takes a hidden file's place.
	// Changes to it are lost.
	standIn []byte
	// link, when set, is the target of a symbolic link to make in a hidden or private folder.
	link string
	// pin marks a folder that is writable anyway. Its rule keeps it from being renamed,
	// which would take the protected files in it out of the way.
	pin bool
}

// A Plan says what a sandbox makes of each path and each variable.
type Plan struct {
	// Dir is where the program starts, with links followed.
	Dir string
	// Workspace is the repository or folder around Dir, and Origin its remote.
	Workspace, Origin string
	// Withheld names the variables that the program does not get.
	Withheld []string

	request Request
	env     effect.Env
	places  *place.Map
	rules   map[string]rule
	// named are the paths of Request.Writable, with links followed.
	named []string
	// guarded are the settings and start-up files that there were to begin with.
	guarded []string
	// kept are the variables that the program gets, and uncached the caches that do not exist yet.
	kept     []string
	uncached []cache
	// err is the first failure to look at the disk. The plan may then miss something.
	err error
}

// NewPlan looks at the disk, and plans a sandbox for r. It makes the folders that
// have to exist in order to be protected or written: the agent's own, and git's hooks.
func NewPlan(r Request) (*Plan, error) {
	p := &Plan{request: r, rules: map[string]rule{}}
	p.Dir = resolve(r.Dir)
	p.Workspace = p.Dir
	repo, inRepo := gitdir.Find(p.Dir)
	if inRepo {
		p.Workspace, p.Origin = repo.Root, repo.RemoteURL("origin")
	}
	p.env = effect.Env{Home: resolve(r.Home), Workspace: p.Workspace, Variables: r.Environ}
	p.places = place.New(p.env.Landmarks(), (*meter)(p))
	p.request.GuardHome = p.places.Real(r.GuardHome)
	if place.Under(p.Dir, p.request.GuardHome) {
		return nil, fmt.Errorf("a sandbox hides %s, so it cannot start there; go to a project's folder", r.GuardHome)
	}

	for _, dir := range privateDirs {
		p.set(resolve(dir), Private)
	}
	p.reveal(r.Home)
	if err := p.openForWriting(); err != nil {
		return nil, err
	}
	p.revealPrograms()
	known := p.places.Known()
	p.hideCredentials(known)
	p.hideSockets()
	p.guarded = p.findGuarded(known)
	for _, path := range p.guarded {
		if p.Access(path) == Writable && !slices.Contains(p.named, path) {
			p.set(path, ReadOnly)
		}
	}
	p.rules[p.request.GuardHome] = rule{access: Hidden, dir: true}
	p.pinFolders()
	p.filterEnviron()
	if p.err != nil {
		return nil, fmt.Errorf("cannot tell what the sandbox must protect: %w", p.err)
	}
	return p, nil
}

// Access returns what the program can do with a path whose links are followed.
func (p *Plan) Access(path string) Access {
	for ; filepath.IsAbs(path) && path != "/"; path = filepath.Dir(path) {
		if r, found := p.rules[path]; found {
			return r.access
		}
	}
	return ReadOnly
}

// Paths returns, in order, the paths that have been given an access of their own.
func (p *Plan) Paths(access Access) []string {
	return slices.DeleteFunc(p.ordered(), func(path string) bool {
		r := p.rules[path]
		return r.access != access || r.pin || r.link != ""
	})
}

// ordered returns the path of every rule, a folder before all that it holds.
func (p *Plan) ordered() []string { return slices.Sorted(maps.Keys(p.rules)) }

// Appeared returns the settings, hooks and start-up files that would be protected if
// the plan were made now, and were not there when it was. A sandbox cannot protect a
// file that does not exist, nor keep a symbolic link from being replaced.
func (p *Plan) Appeared() []string {
	p.places = place.New(p.env.Landmarks(), (*meter)(p))
	return slices.DeleteFunc(p.findGuarded(p.places.Known()), func(path string) bool {
		return slices.Contains(p.guarded, path) || p.Access(path) != Writable
	})
}

// set gives an access to a path that exists, and whose links are followed.
func (p *Plan) set(path string, access Access) {
	if info, err := os.Stat(path); err == nil && p.Access(path) != access {
		p.rules[path] = rule{access: access, dir: info.IsDir()}
	}
}

// visible reports whether the program finds the real file at path.
func (p *Plan) visible(path string) bool {
	return p.Access(path) == ReadOnly || p.Access(path) == Writable
}

// tooWide reports whether dir holds the home or is a shared temporary folder, so that
// nobody can have meant it for a workspace or a cache.
func (p *Plan) tooWide(dir string) bool {
	return p.places.HoldsHome(dir) || p.rules[dir].access == Private
}

// reveal shows, read-only, a path that a private folder would cover.
func (p *Plan) reveal(path string) {
	if path = filepath.Clean(path); p.Access(path) == Private && p.rules[path].access != Private {
		p.restore(path)
	}
}

// restore puts a path back into the hidden or private folder that covers it.
func (p *Plan) restore(path string) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return
	}
	if target == path {
		p.set(path, ReadOnly)
		return
	}
	for above := filepath.Dir(path); above != "/"; above = filepath.Dir(above) {
		if p.rules[above].link != "" {
			return // it is reached through that link
		}
	}
	p.rules[path] = rule{link: target}
	p.reveal(target)
}

// revealPrograms keeps in reach the programs of a system that has them under /run or /tmp.
func (p *Plan) revealPrograms() {
	searched, _ := p.env.Getenv("PATH")
	for _, dir := range slices.Sorted(slices.Values(filepath.SplitList(searched))) {
		p.reveal(dir)
	}
	for _, program := range append(guardPrograms(), p.request.Program) {
		p.reveal(program)
	}
}

// guardPrograms returns fwlog and fwhook.
func guardPrograms() []string {
	self, err := os.Executable()
	if err != nil {
		return nil
	}
	return []string{self, filepath.Join(filepath.Dir(self), "fwhook")}
}

// findGuarded returns the files that say what will run later, outside the sandbox.
func (p *Plan) findGuarded(known []place.Known) []string {
	paths := append(guardPrograms(), p.gitSettings()...)
	for _, k := range known {
		// Of a folder such as .claude, only the files that have a role of their own are settings.
		if (k.Role == events.RoleSettings || k.Role == events.RoleAutorun) && (k.Within || !isDir(k.Path)) {
			paths = append(paths, k.Path)
		}
	}
	if own := p.agentFolder(); own != "" && place.Under(resolve(p.request.Program), own) {
		paths = append(paths, p.request.Program)
	}
	var guarded []string
	for _, path := range paths {
		if target, err := filepath.EvalSymlinks(path); err == nil && !slices.Contains(p.places.Trees(), target) {
			guarded = append(guarded, target)
		}
	}
	slices.Sort(guarded)
	return slices.Compact(guarded)
}

func (p *Plan) pinFolders() {
	for _, path := range p.ordered() {
		if p.rules[path].access == Writable {
			continue
		}
		for dir := filepath.Dir(path); p.Access(dir) == Writable; dir = filepath.Dir(dir) {
			if _, found := p.rules[dir]; !found {
				p.rules[dir] = rule{access: Writable, dir: true, pin: true}
			}
		}
	}
}

// A meter is a plan as a [place.Meter].
type meter Plan

func (*meter) Spend(int) bool { return true }

func (m *meter) Miss(err error) { m.err = cmp.Or(m.err, err) }

// resolve follows the links of a path that exists.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }
