package stake

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

var (
	// toolFolders only ever hold what a tool has fetched or made.
	toolFolders = strings.Fields(`node_modules bower_components .pnpm-store .venv venv .tox .nox __pycache__ .pytest_cache
		.mypy_cache .ruff_cache .hypothesis .eggs .gradle .terraform .terragrunt-cache .next .nuxt .svelte-kit .astro .turbo
		.parcel-cache .vite .angular .expo .docusaurus .nyc_output .dart_tool .stack-work .zig-cache zig-out .build DerivedData
		Pods htmlcov`)
	// outputFolders usually do, but a project may keep sources under such a name.
	outputFolders = strings.Fields(`build _build dist out target bin obj coverage vendor deps tmp cache .cache .output _site
		playwright-report test-results storybook-static`)
	// leftovers are files that programs make as they run.
	leftovers = strings.Fields(`*.db *.db3 *.sqlite *.sqlite3 *-wal *-shm *-journal *.log *.tmp *.pid *.lock *.swp *~ *.bak
		*.orig *.rej *.o *.a *.so *.dylib *.class *.pyc *.out *.prof *.tsbuildinfo .coverage .eslintcache .DS_Store
		coverage.xml coverage.html lcov.info junit.xml package-lock.json pnpm-lock.yaml go.sum`)
	// precious are files that are ignored on purpose, and hard to make again.
	precious = strings.Fields(`.env .env.* .env-* .env_* *.env .dev.vars *.tfstate *.tfstate.backup`)
	backups  = strings.Fields(`.env*.backup *.bak *.old *.orig *.tmp`)
)

// IsToolFolder reports whether a folder of that name holds only what a tool put there.
func IsToolFolder(name string) bool {
	return slices.Contains(toolFolders, name) || strings.HasSuffix(name, ".egg-info")
}

func isOutputFolder(name string) bool { return slices.Contains(outputFolders, name) }

// isPrecious leaves out templates such as .env.example, which have no role.
func isPrecious(file string) bool {
	name := strings.ToLower(path.Base(file))
	return place.MatchesAny(precious, name) && !place.MatchesAny(backups, name) && place.IsSecret(file)
}

// isProgram reports whether a compiler made the file, for Linux or macOS.
func isProgram(file string, info fs.FileInfo) bool {
	if info.Mode()&0o100 == 0 {
		return false
	}
	f, _, err := regular.Open(file)
	if err != nil {
		return false
	}
	defer f.Close()
	magic := make([]byte, 4)
	_, _ = f.Read(magic) // a shorter file matches nothing
	return slices.ContainsFunc([]string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}, func(m string) bool { return bytes.Equal(magic, []byte(m)) })
}
