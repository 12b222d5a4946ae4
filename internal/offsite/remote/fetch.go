package remote

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/fwlog/fwlog/events"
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
