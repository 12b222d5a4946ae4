package transcript

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var (
	runsGit = lazyregexp.New(`\bgit\s`)
	// leavesDir finds a command whose git may speak of another repository.
	leavesDir = lazyregexp.New(`\b(?:cd|pushd|ssh)\s|\bgit\s+-C\b`)
	// branchMade finds a switch that may have been told to be quiet.
	branchMade = lazyregexp.New(`\bgit (?:checkout (?:-q )?-[bB]|switch(?: -q)?(?: -[cC])?) (\w[\w./-]*)(?:[\s;&]|$)`)
	// branchShown finds what switch, checkout, commit and status say of the branch.
	// A match without a name is a detached head.
	branchShown = lazyregexp.New(`(?m)^(?:(?:Switched to (?:a new |and reset )?branch|Already on|Reset branch) '(\S+)'` +
		`|\[(\S+) (?:\(root-commit\) )?[0-9a-f]{7,}\] |On branch (\S+)$|## (\S+?)\.\.\.\S` +
		`|HEAD detached |Note: switching to |\[detached HEAD )`)
)

// followBranches gives each call the branch that git last showed in its folder.
// Codex saves only the branch that a session began on, and Gemini CLI none.
func (s *Session) followBranches() {
	branches := map[string]string{}
	gitCalls := map[*Call]effect.Call{}
	for i := range s.Steps {
		step := &s.Steps[i]
		switch git := gitCalls[step.Call]; {
		case step.Call == nil:
		case !step.Returns:
			call, _ := s.describe(step.Call, cmp.Or(step.Dir, s.Dir))
			step.Branch = branchAt(branches, call.Dir, s.Dir, step.Branch)
			if runsGit.MatchString(call.Command) && !leavesDir.MatchString(call.Command) {
				gitCalls[step.Call] = call
			}
		case git.Command != "":
			if branch, shown := branchAfter(git.Command, step.Call); shown {
				branches[git.Dir] = branch
			}
		}
	}
}

// branchAt returns the branch known for dir or the nearest folder above it.
// first is the branch that root had when the session began.
func branchAt(branches map[string]string, dir, root, first string) string {
	for ; ; dir = path.Dir(dir) {
		if branch, known := branches[dir]; known {
			return branch
		}
		if dir == root {
			return first
		}
		if dir == path.Dir(dir) {
			return ""
		}
	}
}

// branchAfter returns the branch that a git command left checked out, if it shows.
func branchAfter(command string, call *Call) (branch string, shown bool) {
	matches := branchShown.FindAllStringSubmatch(call.Output, -1)
	if matches == nil && call.Fate == Ran {
		if command == "git branch --show-current" {
			return strings.TrimSpace(call.Output), true
		}
		matches = branchMade.FindAllStringSubmatch(command, -1)
	}
	if matches == nil {
		return "", false
	}
	return cmp.Or(matches[len(matches)-1][1:]...), true
}

// findWorktrees notes the worktrees that git listed for the workspace at any time.
// Another program may have made one long before, and the hook would have found it
// in git's files from then on.
func (s *Session) findWorktrees() {
	workspace := s.Workspace()
	for _, step := range s.Steps {
		if step.Call == nil || step.Returns || !bytes.Contains(step.Call.Input, []byte("git worktree list")) {
			continue
		}
		call, _ := s.describe(step.Call, cmp.Or(step.Dir, workspace))
		if call.Kind != effect.Shell || leavesDir.MatchString(call.Command) || !place.Under(call.Dir, workspace) {
			continue
		}
		for _, match := range listedWorktree.FindAllStringSubmatch(step.Call.Output, -1) {
			if dir := cmp.Or(match[1], match[2]); !slices.Contains(s.Worktrees, dir) {
				s.Worktrees = append(s.Worktrees, dir)
			}
		}
	}
}
