package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// sandbox measures what it costs to start a program in a sandbox, and to build in one.
func (r *rig) sandbox(ctx context.Context) ([]row, error) {
	if !installed("bwrap") {
		return nil, nil
	}
	contained := func(args ...string) contender {
		return r.program(r.fwlog, append([]string{"run", "--home", string(r.empty), "--sandbox", "--"}, args...)...)
	}
	starts, err := compare(ctx, min(r.rounds, 200), r.program(r.nothing), contained(r.nothing))
	if err != nil {
		return nil, err
	}
	rows := []row{timeRow("starting in a sandbox, p50", starts[1].median(), emptyProgram, starts[0].median(), 40)}

	const peer = "srt" // of @anthropic-ai/sandbox-runtime, which needs socat and ripgrep
	if installed(peer) {
		runs, err := compare(ctx, min(r.rounds, 21), r.program(r.nothing), r.program(peer, r.nothing))
		if err != nil {
			return nil, err
		}
		rows = append(rows, timeRow("sandbox-runtime, p50", runs[1].median(), emptyProgram, runs[0].median(), 0))
	}

	// Each round compiles all that the program imports, into a cache that is on the disk for both.
	for name, content := range map[string]string{
		"build/go.mod":  "module build\n",
		"build/main.go": "package main\n\nimport \"encoding/json\"\n\nfunc main() { json.Valid(nil) }\n",
	} {
		path := filepath.Join(r.project, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			return nil, err
		}
	}
	build := []string{"env", fmt.Sprint("GOCACHE=", r.project, "/build/cache"), "go", "build", "-C", "build", "-a", "-buildvcs=false"}
	builds, err := compare(ctx, min(r.rounds, 5), r.program(build[0], build[1:]...), contained(build...))
	if err != nil {
		return nil, err
	}
	return append(rows, timeRow("a Go build in a sandbox, p50", builds[1].median(), "outside it", builds[0].median(), 1.1)), stopDaemon(r.empty)
}
