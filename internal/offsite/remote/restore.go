package remote

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// Fetch returns this machine's copy of the log named origin, unchecked. With no
// origin it takes the machine's latest log, where that can be told.
func (c *Conn) Fetch(ctx context.Context, origin string) (iter.Seq2[events.Commit, error], error) {
	span, found, err := c.own(ctx)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, errors.New("the remote holds no log of this machine")
	}
	origins, err := c.origins(ctx, span)
	switch {
	case err != nil:
		return nil, err
	case origin == "" && len(origins) > 0 && (span.Of.Sender != Self || len(origins) == 1):
		origin = origins[len(origins)-1]
	case origin == "":
		return nil, fmt.Errorf("the remote holds %d logs and cannot tell which is this machine's: find its key with 'fwlog fleet list --json', and pass it as --key", len(origins))
	case !slices.Contains(origins, origin):
		return nil, fmt.Errorf("the remote holds no copy of %s from this machine", origin)
	}
	span.Of.Origin = origin
	return Commits(c.Read(ctx, span)), nil
}

// Fold passes commits on, and applies their events to state, which is thus as
// unchecked as they are. It ends them with an error at a withheld detail, or if
// key is set and event 0 announces another.
func Fold(commits iter.Seq2[events.Commit, error], key string, state *projections.State) iter.Seq2[events.Commit, error] {
	apply := func(commit events.Commit) error {
		for _, record := range commit.Records {
			if record.Detail == nil {
				return fmt.Errorf("the copy lacks the detail of event %d, and a log cannot be rebuilt without: use 'fwlog log recover'", state.Size)
			}
			if event, err := record.Decode(); err == nil { // else the check of the copy says why not
				state.Apply(event)
			}
		}
		if key != "" && state.Key() != key {
			return fmt.Errorf("the copy does not have the key %s", key)
		}
		return nil
	}
	return func(yield func(events.Commit, error) bool) {
		for commit, err := range commits {
			if err == nil {
				err = apply(commit)
			}
			if !yield(commit, err) || err != nil {
				return
			}
		}
	}
}
