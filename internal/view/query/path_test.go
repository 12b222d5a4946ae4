package query

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestSpellings(t *testing.T) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if err := os.MkdirAll(home+"/src/shop", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("src/shop", home+"/link"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", home)
	t.Chdir(home + "/src/shop")
	for typed, want := range map[string][]string{
		".env":              {".env"},
		"link/":             {"link"},
		"~dev/x":            {"~dev/x"},
		"/":                 {"/"},
		"~":                 {home},
		"./*.go":            {home + "/src/shop/*.go"},
		"../gone":           {home + "/src/gone"},
		"~/link/gone/x":     {home + "/src/shop/gone/x", home + "/link/gone/x"},
		home + "/link/../x": {home + "/src/x", home + "/x"},
		"~/link/../x":       {home + "/src/x", home + "/x"},
	} {
		if got := spellings(typed); !slices.Equal(got, want) {
			t.Errorf("%s is spelled %q, want %q", typed, got, want)
		}
	}
}
