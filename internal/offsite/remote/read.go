package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fwlog/fwlog/events"
)

const (
	// Forever is the Through of a Span that follows the stream until the context ends.
	Forever = math.MaxUint64

	// A read gives up after this many tries in a row that brought nothing.
	readTries = 4
	readStall = 5 * time.Second
	// readAhead bounds the memory of a read. A larger message would never come, so
	// it grows, up to more than the largest that NATS can be set to take.
	readAhead, maxReadAhead = 4 << 20, 128 << 20
)

// A Span selects messages of the stream.
type Span struct {
	// Of selects the copies. Its zero value selects all.
	Of Copy
	// After and Through bound the stream sequence. With Through zero, the span
	// ends at the last message that it finds.
	After, Through uint64

	// consumer is the name to read under, for a user who is allowed only one.
	consumer string
	// lastOnly selects the last message of each copy, without its commits.
	lastOnly bool
}

// Extent is how much the stream holds.
type Extent struct {
	Created  time.Time `json:"created"`
	Messages uint64    `json:"messages"`
	Last     uint64    `json:"last"`
}

// Equal reports whether both are of the same stream, with the same messages.
func (e Extent) Equal(other Extent) bool {
	return e.Messages == other.Messages && e.Last == other.Last && e.Created.Equal(other.Created)
}

// Extent asks the stream's leader how much it holds. It takes an auditor.
func (c *Conn) Extent(ctx context.Context) (Extent, error) {
	var extent Extent
	err := retry(ctx, func() error {
		info, err := c.info(ctx)
		if err == nil {
			extent = Extent{info.Created, info.State.Msgs, info.State.LastSeq}
		}
		return err
	})
	return extent, err
}

// retry calls try again while it fails in a way that an election explains.
func retry(ctx context.Context, try func() error) error {
	for tries := 1; ; tries++ {
		err := try()
		if err == nil || tries == readTries || errors.Is(err, ErrNoStream) || errors.Is(err, errRefused) || errors.Is(err, ErrLossy) {
			return err
		}
		select {
		case <-time.After(time.Duration(tries) * 250 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Read yields the messages of a span in order, each once, and carries on over a
// node's failure.
//
// It reads through a consumer rather than by direct gets, whose subject and
// sequence come in headers that whoever stored the message could have forged.
func (c *Conn) Read(ctx context.Context, span Span) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		ahead := max(readAhead, 2*int(c.nc.MaxPayload()))
		for done := false; !done; {
			err := retry(ctx, func() error {
				before := span.After
				err := c.consume(ctx, &span, ahead, func(m Message) bool { return yield(m, nil) })
				if done = err == nil; !done {
					c.moveOn(ctx)
				}
				if span.After > before {
					return nil // it got somewhere, so the count of tries starts anew
				}
				// The server may once have taken larger messages than it says now.
				ahead = min(4*ahead, maxReadAhead)
				return c.explain(err)
			})
			if err = cmp.Or(ctx.Err(), err); err != nil && !done {
				yield(Message{}, fmt.Errorf("read the stream: %w", err))
				return
			}
		}
	}
}

func (s Span) config() jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{
		Name:              s.consumer,
		FilterSubject:     s.Of.subject(),
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: time.Minute,
	}
	if config.Name == "" {
		config.Name = "read-" + rand.Text()
	}
	switch {
	case s.lastOnly:
		config.DeliverPolicy, config.HeadersOnly = jetstream.DeliverLastPerSubjectPolicy, true
	case s.After > 0:
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, s.After+1
	}
	return config
}

// consume reads through one consumer, moving span.After along. It returns nil
// when the span has ended or the caller has had enough.
func (c *Conn) consume(ctx context.Context, span *Span, ahead int, yield func(Message) bool) error {
	if span.Through != 0 && span.After >= span.Through {
		return nil
	}
	config := span.config()
	if span.consumer != "" {
		c.deleteConsumer(ctx, config.Name) // one left by a read that was cut off
	}
	createCtx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	consumer, err := c.js.CreateConsumer(createCtx, Stream, config)
	if err != nil {
		return err
	}
	defer c.deleteConsumer(context.WithoutCancel(ctx), config.Name)
	pending := consumer.CachedInfo().NumPending
	if pending == 0 && span.Through == 0 {
		return nil
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(ahead), jetstream.PullHeartbeat(readStall/2))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	for delivered := uint64(1); ; delivered++ {
		var wait []jetstream.NextOpt
		switch {
		case span.Through == Forever:
		case pending == 0:
			// Through is yet to reach the node that we read from, or was deleted.
			wait = append(wait, jetstream.NextMaxWait(requestTimeout))
		default:
			wait = append(wait, jetstream.NextMaxWait(readStall))
		}
		msg, err := messages.Next(wait...)
		if pending == 0 && errors.Is(err, nats.ErrTimeout) {
			return nil
		}
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		if meta.Sequence.Consumer != delivered {
			return errors.New("a message was lost on the way")
		}
		seq := meta.Sequence.Stream
		if span.Through != 0 && seq > span.Through {
			return nil
		}
		if seq > span.After && !yield(Message{copyAt(msg.Subject()), seq, meta.Timestamp, msg.Data()}) {
			return nil
		}
		span.After, pending = max(span.After, seq), meta.NumPending
		if seq == span.Through || span.Through == 0 && pending == 0 {
			return nil
		}
	}
}

// deleteConsumer is a courtesy: the server drops an idle consumer by itself.
func (c *Conn) deleteConsumer(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout/2)
	defer cancel()
	_ = c.js.DeleteConsumer(ctx, Stream, name)
}

// own returns the span of all that this machine has stored, under the name that
// the cluster knows it by.
func (c *Conn) own(ctx context.Context) (span Span, found bool, err error) {
	var last Message
	err = retry(ctx, func() (err error) {
		last, err = c.last(ctx, "", requestTimeout)
		return err
	})
	return ownSpan(Copy{Sender: last.Sender}), last.Seq != 0, err
}

func ownSpan(of Copy) Span {
	if of.Sender == Self {
		return Span{Of: of}
	}
	return Span{Of: of, consumer: of.Sender}
}

// Commits yields the commits that the messages of one copy hold. A message that
// holds none ends them with an [ErrForeign].
func Commits(messages iter.Seq2[Message, error]) iter.Seq2[events.Commit, error] {
	return func(yield func(events.Commit, error) bool) {
		for message, err := range messages {
			var commits []events.Commit
			if err == nil {
				commits, err = message.Commits()
			}
			if err != nil {
				yield(events.Commit{}, err)
				return
			}
			for _, commit := range commits {
				if !yield(commit, nil) {
					return
				}
			}
		}
	}
}

// origins lists the logs of the sender that span selects, the last written last.
func (c *Conn) origins(ctx context.Context, span Span) ([]string, error) {
	span.lastOnly = true
	var origins []string
	for message, err := range c.Read(ctx, span) {
		if err != nil {
			return nil, err
		}
		origins = append(origins, message.Origin)
	}
	return origins, nil
}
