package gitdir

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The bounds on the settings of one run of git. The depth is git's own.
const (
	maxSettings = 100_000
	maxIncludes = 1000
	maxDepth    = 10
)

// parseRate is how many bytes of settings are parsed for one unit of work.
const parseRate = 4

// A Run is what, besides the repository, decides the settings of one run of git.
type Run struct {
	// Getenv returns its variables. If it is nil, only the repository's own
	// settings are read.
	Getenv func(name string) (value string, set bool)
	// Prefix is where that git is installed, if not in /usr.
	Prefix string
	// Dir is the working directory, with the symlinks by which it was entered.
	Dir string
	// Branch, unless nil, stands in for the branch that is checked out.
	Branch func() (name string, known bool)
	// Options are those given with -c.
	Options Config
	// Unedited leaves out what [Reader.Edit] has changed.
	Unedited bool
}

func (run Run) lookUp(name string) (string, bool) {
	if run.Getenv == nil {
		return "", false
	}
	return run.Getenv(name)
}

func (run Run) variable(name string) string {
	value, _ := run.lookUp(name)
	return value
}

// SystemFiles returns the files of the machine's settings. Which of two a git
// reads was fixed when it was built, so both count.
func (run Run) SystemFiles() []string {
	if file, set := run.lookUp("GIT_CONFIG_SYSTEM"); set {
		return []string{file}
	}
	if run.Prefix == "" {
		return []string{"/etc/gitconfig"}
	}
	return []string{"/etc/gitconfig", run.Prefix + "/etc/gitconfig"}
}

// GlobalFiles returns the files of the person's settings.
func (run Run) GlobalFiles() (files []string) {
	if file, set := run.lookUp("GIT_CONFIG_GLOBAL"); set {
		return []string{file}
	}
	home := run.variable("HOME")
	if xdg := run.variable("XDG_CONFIG_HOME"); xdg != "" || home != "" {
		files = append(files, cmp.Or(xdg, home+"/.config")+"/git/config")
	}
	if home != "" {
		files = append(files, home+"/.gitconfig")
	}
	return files
}

// LocalFile returns the file of the repository's own settings.
func (r Repo) LocalFile() string { return filepath.Join(r.Common, "config") }

// WorktreeFile returns the file of this working tree's settings, which is the
// local one unless the repository says otherwise.
func (r Repo) WorktreeFile() string {
	if r.Reader.at(r.Reader.real(r.LocalFile())).Bool("extensions.worktreeconfig", false) {
		return filepath.Join(r.Dir, "config.worktree")
	}
	return r.LocalFile()
}

// Config returns the settings that git would have, in its order.
func (r Repo) Config(run Run) Config {
	l := loader{Repo: r, run: run}
	l.load()
	return l.config
}

// ConfigFiles returns the files from which git takes settings, and those that it would
// include under other conditions, such as on another branch. They need not exist.
func (r Repo) ConfigFiles(run Run) []string {
	l := loader{Repo: r, run: run, unconditional: true}
	l.load()
	return l.files
}

// Edit lays a change over a file of settings. Nothing is written.
func (r *Reader) Edit(path string, change func(Config) Config) {
	path = r.real(path)
	r.edited[path] = change(r.at(path))
	r.caller.Spend(len(r.edited[path]))
}

func (r *Reader) real(path string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	return r.caller.Real(path)
}

func (r *Reader) at(path string) Config {
	if config, ok := r.edited[path]; ok {
		return config
	}
	return r.savedAt(path)
}

func (r *Reader) savedAt(path string) Config {
	config, ok := r.saved[path]
	if !ok {
		text, _ := r.read(path, maxFile)
		if !r.caller.Spend(len(text) / parseRate) {
			return nil
		}
		var err error
		if config, err = parseConfig(text); err != nil {
			r.missAt(path, err)
		}
		for _, s := range config {
			r.caller.Spend(len(s.Key) / parseRate) // each has a copy of its section's name
		}
		r.saved[path] = config
	}
	return config
}

// A loader gathers the settings of one run.
type loader struct {
	Repo
	run      Run
	config   Config
	files    []string
	includes int
	// unconditional follows every include, whatever its condition.
	unconditional bool
	// remotes are all settings, for a condition that asks about the remotes. While
	// they are being gathered, each such condition holds.
	remotes   Config
	gathering bool
}

var (
	errIncludes = fmt.Errorf("git's settings include more than %d files, or nest more than %d deep", maxIncludes, maxDepth)
	errCount    = errors.New("GIT_CONFIG_COUNT does not match the variables that it counts")
)

func (l *loader) load() {
	var files []string
	if l.run.Getenv != nil && !isTrue(l.run.variable("GIT_CONFIG_NOSYSTEM")) {
		files = l.run.SystemFiles()
	}
	for _, file := range append(files, l.run.GlobalFiles()...) {
		if file != "" && !filepath.IsAbs(file) {
			file = cmp.Or(l.Root, l.run.Dir) + "/" + file // git goes to the top of the working tree first
		}
		l.addFile(file, 0)
	}
	for _, file := range slices.Compact([]string{l.LocalFile(), l.WorktreeFile()}) {
		l.addFile(file, 0)
	}
	parameters, err := parseParameters(l.run.variable("GIT_CONFIG_PARAMETERS"))
	if err != nil {
		l.Reader.missAt("GIT_CONFIG_PARAMETERS", err)
	}
	l.add(slices.Concat(l.counted(), parameters, l.run.Options), "", 0)
}

// counted returns the settings that GIT_CONFIG_COUNT announces.
func (l *loader) counted() (config Config) {
	count, err := strconv.Atoi(cmp.Or(l.run.variable("GIT_CONFIG_COUNT"), "0"))
	for i := 0; i < count && err == nil; i++ {
		key, named := l.run.lookUp("GIT_CONFIG_KEY_" + strconv.Itoa(i))
		value, valued := l.run.lookUp("GIT_CONFIG_VALUE_" + strconv.Itoa(i))
		if config = append(config, Setting{Key(key), value}); !named || !valued {
			err = errCount
		}
	}
	if err != nil {
		l.Reader.caller.Miss(errCount)
	}
	return config
}

func (l *loader) addFile(path string, depth int) {
	settings := l.Reader.at
	if l.run.Unedited {
		settings = l.Reader.savedAt
	}
	l.files = append(l.files, path)
	l.add(settings(l.Reader.real(path)), path, depth)
}

// add appends the settings of a file, each include in its place.
func (l *loader) add(settings Config, file string, depth int) {
	if !l.Reader.caller.Spend(len(settings)) {
		return
	}
	for _, s := range settings {
		if len(l.config) == maxSettings {
			l.Reader.caller.Miss(errSettings)
			return
		}
		l.config = append(l.config, s)
		condition, conditional := subsection(s.Key, "includeif", "path")
		if s.Key != "include.path" && (!conditional || !l.unconditional && !l.holds(condition, file)) {
			continue
		}
		if l.includes++; l.includes > maxIncludes || depth == maxDepth {
			l.Reader.caller.Miss(errIncludes)
		} else if path := l.expand(s.Value); filepath.IsAbs(path) {
			l.addFile(path, depth+1)
		} else if l.Root != "" || filepath.IsAbs(file) {
			// It is not cleaned, since ".." may follow a symlink.
			l.addFile(file[:strings.LastIndexByte(file, '/')+1]+path, depth+1)
		}
	}
}

var errOtherHome = errors.New("git's settings name another user's home")

// expand fills in the beginning of a path in a setting.
func (l *loader) expand(path string) string {
	if rest, ok := strings.CutPrefix(path, "%(prefix)/"); ok {
		return cmp.Or(l.run.Prefix, "/usr") + "/" + rest
	}
	home, rest, _ := strings.Cut(path, "/")
	user, ok := strings.CutPrefix(home, "~")
	if !ok {
		return path
	}
	if home = l.run.variable("HOME"); user != "" && user != filepath.Base(home) {
		l.Reader.caller.Miss(errOtherHome)
	}
	return home + "/" + rest
}
