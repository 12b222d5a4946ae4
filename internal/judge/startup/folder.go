package startup

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/sys/regular"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// The limits on the start-up files of one folder. To pass one is a serious finding.
const (
	maxFileSize  = 1 << 20
	maxTotalSize = 64 << 20
	maxNames     = 100_000
	maxCommands  = 2000
	// maxFindings is how many of each severity are listed for one file.
	maxFindings = 100
)

// A format is a family of files that are read alike.
type format struct {
	kind Kind
	// patterns are separated by spaces, and lie within a project's or a plugin's folder.
	patterns string
	read     func(*source)
}

// projectFormats are what agents and editors look for in the folder that they open.
var projectFormats = sync.OnceValue(func() []format {
	return []format{
		{Settings, `.claude/settings.json .claude/settings.local.json .codex/config.toml .codex/hooks.json
			.gemini/settings.json .cursor/hooks.json .cursor/cli.json`, readSettings},
		{Settings, ".cursor/worktrees.json", readWorktreeSetup},
		{Servers, ".mcp.json .cursor/mcp.json .vscode/mcp.json", readServers},
		{Instructions, strings.Join(effect.InstructionPatterns(), " "), readInstructions},
		{Instructions, ".gemini/commands/**/*.toml .gemini/system.md .cursor/commands/**/*.md .cursor/agents/**/*.md .claude/output-styles/*.md", readInstructions},
		{Instructions, ".claude/skills/**/*.md .codex/skills/**/*.md .gemini/skills/**/*.md .cursor/skills/**/*.md .agents/skills/**/*.md", readInstructions},
		{Editor, ".vscode/tasks.json .vscode/settings.json .zed/tasks.json", readEditor},
		{Container, ".devcontainer.json .devcontainer/devcontainer.json .devcontainer/*/devcontainer.json", readContainer},
		{Environment, ".env .gemini/.env", readEnvironment},
		{Plugin, ".claude-plugin/marketplace.json .cursor-plugin/marketplace.json .agents/plugins/marketplace.json", readMarketplace},
		{Plugin, pluginManifests, readPlugin},
	}
})

// A folderScan is the scan of one folder's start-up files, and of all that they lead to.
type folderScan struct {
	env   effect.Env
	top   string
	files map[string]*File
	// done holds each reading that has been made, since files may lead to each other.
	done map[reading]bool
	// below holds the files under each folder that has been walked.
	below map[string][]string
	basis basis

	size, names, commands int
}

type reading struct {
	path string
	kind Kind
	// role tells apart the ways to read one kind of file.
	role string
}

// scanFolder returns dir's start-up files in order, and what on the disk that rests on.
func scanFolder(dir string, env effect.Env) ([]*File, basis) {
	s := &folderScan{env: env, top: dir, files: map[string]*File{}, done: map[reading]bool{}, below: map[string][]string{}, basis: basis{}}
	s.readAll(dir, projectFormats())
	files := slices.SortedFunc(maps.Values(s.files), func(a, b *File) int { return cmp.Compare(a.Path, b.Path) })

	toRead := map[*File]bool{}
	for _, file := range files {
		slices.SortStableFunc(file.Findings, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
		if len(file.Serious()) > 0 {
			for _, shown := range append([]*File{file}, file.Runs...) {
				toRead[shown] = shown.Kind != Environment // whose other lines are secrets
			}
		}
	}
	for _, file := range files {
		if !toRead[file] {
			file.Text = ""
		}
	}
	// Most .env files are the application's own business.
	return slices.DeleteFunc(files, func(f *File) bool { return f.Kind == Environment && len(f.Findings) == 0 }), s.basis
}

func (s *folderScan) readAll(root string, formats []format) {
	for _, format := range formats {
		for pattern := range strings.FieldsSeq(format.patterns) {
			for _, name := range s.matches(root, pattern) {
				role := path.Base(name)
				if format.kind == Instructions {
					role = promptRole(strings.TrimPrefix(name, root))
				}
				if src := s.open(root, name, format.kind, role); src != nil {
					format.read(src)
				}
			}
		}
	}
}

// matchesPerName is how many tries of a pattern cost as much as a look at the disk.
const matchesPerName = 16

// matches returns the paths that a pattern may stand for. Unlike a shell it follows
// linked folders and takes hidden names in any letter case, as agents do.
func (s *folderScan) matches(root, pattern string) (names []string) {
	if !strings.Contains(pattern, "*") {
		return []string{path.Join(root, pattern)}
	}
	base, rest := doublestar.SplitPattern(pattern)
	dir := path.Join(root, base)
	if _, walked := s.below[dir]; !walked {
		s.below[dir] = s.walk(dir, nil)
	}
	if !s.count(len(s.below[dir]) / matchesPerName) {
		return nil
	}
	for _, name := range s.below[dir] {
		if doublestar.MatchUnvalidated(strings.ToLower(rest), strings.ToLower(name[len(dir)+1:])) {
			names = append(names, name)
		}
	}
	return names
}

// walk returns the files under dir. above are the folders that it is within, to
// which a link may lead back.
func (s *folderScan) walk(dir string, above []fs.FileInfo) (files []string) {
	s.basis.restsOnContent(dir)
	info, err := os.Stat(s.env.View.Path(dir))
	if isMissing(err) || err == nil && (!info.IsDir() || slices.ContainsFunc(above, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) })) {
		return nil
	}
	entries, err := os.ReadDir(s.env.View.Path(dir))
	if err != nil {
		s.failed(s.file(dir, Folder), dir, err)
		return nil
	}
	for _, entry := range entries {
		switch name := dir + "/" + entry.Name(); {
		case isSkipped(name, s.exists), !s.count(1):
		case entry.Type().IsRegular():
			files = append(files, name)
		case entry.IsDir():
			files = append(files, s.walk(name, append(above, info))...)
		default: // a link, to either
			files = append(append(files, name), s.walk(name, append(above, info))...)
		}
	}
	return files
}

// isSkipped reports whether a folder is git's own or holds installed packages. An
// agent loads a skill whatever its folder is called.
func isSkipped(dir string, exists func(file string) bool) bool {
	return path.Base(dir) == ".git" || effect.IsInstalled(path.Base(dir)) && !exists(dir+"/SKILL.md")
}

func (s *folderScan) exists(file string) bool {
	s.basis.restsOnContent(file)
	return exists(s.env.View.Path(file))
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return !isMissing(err)
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.EINVAL)
}

// A source is a file that is being read.
type source struct {
	*folderScan
	*File
	// name is the path by which it was found, and root the project's or plugin's folder.
	name, root string
}

// open returns nil if there is no such file, it cannot be read, or it has been read
// in that way before.
func (s *folderScan) open(root, name string, kind Kind, role string) *source {
	if !s.count(1) {
		return nil
	}
	s.basis.restsOnContent(name)
	info, err := os.Stat(s.env.View.Path(name))
	// A .env may also be a pipe that a password manager fills, or a sandbox's cover.
	if isMissing(err) || err == nil && info.IsDir() || kind == Environment && (err != nil || !info.Mode().IsRegular()) || isNull(info) {
		return nil
	}
	// A file that has several names, through links, is listed once.
	actual, target := name, s.resolve(name)
	if place.Under(target, s.env.Workspace) {
		actual = target
	}
	if !s.begin(reading{actual, kind, role}) {
		return nil
	}
	src := &source{s, s.file(actual, kind), name, root}
	if target != name && target != "" && kind != Environment && holdsSecrets(src.locate("/", target).Role) {
		src.Sum = sha256.Sum256([]byte(target))
		src.report(1, ruleCredentials, serious, "this is a link to %s", s.display(target))
		return nil
	}
	if err := src.load(); err != nil {
		s.failed(src.File, name, err)
		return nil
	}
	return src
}

// resolve returns where a path leads, or "" if that cannot be told.
func (s *folderScan) resolve(name string) string {
	if view := s.env.View; view != "" {
		return strings.TrimPrefix(view.Path(name), string(view))
	}
	target, _ := filepath.EvalSymlinks(name) // opening it gives the error
	return target
}

// begin reports whether a reading has yet to be made.
func (s *folderScan) begin(r reading) bool {
	isNew := !s.done[r]
	s.done[r] = true
	return isNew
}

// count reports whether n more names may be looked at. Once they may not, that is a finding.
func (s *folderScan) count(n int) bool {
	if s.names <= maxNames && s.names+n > maxNames {
		s.failed(s.file(s.top, Folder), s.top, fmt.Errorf("its start-up files and folders come to more than %d names", maxNames))
	}
	s.names += n
	return s.names <= maxNames
}

// isNull reports whether a file is /dev/null, with which sandboxes cover names.
func isNull(info fs.FileInfo) bool {
	if info == nil || info.Mode()&fs.ModeCharDevice == 0 {
		return false
	}
	null, err := os.Stat(os.DevNull)
	return err == nil && os.SameFile(info, null)
}

func holdsSecrets(role events.Role) bool {
	return role == events.RoleSecret || role == events.RoleCredentials || role == events.RoleGuardKeys
}

func (s *source) load() error {
	if s.size > maxTotalSize {
		return fmt.Errorf("the start-up files come to more than %d MiB", maxTotalSize>>20)
	}
	file, _, err := regular.Open(s.env.View.Path(s.name))
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	text, err := textfile.Read(io.TeeReader(file, hash), maxFileSize)
	if s.size += len(text); err == nil {
		s.Text, s.Sum = strings.ReplaceAll(text, "\r\n", "\n"), [sha256.Size]byte(hash.Sum(nil))
	}
	return err
}

// file returns the entry for a path, which it makes if need be.
func (s *folderScan) file(name string, kind Kind) *File {
	if s.files[name] == nil {
		s.files[name] = &File{Path: s.display(name), Kind: kind}
	}
	return s.files[name]
}

// failed reports that the file or folder at name could not be read.
func (s *folderScan) failed(file *File, name string, err error) {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	file.Sum = sha256.Sum256(fmt.Append(nil, stampOf(s.env.View.Path(name), true)))
	file.report(1, ruleUnread, serious, "this cannot be read: %v", err)
}

// display returns a path as a person would write it.
func (s *folderScan) display(name string) string {
	switch {
	case place.Under(name, s.env.Workspace):
		return cmp.Or(strings.TrimPrefix(name[len(s.env.Workspace):], "/"), ".")
	case place.Under(name, s.env.Home) && s.env.Home != "/":
		return "~" + name[len(s.env.Home):]
	}
	return name
}

func (f *File) report(line int, rule Rule, level severity, reason string, args ...any) {
	if level > harmless {
		f.add(rule, level, Finding{Line: line, Reason: fmt.Sprintf(reason, args...)})
	}
}

func (f *File) add(rule Rule, level severity, finding Finding) {
	if level == serious && len(f.Serious()) >= maxFindings || level == warning && len(f.Findings) >= maxFindings {
		return
	}
	finding.File, finding.Rule, finding.Serious, finding.Fix = f.Path, rule.ID, level == serious, rule.Fix
	if finding.Reason, finding.Quote = redact.Text(finding.Reason), redact.Text(finding.Quote); !slices.Contains(f.Findings, finding) {
		f.Findings = append(f.Findings, finding)
	}
}
