package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/fwlog/fwlog/internal/judge"
)

// checkSight refuses a hook that sees other files than the daemon does. The judge
// reads the daemon's, so it would expand a glob or follow a link in the wrong
// place, and find nothing to object to. Mounts of its own over the same files,
// which is what a sandbox has, make no difference.
func (d *daemon) checkSight(req request, in judge.Input) error {
	if req.peer.Hidden() {
		return d.sharedError("the daemon runs in another container or sandbox than this hook")
	}
	if req.root == nil {
		return nil
	}
	home := string(d.Home)
	for _, path := range []string{
		home, in.Dir, in.ProjectDir, in.Call.Dir,
		filepath.Join(in.Home, ".gitconfig"), filepath.Join(in.Home, ".config/git/config"),
	} {
		if !filepath.IsAbs(path) {
			continue
		}
		theirs, err := req.root.Stat(path)
		// What a sandbox hides, or covers with /dev/null, cannot mislead. The home is
		// not hidden, since the hook got here: it is at a path that no rule guards.
		hidden := isOutOfReach(err) || err == nil && theirs.Mode()&fs.ModeDevice != 0
		if hidden && path != home {
			continue
		}
		if err != nil && !hidden {
			return fmt.Errorf("the daemon cannot tell which files this hook sees: %w; if that lasts, the person should run 'fwlog daemon stop'", err)
		}
		if ours, err := os.Stat(path); hidden || err != nil || !os.SameFile(ours, theirs) {
			return d.sharedError(fmt.Sprintf("this hook and the daemon see different files at %s, as two containers do", path))
		}
	}
	return nil
}

func isOutOfReach(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR)
}

func (d *daemon) sharedError(sign string) error {
	return fmt.Errorf("%s, so they cannot share the home %s; the person should give each container a home of its own "+
		"('fwlog install --home FOLDER'), or, for sandboxes over the same files, run 'fwlog daemon stop' and then 'fwlog daemon --idle 0' outside them", sign, d.Home)
}
