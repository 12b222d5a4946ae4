package policy

import "path/filepath"

// Retention says when the daemon prunes the log, and behind which copy.
type Retention struct {
	Days, MaxSize int64
	// Archive is the folder for the pruned events. Without one, a remote must hold them.
	Archive string
}

var keepAll = Retention{Days: Unlimited, MaxSize: Unlimited}

// Retention returns the policy's table [retention].
func (p *Policy) Retention() Retention { return p.retention }

// Prunes reports whether it sets any limit.
func (r Retention) Prunes() bool { return r.Days != Unlimited || r.MaxSize != Unlimited }

// aboveZero refuses a limit of 0, which people write both for "none" and for "keep nothing".
func aboveZero(e entry, read func(*int64) *Error, dst *int64) *Error {
	if err := read(dst); err != nil || *dst > 0 {
		return err
	}
	return e.errorf(`want more than 0, or "unlimited" to keep everything`)
}

func (r *reader) setArchive(e entry) (err *Error) {
	if r.retention.Archive, err = e.string(); err == nil && !filepath.IsAbs(r.retention.Archive) {
		return e.errorf("want the whole path of a folder, beginning with /")
	}
	return err
}
