package fleet

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
)

// A Position says which of a fleet's events a reader has had. The zero value is
// the beginning.
type Position struct {
	// Next is the first event not yet read of each copy, by its sender and origin.
	Next map[string]uint64 `json:"next"`
	// After is the message to look behind for more. It is only a shortcut: a stream
	// that is made anew numbers its messages afresh.
	After uint64 `json:"after"`

	// read is the last segment as far as it was read, so that a follower need
	// not fetch all of it again for each new message.
	read segment
}

func (l *Log) positionKey() string { return l.Sender + " " + l.Origin }

// An Arrival is an event that has passed the audit.
type Arrival struct {
	Log    *Log
	Leaf   events.Leaf
	Record events.Record
	// Message is its place in the stream.
	Message uint64
}

// End returns the position after every event that has passed.
func (a *Audit) End() Position {
	end := Position{Next: make(map[string]uint64, len(a.Logs)), After: a.Seen.Last}
	for _, log := range a.Logs {
		end.Next[log.positionKey()] = log.Intact()
	}
	return end
}

// Since yields the events that have passed and lie after at, as they arrived: each
// log's in order, and with none left out. It moves at past an event before it
// yields it. An error ends the sequence.
func (a *Audit) Since(ctx context.Context, conn *remote.Conn, at *Position) iter.Seq2[Arrival, error] {
	return func(yield func(Arrival, error) bool) {
		if at.Next == nil {
			at.Next = map[string]uint64{}
		}
		behind := func(log *Log) bool { return at.Next[log.positionKey()] < log.Intact() }
		// If the shortcut leads past an event, the whole stream is searched for it.
		for _, after := range []uint64{at.After, 0} {
			if !slices.ContainsFunc(a.Logs, behind) {
				break
			}
			for message, err := range a.reread(ctx, conn, after, &at.read) {
				if err != nil {
					yield(Arrival{}, err)
					return
				}
				if !a.arrivals(message, at, after == 0, yield) {
					return
				}
				at.After = message.Seq
			}
		}
		if i := slices.IndexFunc(a.Logs, behind); i >= 0 {
			log := a.Logs[i]
			yield(Arrival{}, fmt.Errorf("event %d of %s is missing: %w", at.Next[log.positionKey()], log.Name(), ErrChanged))
			return
		}
		at.After = a.Seen.Last
	}
}

// arrivals yields the events in message that come next in their log.
func (a *Audit) arrivals(message remote.Message, at *Position, fromStart bool, yield func(Arrival, error) bool) bool {
	log := a.log(message.Copy)
	// A message that failed may begin with commits that passed, or only claim their
	// numbers. A reading from the start meets the true ones first.
	if log == nil || message.Seq > log.Through && !fromStart {
		return true
	}
	key := log.positionKey()
	commits, _ := message.Commits() // The audit reports a message that holds none.
	for _, commit := range commits {
		for _, record := range commit.Records {
			leaf, err := events.ParseLeaf(record.Leaf)
			if err != nil || leaf.Seq != at.Next[key] || leaf.Seq >= log.Intact() {
				continue
			}
			at.Next[key]++
			if !yield(Arrival{log, leaf, record, message.Seq}, nil) {
				return false
			}
		}
	}
	return true
}

// reread yields the checked messages that follow after, and keeps the last segment
// that it has proved in last.
func (a *Audit) reread(ctx context.Context, conn *remote.Conn, after uint64, last *segment) iter.Seq2[remote.Message, error] {
	return func(yield func(remote.Message, error) bool) {
		for _, s := range a.Segments {
			if s.Through <= after {
				continue
			}
			var messages []remote.Message
			err := ErrChanged
			if last.After == s.After && last.Through > 0 && last.Through <= after {
				messages, err = s.readRest(ctx, conn, *last)
			}
			if errors.Is(err, ErrChanged) {
				messages, err = s.read(ctx, conn)
			}
			if err != nil {
				yield(remote.Message{}, err)
				return
			}
			*last = s
			for _, message := range messages {
				if message.Seq > after && !yield(message, nil) {
					return
				}
			}
		}
	}
}
