package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// Here returns the site of the running program. Its project is the repository
// around the working directory, or else that directory.
func Here() (Site, error) {
	userHome, err := os.UserHomeDir()
	if err != nil {
		return Site{}, errors.New("cannot tell where the agents' settings are: set HOME")
	}
	dir, err := os.Getwd()
	if err != nil {
		return Site{}, err
	}
	site := Site{UserHome: absolute(userHome), Project: realPath(dir), Env: os.Environ()}
	site.User = cmp.Or(os.Getenv("USER"), filepath.Base(site.UserHome))
	// A home that is kept in git is no project.
	if repo, ok := gitdir.Find(site.Project); ok && repo.Root != realPath(site.UserHome) {
		site.Project = repo.Root
	}
	if site.Project == realPath(site.UserHome) {
		site.Project = site.UserHome
	}
	return site, nil
}

// Present returns the agents whose program is on PATH or whose folder exists.
func (s Site) Present() []agent.Name {
	var present []agent.Name
	for _, name := range agent.Names() {
		if _, err := os.Stat(s.Folder(name)); err == nil || findAgent(name) != "" {
			present = append(present, name)
		}
	}
	return present
}

func findAgent(name agent.Name) string {
	for _, program := range layouts[name].programs {
		if path, err := exec.LookPath(program); err == nil {
			return path
		}
	}
	return ""
}

var versionNumber = lazyregexp.New(`\d+\.\d+[\w.+-]{0,40}`)

// Version returns the version of the agent on PATH, or "" if it does not tell.
func Version(ctx context.Context, name agent.Name) string {
	program := findAgent(name)
	if program == "" {
		return ""
	}
	// Starting an agent takes seconds, and its package knows as well.
	var manifest struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	}
	content, err := readFile(filepath.Join(realPath(program), "..", "..", "package.json"))
	if err == nil && json.Unmarshal(content, &manifest) == nil && manifest.Name != "" && manifest.Name == layouts[name].npm {
		return versionNumber.FindString(manifest.Version)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "--version")
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return string(versionNumber.Find(out))
}

// FindProgram returns the fwhook that belongs to the running fwlog, which was
// started as arg0. It prefers a symlink to the file behind it: package managers
// keep the link and replace the versioned folder.
func FindProgram(arg0 string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find the fwlog program: %w", err)
	}
	actual := filepath.Join(filepath.Dir(realPath(self)), hookProgram)
	if _, err := exec.LookPath(actual); err != nil {
		return "", fmt.Errorf("there is no program at %s; install fwhook beside fwlog, with 'go install ./cmd/...'", actual)
	}
	var candidates []string
	if started, err := exec.LookPath(arg0); err == nil {
		candidates = append(candidates, filepath.Join(filepath.Dir(absolute(started)), hookProgram))
	}
	if onPath, err := exec.LookPath(hookProgram); err == nil {
		candidates = append(candidates, onPath)
	}
	for _, candidate := range candidates {
		if realPath(candidate) == realPath(actual) {
			return candidate, nil
		}
	}
	return actual, nil
}
