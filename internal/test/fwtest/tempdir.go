package fwtest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Tests write their scratch paths into shell commands without quotes, and take a folder
// for no repository until they have made it one. Where the temporary folder would make
// either untrue, they use another.
func init() {
	for _, dir := range []string{os.TempDir(), "/tmp", "/var/tmp"} {
		if !inRepository(dir) && !strings.ContainsAny(dir, " \t'\"\\$&;()<>|*?[{#") {
			_ = os.Setenv("TMPDIR", dir) // only an invalid name fails
			return
		}
	}
}

func inRepository(dir string) bool {
	// In a linked working tree, .git is a file.
	_, err := os.Stat(filepath.Join(dir, ".git", "HEAD"))
	return err == nil || errors.Is(err, syscall.ENOTDIR) || dir != filepath.Dir(dir) && inRepository(filepath.Dir(dir))
}
