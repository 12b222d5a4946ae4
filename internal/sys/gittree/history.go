package gittree

import (
	"errors"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

// maxWalked is how many commits are read to tell which are new.
const maxWalked = 10_000

// ErrLongHistory comes with the commits that were found before the search gave up.
var ErrLongHistory = errors.New("the history is too long to search")

// A Summary is a commit's id and the first line of its message.
type Summary struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
}

// Between returns the commits that lead to tips and to none of known, the newest first.
func (o *Objects) Between(tips, known []string) (found []Summary, err error) {
	type entry struct {
		Commit
		id ID
	}
	var queue []entry
	// isKnown holds each commit that was met, and whether it leads to a known one.
	isKnown := map[ID]bool{}
	meet := func(id ID, known bool) {
		if was, met := isKnown[id]; met && (was || !known) || err != nil {
			return
		}
		e := entry{id: id}
		e.Commit, err = o.commit(id)
		isKnown[id], queue = known, append(queue, e)
	}
	for i, id := range slices.Concat(known, tips) {
		if !plumbing.IsHash(id) {
			return nil, errSHA256
		}
		meet(plumbing.NewHash(id), i < len(known))
	}
	for walked := 0; err == nil && slices.ContainsFunc(queue, func(e entry) bool { return !isKnown[e.id] }); walked++ {
		if walked == maxWalked {
			err = ErrLongHistory
			break
		}
		// Of commits made in one second the known go first, so that their ancestors are not listed.
		at := 0
		for i, e := range queue {
			if e.made > queue[at].made || e.made == queue[at].made && isKnown[e.id] {
				at = i
			}
		}
		next := queue[at]
		if queue = slices.Delete(queue, at, at+1); !isKnown[next.id] {
			found = append(found, Summary{next.id.String(), next.subject})
		}
		for _, parent := range next.parents {
			meet(parent, isKnown[next.id])
		}
	}
	return slices.DeleteFunc(found, func(c Summary) bool { return isKnown[plumbing.NewHash(c.ID)] }), err
}
