// Package fleet is the auditor's view of a cluster: it checks every machine's
// copy, remembers what it has seen, and reads across them. It trusts neither
// the machines nor the cluster, and writes to neither.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/team"
)

// An Audit is what an auditor has seen of one cluster.
type Audit struct {
	// URLs are those that the cluster has been reached at.
	URLs []string `json:"urls"`
	// Seen is the part of the stream that has been checked.
	Seen     remote.Extent `json:"seen"`
	Segments []segment     `json:"segments"`
	// Logs are in order of name, and a machine's in order of arrival.
	Logs []*Log `json:"logs"`

	// Read is the [readingVersion] that the logs were read under.
	Read int `json:"read,omitzero"`

	// Seat is set by whoever audits a team, and the rest by [Audit.UpdateTeam].
	Seat       *team.Seat       `json:"-"`
	Membership *team.Membership `json:"-"`
	Alarms     []team.Alarm     `json:"alarms,omitempty"`
	AlarmsRead uint64           `json:"alarms_read,omitzero"`

	byCopy map[remote.Copy]*Log
}

// readingVersion rises when a [Reading] comes to hold more, so that what an earlier
// fwlog has verified is read again for that.
const readingVersion = 1

// Update checks what has arrived since the last time, up to the stream's extent,
// and returns how many events that was. If full is set, or the stream has lost
// something, it checks everything again and holds each log against the head that
// was seen of it. After an error the Audit must not be saved.
func (a *Audit) Update(ctx context.Context, conn *remote.Conn, extent remote.Extent, full bool, progress func(checked uint64)) (checked uint64, err error) {
	full = full || a.Seen.Messages == 0 || !extent.Created.Equal(a.Seen.Created) || extent.Last < a.Seen.Last || a.Read != readingVersion
	if full {
		a.Seen, a.Segments, a.AlarmsRead, a.Read = remote.Extent{}, nil, 0, readingVersion
		for _, log := range a.Logs {
			log.Reading = Reading{}
		}
	}
	if extent.Last > a.Seen.Last {
		for message, err := range conn.Read(ctx, remote.Span{After: a.Seen.Last, Through: extent.Last}) {
			if err != nil {
				return 0, err
			}
			_, count := a.add(message)
			checked += count
			progress(checked)
		}
	}
	for _, log := range a.Logs {
		log.settle()
	}
	if a.Seen.Messages != extent.Messages {
		if !full {
			return a.Update(ctx, conn, extent, true, progress)
		}
		return 0, fmt.Errorf("the stream holds %d messages, and gave %d: try again", extent.Messages, a.Seen.Messages)
	}
	a.Seen.Created = extent.Created
	slices.SortStableFunc(a.Logs, func(x, y *Log) int { return cmp.Compare(x.Name(), y.Name()) })
	return checked, nil
}

// add takes in the stream's next message, and counts its events that passed.
func (a *Audit) add(message remote.Message) (log *Log, passed uint64) {
	if log = a.log(message.Copy); log == nil {
		log = &Log{Copy: message.Copy, First: message.Seq, fresh: true}
		a.Logs, a.byCopy[log.Copy] = append(a.Logs, log), log
	}
	passed = log.add(message)
	if len(a.Segments) == 0 || a.Segments[len(a.Segments)-1].Bytes >= segmentBytes {
		a.Segments = append(a.Segments, segment{After: a.Seen.Last})
	}
	a.Segments[len(a.Segments)-1].add(message, log.Latest)
	a.Seen.Messages++
	a.Seen.Last = message.Seq
	return log, passed
}

func (a *Audit) log(c remote.Copy) *Log {
	if a.byCopy == nil {
		a.byCopy = make(map[remote.Copy]*Log, len(a.Logs))
		for _, log := range a.Logs {
			a.byCopy[log.Copy] = log
		}
	}
	return a.byCopy[c]
}

// Pinned counts the logs that were seen for the first time in this run.
func (a *Audit) Pinned() int {
	count := 0
	for _, log := range a.Logs {
		if log.fresh && log.Key != "" {
			count++
		}
	}
	return count
}

// Select returns the logs with one of the names, or with an origin that begins
// with one, and the names that match none. No names select all logs.
func (a *Audit) Select(names []string) (logs []*Log, unknown []string) {
	if len(names) == 0 {
		return a.Logs, nil
	}
	unmatched := map[string]bool{}
	for _, name := range names {
		unmatched[name] = true
	}
	for _, log := range a.Logs {
		matched := false
		for _, name := range names {
			if log.answersTo(name) {
				matched = true
				delete(unmatched, name)
			}
		}
		if matched {
			logs = append(logs, log)
		}
	}
	return logs, slices.Sorted(maps.Keys(unmatched))
}
