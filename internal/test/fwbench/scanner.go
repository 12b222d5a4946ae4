package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/judge/scan"
)

// scanner measures how fast the scanner reads. Each file is one text, as each result is.
func (r *rig) scanner(ctx context.Context) (rows []row, err error) {
	out, err := exec.CommandContext(ctx, "go", "env", "GOROOT", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("ask go for its folders: %w", err)
	}
	goRoot, goMod, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	checkout := filepath.Dir(goMod)
	for _, kind := range []struct{ name, pattern string }{
		{"Markdown", checkout + "/docs/*.md"},
		{"source code", goRoot + "/src/net/http/*.go"},
		{"HTML", goRoot + "/doc/*.html"},
		// Nearly every line of these is written to look like an attack, so it is the hard case.
		{"its own corpus", checkout + "/internal/judge/scan/testdata/*.txtar"},
	} {
		texts, size, err := readAll(kind.pattern)
		if err != nil {
			return nil, err
		}
		runs, err := compare(ctx, min(r.rounds, 101), forEach(texts, func(text string) { scan.Text(text) }), hashing(texts))
		if err != nil {
			return nil, err
		}
		rows = append(rows, rateRow("scanning "+kind.name, size, runs, 100))
	}
	return rows, nil
}

// rateRow is for work on size bytes, whose runs come before those of [hashing] them.
func rateRow(what string, size int, runs []samples, atLeast float64) row {
	return row{
		what: what + ", p50", measured: short(runs[0].median()), baseline: "SHA-256, " + short(runs[1].median()),
		value: float64(size) / 1e6 / runs[0].median().Seconds(), unit: " MB/s", atLeast: atLeast,
	}
}

func hashing(texts []string) contender {
	return forEach(texts, func(text string) { sha256.Sum256([]byte(text)) })
}

func forEach(texts []string, do func(string)) contender {
	return func(context.Context) (sample, error) {
		start := time.Now()
		for _, text := range texts {
			do(text)
		}
		return sample{wall: time.Since(start)}, nil
	}
}

func readAll(pattern string) (texts []string, size int, err error) {
	paths, _ := filepath.Glob(pattern) // a bad pattern matches nothing
	if len(paths) == 0 {
		return nil, 0, fmt.Errorf("no file matches %s", pattern)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, 0, err
		}
		texts, size = append(texts, string(text)), size+len(text)
	}
	return texts, size, nil
}
