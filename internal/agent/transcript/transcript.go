// Package transcript reads the sessions that Claude Code, Codex and Gemini CLI
// save, and puts them to the judge. The formats are not documented and change
// often, so the reader takes what it recognises and counts the rest.
package transcript

import (
	"cmp"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge/effect"
)

// A Session is one conversation, with its subagents.
type Session struct {
	ID    string
	File  string
	Agent agent.Name
	// Dir is where it began, if the transcript says.
	Dir string
	// Steps are in the order in which they happened.
	Steps []Step
	// Worktrees are those that the agent moved the session between, or that git listed.
	Worktrees []string
}

// A Step is a prompt, a tool call or a call's result.
type Step struct {
	Time time.Time
	// Dir and Branch are the working directory and its git branch at the time.
	Dir, Branch string

	// Prompt is set for a message to the main agent.
	Prompt string
	// Call is set for a tool call, and with Returns for its result.
	Call    *Call
	Returns bool
}

// A Call is a tool call, as the agent's hook would have got it, and what became of it.
type Call struct {
	ID, Tool string
	Input    []byte
	// Server is set for an MCP call whose tool's name may not tell it.
	Server effect.Server
	Fate   Fate
	Output string
}

// describe says what a call made in dir does.
func (s *Session) describe(call *Call, dir string) (effect.Call, error) {
	return agent.SavedCall(s.Agent, call.Tool, call.Server, call.Input, dir)
}

// A Fate is what became of a [Call].
type Fate int

// The fates.
const (
	NotRun Fate = iota // refused, cancelled, or without a result
	Ran
	Failed
	// Invalid is a call that the agent threw out before any hook could see it.
	Invalid
)

// A Reader reads the transcripts under one path.
type Reader struct {
	// Files counts the transcripts found, Lines the lines read so far, and
	// Skipped those of them that were not understood.
	Files, Lines, Skipped int
	// Unreadable says why files or folders were left out.
	Unreadable []error

	// groups hold the files that belong together: a session's and its subagents'.
	groups [][]string
}

// Open finds the transcripts at path, which is one or a folder of them.
func Open(path string) (*Reader, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return nil, err
	}
	r := new(Reader)
	var files []string
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		files = append(files, path)
		// Its subagents are in a folder beside it, named after it or its session.
		byName, bySession := strings.TrimSuffix(path, ".jsonl"), filepath.Join(filepath.Dir(path), firstSession(path))
		if bySession != byName && filepath.Dir(bySession) == filepath.Dir(path) {
			files = append(files, r.find(bySession)...)
		}
		path = byName
	}
	groupOf := map[string]int{}
	for _, file := range append(files, r.find(path)...) {
		id := firstSession(file)
		if _, seen := groupOf[id]; !seen {
			groupOf[id], r.groups = len(r.groups), append(r.groups, nil)
		}
		r.groups[groupOf[id]] = append(r.groups[groupOf[id]], file)
		r.Files++
	}
	return r, nil
}

func (r *Reader) find(dir string) (files []string) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		switch name := strings.ToLower(filepath.Base(path)); {
		case err != nil:
			r.Unreadable = append(r.Unreadable, err)
		case strings.HasSuffix(name, ".jsonl.zst"):
			r.Unreadable = append(r.Unreadable, fmt.Errorf("%s is compressed; unpack a copy with 'zstd -d'", path))
		case strings.HasSuffix(name, ".jsonl"), strings.HasSuffix(name, ".json") && strings.HasPrefix(name, "session-"):
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				files = append(files, path)
			}
		}
		return nil // so the walk never fails
	})
	return files
}

// firstSession returns the session that a file begins with.
func firstSession(file string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return file // a pipe can be read only once
	}
	in := source{group: newGroup(), path: file}
	for record, err := range recordsOf(file) {
		if err != nil {
			break // reading it in earnest reports this
		}
		if in.read(record) && in.format.sessionID() != "" {
			return in.format.sessionID()
		}
	}
	return sessionOfFile(file)
}

// sessionOfFile names the session of lines that do not say.
func sessionOfFile(file string) string {
	if dir := filepath.Dir(file); filepath.Base(dir) == "subagents" {
		return filepath.Base(filepath.Dir(dir))
	}
	return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
}

// Sessions yields each session, and holds only one group of files in memory.
func (r *Reader) Sessions() iter.Seq[*Session] {
	return func(yield func(*Session) bool) {
		for _, files := range r.groups {
			// A session's own file comes before the folder of its subagents.
			slices.SortFunc(files, func(a, b string) int {
				return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), len(a)-len(b), cmp.Compare(a, b))
			})
			g := newGroup()
			for _, file := range files {
				r.readFile(g, file)
			}
			for _, session := range g.sessions {
				session.finish()
				if len(session.Steps) > 0 && !yield(session) {
					return
				}
			}
		}
	}
}

// finish puts the steps from all of a session's files in order.
func (s *Session) finish() {
	slices.SortStableFunc(s.Steps, func(a, b Step) int { return a.Time.Compare(b.Time) })
	if s.Agent != agent.Claude {
		s.followBranches()
	}
	s.findWorktrees()
}

func (r *Reader) readFile(g *group, file string) {
	in := source{group: g, path: file}
	for record, err := range recordsOf(file) {
		if err != nil {
			r.Unreadable = append(r.Unreadable, fmt.Errorf("read %s: %w", file, err))
			return
		}
		r.Lines++
		if !in.read(record) {
			r.Skipped++
		}
	}
}
