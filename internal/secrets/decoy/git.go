package decoy

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/gittree"
	"github.com/fwlog/fwlog/projections"
)

// An exclusion is a decoy's line in .git/info/exclude, which is never committed.
type exclusion struct {
	repo gitdir.Repo
	// name is the decoy's path within the repository.
	name string
}

func exclusionOf(path string) (exclusion, bool) {
	repo, found := gitdir.Find(filepath.Dir(path))
	return exclusion{repo, strings.TrimPrefix(path, repo.Root+"/")}, found
}

var escapePattern = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `)

func (x exclusion) line() string { return "/" + escapePattern.Replace(x.name) }

// exclude hides a file from the repository that it will lie in, if any.
func exclude(path string) error {
	x, inRepository := exclusionOf(path)
	if !inRepository {
		return nil
	}
	if strings.ContainsAny(x.name, "\r\n") {
		return fmt.Errorf("%q has a line end in it, so git cannot be made to ignore it", path)
	}
	// Worktrees share the file, so each decoy adds a line, even one that is there.
	err := x.edit(func(rules []byte) []byte {
		if len(rules) > 0 && !bytes.HasSuffix(rules, []byte("\n")) {
			rules = append(rules, '\n')
		}
		return append(rules, x.line()+"\n"...)
	})
	if err != nil {
		return err
	}
	tree := gittree.Open(x.repo, gitdir.Run{})
	defer tree.Close()
	_ = tree.ReadIndex() // without it, the last commit says what is tracked
	if tree.Tracks(x.name) || !tree.Ignored(x.name, false) {
		return errors.Join(fmt.Errorf("git would see %s, which it tracks or a .gitignore brings back; name another file", path), unexclude(path))
	}
	return nil
}

// unexclude takes back one line that [exclude] added.
func unexclude(path string) error {
	x, inRepository := exclusionOf(path)
	if !inRepository {
		return nil
	}
	return x.edit(func(rules []byte) []byte {
		lines := slices.Collect(bytes.Lines(rules))
		for i, line := range slices.Backward(lines) {
			if string(bytes.TrimRight(line, "\r\n")) == x.line() {
				return bytes.Join(slices.Delete(lines, i, i+1), nil)
			}
		}
		return rules
	})
}

func (x exclusion) edit(change func(rules []byte) []byte) error {
	file := filepath.Join(x.repo.Common, "info", "exclude")
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	rules, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		err = durable.MkdirAll(filepath.Dir(file), 0o755)
	}
	if err != nil {
		return err
	}
	return durable.WriteFile(file, change(rules), 0o644)
}

// Within returns the decoys under dir, without those of the repositories that lie in it.
func Within(dir string, planted projections.Decoys) projections.Decoys {
	return slices.DeleteFunc(slices.Clone(planted), func(decoy projections.Decoy) bool {
		x, inRepository := exclusionOf(decoy.Path)
		return !strings.HasPrefix(decoy.Path, dir+"/") || inRepository && len(x.repo.Root) > len(dir)
	})
}
