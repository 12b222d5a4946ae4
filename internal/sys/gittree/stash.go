package gittree

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/fwlog/fwlog/internal/sys/regular"
)

const maxStashList = 8 << 20

var errStashes = errors.New("the list of stashes cannot be read")

// A Stash is one entry of "git stash list".
type Stash struct {
	id string
	// Made is exact to the second.
	Made time.Time
}

// Stashes returns them in git's order, the newest first.
func (t *Tree) Stashes() (stashes []Stash, err error) {
	text, err := regular.ReadText(t.Common+"/logs/refs/stash", maxStashList)
	if err != nil || text == "" && t.Has("refs/stash") { // as with reftable
		return nil, errStashes
	}
	for line := range strings.Lines(text) {
		head, _, _ := strings.Cut(line, "\t")
		fields := strings.Fields(head) // the old id, the new one, who, when, and the zone
		if len(fields) < 5 {
			return nil, errStashes
		}
		seconds, err := strconv.ParseInt(fields[len(fields)-2], 10, 64)
		if err != nil {
			return nil, errStashes
		}
		stashes = append(stashes, Stash{fields[1], time.Unix(seconds, 0)})
	}
	slices.Reverse(stashes)
	return stashes, nil
}

// Stashed returns the files that a stash holds and its base does not.
func (t *Tree) Stashed(stash Stash) (map[string]Object, error) {
	c, err := t.commitNamed(stash.id)
	if err != nil {
		return nil, err
	}
	// Its parents are the base, the index, and any untracked files.
	trees := []ID{c.tree}
	for _, id := range c.parents {
		parent, err := t.commit(id)
		if err != nil {
			return nil, err
		}
		trees = append(trees, parent.tree)
	}
	if len(trees) < 3 {
		return nil, errStashes
	}
	files := map[string]Object{}
	for _, tree := range append(trees[3:], c.tree) {
		err = errors.Join(err, t.added(files, "", Object{trees[1], filemode.Dir}, Object{tree, filemode.Dir}))
	}
	return files, err
}
