package ui

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"sync"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/view/query"
)

// A watcher keeps what the dashboard shows up to date: one log, or a cluster of them.
type watcher interface {
	// watch does the background work until ctx is done.
	watch(ctx context.Context)
	// update takes in new events, unless that would keep a page waiting.
	update(ctx context.Context)
	status() status
	machines(details bool) []*machine
}

// indexed is what the dashboard has learnt of one log.
type indexed struct {
	mu    sync.RWMutex
	index query.Index
	// bare is given the leaves alone, so that no page made from it can hold a detail.
	bare query.Index
	now  status
}

func (x *indexed) status() status {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.now
}

func (x *indexed) write(f func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	f()
}

func (x *indexed) add(e events.Event) {
	x.write(func() {
		x.index.Add(e)
		x.bare.Add(events.Event{Leaf: e.Leaf})
		x.now.Indexed, x.now.Size, x.now.Last = e.Seq+1, max(x.now.Size, e.Seq+1), e.Time
	})
}

type withoutDetailsKey struct{}

// withoutDetails returns a request that is answered as if every detail were withheld.
func withoutDetails(r *http.Request) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), withoutDetailsKey{}, true))
}

func seesDetails(r *http.Request) bool { return r.Context().Value(withoutDetailsKey{}) == nil }

// A machine is one log, as one request may see it. Pages read logs in no other way.
type machine struct {
	readable
	// ID stands for it in an address. ID and Name are empty in the dashboard of one log.
	ID, Name string

	indexed *indexed
	details bool
}

// machine returns the log that a request is about.
func (s *Server) machine(r *http.Request) (*machine, error) {
	return machineNamed(s.live.machines(seesDetails(r)), r)
}

func machineNamed(logs []*machine, r *http.Request) (*machine, error) {
	id := r.FormValue("log")
	for _, m := range logs {
		if m.ID == id {
			return m, nil
		}
	}
	return nil, httpError{errors.New("the address names no log that this dashboard shows"), http.StatusNotFound}
}

func (m *machine) status() status { return m.indexed.status() }

// read calls f with the index. f must copy what it keeps, and not read the log.
func (m *machine) read(f func(*query.Index)) {
	m.indexed.mu.RLock()
	defer m.indexed.mu.RUnlock()
	if m.details {
		f(&m.indexed.index)
	} else {
		f(&m.indexed.bare)
	}
}

// Unwrap and Withholds let package query see how the log was pruned, as far as it may.
func (m *machine) Unwrap() query.Source { return m.readable }
func (m *machine) Withholds() bool      { return !m.details }

func (m *machine) Records(from, to uint64) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		for record, err := range m.readable.Records(from, to) {
			if !m.details {
				record.Detail = nil
			}
			if !yield(record, err) {
				return
			}
		}
	}
}

// unfolded says why the events that were read may not give a session's true state,
// or for "" that of all sessions.
func (m *machine) unfolded(session string) (why string) {
	switch hides := m.Hides(session); {
	case !m.details:
		return "your role sees no details"
	case hides && m.ID == "":
		return "this bundle withholds details"
	case hides:
		return m.Name + " withholds details"
	}
	m.read(func(x *query.Index) {
		if !x.State.Unknown.IsZero() {
			why = "a log holds an event from a later version of fwlog"
		}
	})
	return why
}

// Link is [link] for a page about this log.
func (m *machine) Link(path string, pairs ...string) string {
	return link(path, append(pairs, "log", m.ID)...)
}

// Event returns the address of an event.
func (m *machine) Event(seq uint64) string { return m.Link(eventURL(seq)) }

// timelineURL returns the address of an event in its session's timeline.
func (m *machine) timelineURL(leaf events.Leaf) string {
	if leaf.Session == "" {
		return m.Event(leaf.Seq)
	}
	return m.Link("/session", "id", leaf.Session, "at", fmt.Sprint(leaf.Seq))
}

// A part is the argument of a template that links to events of the log that it is from.
type part struct {
	Log  *machine
	View view
}

// Part ties a view to the log.
func (m *machine) Part(v view) part { return part{m, v} }
