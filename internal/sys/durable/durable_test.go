package durable

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

func TestWriteFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	path := filepath.Join(dir, "file")
	err := errors.Join(MkdirAll(dir, 0o700), MkdirAll(dir, 0o700), WriteFile(path, []byte("old"), 0o600), WriteFile(path, []byte("new"), 0o640))
	if err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(path)
	if info, _ := os.Stat(path); string(data) != "new" || info.Mode().Perm() != 0o640 {
		t.Errorf("the file holds %q, with mode %v", data, info.Mode())
	}
	if MkdirAll(filepath.Join(path, "below"), 0o700) == nil || WriteFile(dir, nil, 0o600) == nil {
		t.Error("a file passed for a folder, or a folder for a file")
	}
	for _, folder := range []string{dir, filepath.Dir(dir)} {
		if entries, _ := os.ReadDir(folder); len(entries) != 1 {
			t.Errorf("%s holds %v", folder, entries)
		}
	}
}

func TestSweepLeavesAWriterAlone(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	var over atomic.Bool
	writers.Go(func() {
		for !over.Load() {
			Sweep(dir)
		}
	})
	for range 30 {
		if err := WriteFile(filepath.Join(dir, "file"), []byte("text"), 0o600); err != nil {
			t.Error(err)
		}
	}
	over.Store(true)
	writers.Wait()
}
