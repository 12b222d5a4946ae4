package ui

import (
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
	// Filtered is set when any term is.
	Filtered bool
	// Mistake says what is wrong with the terms.
	Mistake error
	// Command gives the same answer in a terminal.
	Command string
	// Continue is the address at which an unfinished search goes on backwards.
	Continue string
	PageSize int
}

func (s *Server) search(r *http.Request, f *frame) (view, error) {
	v := &searchView{PageSize: searchRows}
	words := []string{"tail", "--all"}
	for _, t := range v.List() {
		if *t.Value = strings.Join(r.URL.Query()[t.Name], ","); *t.Value != "" {
			v.Filtered, words = true, append(words, "--"+t.Name, *t.Value)
		}
	}
	if v.Command = s.command(words...); s.opts.Bundle != "" {
		v.Command = query.Command("", append(words, "--bundle", s.opts.Bundle)...)
	}
	filter, err := v.Filter(time.Now())
	if v.Mistake = err; filter == nil {
		return v, nil
	}
	filter.Brief = true

	var src query.Source = s.log
	s.live.read(func(x *query.Index) {
		if session := x.Session(v.Session); session != nil && f.Status.Ready && f.Status.Unreadable == nil {
			src = query.Within(s.log, session.Spans())
		}
	})
	if v.listing, err = s.list(r, src, filter, query.Span{To: s.log.Head().Size}, searchRows); err != nil {
		return nil, err
	}
	slices.Reverse(v.Rows)
	if v.Unfinished && !r.URL.Query().Has("from") {
		v.Continue = v.Older
	}
	f.Still = v.Unfinished
	return v, nil
}
