// Package home finds fwlog's home folder and names the files in it that are not
// the ledger's. fwhook links it, so it imports next to nothing.
package home

import (
	"errors"
	"os"
	"path/filepath"
)

// A Dir is the absolute path of a home.
type Dir string

// Find returns the home: flag if given, else $FWLOG_HOME, else ~/.fwlog.
func Find(flag string) (Dir, error) {
	path := flag
	if path == "" {
		path = os.Getenv("FWLOG_HOME")
	}
	if path == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", errors.New("cannot tell where the log lives: set HOME or FWLOG_HOME, or pass --home")
		}
		path = filepath.Join(user, ".fwlog")
	}
	path, err := filepath.Abs(path)
	return Dir(path), err
}

// Path joins elem to the home's path.
func (d Dir) Path(elem ...string) string {
	return filepath.Join(append([]string{string(d)}, elem...)...)
}

// Policy is the policy file.
func (d Dir) Policy() string { return d.Path("policy.toml") }

// Keys is the folder of private keys.
func (d Dir) Keys() string { return d.Path("keys") }

// Cache is the folder of files that can be rebuilt from the log.
func (d Dir) Cache() string { return d.Path("cache") }

// DaemonLog is where the daemon writes what it cannot put in the log.
func (d Dir) DaemonLog() string { return d.Path("daemon.log") }

// DaemonLock is the file that the home's one daemon holds a lock on.
func (d Dir) DaemonLock() string { return d.Path("daemon.lock") }

// Socket is where the daemon listens.
func (d Dir) Socket() string { return d.Path("daemon.sock") }
