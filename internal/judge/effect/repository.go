package effect

import (
	"cmp"
	"path"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
)

// A repository is what git's files say, with the call's own changes laid over it.
type repository struct {
	root  place.Place
	files gitdir.Repo
	// branch is empty when there is none, and has a hole when it is not known.
	branch string
	// made is set when the call itself creates the repository.
	made bool
}

// A gitCommand is what one command tells git, or has learnt from it.
type gitCommand struct {
	// dir is where the repository is looked for, and tree its working tree. They are
	// set when the command names either.
	dir, tree string
	options   gitdir.Config
	// config and origin are kept once they are worked out.
	config gitdir.Config
	origin *string
}

// gitReader is made on first use. It is kept with the repository that has no root,
// which stands for any whose place is not known.
func (a *analysis) gitReader() *gitdir.Reader {
	if a.repos[""] == nil {
		a.keep(&repository{files: gitdir.NewReader(gitCaller{a}).Blank("")})
	}
	return a.repos[""].files.Reader
}

// repository returns the one that git would work on in this command.
func (c *command) repository() *repository { return c.repositoryAt(cmp.Or(c.git.dir, c.dir)) }

// repositoryAt returns the repository that holds dir, or a blank one.
func (a *analysis) repositoryAt(dir string) *repository {
	start := a.places().Locate("/", dir)
	if start.Unresolved {
		return &repository{root: start, files: a.gitReader().Blank("")}
	}
	files := a.gitReader().Blank(start.Path)
	for up := start.Path; up != "/" && a.shell.Spend(len(up)); up = path.Dir(up) {
		if repo := a.repos[up]; repo != nil {
			return repo
		}
		found, ok := a.gitReader().Open(up)
		if !ok && path.Base(up) != ".git" {
			found, ok = a.gitReader().OpenDir(up) // a bare one
		}
		// The workspace counts even when it is gone, as that of an old transcript may be.
		if !ok && up == a.env.Workspace {
			found, ok = a.gitReader().Blank(up), true
		}
		if ok {
			files = found
			break
		}
	}
	repo := &repository{root: a.places().Locate("/", files.Root), files: files}
	if a.env.Recalled != nil && repo.root.Zone == events.ZoneWorkspace {
		repo.branch = strings.TrimSuffix(a.env.Recalled.Branch, "HEAD")
	} else {
		repo.branch = files.Branch()
	}
	a.shell.Spend(parseWork)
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

// runWith describes a run of git here, with the given variables.
func (r *repository) runWith(getenv func(string) (string, bool)) gitdir.Run {
	return gitdir.Run{Getenv: getenv, Branch: func() (string, bool) { return r.branch, !strings.Contains(r.branch, shell.Hole) }}
}

// edit lays a change over the repository's own settings.
func (r *repository) edit(change func(gitdir.Config) gitdir.Config) {
	r.files.Reader.Edit(r.files.LocalFile(), change)
}

// isTopic reports whether a branch is known not to be the remote's default one.
func (r *repository) isTopic(remote, branch string) bool {
	if branch == "" || strings.ContainsAny(branch, shell.Hole+"*") || strings.HasPrefix(branch, "refs/") {
		return false
	}
	if name := r.files.DefaultBranch(remote); name != "" {
		return branch != name
	}
	return !listed("main master trunk", branch)
}

// origin returns "host/owner/name" of the workspace's origin, or "".
func (c *command) origin() string {
	if c.git.origin == nil {
		c.git.origin = new("")
		if c.env.Workspace != "" {
			repo := c.repositoryAt(c.env.Workspace)
			*c.git.origin = repositoryName(repo.files.Config(c.usualRun(repo)).RemoteURL("origin"))
		}
	}
	return *c.git.origin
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
