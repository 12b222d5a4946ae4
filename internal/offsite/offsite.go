// Package offsite says how far a remote or a witness has followed the log.
package offsite

// A Condition sums up a remote or a witness in a word.
type Condition string

// The conditions.
const (
	Current  Condition = "current"  // it holds, or has cosigned, every event
	Behind   Condition = "behind"   // the rest is on its way, or waits for the daemon
	Failing  Condition = "failing"  // the last try failed, and the daemon tries again
	Removing Condition = "removing" // it is yet to be shown its own removal
	Diverged Condition = "diverged" // it has seen another history
	Orphaned Condition = "orphaned" // the home copied to it, but this log does not say so
)

// Owed returns how many events of a log of size a remote or witness is to be
// shown. removed is the seq of its removal, or 0 while it is in force.
func Owed(removed, size uint64) uint64 {
	if removed != 0 {
		return removed + 1
	}
	return size
}

// A Standing is what a home knows of a remote or a witness.
type Standing struct {
	Diverged, Removed, Failed bool
	Pending                   uint64
}

// Condition names the gravest thing that holds.
func (s Standing) Condition() Condition {
	switch {
	case s.Diverged:
		return Diverged
	case s.Removed:
		return Removing
	case s.Failed:
		return Failing
	case s.Pending > 0:
		return Behind
	}
	return Current
}
