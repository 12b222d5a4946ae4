package query

import (
	"iter"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

var noon = time.Date(2026, 12, 10, 12, 0, 0, 0, time.UTC)

// A memoryLog is a source that counts what is read from it. internal/test/e2e asks
// the same questions of a real ledger.
type memoryLog struct {
	t       testing.TB
	records []events.Record
	reads   int
	// Reading the event brokenAt gives broken, if that is set.
	broken   error
	brokenAt uint64
}

func (l *memoryLog) Head() signer.Head { return signer.Head{Size: uint64(len(l.records))} }

func (l *memoryLog) Records(from, to uint64) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		for seq := from; seq < min(to, l.Head().Size); seq++ {
			if l.reads++; l.broken != nil && seq == l.brokenAt {
				yield(events.Record{}, l.broken)
				return
			}
			if !yield(l.records[seq], nil) {
				return
			}
		}
	}
}

func newLog(t testing.TB) *memoryLog {
	l := &memoryLog{t: t}
	l.add(events.Leaf{Genesis: &events.Genesis{Key: "origin+key"}}, &events.GenesisDetail{})
	return l
}

// add appends an event. One with no time comes a minute after the last.
func (l *memoryLog) add(leaf events.Leaf, detail events.Detail) uint64 {
	seq := l.Head().Size
	if leaf.Time.IsZero() {
		leaf.Time = noon.Add(time.Duration(seq) * time.Minute)
	}
	draft, err := events.NewDraft(leaf, detail)
	if err != nil {
		l.t.Fatal(err)
	}
	record, err := draft.Record(seq, events.Hash{})
	if err != nil {
		l.t.Fatal(err)
	}
	l.records = append(l.records, record)
	return seq
}

func call(session string, verdict events.Verdict, rules ...string) events.Leaf {
	return events.Leaf{Session: session, Agent: "claude", Tool: "Bash", Verdict: verdict, Enforced: true, Rules: rules}
}

func doing(command string, effects ...events.Effect) *events.Decision {
	return &events.Decision{Facts: events.Facts{Command: command, Effects: effects}}
}

func (l *memoryLog) result(session string, decision uint64, status events.Status) {
	l.add(events.Leaf{Session: session, Agent: "claude", Tool: "Bash"}, &events.Result{Decision: decision, Status: status})
}

func (l *memoryLog) all(filter *Filter) []Row {
	l.t.Helper()
	var rows []Row
	for row, err := range All(l.t.Context(), l, filter, Span{To: l.Head().Size}) {
		if err != nil {
			l.t.Fatal(err)
		}
		rows = append(rows, row)
	}
	return rows
}

func seqs(rows []Row) []uint64 {
	var all []uint64
	for _, row := range rows {
		all = append(all, row.Seq)
	}
	return all
}
