// Package remote keeps live copies of a log in a stock NATS server or cluster,
// and reads them back.
//
// All copies share one stream. A copy is one subject, fwlog.SENDER.ORIGIN, and
// each of its messages holds a run of whole commits. A machine always writes as
// the sender "self"; a cluster that knows who it is puts its name there.
//
// Every append states the stream sequence of the message that it follows. That
// alone makes retries safe. Nats-Msg-Id is not used, because ids are shared by
// the whole stream and one machine could spend another's.
package remote

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fwlog/fwlog/events"
)

const (
	// Stream is the name of the stream that holds all copies.
	Stream = "FWLOG"
	// Self is the sender that a machine calls itself.
	Self = "self"

	subjectPrefix = "fwlog."
	originPrefix  = "fwlog/"
	wildcard      = "*"
)

// A Copy names one log's copy in the stream. As a filter, an empty field
// matches anything.
type Copy struct {
	Sender string `json:"sender"`
	Origin string `json:"origin"`
}

func (c Copy) subject() string {
	sender, id := c.Sender, strings.TrimPrefix(c.Origin, originPrefix)
	if sender == "" {
		sender = wildcard
	}
	if id == "" {
		id = wildcard
	}
	return subjectPrefix + sender + "." + id
}

func copyAt(subject string) Copy {
	sender, id, _ := strings.Cut(strings.TrimPrefix(subject, subjectPrefix), ".")
	return Copy{sender, originPrefix + id}
}

// OriginOf returns the origin that a verifier key is named after.
func OriginOf(key string) string {
	origin, _, _ := strings.Cut(key, "+")
	return origin
}

// streamConfig sets no limit that deletes, and leaves off every feature that a
// header could use to delete: roll-ups, TTLs and schedules. At maxBytes, unless
// that is zero, new messages are turned away.
func streamConfig(replicas int, maxBytes int64) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        Stream,
		Description: "fwlog: live copies of agents' logs",
		Subjects:    []string{Copy{}.subject()},
		Storage:     jetstream.FileStorage,
		Replicas:    replicas,
		MaxBytes:    maxBytes,
		Discard:     jetstream.DiscardNew,
		Duplicates:  time.Second,
		DenyDelete:  true,
		DenyPurge:   true,
		AllowDirect: true,
	}
}

// A message is runMagic, then each commit after its length in four bytes.
const (
	runMagic   = "fwrun1\n"
	lengthSize = 4
)

func appendToRun(run, commit []byte) []byte {
	if len(run) == 0 {
		run = append(run, runMagic...)
	}
	run = binary.BigEndian.AppendUint32(run, uint32(len(commit)))
	return append(run, commit...)
}

// parseRun returns at least one commit. They share run's memory.
func parseRun(run []byte) ([]events.Commit, error) {
	if len(run) <= len(runMagic) || string(run[:len(runMagic)]) != runMagic {
		return nil, errors.New("it is not a run of commits")
	}
	var commits []events.Commit
	for rest := run[len(runMagic):]; len(rest) > 0; {
		if len(rest) < lengthSize || uint64(binary.BigEndian.Uint32(rest)) > uint64(len(rest)-lengthSize) {
			return nil, errors.New("it is cut short")
		}
		end := lengthSize + int(binary.BigEndian.Uint32(rest))
		commit, err := events.ParseCommit(rest[lengthSize:end])
		if err != nil {
			return nil, err
		}
		commits, rest = append(commits, commit), rest[end:]
	}
	return commits, nil
}

// ErrForeign is the error of a message that holds no commits.
var ErrForeign = errors.New("was not written by fwlog")

// A Message is one message of the stream. Nothing in it has been checked.
type Message struct {
	Copy
	// Seq is its place in the stream, which all copies share.
	Seq uint64
	// Stored is when it arrived, by the cluster's clock.
	Stored time.Time
	Run    []byte
}

// Commits returns the commits that m holds, at least one.
func (m Message) Commits() ([]events.Commit, error) {
	commits, err := parseRun(m.Run)
	if err != nil {
		return nil, fmt.Errorf("message %d of the stream %w: %w", m.Seq, ErrForeign, err)
	}
	return commits, nil
}
