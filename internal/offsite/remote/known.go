package remote

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/projections"
)

// allKnown returns the remotes that state has in force, and any other that the home
// has a bookmark of. Key is empty for one that was never started.
func allKnown(dir home.Dir, state *projections.State) ([]Bookmark, error) {
	bookmarks, err := readBookmarks(dir)
	if err != nil {
		return nil, err
	}
	known := map[string]Bookmark{}
	for _, b := range bookmarks {
		known[b.Remote.Name] = b
	}
	for name, r := range state.Offsite.Remotes {
		if Served(dir, r) {
			known[name] = Bookmark{r.RemoteAdd, known[name].Key}
		}
	}
	return slices.SortedFunc(maps.Values(known), func(a, b Bookmark) int { return cmp.Compare(a.Remote.Name, b.Remote.Name) }), nil
}

// Served reports whether r is in force, or yet to be sent its removal.
func Served(dir home.Dir, r *projections.Remote) bool {
	return CheckName(r.Name) == nil && (r.Removed == 0 || bookmarked(dir, r.Name))
}

// Orphans returns the remotes that the home has copied to, and state does not name.
func Orphans(dir home.Dir, state *projections.State) []events.RemoteAdd {
	bookmarks, _ := readBookmarks(dir) // verify --remote reports one that is damaged
	var orphans []events.RemoteAdd
	for _, b := range bookmarks {
		if state.Offsite.Remotes[b.Remote.Name] == nil {
			orphans = append(orphans, b.Remote)
		}
	}
	return orphans
}

// matches reports whether what a person typed is b's name, or one of its URLs.
func (b Bookmark) matches(nameOrURL string) bool {
	urls, _ := ParseURLs(nameOrURL)
	return strings.EqualFold(b.Remote.Name, nameOrURL) || b.serves(urls)
}

// serves reports whether any of urls is one of b's.
func (b Bookmark) serves(urls []string) bool {
	return slices.ContainsFunc(urls, func(url string) bool { return slices.Contains(b.Remote.URLs, url) })
}

// A Site is a remote to read a copy from.
type Site struct {
	Access
	// LastCopied is the key of the log that the home last copied there, if it knows.
	LastCopied string
}

// ErrNone means that a home knows no remote.
var ErrNone = errors.New("this home has no remote; add one with 'fwlog remote add URL'")

// Pick returns the home's remote that args[0] names by its name or a URL, or with
// no args all.
func Pick(dir home.Dir, state *projections.State, args []string) ([]Bookmark, error) {
	known, err := allKnown(dir, state)
	switch {
	case err != nil:
		return nil, err
	case len(known) == 0:
		return nil, ErrNone
	case len(args) == 0:
		return known, nil
	}
	if i := slices.IndexFunc(known, func(b Bookmark) bool { return b.matches(args[0]) }); i >= 0 {
		return known[i : i+1], nil
	}
	return nil, fmt.Errorf("this home has no such remote; it has %s", Names(known))
}

// Names lists remotes for a message.
func Names(remotes []Bookmark) string {
	names := make([]string, len(remotes))
	for i, b := range remotes {
		names[i] = b.Remote.Name
	}
	return strings.Join(names, ", ")
}

// ChooseName returns the name to add a remote under: name, unless that is empty.
// Adding may change a remote, but not lead it elsewhere, which would be a removal
// that it is never sent.
func ChooseName(dir home.Dir, state *projections.State, access Access, name string) (string, error) {
	known, err := allKnown(dir, state)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(known, func(b Bookmark) bool { return b.serves(access.URLs) }); i >= 0 {
		if old := known[i].Remote.Name; name != "" && name != old {
			return "", fmt.Errorf("that server is already the remote %s; remove it first to rename it", old)
		}
		return known[i].Remote.Name, nil
	}
	if name == "" {
		name = access.Name
	}
	if slices.ContainsFunc(known, func(b Bookmark) bool { return b.Remote.Name == name }) {
		return "", fmt.Errorf("another server is already called %s; remove it first, or choose a name with --name", name)
	}
	return name, nil
}

// InForce reports whether adding r would change nothing: state has just that
// remote, and it is neither removed nor diverged.
func InForce(state *projections.State, r events.RemoteAdd) bool {
	old := state.Offsite.Remotes[r.Name]
	return old != nil && old.Removed == 0 && old.Diverged.IsZero() && reflect.DeepEqual(old.RemoteAdd, r)
}
