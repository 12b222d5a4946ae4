package ui

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/fwlog/fwlog/internal/view/query"
)

const searchRows = 100

type searchView struct {
	query.Terms
	listing
	// Filtered is set when any term is.
	Filtered bool
	// Mistake says what is wrong with the terms.
	Mistake error
	// Command gives the same answer in a terminal.
	Command string
	// Paths are the spellings of the path that are looked for, unless that is as typed.
	Paths []string
}

func (s *Server) search(r *http.Request, f *frame) (view, error) {
	v := new(searchView)
	words := []string{"tail", "--all"}
	for _, t := range v.List() {
		for _, value := range r.URL.Query()[t.Name] {
			if err := t.Add(value); err != nil {
				v.Mistake = fmt.Errorf("%s: %w", t.Name, err)
			}
		}
		if *t.Value != "" {
			v.Filtered, words = true, append(words, "--"+t.Name, *t.Value)
		}
	}
	if v.Command = s.command(words...); s.opts.Bundle != "" {
		v.Command = query.Command("", append(words, "--bundle", s.opts.Bundle)...)
	}
	filter, err := v.Filter(time.Now())
	if v.Mistake = cmp.Or(v.Mistake, err); v.Mistake != nil {
		return v, nil //nolint:nilerr // The form shows the mistake, so that it can be mended.
	}
	if filter.Brief = true; !slices.Equal(filter.Paths(), []string{v.Path}) {
		v.Paths = filter.Paths()
	}
	head := s.log.Head()
	start, err := placeOf(r, head.Size)
	if err != nil {
		return nil, err
	}
	q := s.inquiries.resume(r.URL.Query().Get("live"), newInquiry(head.Origin+relink(r, "live", ""), filter, start))
	found, unfinished, err := q.advance(r.Context(), s.narrowed(v.Session))
	v.listing = s.listing(r, found, query.Span{To: head.Size}, err)
	slices.Reverse(v.Rows)
	f.Self, f.Busy = relink(r, "live", q.id), unfinished
	return v, nil
}

// narrowed returns the log without the parts in which the index has found no event
// of the session.
func (s *Server) narrowed(name string) (src query.Source) {
	src = s.log
	if !s.live.status().Ready {
		return src // Another session that begins so may be still to come.
	}
	s.live.read(func(x *query.Index) {
		if session := x.Session(name); session != nil {
			src = query.Within(s.log, append(session.Spans(), query.Span{From: x.State.Size, To: math.MaxUint64}))
		}
	})
	return src
}
