package gitdir

// Named returns the id that a reference such as "HEAD", "main" or "origin/main"
// leads to, or "". It tries the name in git's own order.
func (r Repo) Named(name string) string {
	for _, prefix := range []string{"", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/"} {
		if _, id := r.follow(prefix + name); isID(id) {
			return id
		}
	}
	return ""
}
