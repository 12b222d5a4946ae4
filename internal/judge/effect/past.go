package effect

// A Past is what a session has done before a call, as far as that changes what
// the call means.
type Past interface {
	// Untrusted reports whether it has read what a stranger could have written.
	Untrusted() bool
	Wrote(file string) bool
	// Manifests returns the packages that each one listed before the session, being
	// untrusted, first changed it.
	Manifests() map[string][]string
	// Listed reports whether one of its searches listed an address.
	Listed(url string) bool
	// Page returns the host that its browser is at, or "".
	Page() string
}

type noPast struct{}

func (noPast) Untrusted() bool                { return false }
func (noPast) Wrote(string) bool              { return false }
func (noPast) Manifests() map[string][]string { return nil }
func (noPast) Listed(string) bool             { return false }
func (noPast) Page() string                   { return "" }

func (a *analysis) past() Past {
	if a.env.Past == nil || a.elsewhere {
		return noPast{}
	}
	return a.env.Past
}

// suspects reports whether a file is one that the session wrote, and may have
// filled at a stranger's bidding, or one of a repository that is being surveyed.
func (a *analysis) suspects(file string) bool {
	_, inThisCall := a.written[file]
	return a.surveys(file) || a.past().Untrusted() && (inThisCall || a.past().Wrote(file))
}
