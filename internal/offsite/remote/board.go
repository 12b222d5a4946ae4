package remote

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A board is a small stream through which a team's members reach each other, apart
// from the copies. Every member may read it, and nobody trusts it: what is posted
// there is signed, or is named by its hash in a log.
type board struct {
	// prefix begins its subjects, and in capitals is the stream's name.
	prefix string
	// latestOnly keeps one post for each subject.
	latestOnly bool
	maxAge     time.Duration
}

// The prefixes of the boards' subjects.
const (
	// TeamBoard holds what the team's key has signed.
	TeamBoard = "fwteam"
	// NoteBoard holds stops and alarms, which nobody may replace.
	NoteBoard = "fwnote"
	// ReviewBoard holds the items that wait for review, and their answers.
	ReviewBoard = "fwreview"

	// NewsPrefix comes before a post's subject in the plain message that announces it.
	NewsPrefix = "news."
)

var boards = []board{
	{prefix: TeamBoard, latestOnly: true},
	{prefix: NoteBoard},
	{prefix: ReviewBoard, latestOnly: true, maxAge: 8 * 24 * time.Hour},
}

// ReadBoardSubject is where any board is asked for a post.
const ReadBoardSubject = "$JS.API.STREAM.MSG.GET.*"

// A Post is one message on a board.
type Post struct {
	Subject string `json:"subject"`
	Seq     uint64 `json:"seq"`
	Data    []byte `json:"data"`
}

// CreateBoards makes the boards. It is no error if they exist.
func (c *Conn) CreateBoards(ctx context.Context, replicas int) error {
	for _, b := range boards {
		config := jetstream.StreamConfig{
			Name: strings.ToUpper(b.prefix), Description: "fwlog: a team's board", Subjects: []string{b.prefix + ".>"},
			Storage: jetstream.FileStorage, Replicas: replicas, MaxAge: b.maxAge, Duplicates: time.Second, DenyDelete: true, DenyPurge: true,
			RePublish: &jetstream.RePublish{Source: b.prefix + ".>", Destination: NewsPrefix + b.prefix + ".>", HeadersOnly: true},
		}
		if b.latestOnly {
			config.MaxMsgsPerSubject = 1
		}
		if err := retry(ctx, func() error { return c.create(ctx, config) }); err != nil {
			return fmt.Errorf("make the stream %s: %w", config.Name, err)
		}
	}
	return nil
}

// Posts yields the posts that match subject and come after the sequence after.
//
// It asks the board's leader, one post at a time. That leaves nothing behind on the
// server, is never out of date, and takes nothing from headers that a poster could forge.
func (c *Conn) Posts(ctx context.Context, subject string, after uint64) iter.Seq2[Post, error] {
	return func(yield func(Post, error) bool) {
		for {
			post, err := c.Next(ctx, subject, after)
			if err == nil && post.Seq <= after || !yield(post, err) || err != nil {
				return
			}
			after = post.Seq
		}
	}
}

// Next returns the first of [Conn.Posts], whose Seq is zero if there is none.
func (c *Conn) Next(ctx context.Context, subject string, after uint64) (post Post, err error) {
	prefix, _, _ := strings.Cut(subject, ".")
	question := fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q}`, after+1, subject)
	err = retry(ctx, func() error {
		wait, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		reply, err := c.nc.RequestWithContext(wait, strings.Replace(ReadBoardSubject, wildcard, strings.ToUpper(prefix), 1), question)
		if err != nil {
			c.moveOn(ctx)
			return c.explain(err)
		}
		var answer struct {
			Message Post                `json:"message"`
			Error   *jetstream.APIError `json:"error"`
		}
		if err := json.Unmarshal(reply.Data, &answer); err != nil {
			return err
		}
		if post = answer.Message; answer.Error != nil && answer.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
			return c.explain(answer.Error)
		}
		return nil
	})
	return post, err
}

// Post puts data on the board that subject belongs to.
func (c *Conn) Post(ctx context.Context, subject string, data []byte) error {
	return c.post(ctx, subject, data)
}

// ErrReplaced means that someone else has replaced a post first.
var ErrReplaced = errors.New("someone else has just changed it")

// Replace posts data in place of the subject's post at seq, or of none if that is zero.
func (c *Conn) Replace(ctx context.Context, subject string, seq uint64, data []byte) error {
	err := c.post(ctx, subject, data, jetstream.WithExpectLastSequencePerSubject(seq))
	if isOvertaken(err) {
		return ErrReplaced
	}
	return err
}

func (c *Conn) post(ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt) error {
	ctx, cancel := context.WithTimeout(ctx, 5*requestTimeout)
	defer cancel()
	_, err := c.js.Publish(ctx, subject, data, options...)
	return c.explain(err)
}

// Listen calls heard whenever there may be a new post for this member, which includes
// a change of node and the end of the connection. heard must not block.
func (c *Conn) Listen(heard func()) error {
	c.nc.SetReconnectHandler(func(*nats.Conn) { heard() })
	c.nc.SetClosedHandler(func(*nats.Conn) { heard() })
	_, err := c.nc.Subscribe(NewsPrefix+">", func(*nats.Msg) { heard() })
	return c.explain(err)
}

// PushAccount gives an account's JWT to the cluster, as a user of its system account.
// It returns how many nodes took it, waiting for up to nodes of them. One that is
// down fetches it from the others when it starts.
func (c *Conn) PushAccount(ctx context.Context, token string, nodes int) (took int, err error) {
	replies, err := c.nc.SubscribeSync(c.nc.NewInbox())
	if err != nil {
		return 0, c.explain(err)
	}
	defer func() { _ = replies.Unsubscribe() }() // fails only on a closed connection
	if err := c.nc.PublishRequest("$SYS.REQ.CLAIMS.UPDATE", replies.Subject, []byte(token)); err != nil {
		return 0, c.explain(err)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	for ; took < nodes; took++ {
		reply, err := replies.NextMsgWithContext(ctx)
		if err != nil && took > 0 {
			break
		} else if err != nil {
			return 0, c.explain(err)
		}
		var answer struct {
			Error *jetstream.APIError `json:"error"`
		}
		if err := json.Unmarshal(reply.Data, &answer); err != nil {
			return took, err
		} else if answer.Error != nil {
			return took, fmt.Errorf("%w the account: %s", errRefused, answer.Error.Description)
		}
	}
	return took, nil
}
