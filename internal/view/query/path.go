package query

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// spellings returns the ways in which the log may spell a path that a person
// typed. One that says where it starts is taken from the root, both with symlinks
// followed, as calls are recorded, and without, as it may not have been a link
// then. A bare name stays, to be found in any folder.
func spellings(typed string) []string {
	// Nothing is cleaned yet, as a link is followed before the ".." that comes after it.
	switch first, rest, _ := strings.Cut(typed, "/"); first {
	case "~":
		if home, err := os.UserHomeDir(); err == nil {
			typed = home + "/" + rest
		}
	case ".", "..":
		if dir, err := os.Getwd(); err == nil {
			typed = dir + "/" + typed
		}
	}
	if !filepath.IsAbs(typed) {
		return []string{filepath.Clean(typed)}
	}
	return slices.Compact([]string{followLinks(typed), filepath.Clean(typed)})
}

func followLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	// The file may be gone, which is often why someone asks.
	folder, name := filepath.Split(strings.TrimRight(path, "/"))
	if folder == "" {
		return path
	}
	return filepath.Join(followLinks(folder), name)
}
