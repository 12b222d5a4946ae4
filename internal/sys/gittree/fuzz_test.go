package gittree

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzTree(f *testing.F) {
	id := strings.Repeat("x", 20)
	f.Add([]byte("100644 a\x00" + id + "40000 b\x00" + id))
	f.Add([]byte("100644 ..\x00" + id))
	f.Add([]byte("100644 a\x00short"))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := parseTree(data)
		for name := range entries {
			if !filepath.IsLocal(name) || filepath.Base(name) != name {
				t.Errorf("%q leaves its folder", name)
			}
		}
	})
}

func FuzzPathspec(f *testing.F) {
	f.Add("app/[id]/page.tsx")
	f.Add("a[")
	f.Fuzz(func(t *testing.T, name string) {
		if !NewPathspec(name).Matches(name) {
			t.Errorf("%q does not name itself", name)
		}
	})
}
