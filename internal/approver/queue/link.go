package queue

import (
	"strings"

	"github.com/fwlog/fwlog/events"
)

// Link returns the address of a hold on the dashboard where one of keys can answer it,
// or "" with no keys. It prefers one that a phone can reach, and then the newest.
func Link(keys []events.Passkey, hold string) string {
	var origin string
	for _, key := range keys {
		if strings.HasPrefix(key.Origin, "https:") || !strings.HasPrefix(origin, "https:") {
			origin = key.Origin
		}
	}
	if origin == "" {
		return ""
	}
	return origin + "/waiting?hold=" + hold
}
