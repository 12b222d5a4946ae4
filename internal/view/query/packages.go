package query

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// DescribeIndex says what an index of malicious packages holds. The phrase holds logged text.
func DescribeIndex(index *events.PackageIndex) string {
	if index.Digest == (events.Hash{}) {
		return "no index of malicious packages applies"
	}
	var total int
	var counts []string
	for _, ecosystem := range slices.Sorted(maps.Keys(index.Packages)) {
		total += index.Packages[ecosystem]
		counts = append(counts, ecosystem+" "+term.Number(index.Packages[ecosystem]))
	}
	return fmt.Sprintf("index %.12s applies: %s (%s), from %s", index.Digest, term.Count(total, "malicious package"), strings.Join(counts, ", "), index.Source)
}
