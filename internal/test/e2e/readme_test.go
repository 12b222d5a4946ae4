package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// readmeTyping is what a person types for the commands that wait for one.
var readmeTyping = map[string]func(*fwtest.Terminal){
	"fwlog install": func(tty *fwtest.Terminal) {
		tty.Expect("[y/N]").Type("y").Expect("passphrase").Type(approvalsPhrase).Expect("again").Type(approvalsPhrase)
	},
}

func TestTheReadmesCommandsRun(t *testing.T) {
	t.Parallel()
	root, rootErr := fwtest.ModuleRoot()
	readme, err := os.ReadFile(filepath.Join(root, "README.md"))
	if rootErr != nil || err != nil {
		t.Fatal(rootErr, err)
	}
	u := fwtest.New(t)
	u.Write(filepath.Join(u.Home, ".claude/settings.json"), "{}\n")
	u.Write(filepath.Join(u.Home, ".claude/projects/p/s.jsonl"), `{"type":"assistant","sessionId":"s","cwd":"/p","timestamp":"2026-01-01T00:00:00Z",`+
		`"message":{"content":[{"type":"tool_use","id":"1","name":"Bash","input":{"command":"ls"}}]}}`+"\n")
	// Only the programs that the README installs are on the path.
	u.Env = append(u.Env, "PATH="+filepath.Join(u.Home, "go/bin")+":"+filepath.Dir(fwtest.Need(t, "go"))+":/usr/bin:/bin")
	for _, name := range []string{"GOFLAGS", "GOCACHE", "GOMODCACHE", "GOPROXY"} {
		value, err := exec.Command("go", "env", name).Output()
		if err != nil {
			t.Fatal(err)
		}
		setting := name + "=" + strings.TrimSpace(string(value))
		if name == "GOFLAGS" {
			setting += " -buildvcs=false"
		}
		u.Env = append(u.Env, setting)
	}

	ran := 0
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(readme, -1) {
		for line := range strings.Lines(string(block[1])) {
			line, _, _ = strings.Cut(line, "#")
			if line = strings.TrimSpace(line); line == "go test ./..." { // which runs this test
				continue
			}
			cmd := u.Command("/bin/sh", "-c", "exec "+line)
			if strings.HasPrefix(line, "go ") {
				cmd.Dir = root
			}
			tty := u.StartOnTerminal(cmd)
			if typing := readmeTyping[line]; typing != nil {
				typing(tty)
			}
			if r := tty.Wait(); r.Code != 0 {
				t.Fatalf("%s: exit %d\n%s", line, r.Code, r.Stdout)
			}
			ran++
		}
	}
	if ran < len(readmeTyping) || !strings.Contains(u.Must("status"), "claude") {
		t.Errorf("the README's %d commands did not set fwlog up", ran)
	}
}
