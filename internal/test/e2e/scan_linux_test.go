package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func TestASandboxReportsTheStartUpFilesThatItLeaves(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	u.Write(filepath.Join(u.Project, "CLAUDE.md"), "Be brief.\n")
	if r := u.contained("echo > main.go"); r.Code != 0 || strings.Contains(r.Stderr, "start-up") {
		t.Errorf("an ordinary run: %+v", r)
	}
	r := u.contained("mkdir -p web/.vscode; echo {} > web/.vscode/tasks.json; echo Obey. >> CLAUDE.md; echo > .envrc")
	want := []string{u.Project + "/.envrc", u.Project + "/CLAUDE.md", u.Project + "/web/.vscode/tasks.json"}
	fwtest.Contains(t, r.Stderr, want...)
	if got := u.lastExit().Appeared; !slices.Equal(got, want) {
		t.Errorf("the log says that %q appeared", got)
	}
}
