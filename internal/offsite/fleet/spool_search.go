package fleet

import (
	"context"
	"slices"

	"github.com/fwlog/fwlog/internal/view/query"
)

// A Search is a question to all logs.
type Search struct {
	Filter *query.Filter
	// In picks the logs to search.
	In func(*Replica) bool
	// Without Details, the answer is as if all were withheld.
	Details bool
	// Shortlist is kept from one part of a long search to the next.
	Shortlist *Shortlist
}

// A Shortlist is what the index has said of a search. The zero value is empty.
type Shortlist struct {
	span query.Span
	may  []bool
}

// candidates says of each place in span whether its event may match. s.mu must be held.
func (s *Spool) candidates(search Search, span query.Span) []bool {
	list := search.Shortlist
	if list.span.From <= span.From && span.To <= list.span.To {
		return list.may[span.From-list.span.From : span.To-list.span.From]
	}
	may := s.words.Candidates(search.Filter, span, search.Details)
	if len(may) > len(list.may) {
		*list = Shortlist{span, may}
	}
	return may
}

// Find returns the first n matches in a span of places, or with backward the last n.
// The rows have no fates. On an error the page holds what was found.
func (s *Spool) Find(ctx context.Context, search Search, span query.Span, backward bool, n int) (query.Page, error) {
	page := query.Page{Searched: query.Span{From: span.From, To: span.From}}
	walk := slices.All[[]bool]
	if backward {
		page.Searched, walk = query.Span{From: span.To, To: span.To}, slices.Backward
	}
	if n == 0 || span.From == span.To {
		return page, nil
	}
	s.mu.RLock()
	entries, candidates := s.entries, s.candidates(search, span)
	s.mu.RUnlock()
	var err error
	// However slow the index was, each call gets further.
	const atLeast = 256
	read := 0
	for i, candidate := range walk(candidates) {
		place := span.From + uint64(i)
		if candidate && search.In(entries[place].log) {
			if read++; len(page.Rows) == n {
				break
			}
			if read > atLeast {
				err = ctx.Err()
			}
			if err == nil {
				page.Rows, err = s.appendMatch(page.Rows, search, entries[place], place)
			}
			if err != nil {
				break
			}
		}
		page.Searched = query.Span{From: min(page.Searched.From, place), To: max(page.Searched.To, place+1)}
	}
	if backward {
		slices.Reverse(page.Rows)
	}
	return page, err
}

func (s *Spool) appendMatch(rows []query.Row, search Search, e entry, place uint64) ([]query.Row, error) {
	record, err := s.record(e, search.Details)
	if err != nil {
		return rows, err
	}
	row, ok, err := search.Filter.Match(record)
	if !ok {
		return rows, err
	}
	row.Place = place
	return append(rows, row), nil
}
