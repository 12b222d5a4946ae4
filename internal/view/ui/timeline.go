package ui

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/fwlog/fwlog/internal/view/query"
)

const timelineRows = 200

type sessionView struct {
	sessionLine
	listing
	Entries []entry
	// Chosen is the event that the side panel shows, if one is.
	Chosen *detail
	// Close is this page with none chosen.
	Close string
	State *stateView
}

// An entry is a line of a timeline: an event, or the moment that trust changed.
type entry struct {
	Row    *row
	Moment *moment
	// Untrusted is set while the session was.
	Untrusted bool
	Chosen    bool
}

type moment struct {
	// Kind is "untrusted", "sensitive" or "cleared".
	Kind, What string
	Seq        uint64
}

func (s *Server) session(r *http.Request, f *frame) (view, error) {
	f.Section = "sessions"
	at, chosen, err := seqParam(r, "at", 0)
	if err != nil {
		return nil, err
	}
	v := new(sessionView)
	if chosen {
		if v.Chosen, err = s.detail(r.Context(), f, at); err != nil {
			return nil, err
		}
	}
	if !f.Status.Ready {
		return nil, nil
	}
	var (
		spans   []query.Span
		changes query.TrustChanges
	)
	f.Log.read(func(x *query.Index) {
		if session := x.Session(r.URL.Query().Get("id")); session != nil {
			v.sessionLine, spans, changes = newSessionLine(f.Log, x, session), session.Spans(), slices.Clone(session.Trust)
			v.State = newStateView(f.Log, &x.State, session.ID, f.Now)
		}
	})
	if spans == nil {
		return nil, httpError{errors.New("no one session has this id, as far as the log can be read"), http.StatusNotFound}
	}
	v.doubt(f.Unread())
	v.State.Unknown = v.Unknown
	f.Title = "Session " + query.ShortID(v.ID)

	src, filter := query.Within(f.Log, spans), query.OfSession(query.RunOrSession(v.ID))
	filter.Brief = true
	bounds := query.Span{From: spans[0].From, To: spans[len(spans)-1].To}
	start, err := placeOf(r, bounds.To)
	if err != nil {
		return nil, err
	}
	params := r.URL.Query()
	if chosen && !params.Has("from") && !params.Has("before") {
		// Any fault that this meets becomes the log's verdict.
		lead, _ := query.Before(r.Context(), src, filter, min(at, bounds.To), timelineRows/2)
		start = place{seq: lead.Searched.From, forward: true}
	}
	find, size, live := query.Before, timelineRows, params.Get("live")
	if start.forward {
		find = query.After
	}
	if live != "" {
		size = grownRows
	}
	page, err := find(r.Context(), src, filter, start.seq, size)
	if v.listing = newListing(r, f.Log.rows(page.Rows...), page.Searched, bounds, err); v.Newer == "" {
		live = "1"
	}
	// The page keeps its first row from now on, so that new ones only add to it.
	choose := func(at string) string {
		return relink(r, "at", at, "from", fmt.Sprint(page.Searched.From), "before", "", "live", live)
	}
	for i, row := range v.Rows {
		v.Rows[i].URL = choose(fmt.Sprint(row.Seq))
	}
	if v.Entries, v.Close = timeline(v.listing, changes, at), choose(""); v.Fault == nil {
		f.Self = choose(params.Get("at"))
	}
	return v, nil
}

// timeline puts the changes of trust between the rows that they follow.
func timeline(page listing, changes query.TrustChanges, chosen uint64) []entry {
	var (
		entries []entry
		now     query.TrustChange
	)
	advance := func(end uint64) {
		for ; len(changes) > 0 && changes[0].Seq < end; changes = changes[1:] {
			for _, m := range moments(now, changes[0]) {
				if m.Seq >= page.Searched.From {
					entries = append(entries, entry{Moment: &m, Untrusted: !changes[0].Untrusted.IsZero()})
				}
			}
			now = changes[0]
		}
	}
	for i, row := range page.Rows {
		advance(row.Seq)
		entries = append(entries, entry{Row: &page.Rows[i], Untrusted: !now.Untrusted.IsZero(), Chosen: row.Seq == chosen})
	}
	if page.Newer == "" {
		advance(^uint64(0))
	} else {
		advance(page.Searched.To)
	}
	return entries
}

func moments(was, now query.TrustChange) []moment {
	var all []moment
	if !was.Untrusted.IsZero() && now.Untrusted.IsZero() || !was.Sensitive.IsZero() && now.Sensitive.IsZero() {
		all = append(all, moment{"cleared", "", now.Seq})
	}
	if !now.Untrusted.IsZero() && now.Untrusted.Seq != was.Untrusted.Seq {
		all = append(all, moment{"untrusted", now.Untrusted.What, now.Seq})
	}
	if !now.Sensitive.IsZero() && now.Sensitive.Seq != was.Sensitive.Seq {
		all = append(all, moment{"sensitive", now.Sensitive.What, now.Seq})
	}
	return all
}
