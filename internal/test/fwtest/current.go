package fwtest

import (
	"os"
	"path/filepath"
	"testing"
)

// Current returns the path of the git, gh or curl that .ci/run pins, for a long test.
// They are kept off PATH, so that the other tests run with the system's.
func Current(t testing.TB, program string) string {
	t.Helper()
	Long(t, "it needs a current "+program)
	dir := os.Getenv("FWLOG_TEST_CURRENT")
	if dir == "" {
		Skip(t, "FWLOG_TEST_CURRENT names no folder with a current %s; .ci/run shows how to install it", program)
	}
	return Need(t, filepath.Join(dir, program))
}
