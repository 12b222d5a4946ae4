package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect/place"
)

// ErrWritable reports one of [Request.Writable] that cannot be.
var ErrWritable = errors.New("cannot allow writes to")

// madeInAdvance names the folder of settings that an agent would make in its own at its
// first start. Only what exists can be protected.
var madeInAdvance = map[string]string{"claude": "plugins"}

// openForWriting makes writable all that ordinary work changes, and what the person has named.
func (p *Plan) openForWriting() error {
	var dirs []string
	if !p.tooWide(p.Workspace) {
		dirs = p.repositoryFolders()
	}
	if own := p.agentFolder(); own != "" {
		if err := os.MkdirAll(filepath.Join(own, madeInAdvance[p.request.Agent]), 0o700); err != nil {
			return fmt.Errorf("make the agent's folder: %w", err)
		}
		dirs = append(dirs, own)
	}
	for _, dir := range append(dirs, p.cacheFolders()...) {
		if dir = resolve(dir); !p.tooWide(dir) && !place.Under(dir, p.request.GuardHome) {
			p.set(dir, Writable)
		}
	}
	for _, name := range p.request.Writable {
		path, err := p.findNamed(name)
		if err != nil {
			return fmt.Errorf("%w %q: %w", ErrWritable, name, err)
		}
		p.named = append(p.named, path)
		p.rules[path] = rule{access: Writable, dir: isDir(path)}
	}
	return nil
}

func (p *Plan) findNamed(name string) (string, error) {
	path := name
	if name == "~" || strings.HasPrefix(name, "~/") { // no shell expands it after "=", or in a settings file
		path = p.env.Home + name[1:]
	} else if !filepath.IsAbs(name) {
		path = filepath.Join(p.Dir, name)
	}
	path, err := filepath.EvalSymlinks(path)
	switch {
	case name == "" || os.IsNotExist(err):
		return "", errors.New("there is no such file or folder; make it first")
	case err != nil:
		return "", err
	case place.Under(path, p.request.GuardHome):
		return "", errors.New("a sandbox always hides fwlog's home")
	case path == "/" || place.Under(path, "/proc") || place.Under(path, "/sys") || place.Under(path, "/dev"):
		return "", fmt.Errorf("a sandbox cannot open %s; name the folders that the program needs", path)
	}
	return path, nil
}

// agentFolder returns where the agent keeps its settings and sessions, or "".
func (p *Plan) agentFolder() string {
	if p.request.Agent == "" {
		return ""
	}
	return resolve(p.env.Folder("." + p.request.Agent))
}

// A cache is where a package manager or a compiler keeps what it has fetched or built.
type cache struct {
	// variable, if there is one, moves usual. That lies within the home, or within the
	// system's folder of caches if it begins with "@".
	variable, usual string
	// parts are the folders in it that are written, where the rest holds programs or settings.
	parts string
}

var caches = []cache{
	{"GOCACHE", "@go-build", ""},
	{"GOPATH", "go", "pkg"},
	{"GOMODCACHE", "", ""},
	{"GOLANGCI_LINT_CACHE", "@golangci-lint", ""},
	{"npm_config_cache", ".npm", ""},
	{"", "@node-gyp", ""},
	{"COREPACK_HOME", ".cache/node/corepack", ""},
	{"", "@pnpm", ""},
	{"", ".local/share/pnpm/store", ""},
	{"", "Library/pnpm/store", ""},
	{"", "@yarn", ""},
	{"YARN_GLOBAL_FOLDER", ".yarn/berry", ""},
	{"BUN_INSTALL_CACHE_DIR", ".bun/install/cache", ""},
	{"DENO_DIR", "@deno", ""},
	{"PIP_CACHE_DIR", "@pip", ""},
	{"UV_CACHE_DIR", "@uv", ""},
	{"POETRY_CACHE_DIR", "@pypoetry", ""},
	{"CARGO_HOME", ".cargo", "registry git"},
	{"", ".m2", "repository"},
	{"GRADLE_USER_HOME", ".gradle", ""},
	{"COMPOSER_CACHE_DIR", "@composer", ""},
	{"CCACHE_DIR", "@ccache", ""},
}

// cacheFolders returns the caches that exist, and notes those that do not. Making them
// all would litter the home, so a run gets temporary ones in their place.
func (p *Plan) cacheFolders() (dirs []string) {
	for _, c := range caches {
		dir := p.cacheFolder(c)
		switch {
		case dir == "":
		case !isDir(dir):
			p.uncached = append(p.uncached, c)
		case c.parts == "":
			dirs = append(dirs, dir)
		default:
			for part := range strings.FieldsSeq(c.parts) {
				_ = os.Mkdir(filepath.Join(dir, part), 0o777) // as its program would; mostly it is there
				dirs = append(dirs, filepath.Join(dir, part))
			}
		}
	}
	return dirs
}

func (p *Plan) cacheFolder(c cache) string {
	list, _ := p.env.Getenv(c.variable)
	if moved, _, _ := strings.Cut(list, ":"); filepath.IsAbs(moved) {
		return moved
	}
	name, inCaches := strings.CutPrefix(c.usual, "@")
	switch all, _ := p.env.Getenv("XDG_CACHE_HOME"); {
	case name == "":
		return ""
	case !inCaches:
		return filepath.Join(p.env.Home, name)
	case runtime.GOOS == "darwin":
		return filepath.Join(p.env.Home, "Library/Caches", name)
	default:
		return filepath.Join(cmp.Or(all, filepath.Join(p.env.Home, ".cache")), name)
	}
}

// temporaryCaches returns the variables that put each missing cache within temp.
func (p *Plan) temporaryCaches(temp string) (variables []string) {
	for _, c := range slices.DeleteFunc(slices.Clone(p.uncached), func(c cache) bool { return c.variable == "" }) {
		if p.Access(p.places.Real(p.cacheFolder(c))) != Writable {
			variables = append(variables, c.variable+"="+filepath.Join(temp, "caches", strings.ToLower(c.variable)))
		}
	}
	return variables
}
