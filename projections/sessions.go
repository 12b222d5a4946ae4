package projections

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
)

// sessions keeps most sessions encoded. A log holds thousands that will never
// be heard from again, and they should cost neither memory nor start-up time.
type sessions struct {
	awake  map[string]*Session
	asleep map[string][]byte
	// archived, if set, may also have an older form of those in the maps.
	archived *archive
	count    int
}

// Session returns a session for reading, or nil if the log has never seen it.
func (s *State) Session(id string) *Session {
	if session := s.sessions.awake[id]; session != nil {
		return session
	}
	if encoded := s.sessions.encoded(id); encoded != nil {
		return decodeSession(encoded)
	}
	return nil
}

// Sessions returns every session for reading, the most recently active first.
func (s *State) Sessions() []*Session {
	all := slices.AppendSeq(make([]*Session, 0, s.SessionCount()), maps.Values(s.sessions.awake))
	for _, encoded := range s.sessions.sleepers() {
		all = append(all, decodeSession(encoded))
	}
	slices.SortFunc(all, func(a, b *Session) int {
		return cmp.Or(cmp.Compare(b.Last.Seq, a.Last.Seq), cmp.Compare(a.ID, b.ID)) // one gap can touch several
	})
	return all
}

// SessionIDs returns the id of every session, in order.
func (s *State) SessionIDs() []string {
	ids := slices.Collect(maps.Keys(s.sessions.awake))
	for id := range s.sessions.sleepers() {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return ids
}

// SessionCount returns how many sessions the log has seen.
func (s *State) SessionCount() int { return s.sessions.count }

// encoded returns a session that is not awake, or nil.
func (all *sessions) encoded(id string) []byte {
	if encoded := all.asleep[id]; encoded != nil || all.archived == nil {
		return encoded
	}
	return all.archived.find(id)
}

// sleepers yields each session that is not awake.
func (all *sessions) sleepers() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for drawer := range len(archive{}) {
			for id, encoded := range all.archived.open(drawer) {
				if all.awake[id] == nil && all.asleep[id] == nil && !yield(id, encoded) {
					return
				}
			}
		}
		maps.All(all.asleep)(yield)
	}
}

// wake returns the event's session for changing, and begins it if need be.
func (all *sessions) wake(ev *events.Event) *Session {
	session := all.find(ev.Session)
	if session == nil {
		session = &Session{ID: ev.Session, First: causedBy(ev, "")}
		put(&all.awake, ev.Session, session)
		all.count++
		all.join(session)
	}
	session.Agent = cmp.Or(session.Agent, ev.Agent)
	session.Last = causedBy(ev, "")
	return session
}

// find returns a session for changing, or nil.
func (all *sessions) find(id string) *Session {
	if session := all.awake[id]; session != nil {
		return session
	}
	if encoded := all.encoded(id); encoded != nil {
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
	all.sleep(session)
}

func (all *sessions) sleep(session *Session) {
	delete(all.awake, session.ID)
	put(&all.asleep, session.ID, encodeSession(session))
}

// change applies f to every session.
func (all *sessions) change(f func(*Session)) {
	for _, session := range all.awake {
		f(session)
	}
	all.asleep, all.archived = maps.Collect(all.sleepers()), nil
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
