package evidence

import (
	"os/exec"
	"path"
	"strings"
	"testing"
)

const root = "/work/my shop"

var inRoot = Place{Dir: root, Root: root, Home: "/work", Resolve: path.Clean, RootOf: func(dir string) string {
	if strings.HasSuffix(dir, "/nested") {
		return dir
	}
	return root
}}

func find(t testing.TB, command, line string) (Run, bool) {
	t.Helper()
	c, err := Parse(command)
	if err != nil {
		t.Fatal(err)
	}
	vet, _ := Parse("go vet ./...")
	return ReadLine(line, inRoot).Find(c, []Command{c, vet})
}

// lines holds, under a word of the doubt that each must raise, lines that have "go test ./..." in them.
var lines = map[string][]string{
	"": {
		`go test ./...`, `go  test './...'`, `"go" test ./... 2>&1`, `go test ./... > /tmp/out.txt 2>&1`, `time go test ./...`, `timeout 5m go test ./...`,
		`cd '/work/my shop' && go test ./...`, `cd /work/my\ shop; go test ./...`, `cd src && cd .. && go test ./...`, `(cd src && make) && go test ./...`,
		`gofmt -w . && go test ./...`, "gofmt -l .\ngo test ./...", `go test ./... && go vet ./...`, `go test ./... && git commit -am done`,
		`go test ./... && echo ok`, `go test ./... || exit 1`, `set -o pipefail; go test ./... | tail -n 5`, `set -euo pipefail && go test ./... | tee test.log`,
		`source .venv/bin/activate && go test ./...`, `{ go test ./...; }`, `go test ./... # all of them`,
		`go test -v -race -count=1 ./...`, `go test ./... -timeout 5m`, `CI=1 NO_COLOR=1 go test ./...`, `cd "$HOME/my shop" && go test ./...`,
		`cd ~/src && cd "../my shop" && go test ./...`, `cd src && cd "$(git rev-parse --show-toplevel)" && go test ./...`,
		`go test ./... >&2 && pwd && git --no-pager diff`, "go test ./... && git commit -m \"$(cat <<'E'\nFix it\nE\n)\"",
	},
	"arguments":  {`go test -count=0 ./...`, `go test -v -short ./...`, `CI=$X go test ./...`, `go test ./... --help`, `go test -run NoSuchTest ./...`, `go test -n ./...`, `GOFLAGS=-n go test ./...`, `go test ./... $MORE`},
	"||":         {`go test ./... || true`, `go test ./... || exit 0`, `true || go test ./...`, `(go test ./... || echo failed) && echo ok`, `go test ./... && echo ok || echo no`},
	"pipe":       {`go test ./... | tail`, `go test ./... 2>&1 | grep -v ok`, `go test ./... |& cat`, `false && set -o pipefail; go test ./... | cat`, `(set -o pipefail); go test ./... | cat`},
	"later":      {`go test ./...; true`, "go test ./...\necho $?", `(go test ./...; exit 0)`},
	"background": {`go test ./... &`, `(go test ./...) & wait`},
	"folder": {
		`cd src && go test ./...`, `cd "$DIR" && go test ./...`, `cd src; false && cd ..; go test ./...`, `cd && go test ./...`,
		`cd none; cd ..; go test ./...`, `cd ~/other && go test ./...`, `cd nested && cd "$(git rev-parse --show-toplevel)" && go test ./...`,
	},
	"before": {
		`exit 0; go test ./...`, `go() { true; }; go test ./...`, `export PATH=/tmp/fake:$PATH; go test ./...`, `PATH=/tmp/fake; go test ./...`, `set -n; go test ./...`,
		`trap 'exit 0' EXIT; go test ./...`, `alias go=true; go test ./...`, `. ./fake.sh && go test ./...`, `if true; then exit; fi; go test ./...`,
		`set -o pipefail; set +o pipefail; go test ./... | cat`, `./edit.sh & go test ./...`, `echo ${GOFLAGS:=-n}; go test ./...`,
	},
	"after": {
		`go test ./... && sed -i s/a/b/ main.go`, `go test ./... && git stash pop`, `go test ./... && echo x >> main.go`,
		`go test ./... && echo $(sed -i s/a/b/ main.go)`, `go test ./... && cat <(git stash pop)`, `go test ./... && echo >& main.go`,
		`go test ./... && git diff --output=main.go`, `go test ./... && echo > /tmp/../work/main.go`,
	},
}

func TestALineCountsOnlyIfItShowsTheCommandsOwnSuccess(t *testing.T) {
	t.Parallel()
	for doubt, lines := range lines {
		for _, line := range lines {
			if run, found := find(t, "go test ./...", line); !found || (run.Doubt == "") != (doubt == "") || !strings.Contains(run.Doubt, doubt) {
				t.Errorf("%s: got %+v, %t; want a doubt with %q", line, run, found, doubt)
			}
		}
	}
	for _, line := range []string{
		`echo go test ./...`, `echo "go test ./..."`, `# go test ./...`, `! go test ./...`, `echo $(go test ./...)`, `go test ./src`,
		`if false; then go test ./...; fi`, "cat <<E\ngo test ./...\nE", `go test ./... (`, ``,
	} {
		if run, found := find(t, "go test ./...", line); found {
			t.Errorf("%s: got %+v, want no run", line, run)
		}
	}
}

// The other programs of these lines are stood in for as well, so nothing but bash runs.
func TestBashFailsEachLineThatCountsWhenItsCommandFails(t *testing.T) {
	t.Parallel()
	const stand = `for p in cd gofmt git make source tee; do eval "$p() { :; }"; done; timeout() { shift; "$@"; }; go() { [ "$1" != test ]; }` + "\n"
	for _, line := range lines[""] {
		cmd := exec.CommandContext(t.Context(), "bash", "-c", stand+strings.ReplaceAll(line, "/tmp/out.txt", "/dev/null"))
		if cmd.Dir = t.TempDir(); cmd.Run() == nil || cmd.ProcessState == nil {
			t.Errorf("%s: it did not fail with its command", line)
		}
	}
}

func TestACommandOfSeveralSteps(t *testing.T) {
	t.Parallel()
	const command = `cd web && CI=1 npm test && test -z "$(git status --short)"`
	for line, want := range map[string]string{
		command: "",
		`(cd "/work/my shop/web" && CI=1 npm test && test -z "$(git  status --short)")`: "",
		`cd web && CI=1 npm test`:                               "only a part of the command ran",
		`cd web && npm test && test -z "$(git status --short)"`: "it ran with other arguments or variables",
		`CI=1 npm test && test -z "$(git status --short)"`:      "it ran in another folder",
	} {
		if run, found := find(t, command, line); !found || run.Doubt != want {
			t.Errorf("%s: got %+v, %t; want %q", line, run, found, want)
		}
	}
}

func TestAFlagIsHarmlessOnlyToItsOwnRunner(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		command, line string
		counts        bool
	}{
		{"python -m pytest tests", "python -m pytest -xvs tests --tb=short", true},
		{"cargo test", "RUST_BACKTRACE=1 cargo test --quiet", true},
		{"python -m pytest", "python -x -m pytest", false},
		{"pytest", "pytest -q --co", false},
		{"make test", "make test -v", false},
		{"npm test", "npm test -v", false},
		{"go test -race ./...", "go test -v ./...", false},
		{"CI=1 npm test", "CI=1 CI= npm test", false},
	} {
		if run, found := find(t, c.command, c.line); (found && run.Doubt == "") != c.counts {
			t.Errorf("%s for %s: got %+v, %t", c.line, c.command, run, found)
		}
	}
}

func TestAContractsCommandMayNotHideItsOwnStatus(t *testing.T) {
	t.Parallel()
	for _, command := range []string{`make test || true`, `make test | tail`, `make lint; make test`, `make test &`, `cd $X && make`, `# nothing`, `make "test`} {
		if _, err := Parse(command); err == nil {
			t.Errorf("%s was accepted", command)
		}
	}
}

func FuzzACommandCountsForItself(f *testing.F) {
	for _, line := range lines[""] {
		f.Add(line)
	}
	f.Add(`! grep -r TODO src && for f in *.sh; do sh -n "$f"; done`)
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse(text)
		if err != nil {
			return
		}
		if run, found := ReadLine(text, inRoot).Find(c, []Command{c}); !found || run.Doubt != "" {
			t.Errorf("%q does not show its own success: %+v, %t", text, run, found)
		}
	})
}
