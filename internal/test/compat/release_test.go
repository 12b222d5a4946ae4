// Package compat holds the working tree to what each release promised. It builds
// the release from git's history, and compares the two or upgrades from one to
// the other.
package compat

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

type release struct {
	version, commit string
	// printers name the functions of its source whose last argument is printed
	// as JSON.
	printers []string
}

var releases = []release{
	{"v0.1.0", "b2c2f1187a883d4bd65079161912dc3111c43b59", []string{"writeJSON", "MarshalEncode"}},
}

func TestMain(m *testing.M) { fwtest.Main(m) }

func TestPromises(t *testing.T) {
	fwtest.Long(t, "it builds each release from git's history")
	root, err := fwtest.ModuleRoot()
	must(t, err)
	current := newBuild(root, fwtest.Programs(t))
	for _, r := range releases {
		t.Run(r.version, func(t *testing.T) {
			released := r.checkOut(t, root)
			for name, check := range map[string]func(*testing.T, comparison){
				"api":         checkAPI,
				"commands":    checkCommands,
				"hook flags":  checkHookFlags,
				"outputs":     checkOutputs,
				"json types":  checkJSONTypes,
				"passkeys":    checkPasskeyLog,
				"policy keys": checkPolicyKeys,
				"team":        checkTeamBundle,
				"upgrade":     checkUpgrade,
				"vectors":     checkVectorsUnchanged,
			} {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					check(t, comparison{r, released, current})
				})
			}
		})
	}
}

// A comparison is what each check is given.
type comparison struct {
	release
	released, current build
}

func (r release) checkOut(t *testing.T, repository string) build {
	t.Helper()
	source, programs, archive := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "source.tar")
	if _, err := output(repository, "git", "archive", "--output", archive, r.commit); err != nil {
		t.Fatalf("%s is built from git's history, so a shallow clone needs 'git fetch --unshallow': %v", r.version, err)
	}
	_, err := output(source, "tar", "-xf", archive)
	must(t, err)
	_, err = output(source, "go", "build", "-o", programs+"/", "-ldflags", "-s -w", "./cmd/fwlog", "./cmd/fwhook")
	must(t, err)
	return newBuild(source, programs)
}

// Other tests prove that the vectors and homes open. That shows nothing once
// they have been made anew.
func checkVectorsUnchanged(t *testing.T, c comparison) {
	vectors := os.DirFS(filepath.Join(c.released.source, "testvectors"))
	for _, pattern := range []string{"*.json", "logs/*", "homes/*", "checks/*"} {
		names, err := fs.Glob(vectors, pattern)
		if err != nil || len(names) == 0 && pattern != "checks/*" { // v0.1.0 has none of those
			t.Fatalf("%s has no testvectors/%s: %v", c.version, pattern, err)
		}
		for _, name := range names {
			frozen, err := fs.ReadFile(vectors, name)
			must(t, err)
			if now, err := os.ReadFile(filepath.Join(c.current.source, "testvectors", name)); err != nil {
				t.Error(err)
			} else if !bytes.Equal(now, frozen) {
				t.Errorf("testvectors/%s has changed since %s", name, c.version)
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
