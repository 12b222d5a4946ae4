package fwtest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Nobody is the id of an account and a group without privileges, which every system has.
const Nobody = 65534

// DropRoot has the user's programs run as [Nobody] from now on, if the test runs as
// root. Call it before any has run.
func (u *User) DropRoot() {
	u.t.Helper()
	if os.Geteuid() != 0 {
		return
	}
	u.account = &syscall.Credential{Uid: Nobody, Gid: Nobody}
	root := filepath.Dir(u.Home)
	if err := errors.Join(os.Chmod(filepath.Dir(root), 0o711), os.Chmod(root, 0o711), os.Chmod(u.Programs, 0o755)); err != nil {
		u.t.Fatal(err)
	}
	u.handOver()
}

// handOver gives the user's account whatever the test has made in the home.
func (u *User) handOver() {
	u.t.Helper()
	if u.account == nil {
		return
	}
	err := filepath.WalkDir(u.Home, func(path string, _ fs.DirEntry, err error) error {
		if path == u.Data {
			return fs.SkipDir // the daemon's own, and changing
		}
		if err == nil {
			err = os.Lchown(path, Nobody, Nobody)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // a program has just removed it
		}
		return err
	})
	if err != nil {
		u.t.Fatal(err)
	}
}
