package fleet

import (
	"fmt"
	"iter"
	"os"
	"sync"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/signer"
)

// A Spool holds the events of all logs that have passed an audit, in the order in which
// they arrived, and an index to search them by. An event's number in that order is its
// place. The spool is safe for concurrent use.
type Spool struct {
	// file has no name, so nothing else can change what was checked, and it goes when
	// the program ends.
	file *os.File
	end  int64
	// pending is yet to be written at end.
	pending batch

	mu       sync.RWMutex
	entries  []entry // by place
	words    query.Concordance
	replicas map[remote.Copy]*Replica
}

// An entry says where in the file an event lies.
type entry struct {
	log          *Replica
	offset       int64
	leaf, detail uint16
}

// NewSpool returns an empty spool, which needs room for the events in the temporary folder.
func NewSpool() (*Spool, error) {
	file, err := os.CreateTemp("", "fwlog-fleet-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder with room for the fleet's events", err)
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return &Spool{file: file, replicas: map[remote.Copy]*Replica{}}, nil
}

// Close frees the events.
func (s *Spool) Close() error { return s.file.Close() }

// Replica returns what the spool holds of a log, which may be nothing.
func (s *Spool) Replica(log *Log) *Replica {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.replicas[log.Copy]
	if r == nil {
		r = &Replica{spool: s, head: signer.Head{Origin: log.Origin}}
		s.replicas[log.Copy] = r
	}
	r.identity.Copy, r.identity.Machine = log.Copy, log.Machine
	// What the cluster has lost since stays in the spool, and so does its head.
	if log.Intact() > r.head.Size {
		r.head, _ = signer.ParseHead([]byte(log.State.Report.Head)) // it has passed
	}
	return r
}

// A batch is events on their way into the spool, with their text.
type batch struct {
	events []spooled
	text   []byte
}

type spooled struct {
	entry
	event  events.Event
	record events.Record
}

// fill takes in the arrivals of an audit, and tells of each once it can be read. One
// goroutine calls it.
func (s *Spool) fill(audit *Audit, arrivals iter.Seq2[Arrival, error], tell func(*Replica, events.Event)) error {
	// Searches wait while a batch is indexed.
	const batchBytes = 512 << 10
	replicas := make(map[*Log]*Replica, len(audit.Logs))
	for _, log := range audit.Logs {
		replicas[log] = s.Replica(log)
	}
	if err := s.flush(tell); err != nil { // what an earlier call could not write
		return err
	}
	for arrival, err := range arrivals {
		if err != nil {
			return err
		}
		if s.queue(replicas[arrival.Log], arrival); len(s.pending.text) >= batchBytes {
			if err := s.flush(tell); err != nil {
				return err
			}
		}
	}
	return s.flush(tell)
}

func (s *Spool) queue(log *Replica, arrival Arrival) {
	record := arrival.Record
	event, err := record.Decode()
	if err != nil { // An unreadable detail must not hide its leaf.
		event, record.Detail = events.Event{Leaf: arrival.Leaf}, nil
	}
	at := entry{log, s.end + int64(len(s.pending.text)), uint16(len(record.Leaf)), uint16(len(record.Detail))}
	s.pending.events = append(s.pending.events, spooled{at, event, record})
	s.pending.text = append(append(s.pending.text, record.Leaf...), record.Detail...)
}

func (s *Spool) flush(tell func(*Replica, events.Event)) error {
	if _, err := s.file.WriteAt(s.pending.text, s.end); err != nil {
		return fmt.Errorf("keep the events: %w; set TMPDIR to a folder with more room", err)
	}
	written := s.pending.events
	s.end, s.pending = s.end+int64(len(s.pending.text)), batch{text: s.pending.text[:0]}
	s.index(written)
	for _, e := range written {
		tell(e.log, e.event)
	}
	return nil
}

func (s *Spool) index(written []spooled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range written {
		e.log.places, s.entries = append(e.log.places, uint64(len(s.entries))), append(s.entries, e.entry)
		_ = e.log.tree.Add(e.record) // Only joining two ranges can fail.
		if s.words.Add(e.event, e.record); e.detail == 0 {
			e.log.unread++
		}
	}
}

func (s *Spool) record(e entry, details bool) (events.Record, error) {
	size := int(e.leaf)
	if details {
		size += int(e.detail)
	}
	text := make([]byte, size)
	if _, err := s.file.ReadAt(text, e.offset); err != nil {
		return events.Record{}, fmt.Errorf("read the kept events: %w", err)
	}
	if size == int(e.leaf) {
		return events.Record{Leaf: text}, nil
	}
	return events.Record{Leaf: text[:e.leaf:e.leaf], Detail: text[e.leaf:]}, nil
}

// Owner returns the log of the event at a place.
func (s *Spool) Owner(place uint64) *Replica {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.entries[place].log
}
