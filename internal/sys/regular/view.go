package regular

import securejoin "github.com/cyphar/filepath-securejoin"

// A View is the files as a sandbox shows them, named by the path of its root from
// outside. The zero View is this process's own.
//
// A sandbox has a /tmp of its own, and hides some files. Whoever reads a file for a
// program inside goes through its View, so as to find the one and miss the other.
type View string

// Path returns where to open the file that the sandbox knows by an absolute path.
// Symbolic links are followed as they are inside.
func (v View) Path(file string) string {
	if v == "" {
		return file
	}
	outside, err := securejoin.SecureJoin(string(v), file)
	if err != nil {
		return v.Entry(file) // whose use fails in the same way
	}
	return outside
}

// Entry is like Path, but follows no link. It is for a path whose folders are resolved.
func (v View) Entry(file string) string { return string(v) + file }
