package wire

import (
	"path/filepath"

	"github.com/fwlog/fwlog/internal/sys/home"
)

// RunVariable holds the id of the run, inside a sandbox.
const RunVariable = "FWLOG_RUN"

// RunFolder is where a sandbox's relay listens, as a daemon does in a home.
func RunFolder(dir home.Dir, run string) home.Dir {
	return home.Dir(dir.Path("runs", filepath.Base(run)))
}
