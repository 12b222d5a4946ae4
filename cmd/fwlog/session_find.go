package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/projections"
)

// findSession returns the session with this id, or else the only one that
// begins with it.
func findSession(state *projections.State, id string) (*projections.Session, error) {
	if id == "" {
		return nil, usagef("the session's id is empty")
	}
	if session := state.Session(id); session != nil {
		return session, nil
	}
	ids := slices.DeleteFunc(state.SessionIDs(), func(other string) bool { return !strings.HasPrefix(other, id) })
	switch len(ids) {
	case 0:
		return nil, fmt.Errorf("no session %q; see 'fwlog session list'", id)
	case 1:
		return state.Session(ids[0]), nil
	}
	return nil, fmt.Errorf("%q begins the ids of %d sessions; give more of it", id, len(ids))
}
