package query

import (
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var leadingSalt = lazyregexp.New(`^\{"salt":"[0-9a-f]*",?`)

// describeCustom returns the object as its program wrote it. The salt would fill half a line.
func describeCustom(custom *events.Custom) string {
	return leadingSalt.ReplaceAllString(string(custom.JSON), "{")
}
