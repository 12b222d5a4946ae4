package query

import (
	"iter"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/signer"
)

// A sieve reads a source for one search. Of a [Catalogued] log it leaves out the runs of
// events that hold neither a match nor the fate of one.
type sieve struct {
	src    Source
	filter *Filter

	// log is unset if nothing can be left out.
	log        Catalogued
	key        signer.DigestKey
	conditions []condition
	verdicts   map[uint64]runVerdict
}

// A runVerdict is what a search needs to remember of a card.
type runVerdict struct {
	mayMatch, answersAny bool
	answers              []uint64
}

func newSieve(src Source, filter *Filter) *sieve {
	s := &sieve{src: src, filter: filter, verdicts: make(map[uint64]runVerdict)}
	log, catalogued := homeOf(src).(Catalogued)
	if !catalogued || log.Head().Size < CardEvents {
		return s
	}
	for _, c := range filter.conditions() {
		if c[leafWordField] == nil {
			s.conditions = append(s.conditions, c.remembering())
		}
	}
	if len(s.conditions) == 0 && filter.since.IsZero() && filter.until.IsZero() {
		return s
	}
	if key, err := ledger.ReadDigestKey(string(log.Home)); err == nil { // a log can be read without its keys
		s.log, s.key = log, key
	}
	return s
}

// remembering returns c with each value tested once, since most cards list the same paths.
func (c condition) remembering() condition {
	remembering := make(condition)
	for f, test := range c {
		passes := make(map[string]bool)
		remembering[f] = func(value string) bool {
			if _, tested := passes[value]; !tested {
				passes[value] = test(value)
			}
			return passes[value]
		}
	}
	return remembering
}

// records yields those in span that the search needs.
func (s *sieve) records(span Span) iter.Seq2[events.Record, error] {
	if s.log.Reader == nil {
		return held(s.src, span)
	}
	return func(yield func(events.Record, error) bool) {
		end := min(span.To, s.src.Head().Size)
		for from := max(span.From, Pruned(s.src)); from < end; from = (from/CardEvents + 1) * CardEvents {
			number := from / CardEvents
			if v := s.verdict(number); !v.mayMatch && !v.answersAny && !slices.ContainsFunc(v.answers, s.mayMatch) {
				continue
			}
			for record, err := range held(s.src, Span{from, min(end, (number+1)*CardEvents)}) {
				if !yield(record, err) || err != nil {
					return
				}
			}
		}
	}
}

func (s *sieve) mayMatch(number uint64) bool {
	return (number+1)*CardEvents > Pruned(s.src) && s.verdict(number).mayMatch
}

func (s *sieve) verdict(number uint64) runVerdict {
	v, known := s.verdicts[number]
	if known {
		return v
	}
	v.mayMatch = true
	if c := s.log.load(s.key, number); c != nil {
		v = runVerdict{s.passes(c), c.AnswersAny, c.Answers}
	}
	s.verdicts[number] = v
	return v
}

// passes reports whether some of the events on a card may match.
func (s *sieve) passes(c *card) bool {
	if c.Latest.Before(s.filter.since) || !s.filter.until.IsZero() && c.Earliest.After(s.filter.until) {
		return false
	}
	for _, condition := range s.conditions {
		met := false
		for f, test := range condition {
			met = met || slices.ContainsFunc(c.Values[f], test)
		}
		if !met {
			return false
		}
	}
	return true
}
