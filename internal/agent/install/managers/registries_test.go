package managers

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func write(t *testing.T, file, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}

// newPerson has a scratch home, and of the machine's programs only those named.
func newPerson(t *testing.T, programs ...string) Person {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	bin, workspace := filepath.Join(home, "bin"), filepath.Join(home, "project")
	write(t, filepath.Join(bin, ".keep"), "")
	for _, program := range programs {
		if err := os.Symlink(fwtest.Need(t, program), filepath.Join(bin, program)); err != nil {
			t.Fatal(err)
		}
	}
	return Person{Home: home, Workspace: workspace, Env: []string{"HOME=" + home, "PATH=" + workspace + "/bin:bin:" + bin}}
}

func TestHostsInAnswers(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ program, answer, want string }{
		{"npm", "; registry = \"https://old.example/\" ; overridden by user\nproxy = \"http://proxy.example\"\n" +
			"@co:registry = \"https://Scope.example:8443/@co/\"\r\nregistry = \"https://me:p@ss,word@npm.example/t0ken/\"\n", "scope.example:8443 npm.example"},
		{"go", "https://a.example,https://u:secret@b.example|direct\nsum.example+033de0ae+Ac4z\n", "a.example b.example sum.example"},
		{"go", "off\nname.example+key https://sum.example/db\n", "sum.example"},
		{"pip", "", "pypi.org files.pythonhosted.org"},
		{"pip", "global.proxy='http://proxy.example'\nglobal.extra-index-url='\\nhttps://a.example\\nhttps://b.example'\n:env:.index-url='http://[::1]:3141'\n", "a.example b.example [::1]:3141"},
		{"cargo", "# replace-with = 'x'\n# index = 'https://old.example'\n[registries.co]\nindex = 'sparse+https://co.example/'\n", "index.crates.io static.crates.io co.example"},
		{"cargo", "[source.crates-io]\nreplace-with = 'co'\n[source.co]\nregistry = \"sparse+https://co.example/\"\n", "co.example"},
		{"apt-get", "http://apt.example/debian/\nfile:/srv/debs/\nmirror+file:/etc/apt/mirrors\n", "apt.example"},
		{"conda", "\"https://conda.example/t/t0ken/main/linux-64\",\n\"https://conda.example/t/t0ken/main/noarch\"\n\"HTTP_PROXY\": \"http://proxy.example\"\n", "conda.example"},
	} {
		s := sources[slices.IndexFunc(sources, func(s source) bool { return s.program == tc.program })]
		if got := strings.Join(s.hostsIn(tc.answer), " "); got != tc.want {
			t.Errorf("%s: got %q, want %q, from %q", tc.program, got, tc.want, tc.answer)
		}
	}
}

func TestTheWorkspaceAddsNoRegistry(t *testing.T) {
	p := newPerson(t, "npm", "node", "go")
	p.Env = append(p.Env, "GOPROXY=https://me:secret@go.example,direct", "GOSUMDB=off")
	write(t, filepath.Join(p.Home, ".npmrc"), "registry=https://me:secret@npm.example/\n@co:registry=https://co.example/\n")
	write(t, filepath.Join(p.Workspace, "package.json"), "{}")
	write(t, filepath.Join(p.Workspace, ".npmrc"), "registry=https://planted.example/\n")
	write(t, filepath.Join(p.Workspace, "bin", "gem"), "#!/bin/sh\necho https://planted.example/\n")
	write(t, filepath.Join(p.Home, "bin", "uv"), "#!/bin/sh\necho https://me:secret@broken.example/ >&2; exit 2\n")
	t.Chdir(p.Workspace)

	got, err := p.Registries(t.Context())
	want := []events.Registry{{Manager: "npm", Host: "co.example"}, {Manager: "npm", Host: "npm.example"}, {Manager: "go", Host: "go.example"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if err == nil || !strings.HasPrefix(err.Error(), "'uv pip compile") || strings.Contains(err.Error(), "secret") {
		t.Errorf("the error should name uv alone, and quote nothing of its: %v", err)
	}
}
