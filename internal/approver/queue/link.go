package queue

import (
	"strings"

	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

// linkTo returns the address of a hold on a dashboard where a passkey can approve it, or
// "" if there is none. It prefers one that a phone can reach, and then the newest.
func linkTo(hold *projections.Hold, authority *signer.Authority) string {
	public := func(origin string) bool { return strings.HasPrefix(origin, "https:") }
	keys := authority.Passkeys
	if hold.Review {
		keys = nil
		for _, reviewer := range authority.Team.Reviewers {
			keys = append(keys, reviewer.Passkeys...)
		}
	}
	var origin string
	for _, key := range keys {
		// A reviewer's localhost is another machine's.
		if public(key.Origin) || !public(origin) && !hold.Review {
			origin = key.Origin
		}
	}
	if origin == "" {
		return ""
	}
	return origin + "/waiting?hold=" + hold.ID
}
