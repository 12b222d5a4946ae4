package startup

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
)

// A Listing is the state of all in a workspace that an agent, an editor, git or a shell
// would load by itself. Making one reads no file.
type Listing struct {
	stamps map[string]stamp
}

// List returns the listing of a workspace.
func List(workspace string) Listing {
	listing := Listing{map[string]stamp{}}
	put := func(file string, state stamp) { listing.stamps[strings.TrimPrefix(file, workspace+"/")] = state }
	note := func(file string) { put(file, stampOf(file, true)) }
	eachFolder(workspace, func(dir string, entries []fs.DirEntry, err error) {
		if err != nil {
			note(dir) // it may hold anything
		}
		for _, entry := range entries {
			switch file := dir + "/" + entry.Name(); {
			case entry.Name() == ".git":
				// git keeps rewriting its configuration, so only a new repository's counts.
				put(file, stamp{})
				hooks, _ := os.ReadDir(file + "/hooks") // a worktree's .git is a file
				for _, hook := range hooks {
					if path.Ext(hook.Name()) != ".sample" {
						note(file + "/hooks/" + hook.Name())
					}
				}
			case entry.Type() == fs.ModeSymlink && entry.Name()[0] == '.':
				// It may stand for a folder of settings, whose files lie under other names.
				put(file, stampOf(file, loadsByItself(workspace, file)))
			case !entry.IsDir() && loadsByItself(workspace, file):
				note(file)
			}
		}
	})
	return listing
}

func loadsByItself(workspace, file string) bool {
	switch place.RoleIn(workspace, file) {
	case events.RoleSettings, events.RoleAutorun, events.RoleInstructions:
		return true
	default:
	}
	// The scan reads a few files more, all of them in hidden folders.
	name := file[len(workspace):]
	return strings.Contains(name, "/.") && slices.ContainsFunc(projectFormats(), func(f format) bool {
		return f.kind != Environment && slices.ContainsFunc(strings.Fields(f.patterns), func(pattern string) bool {
			return doublestar.MatchUnvalidated("/**/"+pattern, name)
		})
	})
}

// Since returns the files that have appeared or changed since an earlier listing, in order.
func (l Listing) Since(earlier Listing) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.stamps)), func(name string) bool {
		before, was := earlier.stamps[name]
		return was && before == l.stamps[name]
	})
}
