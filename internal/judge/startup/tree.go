package startup

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect"
)

// Tree returns the start-up files of env's workspace and of every folder below it, in
// order: an agent may be started in any of them.
func Tree(env effect.Env) []*File {
	var markers []string // the names that show a folder to be worth a scan
	for _, format := range projectFormats() {
		for pattern := range strings.FieldsSeq(format.patterns) {
			first, _, _ := strings.Cut(pattern, "/")
			markers = append(markers, strings.ToLower(first))
		}
	}
	all := &folderScan{env: env, files: map[string]*File{}}
	eachFolder(env.Workspace, func(dir string, entries []fs.DirEntry, err error) {
		if err != nil {
			all.failed(all.file(dir, Folder), dir, err)
		}
		if !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return slices.Contains(markers, strings.ToLower(entry.Name())) }) {
			return
		}
		files, _ := scanFolder(dir, env)
		for _, file := range files {
			all.merge(file)
		}
	})
	return slices.SortedFunc(maps.Values(all.files), func(a, b *File) int { return cmp.Compare(a.Path, b.Path) })
}

// merge adds a file, which the scan of another folder may have reached in another way.
func (s *folderScan) merge(file *File) {
	known := s.file(s.env.Workspace+"/"+file.Path, file.Kind)
	if known.Sum == [len(known.Sum)]byte{} {
		*known = *file
	}
	for _, finding := range file.Findings {
		if !slices.Contains(known.Findings, finding) {
			known.Findings = append(known.Findings, finding)
		}
	}
}

// eachFolder visits dir and the folders below it, but for linked ones, git's own and
// those of installed packages.
func eachFolder(dir string, visit func(dir string, entries []fs.DirEntry, err error)) {
	entries, err := os.ReadDir(dir)
	visit(dir, entries, err)
	for _, entry := range entries {
		if name := strings.TrimSuffix(dir, "/") + "/" + entry.Name(); entry.IsDir() && !isSkipped(name, exists) {
			eachFolder(name, visit)
		}
	}
}
