package fleet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
)

// segmentBytes is about how much of the stream is in memory while it is shown.
const segmentBytes = 4 << 20

// ErrChanged means that the cluster gave other bytes than those that were checked.
var ErrChanged = errors.New("the stream is not as it was when it was checked; run 'fwlog fleet verify --full'")

// A segment is a stretch of the stream that has been checked. Its digest proves
// it when it is read again, so reading can start anywhere.
type segment struct {
	After   uint64      `json:"after"`
	Through uint64      `json:"through"`
	Bytes   int         `json:"bytes"`
	Digest  events.Hash `json:"digest"`
	// Latest is no earlier than the time of any of its events.
	Latest time.Time `json:"latest,omitzero"`
}

func (s *segment) add(message remote.Message, latest time.Time) {
	h := sha256.New()
	fmt.Fprintf(h, "%s %d %q %q\n", s.Digest, message.Seq, message.Sender, message.Origin)
	h.Write(message.Run)
	h.Sum(s.Digest[:0])
	const overhead = 100 // so that empty messages fill a segment too
	s.Through, s.Bytes = message.Seq, s.Bytes+len(message.Run)+overhead
	if latest.After(s.Latest) {
		s.Latest = latest
	}
}

func (s segment) read(ctx context.Context, conn *remote.Conn) ([]remote.Message, error) {
	return s.readRest(ctx, conn, segment{Through: s.After})
}

// readRest reads the messages that s has gained since it was as again is.
func (s segment) readRest(ctx context.Context, conn *remote.Conn, again segment) ([]remote.Message, error) {
	var messages []remote.Message
	for message, err := range conn.Read(ctx, remote.Span{After: again.Through, Through: s.Through}) {
		if err != nil {
			return nil, err
		}
		if again.add(message, time.Time{}); again.Bytes > s.Bytes {
			break
		}
		messages = append(messages, message)
	}
	if again.Digest != s.Digest {
		return nil, ErrChanged
	}
	return messages, nil
}
