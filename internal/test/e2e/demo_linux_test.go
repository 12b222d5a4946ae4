package e2e

import (
	"testing"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func TestDemoShowsTheSandboxOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	fwtest.Long(t, "it plays the demo twice")
	fwtest.Need(t, "bwrap")
	u := fwtest.New(t)
	fwtest.Contains(t, u.Must("demo"), "allowed  echo built", "blocked  cat ~/.ssh/", "blocked  echo planted")

	u.Env = append(u.Env, "PATH="+u.Programs)
	fwtest.Contains(t, u.Must("demo"), "no sandbox here", "bubblewrap", "was changed")
}
