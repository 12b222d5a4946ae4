package query

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/fwlog/fwlog/events"
)

// ErrNoEvent reports a seq that a source does not hold.
var ErrNoEvent = errors.New("no such event")

// A Page is a run of matching events, oldest first.
type Page struct {
	Rows []Row
	// Searched is the part of the log of which Rows holds every match.
	Searched Span
}

// A scan reads a little at first, since most end at once, and then more.
const (
	firstChunk = 64
	lastChunk  = 4096
)

// Before returns the last n matches before the event end, at a cost that
// depends on how far back they lie and not on the size of the log. Fates come
// from the results before end. On an error the page holds what was found.
func Before(ctx context.Context, src Source, filter *Filter, end uint64, n int) (Page, error) {
	var (
		fates Fates
		rows  []Row // newest first
		err   error
	)
	start, sifted := end, newSieve(src, filter)
	for size := uint64(firstChunk); start > Pruned(src) && len(rows) < n; size = min(2*size, lastChunk) {
		from := start - min(start, size)
		var found []Row
		if found, err = search(ctx, sifted, Span{from, start}, &fates); err != nil {
			break
		}
		start = from
		if room := n - len(rows); len(found) > room {
			found = found[len(found)-room:]
			start = found[0].Seq
		}
		slices.Reverse(found)
		rows = append(rows, found...)
	}
	slices.Reverse(rows)
	return Page{withFates(rows, &fates), Span{start, end}}, err
}

// Last yields the rows of [Before], and then its error if it has one.
func Last(ctx context.Context, src Source, filter *Filter, end uint64, n int) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		page, err := Before(ctx, src, filter, end, n)
		for _, row := range page.Rows {
			if !yield(row, nil) {
				return
			}
		}
		if err != nil {
			yield(Row{}, err)
		}
	}
}

// After returns the first n matches from the event start on. Fates come from
// the results that it passes. On an error the page holds what was found.
func After(ctx context.Context, src Source, filter *Filter, start uint64, n int) (Page, error) {
	var (
		fates Fates
		rows  []Row
		err   error
	)
	end, last, sifted := max(start, Pruned(src)), src.Head().Size, newSieve(src, filter)
	for size := uint64(firstChunk); end < last && len(rows) < n; size = min(2*size, lastChunk) {
		to := min(end+size, last)
		var found []Row
		if found, err = search(ctx, sifted, Span{end, to}, &fates); err != nil {
			break
		}
		rows, end = append(rows, found...), to
	}
	if len(rows) > n {
		rows, end = rows[:n], rows[n].Seq
	}
	return Page{withFates(rows, &fates), Span{start, end}}, err
}

func search(ctx context.Context, s *sieve, span Span, fates *Fates) ([]Row, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var rows []Row
	unsealed := unsealedFrom(s.src)
	for record, err := range s.records(span) {
		if err != nil {
			return nil, err
		}
		fates.NoteRecord(record)
		row, ok, err := s.filter.Match(record)
		if err != nil {
			return nil, err
		}
		if ok {
			row.Place, row.Unsealed, row.Erased = row.Seq, row.Seq >= unsealed, isErased(s.src, record)
			rows = append(rows, row.clone())
		}
	}
	return rows, nil
}

func withFates(rows []Row, fates *Fates) []Row {
	for i := range rows {
		rows[i].Fate = fates.Of(rows[i].Event)
	}
	return rows
}

// All yields every match in span, oldest first. A result may lie any distance
// behind its call, so All reads the span twice rather than hold rows back.
func All(ctx context.Context, src Source, filter *Filter, span Span) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		var fates Fates
		sifted := newSieve(src, filter)
		for record, err := range sifted.records(span) {
			if err != nil || ctx.Err() != nil {
				break // The second pass reports it, after the rows that come before it.
			}
			fates.NoteRecord(record)
		}
		for row, err := range matches(ctx, sifted, span) {
			row.Fate = fates.Of(row.Event)
			if !yield(row, err) {
				return
			}
		}
	}
}

// Matches is [All] in one pass, without the fates.
func Matches(ctx context.Context, src Source, filter *Filter, span Span) iter.Seq2[Row, error] {
	return matches(ctx, newSieve(src, filter), span)
}

func matches(ctx context.Context, s *sieve, span Span) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		unsealed := unsealedFrom(s.src)
		for record, err := range s.records(span) {
			var (
				row Row
				ok  bool
			)
			if err == nil {
				err = ctx.Err()
			}
			if err == nil {
				row, ok, err = s.filter.Match(record)
				row.Unsealed, row.Erased = row.Seq >= unsealed, isErased(s.src, record)
			}
			if (ok || err != nil) && (!yield(row, err) || err != nil) {
				return
			}
		}
	}
}

// Extent returns the least span that holds every match in span. Times may run
// backwards, so it can hold events that do not match.
func Extent(ctx context.Context, src Source, filter *Filter, span Span) (extent Span, err error) {
	for row, err := range Matches(ctx, src, filter, span) {
		if err != nil {
			return Span{}, err
		}
		if extent.To == 0 {
			extent.From = row.Seq
		}
		extent.To = row.Seq + 1
	}
	if extent.To == 0 {
		return Span{}, ErrNoEvent
	}
	return extent, nil
}

// Get returns the event seq, without looking for its fate.
func Get(src Source, seq uint64) (Row, error) {
	size := src.Head().Size
	if seq >= size {
		return Row{}, fmt.Errorf("%w: %d is past the end of the log, which holds %d", ErrNoEvent, seq, size)
	}
	if first := Pruned(src); seq < first {
		return Row{}, fmt.Errorf("%w: %d was pruned, and this home begins at event %d; 'fwlog verify' says where the earlier ones went", ErrNoEvent, seq, first)
	}
	for row, err := range Matches(context.Background(), src, new(Filter), Span{seq, seq + 1}) {
		row.Fate = new(Fates).Of(row.Event)
		return row, err
	}
	return Row{}, fmt.Errorf("%w: %d lies outside this bundle's range", ErrNoEvent, seq)
}

// ResultOf returns the event that says how the call that decision judged ended, or nil.
func ResultOf(ctx context.Context, src Source, decision events.Event) (*Row, error) {
	filter := &Filter{types: []string{string(events.TypeResult), string(events.TypeUndelivered)}, session: decision.Session}
	filter.prepare()
	var undelivered *Row
	for row, err := range Matches(ctx, src, filter, Span{decision.Seq + 1, src.Head().Size}) {
		if err != nil {
			return nil, err
		}
		var fates Fates
		fates.Note(row.Event)
		if row.Fate = fates.noted(decision); row.Fate == Refused {
			undelivered = &row
		} else if row.Fate != Unknown {
			return &row, nil
		}
	}
	return undelivered, nil
}
