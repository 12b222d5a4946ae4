// Package events defines what a fwlog log holds: the event types, their
// encoding and their limits. It does no I/O.
//
// An event has two parts. The [Leaf] goes into the Merkle tree and says what
// kind of thing happened. The [Detail] holds what is private, such as commands
// and paths, and is tied to the leaf by a salted hash, so that a copy of the
// log can withhold it and still verify.
//
// An event is written as a [Draft], stored as a [Record] and read as an
// [Event]. Hashes are always taken over a Record's bytes, never over a
// re-encoding. docs/format.md specifies those bytes.
package events

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/oklog/ulid/v2"
)

const (
	// Version is the format version that every leaf carries.
	Version = 1
	// MaxPart is the largest leaf or detail, in bytes.
	MaxPart = 65535

	saltSize = 16
)

// ErrTooLarge reports an event with a part longer than [MaxPart].
var ErrTooLarge = errors.New("event is too large to record")

var errNoObject = errors.New("a detail must be one JSON object")

// A Record is an event as stored: two lines of JSON without their newlines.
type Record struct {
	Leaf   []byte
	Detail []byte // nil when withheld
}

// An Event is a decoded [Record].
type Event struct {
	Leaf
	Detail Detail // nil when withheld
	// Erased says that the detail was erased, and that Detail is at most a [StandIn].
	Erased bool
}

// Decode parses both parts of r. It does not check them against each other or
// against a head; package verify does.
func (r Record) Decode() (Event, error) {
	leaf, err := ParseLeaf(r.Leaf)
	if err != nil {
		return Event{}, err
	}
	return decode(leaf, r.Detail)
}

func decode(leaf Leaf, stored []byte) (Event, error) {
	if stored == nil {
		return Event{Leaf: leaf}, nil
	}
	kind, known := kinds[leaf.Type]
	if !known {
		return Event{Leaf: leaf, Detail: &Custom{Type: leaf.Type, JSON: stored}}, nil
	}
	detail := kind.newDetail()
	if err := json.Unmarshal(stored, detail); err != nil {
		return Event{}, fmt.Errorf("detail of event %d: %w", leaf.Seq, err)
	}
	return Event{Leaf: leaf, Detail: detail}, nil
}

// A Draft is an event that has no place in a log yet. Its detail is already
// salted and encoded, so that an approver can sign it.
type Draft struct {
	Leaf   Leaf   `json:"leaf"`
	Detail []byte `json:"detail"`
}

// NewDraft encodes detail and completes leaf with all that follows from it.
// A zero Time becomes the present, and a zero ID a new one.
//
// It refuses what readers could not read back. So a [Custom], or a program's own
// Detail, needs a type that is neither empty nor one of this package's, has no
// member named "salt", and nests at most 1,000 deep. Begin such a type with a name
// of your own, as in "example.deploy", so that no later fwlog comes to define it.
func NewDraft(leaf Leaf, detail Detail) (Draft, error) {
	if detail == nil {
		return Draft{}, errors.New("an event needs a detail")
	}
	leaf.Type = detail.EventType()
	stored, err := encodeDetail(detail)
	if err == nil {
		err = checkEncoded(&leaf, detail, stored)
	}
	if err != nil {
		return Draft{}, fmt.Errorf("encode %q event: %w", leaf.Type, err)
	}
	if leaf.Time.IsZero() {
		leaf.Time = time.Now()
	}
	leaf.Time = Stamp(leaf.Time)
	if leaf.ID.IsZero() {
		if leaf.ID, err = ulid.New(uint64(max(leaf.Time.UnixMilli(), 0)), rand.Reader); err != nil {
			return Draft{}, fmt.Errorf("make event id: %w", err)
		}
	}
	leaf.Version = Version
	leaf.Critical = leaf.Critical || kinds[leaf.Type].critical
	leaf.DetailHash = sha256.Sum256(stored)
	return Draft{leaf, stored}, nil
}

// Stamp returns t as a leaf stores it: in UTC, to the microsecond.
func Stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }

// Record gives d its place in a log. prev is the hash of the previous signed
// head for the first event of a commit, and zero otherwise.
func (d Draft) Record(seq uint64, prev Hash) (Record, error) {
	d.Leaf.Seq, d.Leaf.Prev = seq, prev
	leaf, err := json.Marshal(&d.Leaf)
	if err != nil {
		return Record{}, fmt.Errorf("encode leaf: %w", err)
	}
	if len(leaf) > MaxPart {
		return Record{}, ErrTooLarge
	}
	return Record{leaf, d.Detail}, nil
}

// Event returns d as a reader will see it once it is stored at seq, apart from
// the link to the previous head.
func (d Draft) Event(seq uint64) (Event, error) {
	d.Leaf.Seq = seq
	return decode(d.Leaf, d.Detail)
}

// Logged text comes from programs that promise no encoding, so a bad byte
// becomes U+FFFD rather than costing us the event.
var detailOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), json.Deterministic(true))

func encodeDetail(detail Detail) ([]byte, error) {
	fields, err := json.Marshal(detail, detailOptions)
	if err != nil {
		return nil, err
	}
	if fields[0] != '{' {
		return nil, errNoObject
	}
	var salt [saltSize]byte
	rand.Read(salt[:])
	stored := fmt.Appendf(make([]byte, 0, len(fields)+3*saltSize), `{"salt":"%x"`, salt)
	if len(fields) > len("{}") {
		stored = append(stored, ',')
	}
	stored = append(stored, fields[1:]...)
	if len(stored) > MaxPart {
		return nil, ErrTooLarge
	}
	return stored, nil
}
