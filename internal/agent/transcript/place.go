package transcript

import (
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var (
	drivePath      = lazyregexp.New(`^[A-Za-z]:[\\/]`)
	usualHome      = lazyregexp.New(`^((?:/[a-z]|/mnt/[a-z]|/var|/usr)?/(?:Users|home)/[^/]+|/root)(?:/|$)`)
	nestedWorktree = lazyregexp.New(`^(.+?)/(?:\.claude/worktrees|\.worktrees)/`)
	usualFolder    = lazyregexp.New(`/\.(?:claude/projects|codex/(?:archived_)?sessions|gemini/tmp)/`)
	// macTempDir finds the $TMPDIR that macOS gives a user.
	macTempDir = lazyregexp.New(`(/var/folders/[\w+-]+/[\w+-]+/T)\b`)
	// notesHome finds the home in the path of a plan or a memory.
	notesHome = lazyregexp.New(`"file_path":\s*"(/[^"\\]*?)/\.claude/(?:plans|projects|todos)/`)
)

// UnixPath writes a Windows path as Git Bash does, which is the shell that
// Claude Code uses there. It leaves other paths alone.
func UnixPath(p string) string {
	if !drivePath.MatchString(p) {
		return p
	}
	return path.Clean("/" + strings.ToLower(p[:1]) + strings.ReplaceAll(p[2:], `\`, "/"))
}

// Workspace returns the best guess at the repository where the session began.
func (s *Session) Workspace() string {
	workspace := s.Dir
	if workspace == "" {
		workspace = s.topDir()
	}
	if match := nestedWorktree.FindStringSubmatch(workspace); match != nil && !isHome(match[1]) {
		return match[1]
	}
	return workspace
}

// topDir returns the first working directory, or the one above it that the session moved to.
func (s *Session) topDir() (workspace string) {
	for _, step := range s.Steps {
		dir := path.Clean(step.Dir)
		// Claude Code keeps its shell within the project, so a session that moves up
		// began in one of the project's subfolders.
		movesUp := strings.HasPrefix(workspace, dir+"/") && strings.Count(dir, "/") > 1 && !isHome(dir)
		if workspace == "" && path.IsAbs(dir) || movesUp {
			workspace = dir
		}
	}
	return workspace
}

func isHome(dir string) bool { return usualHome.FindString(dir) == dir }

// Home returns the home folder of the session's user, or "" if nothing shows
// it. Transcripts do not record it, and may come from another machine.
func (s *Session) Home() string {
	workspace := s.Workspace()
	savedUnder := ""
	if at := usualFolder.FindStringIndex(s.File); at != nil {
		savedUnder = s.File[:at[0]]
	}
	if savedUnder != "" && strings.HasPrefix(workspace+"/", savedUnder+"/") {
		return savedUnder
	}
	if match := usualHome.FindStringSubmatch(workspace); match != nil {
		return match[1]
	}
	for _, step := range s.Steps {
		if step.Call == nil || step.Returns {
			continue
		}
		if match := notesHome.FindSubmatch(step.Call.Input); match != nil && string(match[1]) != workspace {
			return string(match[1])
		}
	}
	return savedUnder
}

// TempDirs returns the folders for temporary files that the session's machine
// may have had, whichever system this one runs. The first stands for $TMPDIR.
func (s *Session) TempDirs() []string {
	const most = 20 // a machine has two for each user, and each costs every call some work
	dirs := []string{"/tmp", "/private/tmp", "/private/var/tmp"}
	for _, step := range s.Steps {
		if step.Call == nil || step.Returns {
			continue
		}
		for _, match := range macTempDir.FindAllStringSubmatch(step.Dir+" "+string(step.Call.Input), -1) {
			if dir := match[1]; len(dirs) < most && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir, "/private"+dir)
			}
		}
	}
	return dirs
}
