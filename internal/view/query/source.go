// Package query finds and sums up events for people to read. The command line
// and the dashboard ask their questions through it, so they give one answer.
package query

import (
	"context"
	"iter"
	"math"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// A Source is a log that can be read from any place: a home's, or a bundle.
type Source interface {
	Head() signer.Head
	// Records yields the events in [from, to) that the source holds, in order,
	// each checked against the head. The caller may keep them.
	Records(from, to uint64) iter.Seq2[events.Record, error]
}

// unsealedFrom returns the seq from which src's rows are [Row.Unsealed].
func unsealedFrom(src Source) uint64 {
	switch src := src.(type) {
	case within:
		return unsealedFrom(src.Source)
	case interface{ UnsealedFrom() uint64 }:
		return src.UnsealedFrom()
	}
	return math.MaxUint64
}

// Events yields the events of src in [from, to) that are not pruned, until ctx is done.
func Events(ctx context.Context, src Source, from, to uint64) iter.Seq2[events.Event, error] {
	type decoder interface {
		Events(from, to uint64) iter.Seq2[events.Event, error]
	}
	return func(yield func(events.Event, error) bool) {
		pass := func(e events.Event, err error) bool {
			if err == nil {
				err = ctx.Err()
			}
			return yield(e, err) && err == nil
		}
		from := max(from, Pruned(src))
		if parallel, ok := src.(decoder); ok {
			parallel.Events(from, to)(pass)
			return
		}
		src.Records(from, to)(func(record events.Record, err error) bool {
			if err != nil {
				return pass(events.Event{}, err)
			}
			return pass(record.Decode())
		})
	}
}

// A Span is the events in [From, To).
type Span struct{ From, To uint64 }

// Within returns the part of src that lies in spans, which are in order and
// apart.
func Within(src Source, spans []Span) Source { return within{src, spans} }

type within struct {
	Source
	spans []Span
}

func (w within) Records(from, to uint64) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		first, _ := slices.BinarySearchFunc(w.spans, from, func(s Span, from uint64) int {
			if s.To <= from {
				return -1
			}
			return 1
		})
		for _, span := range w.spans[first:] {
			if span.From >= to {
				return
			}
			for record, err := range held(w.Source, Span{max(from, span.From), min(to, span.To)}) {
				if !yield(record, err) || err != nil {
					return
				}
			}
		}
	}
}
