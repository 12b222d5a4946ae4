package projections

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fwlog/fwlog/events"
)

// maxInventories is how many folders are remembered. One that is forgotten is recorded
// whole again when it is next met.
const maxInventories = 256

// An Inventory is the start-up files of a folder as they were last recorded.
type Inventory struct {
	Seq   uint64                   `json:"seq"`
	Files map[string]events.Digest `json:"files,omitempty"`
}

func (s *State) applyInventory(ev *events.Event, recorded events.Inventory) {
	inventory := s.Inventories[recorded.Dir]
	inventory.Seq = ev.Seq
	for _, file := range recorded.Files {
		if file.Content.IsZero() {
			delete(inventory.Files, file.Path)
		} else {
			put(&inventory.Files, file.Path, file.Content)
		}
	}
	if put(&s.Inventories, recorded.Dir, inventory); len(s.Inventories) > maxInventories {
		delete(s.Inventories, slices.MinFunc(slices.Collect(maps.Keys(s.Inventories)), func(a, b string) int {
			return cmp.Compare(s.Inventories[a].Seq, s.Inventories[b].Seq)
		}))
	}
}

// noteBare remembers a workspace that has no start-up files, so that its first is drift.
func (s *State) noteBare(ev *events.Event, start *events.SessionStart) {
	if _, known := s.Inventories[start.Workspace]; start.Bare && !known {
		s.applyInventory(ev, events.Inventory{Dir: start.Workspace})
	}
}

// Unaccepted are the start-up files for which a session is untrusted.
type Unaccepted struct {
	Files []events.Digest `json:"files,omitempty"`
	// Through is the last event up to which they were the only cause, or zero.
	Through uint64 `json:"through,omitzero"`
}

// IsZero reports whether there are none.
func (u Unaccepted) IsZero() bool { return len(u.Files) == 0 }

// awaitAcceptance notes the files behind the taint that ev is about to bring.
func (s *State) awaitAcceptance(ev *events.Event, session *Session, files []events.Digest) {
	if len(files) == 0 {
		return
	}
	for _, session := range s.sessions.family(session) {
		waiting := &session.Unaccepted
		if !session.Untrusted.Active() {
			*waiting = Unaccepted{Through: ev.Seq}
		} else if session.Untrusted.Latest.Seq == waiting.Through {
			waiting.Through = ev.Seq
		}
		for _, file := range files {
			waiting.Files = with(waiting.Files, file)
		}
	}
}

// acceptFile lifts the taint of the sessions for which a file was the last to wait.
// Whatever else they have read still counts.
func (s *State) acceptFile(file events.Digest) {
	s.sessions.change(func(session *Session) {
		waiting := &session.Unaccepted
		if at := slices.Index(waiting.Files, file); at >= 0 {
			if waiting.Files = slices.Delete(waiting.Files, at, at+1); waiting.IsZero() {
				session.Untrusted.clear(waiting.Through)
				*waiting = Unaccepted{}
			}
		}
	})
}
