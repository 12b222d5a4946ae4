package judge

import (
	"errors"
	"path"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/sys/regular"
	"github.com/fwlog/fwlog/projections"
)

// RecordSandbox records one of a sandbox's own events, which take no deciding. It
// removes secrets from detail, in place.
func (j *Judge) RecordSandbox(leaf events.Leaf, detail events.Detail) error {
	var texts []*string
	switch d := detail.(type) {
	case *events.SandboxStart:
		d.Machine, d.User, d.GitRemote = j.config.Machine, j.config.User, withoutUser(d.GitRemote)
		texts = []*string{&d.Command, &d.Dir, &d.Workspace, &d.Home, &d.GitRemote}
		for _, list := range [][]string{d.Writable, d.ReadOnly, d.Hidden, d.Withheld} {
			for i := range list {
				texts = append(texts, &list[i])
			}
		}
	case *events.SandboxBlocked:
		for i := range d.Writes {
			texts = append(texts, &d.Writes[i].Path, &d.Writes[i].Program)
		}
	case *events.SandboxExit:
		texts = []*string{&d.Failure, &d.Unwatched}
		for i := range d.Appeared {
			texts = append(texts, &d.Appeared[i])
		}
	}
	for _, text := range texts {
		*text = j.label(leaf.Session, *text)
	}
	return j.log.Do(func(page *book.Page) error {
		if page.Unwritable && detail.EventType() == events.TypeSandboxStart {
			return errors.New("the log cannot be written; free some space on its disk and try again")
		}
		// The run's first connection is judged by the policy that the person has saved.
		if err := j.AdoptPolicy(page, leaf.Time); err != nil {
			return err
		}
		_, err := page.Add(leaf, detail)
		return err
	})
}

// seenFromOutside returns effects with the paths at which the daemon finds their files.
func seenFromOutside(view regular.View, effects []events.Effect) []events.Effect {
	if view == "" {
		return effects
	}
	effects = slices.Clone(effects)
	for i, e := range effects {
		if path.IsAbs(e.Path) {
			effects[i].Path = view.Path(e.Path)
		}
	}
	return effects
}

// namesakes returns the sessions that are the same to the agent as the one with
// this id, but ran in another sandbox or in none, and have been active since it was.
func namesakes(state *projections.State, id string) (found []*projections.Session) {
	own, _ := events.SplitRun(id)
	var since uint64
	if session := state.Session(id); session != nil {
		since = session.Last.Seq
	}
	for _, other := range state.SessionIDs() {
		if theirs, _ := events.SplitRun(other); theirs == own && other != id {
			found = append(found, state.Session(other))
		}
	}
	return slices.DeleteFunc(found, func(session *projections.Session) bool { return session.Last.Seq < since })
}

// inSameSandbox reports whether two sessions are in one sandbox, or both in none.
func inSameSandbox(a, b string) bool {
	_, runA := events.SplitRun(a)
	_, runB := events.SplitRun(b)
	return runA == runB
}
