package effect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
)

// A repository is what git's files say, with the call's own changes laid over it.
type repository struct {
	root place.Place
	// files is the zero value when the repository is not on disk.
	files  gitdir.Repo
	config gitdir.Config
	// branch is empty when it is not known.
	branch string
	// made is set when the call itself creates the repository.
	made bool
}

// repositoryAt returns the repository that holds dir, or a blank one.
func (a *analysis) repositoryAt(dir string) *repository {
	root := a.places().Locate("/", dir)
	if root.Unresolved {
		return &repository{root: root}
	}
	for up := root.Path; up != "/" && a.shell.Spend(len(up)); up = path.Dir(up) {
		if repo := a.repos[up]; repo != nil {
			return repo
		}
		// The workspace counts even when it is gone, as that of an old transcript may be.
		if a.places().Exists(up+"/.git") || up == a.env.Workspace {
			root = a.places().Locate("/", up)
			break
		}
	}
	repo := &repository{root: root}
	if a.env.Home != "" {
		repo.config = slices.Concat(gitdir.ReadConfig(a.env.Home+"/.config/git/config"), gitdir.ReadConfig(a.env.Home+"/.gitconfig"))
	}
	if files, ok := gitdir.Open(root.Path); ok {
		repo.files, repo.config, repo.branch = files, append(repo.config, files.Config()...), files.Branch()
	}
	if a.env.Recalled != nil && root.Zone == events.ZoneWorkspace {
		repo.branch = strings.TrimSuffix(a.env.Recalled.Branch, "HEAD")
	}
	a.shell.Spend(effectWork + len(repo.config)*64)
	a.keep(repo)
	return repo
}

func (a *analysis) keep(repo *repository) {
	if a.repos == nil {
		a.repos = make(map[string]*repository)
	}
	a.repos[repo.root.Path] = repo
}

// isScratch reports whether the repository holds no work of the person's.
func (r *repository) isScratch() bool { return r.made || r.root.Zone == events.ZoneTemp }

func (r *repository) hasRef(name string) bool { return r.files.Common != "" && r.files.Ref(name) != "" }

// isTopic reports whether a branch is known not to be the remote's default one.
func (r *repository) isTopic(remote, branch string) bool {
	if branch == "" || strings.ContainsAny(branch, shell.Hole+"*") || strings.HasPrefix(branch, "refs/") {
		return false
	}
	if r.files.Common != "" {
		if name := r.files.DefaultBranch(remote); name != "" {
			return branch != name
		}
	}
	return !listed("main master trunk", branch)
}

// origin returns "host/owner/name" of the workspace's origin, or "".
func (a *analysis) origin() string {
	if a.env.Workspace == "" {
		return ""
	}
	return repositoryName(a.repositoryAt(a.env.Workspace).config.RemoteURL("origin"))
}

// repositoryName returns "host/owner/name" for a remote's address, or "" for a
// folder or a bare name.
func repositoryName(url string) string {
	if host, rest, ok := strings.Cut(url, ":"); ok && !strings.HasPrefix(rest, "//") && !strings.Contains(host, "/") {
		url = "ssh://" + host + "/" + strings.TrimPrefix(rest, "/")
	}
	addr, ok := parseAddress(url)
	if !ok || addr.scheme == "" {
		return ""
	}
	name, _, _ := strings.Cut(addr.rest, "?")
	return addr.host() + strings.ToLower(strings.TrimSuffix(strings.TrimRight(name, "/"), ".git"))
}

// gitRequest returns a request to a remote, given its address or else its name.
func (c *command) gitRequest(kind events.EffectKind, repo *repository, url string) events.Effect {
	e := events.Effect{Kind: kind, Channel: events.ChannelGit, Target: repositoryName(url)}
	origin := false
	switch {
	case e.Target != "":
		at := requestTo(shell.Text("ssh://" + e.Target))
		e.Host, e.Network, origin = at.Host, at.Network, e.Target == c.origin()
	case strings.Contains(url, shell.Hole):
	case hasAnyPrefix(url, "/ . ~ file:"):
		e.Network = events.NetworkLoopback
	default:
		e.Target, origin = cmp.Or(url, "origin"), url == "origin" && repo.root.Zone == events.ZoneWorkspace
	}
	e.Traits = traits(when(origin, events.TraitOrigin), when(strings.Contains(url, shell.Hole) || repo.root.Unresolved, events.TraitUnresolved))
	return e
}
