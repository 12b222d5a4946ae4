package verify

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
)

// A Report says what a check found. Beside a [Fault] it describes the commits
// before the bad one.
type Report struct {
	Origin      string              `json:"origin"`
	Key         string              `json:"key"`
	Machine     string              `json:"machine,omitzero"`
	Predecessor *events.Predecessor `json:"predecessor,omitzero"`

	// Head is the last signed head, over Size events.
	Head string `json:"head"`
	Size uint64 `json:"size"`
	// LastTime is the time of the last event.
	LastTime time.Time `json:"last_time,omitzero"`
	// Withheld counts the events that came without their detail, and Skipped
	// those that did not come at all.
	Withheld uint64 `json:"withheld,omitzero"`
	Skipped  uint64 `json:"skipped,omitzero"`
	// Pruned is the first event that a home still holds. Those before it count as
	// Skipped.
	Pruned uint64 `json:"pruned,omitzero"`

	// Sealed counts the events before the last seal, so it is also that seal's
	// seq. SealedUntil is the time of the last of them that was seen.
	Sealed      uint64    `json:"sealed"`
	SealedUntil time.Time `json:"sealed_until,omitzero"`
	// SealKey is the key announced last. The commits do not show that the log
	// was not cut back behind a seal; holding this key does.
	SealKey []byte `json:"seal_key"`

	Gaps []Gap `json:"gaps"`
	// BadSignatures are events that lack a good signature of the approver. They
	// are truly in the log, and count for nothing.
	BadSignatures []BadSignature `json:"bad_signatures"`
	// Resets are the times that the approver's key was replaced without it.
	Resets []Mark `json:"resets"`
	// TornWrites are the times that an unacknowledged write was set aside.
	TornWrites []Mark `json:"torn_writes"`
	// Prunes and Erasures are those that count.
	Prunes   []Prune   `json:"prunes,omitempty"`
	Erasures []Erasure `json:"erasures,omitempty"`
}

// A Mark points at an event.
type Mark struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
}

// A Gap is an event that says that others may be missing.
type Gap struct {
	Seq uint64 `json:"seq"`
	events.Gap
}

// A BadSignature is an event that needed the approver's signature.
type BadSignature struct {
	Seq    uint64      `json:"seq"`
	Type   events.Type `json:"type"`
	Reason string      `json:"reason"`
}

// A Kind is a class of [Fault].
type Kind string

// The kinds of fault.
const (
	Malformed  Kind = "malformed" // bytes that are not what the format allows
	Changed    Kind = "changed"   // leaves that do not match their head
	BadDetail  Kind = "detail"    // a detail that is missing or not its leaf's
	OutOfOrder Kind = "order"     // events dropped, repeated or moved
	BadHead    Kind = "head"      // a head that the log's key did not sign
	BadSeal    Kind = "seal"      // sealed history rewritten or cut
	WrongKey   Kind = "key"       // another log than the one asked for
	Cut        Kind = "cut"       // a log that ends before a head that it signed
	Forked     Kind = "fork"      // two histories under one key
)

// A Fault is the first bad place in a log.
type Fault struct {
	Kind    Kind   `json:"kind"`
	Problem string `json:"problem"`
	// Intact counts the events before the first that the fault puts in doubt.
	// docs/format.md gives it, and the Kind, for each check.
	Intact uint64 `json:"intact"`
	// Successor is set when the log asked for has ended, and the one that was
	// found carries on from it under the same private key. It is that log's
	// verifier key.
	Successor string `json:"successor,omitzero"`
}

func (f *Fault) Error() string {
	switch f.Intact {
	case 0:
		return f.Problem
	case 1:
		return f.Problem + "; event 0 is intact"
	default:
		return fmt.Sprintf("%s; events 0-%d are intact", f.Problem, f.Intact-1)
	}
}

func faultf(kind Kind, intact uint64, format string, args ...any) *Fault {
	return &Fault{Kind: kind, Intact: intact, Problem: fmt.Sprintf(format, args...)}
}

// oneOf names the events in [from, to), of which one is meant.
func oneOf(from, to uint64) string {
	const mostListed = 5
	switch {
	case to-from == 1:
		return fmt.Sprintf("event %d", from)
	case to-from > mostListed:
		return fmt.Sprintf("one of events %d-%d", from, to-1)
	}
	var seqs []string
	for seq := from; seq < to-1; seq++ {
		seqs = append(seqs, strconv.FormatUint(seq, 10))
	}
	return fmt.Sprintf("event %s or %d", strings.Join(seqs, ", "), to-1)
}
