// Package undo puts saved files back. It restores and never deletes: what a call
// made stays where it is.
package undo

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/saved"
)

// A Plan says what undoing some events would do.
type Plan struct {
	// Steps are sorted by path, so a folder comes before what it holds.
	Steps []Step
	// Made are the files that the events made, and that stay.
	Made []string
	// Spared are those that a call might have deleted, and that are there with other content.
	Spared []string
	// Lost are the events whose lists cannot be had.
	Lost []Lost
	// Later are the events that discarded other versions than the ones in Steps.
	Later []uint64
}

// A Lost is an event of which nothing can be restored.
type Lost struct {
	Seq uint64
	Err error
}

// A Step is one file to put back.
type Step struct {
	saved.File
	// To is where it goes.
	To string
	// Overwrites is set when something else is there now.
	Overwrites bool
	// Err says why it cannot be restored.
	Err error
}

// Options say where files go.
type Options struct {
	// To, if set, is a folder that takes them in place of Root. One from outside
	// Root goes under its whole path.
	To, Root string
}

// SavedBy returns what an event saved.
func SavedBy(ev events.Event) events.Saved {
	switch detail := ev.Detail.(type) {
	case *events.Decision:
		return detail.Saved
	case *events.Undo:
		return detail.Saved
	}
	return events.Saved{}
}

// A version is a file as one event found it.
type version struct {
	saved.File
	seq uint64
	// discarded is set when the event destroyed files, and did not merely edit them.
	discarded bool
}

// NewPlan takes each file back to what the first of the events found. A file that
// one of them made comes back, as it last was, only if it is gone.
func NewPlan(copies *saved.Reader, undone []events.Event, opts Options) *Plan {
	p := new(Plan)
	versions, made := p.gather(copies, undone)
	for _, path := range slices.Sorted(maps.Keys(versions)) {
		all := versions[path]
		chosen := all[0]
		if made[path] {
			chosen = all[len(all)-1]
		}
		stays := made[path] && exists(path)
		for _, v := range all {
			if v.discarded && v.Missed == "" && !v.Copy.IsZero() && (stays || v.Copy != chosen.Copy) && !slices.Contains(p.Later, v.seq) {
				p.Later = append(p.Later, v.seq)
			}
		}
		onlyAtRisk := !slices.ContainsFunc(all, func(v version) bool { return v.Fate != saved.AtRisk })
		switch step := (Step{File: chosen.File, To: opts.place(path)}); {
		case stays || !step.needed(copies):
		case !onlyAtRisk || opts.To != "" || !exists(path):
			p.Steps = append(p.Steps, step)
		case step.Overwrites:
			p.Spared = append(p.Spared, path)
		}
	}
	slices.Sort(p.Later)
	if opts.To == "" {
		p.Made = slices.DeleteFunc(slices.Sorted(maps.Keys(made)), func(path string) bool { return !exists(path) })
	}
	return p
}

func (p *Plan) gather(copies *saved.Reader, undone []events.Event) (versions map[string][]version, made map[string]bool) {
	versions, made = map[string][]version{}, map[string]bool{}
	for _, ev := range undone {
		var effects []events.Effect
		if decision, ok := ev.Detail.(*events.Decision); ok {
			effects = decision.Effects
		}
		if name := SavedBy(ev).List; !name.IsZero() {
			list, err := copies.List(name)
			if err != nil {
				p.Lost = append(p.Lost, Lost{ev.Seq, err})
			}
			discarded := slices.ContainsFunc(effects, func(e events.Effect) bool { return e.Loss != nil })
			for _, file := range setApart(list) {
				versions[file.Path] = append(versions[file.Path], version{file, ev.Seq, discarded})
			}
		}
		for _, e := range effects {
			if e.Has(events.TraitNew) && e.By != "mkdir" && versions[e.Path] == nil {
				made[e.Path] = true
			}
		}
	}
	return versions, made
}

// setApart gives each version in a list a path of its own. A call that drops stashes
// can hold several of one file, and the working tree's or else the first keeps the name.
func setApart(list saved.List) saved.List {
	slices.SortStableFunc(list, func(a, b saved.File) int { return cmp.Compare(a.Fate, b.Fate) })
	seen := map[string]int{}
	for i, file := range list {
		if file.Mode.IsDir() {
			continue
		}
		if n := seen[file.Path]; n > 0 {
			list[i].Path = fmt.Sprint(file.Path, ".stashed-", n)
		}
		seen[file.Path]++
	}
	return list
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (o Options) place(path string) string {
	if o.To == "" {
		return path
	}
	if rest, within := strings.CutPrefix(path, o.Root+"/"); within {
		path = rest
	}
	return filepath.Join(o.To, path)
}

var errOtherKind = errors.New("a different kind of file is in its place")

// needed compares the step with the disk, and reports whether there is anything
// to do or to tell.
func (s *Step) needed(copies *saved.Reader) bool {
	now, err := look(s.To)
	switch {
	case err != nil:
		s.Err = err
	case now != nil && (now.IsDir() != s.Mode.IsDir() || now.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0):
		s.Err = errOtherKind
	case now != nil && s.Missed == saved.Rebuildable, now != nil && s.Mode.IsDir() && s.Missed == "":
		return false
	case !s.Mode.IsDir() || s.Missed != "":
		var content []byte
		if content, s.Err = copies.Content(s.File); s.Err == nil && now != nil {
			present, err := saved.Read(s.To, now.Mode())
			s.Overwrites = true
			return err != nil || now.Mode() != s.Mode || !bytes.Equal(present, content)
		}
	}
	return true
}

// look describes what is at path, or returns nil if nothing is. It refuses a path
// that leads through a symlink, since none did when the file was saved.
func look(path string) (fs.FileInfo, error) {
	if dir := filepath.Dir(path); dir != path {
		switch parent, err := look(dir); {
		case err != nil || parent == nil:
			return nil, err
		case parent.Mode()&fs.ModeSymlink != 0:
			return nil, fmt.Errorf("%s is now a symlink", dir)
		case !parent.IsDir():
			return nil, fmt.Errorf("%s is not a folder", dir)
		}
	}
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return info, err
}

// Files counts the files and symlinks that can be restored.
func (p *Plan) Files() (n int) {
	for _, step := range p.Steps {
		if step.Err == nil && !step.Mode.IsDir() {
			n++
		}
	}
	return n
}

// HasWork reports whether anything can be restored, if only a folder.
func (p *Plan) HasWork() bool {
	return slices.ContainsFunc(p.Steps, func(step Step) bool { return step.Err == nil })
}

// Whole reports whether all can be restored, apart from what a tool makes again.
func (p *Plan) Whole() bool {
	return len(p.Lost) == 0 && !slices.ContainsFunc(p.Steps, func(step Step) bool { return step.Err != nil && step.Missed != saved.Rebuildable })
}

func (s *Step) fail(err error) { s.Err = cmp.Or(s.Err, err) }
