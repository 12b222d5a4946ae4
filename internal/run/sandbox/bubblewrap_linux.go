package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/home"
)

// Engine is what enforces a sandbox on this system.
const Engine = "bubblewrap"

// privateDirs hold other programs' temporary files and sockets.
var privateDirs = []string{"/tmp", "/var/tmp", "/run"}

// isolation comes before the mounts of a plan. As root, bubblewrap would keep its
// capabilities. It is not asked for a session of its own, which would lose the terminal.
var isolation = []string{
	"bwrap", "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-cgroup-try",
	"--cap-drop", "ALL", "--die-with-parent", "--as-pid-1",
	"--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
}

// findBubblewrap looks along PATH, but not where a program in the sandbox can put one of its own.
func findBubblewrap(searched string, writable func(string) bool) (string, error) {
	for _, dir := range filepath.SplitList(searched) {
		path, err := exec.LookPath(filepath.Join(dir, "bwrap"))
		if err == nil && filepath.IsAbs(dir) && !writable(resolve(dir)) && !writable(resolve(path)) {
			return path, nil
		}
	}
	return "", &UnavailableError{"a sandbox needs bubblewrap, and there is no bwrap on PATH", "install your system's package named bubblewrap"}
}

// mounts returns the plan as bubblewrap's arguments. It writes the files that stand in
// for hidden ones to folder, which can be removed once they are mounted.
func (p *Plan) mounts(folder home.Dir) ([]string, error) {
	var args, sealing []string
	empty := folder.Path("empty")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		return nil, err
	}
	for i, path := range p.ordered() {
		switch r := p.rules[path]; {
		case r.link != "":
			args = append(args, "--symlink", r.link, path)
		case r.standIn != nil:
			standIn := folder.Path(strconv.Itoa(i))
			if err := os.WriteFile(standIn, r.standIn, 0o600); err != nil {
				return nil, err
			}
			args = append(args, "--bind", standIn, path)
		case r.access == Writable && !r.dir && p.Access(filepath.Dir(path)) == Writable:
			// A mount would keep the file from being replaced, which is how git saves one.
		case r.access == Writable:
			args = append(args, "--bind", path, path)
		case r.access == ReadOnly:
			args = append(args, "--ro-bind", path, path)
		case r.access == Private:
			args = append(args, "--tmpfs", path)
		case r.dir:
			args, sealing = append(args, "--tmpfs", path), append(sealing, "--remount-ro", path)
		default:
			args = append(args, "--ro-bind", empty, path)
		}
	}
	if dir, _ := p.env.Getenv("XDG_RUNTIME_DIR"); p.Access(dir) == Private {
		args = append(args, "--dir", dir)
	}
	args = append(args, "--ro-bind", folder.Path(caName), caFile, "--ro-bind", folder.Socket(), home.Dir(p.request.GuardHome).Socket())
	return slices.Concat(args, sealing, []string{"--chdir", p.Dir}), nil
}

// listSockets returns the paths at which programs listen.
func listSockets() (paths []string, err error) {
	table, err := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		// The path comes last. No column before it holds a slash, and an abstract name begins with "@".
		if _, path, found := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); found {
			paths = append(paths, "/"+path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// Probe makes an empty sandbox, to see that this machine can.
func Probe(ctx context.Context) error {
	workspace, _ := os.Getwd() // without one, no folder is passed over
	bwrap, err := findBubblewrap(os.Getenv("PATH"), func(path string) bool { return isInProject(path, workspace) })
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, bwrap, slices.Concat(isolation[1:], []string{"--", self, innerCommand, probeArgument})...)
	cmd.Env = []string{}
	if said, err := cmd.CombinedOutput(); err != nil {
		return unavailable(fmt.Sprintf("bubblewrap cannot make a sandbox here (%s)", cmp.Or(strings.TrimSpace(string(said)), err.Error())))
	}
	return nil
}

// isInProject reports whether path lies in the repository around dir.
func isInProject(path, dir string) bool {
	repo, found := gitdir.Find(dir)
	return found && place.Under(path, repo.Root)
}

// restrictions are the settings by which systems keep users from making namespaces.
var restrictions = []struct{ setting, value, fix string }{
	{"kernel/apparmor_restrict_unprivileged_userns", "1", "AppArmor restricts user namespaces: give bwrap a profile that allows them, as docs/sandbox.md shows"},
	{"kernel/unprivileged_userns_clone", "0", "user namespaces are off: run 'sudo sysctl kernel.unprivileged_userns_clone=1'"},
	{"user/max_user_namespaces", "0", "user namespaces are off: run 'sudo sysctl user.max_user_namespaces=15000'"},
}

// unavailable adds the likeliest remedy to the news that bubblewrap failed.
func unavailable(cause string) error {
	for _, r := range restrictions {
		if value, err := os.ReadFile("/proc/sys/" + r.setting); err == nil && strings.TrimSpace(string(value)) == r.value {
			return &UnavailableError{cause, r.fix}
		}
	}
	return &UnavailableError{cause, "it needs Linux 5.11 and leave to make user namespaces, which a container or another sandbox may not give"}
}
