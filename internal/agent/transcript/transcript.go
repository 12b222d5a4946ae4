// Package transcript reads the sessions that Claude Code saves under
// ~/.claude/projects, and puts them to the judge. The format is not documented
// and changes often, so the reader takes what it recognises and counts the rest.
package transcript

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// A Session is one conversation, with its subagents.
type Session struct {
	ID   string
	File string
	// Steps are in the order in which they happened.
	Steps []Step
	// Worktrees are those that the agent moved the session between.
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

// A Call is a tool call and what became of it.
type Call struct {
	ID, Tool string
	Input    []byte
	Fate     Fate
	Output   string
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

// maxLine is well above the largest line seen, a result with an image in it.
const maxLine = 64 << 20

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
		files, path = append(files, path), strings.TrimSuffix(path, ".jsonl") // the folder of its subagents
	}
	groupOf := map[string]int{}
	for _, file := range append(files, r.find(path)...) {
		id := r.firstSession(file)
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
		if err != nil {
			r.Unreadable = append(r.Unreadable, err)
		} else if strings.EqualFold(filepath.Ext(path), ".jsonl") {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				files = append(files, path)
			}
		}
		return nil // so the walk never fails
	})
	return files
}

// firstSession returns the session that a file begins with.
func (r *Reader) firstSession(file string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return file // a pipe can be read only once
	}
	for text, err := range linesOf(file) {
		if err != nil {
			break // reading it in earnest reports this
		}
		if l, ok := parseLine(text); ok && l.Session != "" {
			return l.Session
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
			slices.SortFunc(files, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
			var g group
			for _, file := range files {
				r.readFile(&g, file)
			}
			for _, session := range g.sessions {
				slices.SortStableFunc(session.Steps, func(a, b Step) int { return a.Time.Compare(b.Time) })
				if len(session.Steps) > 0 && !yield(session) {
					return
				}
			}
		}
	}
}

func (r *Reader) readFile(g *group, file string) {
	var last line
	last.Session = sessionOfFile(file)
	for text, err := range linesOf(file) {
		if err != nil {
			r.Unreadable = append(r.Unreadable, fmt.Errorf("read %s: %w", file, err))
			return
		}
		r.Lines++
		l, ok := parseLine(text)
		if ok {
			l.inherit(last)
			last, ok = l, g.add(file, l)
		}
		if !ok {
			r.Skipped++
		}
	}
}

// linesOf yields the lines of a file that are not blank. One longer than
// maxLine comes as nil. Each is valid until the next.
func linesOf(file string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		f, err := os.Open(file)
		if err != nil {
			yield(nil, err)
			return
		}
		defer f.Close()
		in := bufio.NewReaderSize(textfile.NewReader(f), 64<<10)
		var text []byte
		for {
			piece, err := in.ReadSlice('\n')
			if len(text) <= maxLine {
				text = append(text, piece...)
			}
			switch {
			case errors.Is(err, bufio.ErrBufferFull):
				continue
			case err != nil && err != io.EOF:
				yield(nil, err)
				return
			}
			whole := bytes.TrimSpace(bytes.TrimPrefix(text, []byte(textfile.Mark)))
			switch {
			case len(text) > maxLine && !yield(nil, nil):
				return
			case len(text) <= maxLine && len(whole) > 0 && !yield(whole, nil), err != nil:
				return
			}
			text = text[:0]
		}
	}
}
