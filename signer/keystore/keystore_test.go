package keystore

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestDir(t *testing.T) {
	dir := Dir(filepath.Join(t.TempDir(), "keys"))
	if _, err := dir.Get("a"); !errors.Is(err, ErrNotFound) {
		t.Errorf("before Put: %v", err)
	}
	if err := errors.Join(dir.Put("a", []byte("secret")), dir.Put("b", []byte("other"))); err != nil {
		t.Fatal(err)
	}
	if secret, err := dir.Get("a"); err != nil || string(secret) != "secret" {
		t.Errorf("Get = %q, %v", secret, err)
	}
	if info, err := os.Stat(dir.Path("a")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}

	// A second name for the file shows what Delete leaves in it.
	link := filepath.Join(string(dir), "link")
	if err := errors.Join(os.Link(dir.Path("a"), link), dir.Delete("a"), dir.Delete("a")); err != nil {
		t.Fatal(err)
	}
	if left, err := os.ReadFile(link); err != nil || len(bytes.Trim(left, "\x00")) > 0 {
		t.Errorf("Delete left %q, %v", left, err)
	}
	if names, err := dir.List(""); err != nil || !slices.Equal(names, []string{"b"}) {
		t.Errorf("List = %q, %v", names, err)
	}

	if err := os.WriteFile(dir.Path("b"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := dir.Get("b"); !errors.Is(err, ErrMalformed) {
		t.Errorf("an empty file: %v", err)
	}
}
