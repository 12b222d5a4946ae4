package transcript

import (
	"path"
	"regexp"
	"strings"
)

var (
	drivePath      = regexp.MustCompile(`^[A-Za-z]:[\\/]`)
	usualHome      = regexp.MustCompile(`^((?:/[a-z]|/mnt/[a-z]|/var|/usr)?/(?:Users|home)/[^/]+|/root)(?:/|$)`)
	nestedWorktree = regexp.MustCompile(`^(.+?)/(?:\.claude/worktrees|\.worktrees)/`)
	// notesHome finds the home in the path of a plan or a memory.
	notesHome = regexp.MustCompile(`"file_path":\s*"(/[^"\\]*?)/\.claude/(?:plans|projects|todos)/`)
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
	workspace := ""
	for _, step := range s.Steps {
		dir := path.Clean(step.Dir)
		// Claude Code keeps its shell within the project, so a session that moves up
		// began in one of the project's subfolders.
		movesUp := strings.HasPrefix(workspace, dir+"/") && strings.Count(dir, "/") > 1 && !isHome(dir)
		if workspace == "" && path.IsAbs(dir) || movesUp {
			workspace = dir
		}
	}
	if match := nestedWorktree.FindStringSubmatch(workspace); match != nil && !isHome(match[1]) {
		return match[1]
	}
	return workspace
}

func isHome(dir string) bool { return usualHome.FindString(dir) == dir }

// Home returns the home folder of the session's user, or "" if nothing shows
// it. Transcripts do not record it, and may come from another machine.
func (s *Session) Home() string {
	workspace := s.Workspace()
	savedUnder, _, inPlace := strings.Cut(s.File, "/.claude/projects/")
	if inPlace && savedUnder != "" && strings.HasPrefix(workspace+"/", savedUnder+"/") {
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
	if inPlace {
		return savedUnder
	}
	return ""
}
