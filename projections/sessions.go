package projections

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
)

// sessions keeps most sessions encoded. A log holds thousands that will never
// be heard from again, and they should cost neither memory nor start-up time.
type sessions struct {
	awake  map[string]*Session
	asleep map[string][]byte
}

// Session returns a session for reading, or nil if the log has never seen it.
func (s *State) Session(id string) *Session {
	if session := s.sessions.awake[id]; session != nil {
		return session
	}
	if encoded := s.sessions.asleep[id]; encoded != nil {
		return decodeSession(encoded)
	}
	return nil
}

// Sessions returns every session for reading, the most recently active first.
func (s *State) Sessions() []*Session {
	all := make([]*Session, 0, s.SessionCount())
	for id := range s.sessions.ids() {
		all = append(all, s.Session(id))
	}
	slices.SortFunc(all, func(a, b *Session) int {
		return cmp.Or(cmp.Compare(b.Last.Seq, a.Last.Seq), cmp.Compare(a.ID, b.ID)) // one gap can touch several
	})
	return all
}

// SessionIDs returns the id of every session, in order.
func (s *State) SessionIDs() []string { return slices.Sorted(s.sessions.ids()) }

// SessionCount returns how many sessions the log has seen.
func (s *State) SessionCount() int { return len(s.sessions.awake) + len(s.sessions.asleep) }

func (all *sessions) ids() iter.Seq[string] {
	return func(yield func(string) bool) {
		for id := range all.awake {
			if !yield(id) {
				return
			}
		}
		for id := range all.asleep {
			if !yield(id) {
				return
			}
		}
	}
}

// wake returns the event's session for changing, and begins it if need be.
func (all *sessions) wake(ev *events.Event) *Session {
	session := all.find(ev.Session)
	if session == nil {
		session = &Session{ID: ev.Session, First: causedBy(ev, "")}
		put(&all.awake, ev.Session, session)
		all.join(session)
	}
	session.Agent = cmp.Or(session.Agent, ev.Agent)
	session.Last = causedBy(ev, "")
	return session
}

// find returns a session for changing, or nil.
func (all *sessions) find(id string) *Session {
	if encoded := all.asleep[id]; encoded != nil {
		delete(all.asleep, id)
		put(&all.awake, id, decodeSession(encoded))
	}
	return all.awake[id]
}

func (all *sessions) startSubagent(ev *events.Event, parentID string) {
	session := all.wake(ev)
	if parentID == "" {
		session.Delegated = ev.Time
	} else if parent := all.find(parentID); parent != nil {
		session.Kin, parent.Kin = with(session.Kin, parent.ID), with(parent.Kin, session.ID)
	}
}

// family returns a session and all that are its kin, however distantly, for changing.
func (all *sessions) family(session *Session) []*Session {
	family := []*Session{session}
	for i := 0; i < len(family); i++ {
		for _, id := range family[i].Kin {
			family = with(family, all.find(id))
		}
	}
	return family
}

func (all *sessions) retire(session *Session) {
	session.Ended = true
	session.Open, session.Runs = nil, nil
	delete(all.awake, session.ID)
	put(&all.asleep, session.ID, encodeSession(session))
}

// change applies f to every session.
func (all *sessions) change(f func(*Session)) {
	for _, session := range all.awake {
		f(session)
	}
	for id, encoded := range all.asleep {
		session := decodeSession(encoded)
		f(session)
		all.asleep[id] = encodeSession(session)
	}
}

func encodeSession(session *Session) []byte {
	encoded, err := json.Marshal(session, encoding)
	if err != nil {
		panic(fmt.Sprintf("projections: encode session: %v", err))
	}
	return slices.Clip(encoded)
}

func decodeSession(encoded []byte) *Session {
	session := new(Session)
	if err := json.Unmarshal(encoded, session); err != nil {
		// The bytes are encodeSession's own, or vouched for by the log.
		panic(fmt.Sprintf("projections: decode session: %v", err))
	}
	return session
}
