package projections

import (
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
)

// Marks are the files that were downloaded, or that an untrusted session wrote
// outside its workspace.
type Marks struct {
	ByPath map[string]Mark `json:"by_path,omitempty"`
	// BySize holds those whose content is known. A file's size is cheap to learn
	// and spares hashing nearly every file that is read.
	BySize map[int64][]Mark `json:"by_size,omitempty"`
}

// A Mark is an [events.Mark] and the call that made it.
type Mark struct {
	events.Mark
	Session string    `json:"session"`
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
}

// Concerns reports whether [Marks.On] needs the digest of a file to judge it.
func (m *Marks) Concerns(file string, size int64) bool {
	_, marked := m.ByPath[file]
	return marked || len(m.BySize[size]) > 0
}

// Predates reports whether a file, last changed at the given time, was there before
// any mark on its content was made. It is then the original, and not a copy.
func (m *Marks) Predates(file string, size int64, changed time.Time) bool {
	const coarsestClock = time.Second // of a file system
	_, marked := m.ByPath[file]
	return !marked && !slices.ContainsFunc(m.BySize[size], func(mark Mark) bool { return mark.Time.Sub(changed) <= coarsestClock })
}

// On returns the mark that a file bears. A mark follows its content to any
// path, and leaves a path once other content is known to be there.
func (m *Marks) On(file string, content events.Blob) (Mark, bool) {
	known := !content.Digest.IsZero()
	for _, mark := range m.BySize[content.Size] {
		if known && mark.Content == content {
			return mark, true
		}
	}
	if mark, ok := m.ByPath[file]; ok && (!known || mark.Content.Digest.IsZero() || mark.Content == content) {
		return mark, true
	}
	const longestFolder = 4096 // that a system can hold, which bounds the work
	for dir := file[:min(len(file), longestFolder)]; dir != ""; {
		dir = dir[:max(strings.LastIndexByte(dir, '/'), 0)]
		if mark := m.ByPath[dir]; mark.Folder {
			return mark, true
		}
	}
	return Mark{}, false
}

func (m *Marks) add(ev *events.Event, seq uint64, marks []events.Mark) {
	for _, made := range marks {
		mark := Mark{made, ev.Session, seq, ev.Time}
		if announced := m.ByPath[mark.Path]; announced.Seq == seq {
			mark.Time = announced.Time // when the call began
		}
		put(&m.ByPath, mark.Path, mark)
		// Empty files are all alike, so their content says nothing.
		if mark.Copy || mark.Content.Size == 0 || mark.Content.Digest.IsZero() {
			continue
		}
		same := m.BySize[mark.Content.Size]
		if !slices.ContainsFunc(same, func(other Mark) bool { return other.Content == mark.Content }) {
			put(&m.BySize, mark.Content.Size, append(same, mark))
		}
	}
}
