package judge

import (
	"os"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/projections"
)

// maxAdded is how many folders may be added to one workspace. Any more stay outside it.
const maxAdded = 64

// observeAdded works out which folders beside its workspace the session may work in.
func (j *Judge) observeAdded(o *observation, workspace string) {
	in := &o.in
	if o.start == nil || o.start.Source == events.SourceCompact { // any other start begins the list afresh
		o.added = recall(past{j, in.Session}, func(s *projections.Session) []string { return slices.Clone(s.Added) })
	}
	for _, dir := range in.AddedDirs {
		// Links are followed now, so that changing one later moves nothing.
		dir = resolve(dir)
		isNews := dir != workspace && !slices.Contains(o.added, dir) && len(o.added) < maxAdded
		if isNews && isDir(dir) && effect.MayAdd(dir, j.env(o, workspace)) && j.label(in.Session, dir) == dir {
			o.added, o.newlyAdded = append(o.added, dir), append(o.newlyAdded, dir)
		}
	}
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// recordAdded records the folders that came along with an event of another kind.
func (o *observation) recordAdded(page *book.Page) error {
	if len(o.newlyAdded) == 0 || o.in.Kind == WorkspaceAdd {
		return nil
	}
	_, err := page.Add(o.companion(), &events.WorkspaceAdd{Dirs: o.newlyAdded})
	return err
}
