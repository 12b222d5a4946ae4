package ui

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/view/query"
)

const searchRows = 100

type searchView struct {
	query.Terms
	listing
	// Machine names the logs of a fleet to search, with commas between.
	Machine string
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
	if s.fleet != nil {
		if !f.Status.Ready {
			return nil, nil
		}
		words = slices.Insert(words, 0, "fleet")
		if v.Machine = strings.Join(r.URL.Query()["machine"], ","); v.Machine != "" {
			v.Filtered, words = true, append(words, "--machine", v.Machine)
		}
	}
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
	if filter.Brief = true; seesDetails(r) && !slices.Equal(filter.Paths(), []string{v.Path}) {
		v.Paths = filter.Paths()
	}
	var src haystack
	if s.fleet == nil {
		src = logHaystack{f.Log, narrowed(f.Log, v.Session)}
	} else if src, f.logs, v.Mistake = s.fleet.haystack(seesDetails(r), v.Machine); v.Mistake != nil {
		return v, nil //nolint:nilerr // as above
	}
	size := src.size()
	start, err := placeOf(r, size)
	if err != nil {
		return nil, err
	}
	question := fmt.Sprint(f.Status.Origin, seesDetails(r), relink(r, "live", ""))
	q := s.inquiries.resume(r.URL.Query().Get("live"), newInquiry(question, filter, start))
	found, unfinished, err := q.advance(r.Context(), src)
	v.listing = newListing(r, src.rows(found.Rows...), found.Searched, query.Span{To: size}, err)
	slices.Reverse(v.Rows)
	f.Self, f.Busy = relink(r, "live", q.id), unfinished
	return v, nil
}

// A logHaystack is one log, of which only src is searched.
type logHaystack struct {
	*machine
	src query.Source
}

func (h logHaystack) size() uint64 { return h.Head().Size }

func (h logHaystack) before(ctx context.Context, q *inquiry, end uint64, n int) (query.Page, error) {
	return query.Before(ctx, h.src, q.filter, end, n)
}

func (h logHaystack) after(ctx context.Context, q *inquiry, start uint64, n int) (query.Page, error) {
	return query.After(ctx, h.src, q.filter, start, n)
}

// narrowed returns the log without the parts in which the index has found no event
// of the session.
func narrowed(m *machine, name string) (src query.Source) {
	src = m
	if !m.status().Ready {
		return src // Another session that begins so may be still to come.
	}
	m.read(func(x *query.Index) {
		if session := x.Session(name); session != nil {
			src = query.Within(m, append(session.Spans(), query.Span{From: x.State.Size, To: math.MaxUint64}))
		}
	})
	return src
}
