package stake

import (
	"path"
	"slices"
	"testing"
)

func TestPatternsAreWellFormed(t *testing.T) {
	for _, pattern := range slices.Concat(leftovers, precious, backups) {
		if _, err := path.Match(pattern, ""); err != nil {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}
