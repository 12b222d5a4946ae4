package ui

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/fwlog/fwlog/internal/view/audit"
)

// status says how far the background work has got, and what it found.
type status struct {
	Origin                 string
	Size, Indexed, Checked uint64
	// Last is the time of the last event that was indexed.
	Last time.Time
	// Ready is set once the index has reached the head, or a fault before it.
	Ready bool
	// Result is what the last check found. It is nil again as soon as there is reason
	// to doubt it. CheckedAt is the time of the last check that trusted nothing.
	Result    *audit.Result
	CheckedAt time.Time
	// Verdict is the fault that the last check found, or that a page has met since.
	Verdict error
	// Unreadable is what keeps the index from reaching the head.
	Unreadable error
	// Replaced is set for good once the home holds a log that does not carry on from
	// the one before it. No check of the new log could show that.
	Replaced error
	// Findings stands for the verdicts on the logs of a fleet.
	Findings string
}

func (s status) Checking() bool { return s.Result == nil && s.Verdict == nil }

// Fault returns what is wrong with the log, if anything is.
func (s status) Fault() error { return cmp.Or(s.Replaced, s.Verdict, s.Unreadable) }

// Damaged reports whether the fault is one that recovery is for.
func (s status) Damaged() bool { return audit.IsDamage(cmp.Or(s.Verdict, s.Unreadable)) }

// unread says why the index may lack events that the log has had, if it may.
func (s status) unread() string {
	// A page can be made in the moment between a commit and its indexing.
	const moment = 1000
	switch {
	case s.Damaged():
		return "the log is damaged"
	case s.Unreadable != nil:
		return "the log cannot be read to its end"
	case !s.Ready || s.Size > s.Indexed+moment:
		return "the log is still being read"
	}
	return ""
}

// version changes whenever a page might.
func (s status) version() string {
	found := crc32.ChecksumIEEE(fmt.Append(nil, s.Origin, s.Findings, s.Fault(), s.Result != nil && s.Result.Unwritten))
	return fmt.Sprintf("%d.%d.%d.%t.%t.%x", s.Size, s.Indexed, s.Checked, s.Ready, s.Checking(), found)
}
