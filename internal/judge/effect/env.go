package effect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/judge/packages"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// An Env describes the machine and the session that a call runs in. All paths
// are absolute.
type Env struct {
	// Home is the user's home, and Workspace the root of the repository, or
	// else the folder, where the session began.
	Home, Workspace string
	// Added are the folders that the person has added to the workspace.
	Added []string
	// TempDirs are the folders for temporary files, besides /tmp and /var/tmp.
	// The first is taken as $TMPDIR.
	TempDirs []string
	// Path is the agent's $PATH.
	Path string
	// Variables are those of the agent's that are known, each as NAME=value.
	Variables []string

	// GuardHome is fwlog's home, and GuardPrograms are fwlog and fwhook.
	GuardHome     string
	GuardPrograms []string
	DaemonPID     int
	// HookFiles are the agents' settings files that hold fwlog's hooks, servers that it
	// wrapped, or a sandbox that it set up. Weakens, if set, reports whether new
	// content for a settings file would undo one of the last two.
	HookFiles []string
	Weakens   func(file, before, after string) bool

	// View is how to reach the files of a call that runs in a sandbox.
	View regular.View
	// Verified, if set, returns the commands that 'fwlog task verify' runs when it is
	// started in a folder, and where it runs them.
	Verified func(dir string) (workspace string, commands []string)
	// Advisories looks packages up among those known to be malicious. It is nil if none are known.
	Advisories func([]packages.Package) ([]packages.Finding, error)

	// Past is nil for a call that belongs to no session.
	Past Past
	// Recalled is set for a call from the past.
	Recalled *Recalled

	// survey is set during [SurveyCommand].
	survey *Survey
}

// Recalled is what a transcript tells of a repository that has since moved on.
type Recalled struct {
	Branch    string
	Worktrees []string
	// Files holds what the session wrote, by path.
	Files map[string]string
}

// Getenv returns one of the agent's variables, and whether it is set. The value
// may hold a secret.
func (e Env) Getenv(name string) (value string, set bool) {
	for _, variable := range slices.Backward(e.Variables) {
		if key, value, _ := strings.Cut(variable, "="); key == name {
			return value, true
		}
	}
	return "", false
}

// Landmarks returns the paths of e that give the others their meaning.
func (e Env) Landmarks() place.Landmarks {
	return place.Landmarks{
		Home: e.Home, Workspace: e.Workspace, Added: e.Added, TempDirs: e.TempDirs,
		GuardHome: e.GuardHome, GuardPrograms: e.GuardPrograms, Moved: e.moved(), View: e.View,
	}
}

// plainVariables name only a place or a switch, so a command's words may be
// recorded with them filled in.
const plainVariables = `CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME GH_CONFIG_DIR GH_HOST GH_REPO GITLAB_HOST
	KUBECONFIG AWS_PROFILE AWS_ENDPOINT_URL PGHOST PGDATABASE MYSQL_HOST
	GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR GIT_REFERENCE_BACKEND GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM GIT_CONFIG_COUNT`

// inherited is all that the shell is told of a variable that may hold a token.
const inherited = shell.Hole + "(inherited)"

// Getenv implements [shell.Machine].
func (a *analysis) Getenv(name string) (value string, known bool) {
	value, known = a.env.Getenv(name)
	switch name {
	case "HOME":
		value = a.env.Home
	case "TMPDIR":
		value = a.tempDir()
	case "PATH":
		value = a.env.Path
	case "USER", "LOGNAME":
		value = strings.Trim(path.Base(a.env.Home), "./")
	case "FWLOG_HOME":
		value = a.env.GuardHome
	case "CLAUDE_PROJECT_DIR":
		value = a.env.Workspace
	case "XDG_CONFIG_HOME":
		value = cmp.Or(value, a.withHome("~/.config"))
	default:
		if known && listed(plainVariables, name) {
			return value, true
		}
		return inherited, known && strings.HasPrefix(name, "GIT_CONFIG_")
	}
	return value, value != ""
}

// getenv returns a variable as the command's program gets it. Unlike
// [command.variable], it fills in what is kept from the shell.
func (c *command) getenv(name string) (value string, set bool) {
	v, set := c.shell.Var(name)
	if rest, ok := strings.CutPrefix(v.Text, inherited); ok {
		if value, set := c.env.Getenv(name); set {
			return value + rest, true
		}
	}
	return v.Text, set
}
