package remote

import (
	"cmp"
	"slices"
	"time"

	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// Progress is how far a copy has got.
type Progress struct {
	// Copied is how many events the remote held when it was last Reached.
	Copied  uint64    `json:"copied"`
	Reached time.Time `json:"reached,omitzero"`
	// Error says why the last try failed, and is empty if it did not.
	Error string `json:"error,omitzero"`
}

// A progressFile counts only for the log and the remote.add event that it names.
type progressFile struct {
	Key      string   `json:"key"`
	Added    uint64   `json:"added"`
	Progress Progress `json:"progress"`
}

func savedProgress(dir home.Dir, r *projections.Remote, key string) Progress {
	file, _ := readJSON[progressFile](progressPath(dir, r.Name)) // a cache, which the next try mends
	if file.Key != key || file.Added != r.Added {
		return Progress{}
	}
	return file.Progress
}

// Status is what a home knows of one remote, without asking it.
type Status struct {
	Name            string            `json:"name"`
	URLs            []string          `json:"urls"`
	WithholdDetails bool              `json:"withhold_details"`
	Condition       offsite.Condition `json:"state"`
	// Pending counts the events that it is still owed.
	Pending uint64 `json:"pending"`
	Progress
}

// Statuses describes a home's remotes, in order of name. It needs no daemon and
// no network. For a home whose log cannot be read, pass the zero state.
func Statuses(dir home.Dir, state *projections.State) []Status {
	var statuses []Status
	for name, r := range state.Offsite.Remotes {
		if !owed(dir, r) {
			continue
		}
		s := Status{Name: name, URLs: r.URLs, WithholdDetails: r.WithholdDetails, Progress: savedProgress(dir, r, state.Key())}
		s.Pending = max(offsite.Owed(r.Removed, state.Size), s.Copied) - s.Copied
		s.Condition = offsite.Standing{Diverged: !r.Diverged.IsZero(), Removed: r.Removed != 0, Failed: s.Error != "", Pending: s.Pending}.Condition()
		statuses = append(statuses, s)
	}
	bookmarks, _ := readBookmarks(dir) // verify --remote reports one that is damaged
	for _, b := range bookmarks {
		if r := b.Remote; state.Offsite.Remotes[r.Name] == nil {
			statuses = append(statuses, Status{Name: r.Name, URLs: r.URLs, WithholdDetails: r.WithholdDetails, Condition: offsite.Orphaned})
		}
	}
	slices.SortFunc(statuses, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	return statuses
}

// Fault reports whether the remote shows that the local log is not what it was.
// A remote that is merely out of reach is no fault.
func (s Status) Fault() bool {
	return s.Condition == offsite.Diverged || s.Condition == offsite.Orphaned
}

// Describe says how the remote stands and what to do about it, in a phrase that
// may quote a server: whoever shows it must escape it.
func (s Status) Describe(now time.Time) string {
	switch s.Condition {
	case offsite.Diverged:
		return "its copy is no prefix of this log, which was rolled back or rewritten, and nothing more is sent; see 'fwlog verify --remote'"
	case offsite.Orphaned:
		return "this home copied a log there, but the present log does not name it; run 'fwlog verify --remote', then restore, add or remove it"
	case offsite.Current:
		return "holds all " + term.Count(s.Copied, "event")
	}
	text := term.Count(s.Pending, "event") + " to send"
	if s.Condition == offsite.Removing {
		text = "removed, with " + text + " first"
	}
	if !s.Reached.IsZero() {
		text += ", last reached " + term.Ago(s.Reached, now)
	}
	if s.Error != "" {
		text += ": " + s.Error
	}
	return text
}

// owed reports whether r is in force, or yet to be sent its removal.
func owed(dir home.Dir, r *projections.Remote) bool {
	return CheckName(r.Name) == nil && (r.Removed == 0 || bookmarked(dir, r.Name))
}

// Copied returns how many events the named remote was last known to hold.
func Copied(dir home.Dir, name string) uint64 {
	file, _ := readJSON[progressFile](progressPath(dir, name))
	return file.Progress.Copied
}
