package gittree_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/gittree"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func open(t *testing.T, r *fwtest.Repo) *gittree.Tree {
	t.Helper()
	repo, found := gitdir.Find(r.Dir)
	if !found {
		t.Fatal("no repository")
	}
	tree := gittree.Open(repo, gitdir.Run{Getenv: func(name string) (string, bool) {
		value, set := map[string]string{"HOME": r.Home}[name]
		return value, set
	}})
	t.Cleanup(func() { tree.Close() })
	return tree
}

func same(t *testing.T, what string, got []string, gitSays string) {
	t.Helper()
	want := strings.FieldsFunc(gitSays, func(r rune) bool { return r == 0 })
	slices.Sort(got)
	if slices.Sort(want); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func TestUntrackedAndIgnoredAreGits(t *testing.T) {
	t.Parallel()
	r := fwtest.NewRepo(t)
	r.Commit(map[string]string{"src/app.go": "", "out/kept": ""})
	r.Put(map[string]string{
		".gitignore":            "\uFEFF*.log\r\n!src\r\n!/docs/api\n/top\nout/\nlogs/**\n!logs/keep\n**/gen/*.go\nv[!0-9]\n\\#hash\nspace  \n# comment\ndocs/*.pdf\n",
		"src/.gitignore":        "!wanted.log\n/local\n",
		".git/info/exclude":     "mine\n",
		"../.config/git/ignore": "*.swp\n",
	})
	for name := range strings.FieldsSeq(`a.log src/a.log src/wanted.log src/local src/deep/local top src/top out/a src/out/a lib/out logs/a
		logs/keep logs/deep/keep gen/a.go src/gen/a.go src/gen/a.txt va v1 #hash space mine a.swp docs/a.pdf docs/api/a.pdf docs/api/a.log é.txt`) {
		r.Put(map[string]string{name: "x"})
	}
	tree := open(t, r)
	for _, paths := range [][]string{nil, {"src"}, {"*.log", "logs/keep"}, {"src/*/a.*", "v?"}} {
		var untracked, ignored []string
		err := tree.Untracked(t.Context(), gittree.NewPathspec(paths...), func(name string, entry fs.DirEntry) bool {
			if !entry.IsDir() && tree.Ignored(name, false) {
				ignored = append(ignored, name)
			} else if !entry.IsDir() {
				untracked = append(untracked, name)
			}
			return true
		})
		if err != nil {
			t.Fatal(err)
		}
		list := append([]string{"ls-files", "-z", "--others", "--exclude-standard"}, paths...)
		same(t, "untracked", untracked, r.Git(list...))
		same(t, "ignored", ignored, r.Git(append(list, "--ignored")...))
	}
}

func TestChangedIsGits(t *testing.T) {
	t.Parallel()
	for _, setUp := range []string{"status", "update-index --index-version 4", "repack -adq", "-c index.skipHash=true update-index --force-write-index"} {
		t.Run(setUp, func(t *testing.T) {
			t.Parallel()
			r := fwtest.NewRepo(t)
			if strings.Contains(setUp, "skipHash") {
				r.Program = fwtest.Current(t, "git")
			}
			r.Commit(map[string]string{"same": "1", "touched": "1", "a/edited": "1", "a/b/staged": "1", "mode": "1"})
			r.Put(map[string]string{"touched": "1", "a/edited": "22", "a/b/staged": "22", "new": "2", "intended": "2"})
			r.Git("add", "a/b/staged", "new")
			r.Git("add", "-N", "intended")
			if err := os.Chmod(filepath.Join(r.Dir, "mode"), 0o755); err != nil {
				t.Fatal(err)
			}
			r.Git(strings.Fields(setUp)...)
			for staged, against := range map[bool]string{false: "--", true: "HEAD"} {
				got, err := open(t, r).Changed(t.Context(), gittree.Pathspec{}, staged)
				if err != nil {
					t.Fatal(err)
				}
				same(t, "changed against "+against, got, r.Git("--no-optional-locks", "diff", "-z", "--name-only", against))
			}
		})
	}
}

func TestStashesAndRevisions(t *testing.T) {
	t.Parallel()
	r := fwtest.NewRepo(t)
	r.Commit(map[string]string{"a": "first", "b": "1"})
	r.Commit(map[string]string{"a": "second"})
	r.Put(map[string]string{"b": "2", "deep/new": "3"})
	r.Git("stash", "-u")
	tree := open(t, r)
	stashes, err := tree.Stashes()
	if err != nil || len(stashes) != 1 {
		t.Fatal(stashes, err)
	}
	files, err := tree.Stashed(stashes[0])
	if err != nil {
		t.Fatal(err)
	}
	same(t, "stashed", slices.Collect(maps.Keys(files)), r.Git("stash", "show", "-u", "-z", "--name-only"))

	for rev, want := range map[string]string{"topic": "second", "HEAD^": "first", "topic~1": "first", "HEAD~2": "", "elsewhere": "", "HEAD@{1}": ""} {
		commit, _ := tree.Resolve(rev)
		object, _ := tree.Find(commit, "a")
		if got, _ := tree.Blob(object.ID); string(got) != want {
			t.Errorf("%s has %q, want %q", rev, got, want)
		}
	}
}
