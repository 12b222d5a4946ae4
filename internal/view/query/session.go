package query

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// ErrAmbiguous is the error of a name that fits several sessions.
var ErrAmbiguous = errors.New("give more of the id")

// FindSession returns the one of ids that a person means by name: the whole of an
// id, or its start. Letter case counts only where it tells two sessions apart.
func FindSession(ids []string, name string) (string, error) {
	if slices.Contains(ids, name) {
		return name, nil
	}
	name = strings.TrimSpace(name)
	found := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return name == "" || !SessionBegins(id, name) })
	for _, closer := range []func(id string) bool{
		func(id string) bool { return id == name },
		func(id string) bool { return strings.HasPrefix(id, name) },
	} {
		if slices.ContainsFunc(found, closer) {
			found = slices.DeleteFunc(found, func(id string) bool { return !closer(id) })
		}
	}
	switch slices.Sort(found); len(found) {
	case 0:
		return "", fmt.Errorf("no session begins with %q; 'fwlog session list' shows them", name)
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("%d sessions begin with %q, such as %s and %s; %w", len(found), name, found[0], found[1], ErrAmbiguous)
}

// SessionBegins reports whether a filter for start takes in the session id.
func SessionBegins(id, start string) bool {
	start = strings.TrimSpace(start)
	if own, run := events.SplitRun(start); run != "" { // as [ShortID] writes it
		return SessionBegins(id, own) && RunOrSession(id) != id && SessionBegins(RunOrSession(id), run)
	}
	return len(id) >= len(start) && strings.EqualFold(id[:len(start)], start)
}
