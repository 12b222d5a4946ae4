package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
)

// largeRepository is the number of files in the repository that is reset.
const largeRepository = 100_000

// source is the content of a file of ordinary size.
var source = strings.Repeat("\tresult = append(result, next(input))\n", 250)

// saving measures what it costs to keep what a call would destroy. The calls are
// only judged.
func (r *rig) saving(ctx context.Context) ([]row, error) {
	file, round := filepath.Join(r.project, "main.go"), 0
	// Each round has new content, or it would be stored already. Both sides write it.
	onNewContent := func(tool string, input toolInput) contender {
		return func(ctx context.Context) (sample, error) {
			round++
			if err := os.WriteFile(file, fmt.Append(nil, source, round), 0o600); err != nil {
				return sample{}, err
			}
			return r.judge(ctx, r.project, tool, input, "")
		}
	}
	edits, err := compare(ctx, r.rounds,
		onNewContent("Read", toolInput{Path: file}), onNewContent("Edit", toolInput{Path: file, Old: "next", New: "following"}))
	if err != nil {
		return nil, err
	}

	large := filepath.Join(r.scratch, "large")
	if err := r.fillRepository(ctx, large); err != nil {
		return nil, err
	}
	discard := func(ctx context.Context) (sample, error) {
		return r.judge(ctx, large, "Bash", toolInput{Command: "git reset --hard"}, "fwlog undo")
	}
	// The session begins before the changes, so they are its own, and are saved.
	_, err = r.judge(ctx, large, "Bash", toolInput{Command: "ls"}, "")
	time.Sleep(20 * time.Millisecond) // file times are coarser than the clock
	for i := 0; i < largeRepository && err == nil; i += largeRepository / 10 {
		err = os.WriteFile(fileIn(large, i), fmt.Append(nil, source, i), 0o644)
	}
	if err != nil {
		return nil, err
	}
	discards, err := compare(ctx, min(r.rounds, 21), r.program("git", "-C", large, "status", "--porcelain"), discard)
	if err != nil {
		return nil, err
	}
	return []row{
		timeRow("an edit that is saved, p50", edits[1].median(), "a call that saves nothing", edits[0].median(), 1.3),
		timeRow("a discard among 100,000 files, p50", discards[1].median(), "git status", discards[0].median(), 2),
	}, stopDaemon(r.empty)
}

// judge has fwhook allow one call in dir. The reply must hold want, or else be empty.
func (r *rig) judge(ctx context.Context, dir, tool string, input toolInput, want string) (sample, error) {
	payload, err := json.Marshal(hookEvent{
		Name: "PreToolUse", Session: "bench-" + filepath.Base(dir), Dir: dir, Mode: "default",
		Tool: tool, Call: fmt.Sprint("toolu_", time.Now().UnixNano()), Input: input,
	})
	if err != nil {
		return sample{}, err
	}
	s, err := r.time(ctx, payload, r.fwhook, "--agent", "claude", "--home", string(r.empty))
	if reply := string(s.stdout); err == nil && (!strings.Contains(reply, want) || want == "" && reply != "" || strings.Contains(reply, "permissionDecision")) {
		err = fmt.Errorf("fwhook answered %s with %q", payload, reply)
	}
	return s, err
}

func fileIn(repository string, i int) string {
	return filepath.Join(repository, fmt.Sprintf("module%d/package%d/file%d.go", i/2000, i/20, i))
}

func (r *rig) fillRepository(ctx context.Context, dir string) error {
	notef("committing %d files", largeRepository)
	for i := range largeRepository {
		file := fileIn(dir, i)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, fmt.Append(nil, "package p", i), 0o644)); err != nil {
			return err
		}
	}
	defer syscall.Sync()
	return r.commitAll(ctx, dir)
}
