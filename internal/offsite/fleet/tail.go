package fleet

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/view/query"
)

// A Tail reads events across the logs of an audit that is up to date. Events
// come as they arrived, and by their own time among those that arrived together.
type Tail struct {
	audit  *Audit
	conn   *remote.Conn
	filter query.Filter
	names  []string
	fates  map[*Log]*query.Fates
}

// Tail returns a reader of the events that filter picks, in the logs that
// [Audit.Select] gives for names.
func (a *Audit) Tail(conn *remote.Conn, filter query.Filter, names []string) *Tail {
	return &Tail{a, conn, filter, names, map[*Log]*query.Fates{}}
}

// A match is a row whose fate is not filled in yet.
type match struct {
	query.Row
	log *Log
	// order is the row's time, but never before an earlier row of the same log.
	order time.Time
}

// Last yields the last n matches. It reads back only as far as they lie.
func (t *Tail) Last(ctx context.Context, n int) iter.Seq2[query.Row, error] {
	return func(yield func(query.Row, error) bool) {
		var last []match
		for _, s := range slices.Backward(t.segments()) {
			if len(last) >= n {
				break
			}
			matches, err := t.scan(ctx, s)
			if err != nil {
				yield(query.Row{}, err)
				return
			}
			last = slices.Concat(matches[max(0, len(matches)+len(last)-n):], last)
		}
		t.emit(last, yield)
	}
}

// All yields every match. A result may lie any distance behind its call, so All
// reads twice rather than hold rows back.
func (t *Tail) All(ctx context.Context) iter.Seq2[query.Row, error] {
	return func(yield func(query.Row, error) bool) {
		segments := t.segments()
		for _, s := range segments[min(1, len(segments)):] {
			if err := t.records(ctx, s, func(*Log, events.Record) {}); err != nil {
				yield(query.Row{}, err)
				return
			}
		}
		for _, s := range segments {
			matches, err := t.scan(ctx, s)
			if err != nil {
				yield(query.Row{}, err)
				return
			}
			if !t.emit(matches, yield) {
				return
			}
		}
	}
}

// Follow checks each message as it arrives and passes its matches to show, until
// ctx ends. It tells broken of a log that fails, and reads that one no further.
func (t *Tail) Follow(ctx context.Context, show func(iter.Seq2[query.Row, error]) error, broken func(*Log)) error {
	for message, err := range t.conn.Read(ctx, remote.Span{After: t.audit.Seen.Last, Through: remote.Forever}) {
		if err != nil {
			return err
		}
		if log := t.audit.log(message.Copy); log != nil && log.Broken != nil {
			continue
		}
		log, passed := t.audit.add(message)
		log.settle()
		if log.Broken != nil {
			if t.wants(log) {
				broken(log)
			}
			continue
		}
		t.filter.Shown = log.Intact() - passed
		var matches []match
		t.visit(message, func(log *Log, record events.Record) { matches = t.appendMatch(matches, log, record) })
		if err := show(func(yield func(query.Row, error) bool) { t.emit(matches, yield) }); err != nil {
			return err
		}
	}
	return nil
}

// segments leaves out those that end before the filter's period.
func (t *Tail) segments() []segment {
	since := t.filter.Since()
	return slices.DeleteFunc(slices.Clone(t.audit.Segments), func(s segment) bool { return s.Latest.Before(since) })
}

func (t *Tail) scan(ctx context.Context, s segment) ([]match, error) {
	var matches []match
	err := t.records(ctx, s, func(log *Log, record events.Record) { matches = t.appendMatch(matches, log, record) })
	latest := map[*Log]time.Time{}
	for i := range matches {
		m := &matches[i]
		if m.Time.After(latest[m.log]) {
			latest[m.log] = m.Time
		}
		m.order = latest[m.log]
	}
	slices.SortStableFunc(matches, func(a, b match) int { return a.order.Compare(b.order) })
	return matches, err
}

func (t *Tail) appendMatch(matches []match, log *Log, record events.Record) []match {
	row, ok, err := t.filter.Match(record)
	if err != nil {
		// One machine's unreadable detail must not hide the others, nor its own leaf.
		row, ok, _ = t.filter.Match(events.Record{Leaf: record.Leaf})
	}
	if !ok || row.Seq >= log.Intact() {
		return matches
	}
	row.Machine, row.Origin = log.Name(), log.Origin
	return append(matches, match{Row: row, log: log})
}

func (t *Tail) records(ctx context.Context, s segment, each func(*Log, events.Record)) error {
	messages, err := s.read(ctx, t.conn)
	for _, message := range messages {
		t.visit(message, each)
	}
	return err
}

// visit notes the results in a message, if it passed and its log is wanted, and
// calls each with its records.
func (t *Tail) visit(message remote.Message, each func(*Log, events.Record)) {
	log := t.audit.log(message.Copy)
	if log == nil || message.Seq > log.Through || !t.wants(log) {
		return
	}
	if t.fates[log] == nil {
		t.fates[log] = new(query.Fates)
	}
	commits, _ := message.Commits() // it has passed
	for _, commit := range commits {
		for _, record := range commit.Records {
			if event, err := record.Decode(); err == nil {
				t.fates[log].Note(event)
			}
			each(log, record)
		}
	}
}

func (t *Tail) wants(log *Log) bool {
	return len(t.names) == 0 || slices.ContainsFunc(t.names, log.answersTo)
}

func (t *Tail) emit(matches []match, yield func(query.Row, error) bool) bool {
	for _, m := range matches {
		m.Fate = t.fates[m.log].Of(m.Event)
		if !yield(m.Row, nil) {
			return false
		}
	}
	return true
}
