package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fwlog/fwlog/internal/sys/term"
)

// Where an account insists on a size for each stream, ours gets the largest that
// fits, from about a million events down.
const defaultMaxBytes, leastMaxBytes = 1 << 30, 8 << 20

// CreateStream makes the stream. It is no error if it exists as it would be made.
func (c *Conn) CreateStream(ctx context.Context, replicas int) error {
	err := c.create(ctx, streamConfig(replicas, 0))
	if !hasCode(err, codeMaxBytesRequired) {
		return err
	}
	for size := int64(defaultMaxBytes); ; size /= 2 {
		if err = c.create(ctx, streamConfig(replicas, size)); !isTooLarge(err) || size == leastMaxBytes {
			return err
		}
	}
}

func isTooLarge(err error) bool {
	return hasCode(err, codeNoStorage) || hasCode(err, codeOverAccountLimit) || hasCode(err, codeOverStreamLimit) ||
		hasCode(err, codeNoPeers) && strings.Contains(err.Error(), "insufficient storage")
}

func (c *Conn) create(ctx context.Context, config jetstream.StreamConfig) error {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	_, err := c.js.CreateStream(ctx, config)
	if err = c.explain(err); errors.Is(err, ErrNoStream) {
		return fmt.Errorf("%w, who cannot make one: check that JetStream is on (-js), that most nodes are up, that these are a machine's credentials, and that the administrator has run 'fwlog fleet init'", err)
	}
	return err
}

// Init makes the stream, in a cluster that may still be electing its leader, or
// checks the one that is there. maxBytes, unless zero, is the size past which it
// takes no more. Init returns the size that it has, or zero.
func (c *Conn) Init(ctx context.Context, replicas int, maxBytes int64) (size int64, err error) {
	var info *jetstream.StreamInfo
	err = retry(ctx, func() (err error) {
		if info, err = c.info(ctx); !errors.Is(err, ErrNoStream) {
			return err
		}
		if maxBytes > 0 {
			err = c.create(ctx, streamConfig(replicas, maxBytes))
		} else {
			err = c.CreateStream(ctx, replicas)
		}
		if err == nil {
			info, err = c.info(ctx)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	switch config := info.Config; {
	case checkLimits(config) != nil:
		return 0, checkLimits(config)
	case !config.AllowDirect || !slices.Contains(config.Subjects, Copy{}.subject()):
		return 0, fmt.Errorf("there is a stream %s that does not take %s with allow_direct; correct it, or use another account", Stream, Copy{}.subject())
	case config.Replicas != replicas:
		return 0, fmt.Errorf("the stream exists, with %s; pass --replicas %d", term.Count(config.Replicas, "replica"), config.Replicas)
	case maxBytes == 0 || maxBytes == config.MaxBytes:
		return max(config.MaxBytes, 0), nil
	case config.MaxBytes <= 0 || maxBytes < config.MaxBytes:
		return 0, errors.New("the stream exists, and its size can only be raised: NATS deletes what a smaller one does not hold")
	}
	info.Config.MaxBytes = maxBytes
	_, err = c.js.UpdateStream(ctx, info.Config)
	return maxBytes, c.explain(err)
}

// prepare makes the stream on a server that nobody has prepared, with as many
// replicas, up to three, as there are nodes.
func (c *Conn) prepare(ctx context.Context) error {
	for replicas := 3; ; replicas-- {
		err := c.CreateStream(ctx, replicas)
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return nil
		}
		// A node that is only down gives ErrUnreachable, and so costs no replica.
		tooFew := hasCode(err, codeNotClustered) || hasCode(err, codeNoPeers)
		if !tooFew || replicas == 1 {
			return err
		}
	}
}

const infoSubject = "$JS.API.STREAM.INFO." + Stream

// info asks the stream's leader how it is set up, and what it holds.
func (c *Conn) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer context.AfterFunc(c.mayAsk, cancel)()
	stream, err := c.js.Stream(ctx, Stream)
	switch {
	case err == nil:
		return stream.CachedInfo(), nil
	case c.mayAsk.Err() != nil:
		return nil, fmt.Errorf("%w: %w", errRefused, context.Cause(c.mayAsk))
	}
	return nil, c.explain(err)
}

// checkLimits refuses a stream that deletes what it has acknowledged. A limit at
// which it turns new messages away does no harm: the sender is told.
func checkLimits(config jetstream.StreamConfig) error {
	var settings []string
	discardsOld := config.Discard != jetstream.DiscardNew
	for _, s := range []struct {
		name    string
		deletes bool
	}{
		{"max_age", config.MaxAge > 0},
		{"max_msgs with discard old", config.MaxMsgs > 0 && discardsOld},
		{"max_bytes with discard old", config.MaxBytes > 0 && discardsOld},
		{"max_msgs_per_subject", config.MaxMsgsPerSubject > 0 && (discardsOld || !config.DiscardNewPerSubject)},
		{"a retention other than limits", config.Retention != jetstream.LimitsPolicy},
		{"storage in memory", config.Storage != jetstream.FileStorage},
	} {
		if s.deletes {
			settings = append(settings, s.name)
		}
	}
	if settings == nil {
		return nil
	}
	return fmt.Errorf("the stream %s %w (%s), and a copy that lacks any proves nothing: have its administrator remove that setting",
		Stream, ErrLossy, strings.Join(settings, ", "))
}

// ErrLossy means that a stream is set to delete what it has acknowledged.
var ErrLossy = errors.New("is set to drop messages")

// CheckLimits returns an [ErrLossy] for a stream that is. It takes an auditor.
func (c *Conn) CheckLimits(ctx context.Context) error {
	return retry(ctx, func() error {
		info, err := c.info(ctx)
		if err != nil {
			return err
		}
		return checkLimits(info.Config)
	})
}

// checkKept checks that the stream keeps what it is sent, and that this machine's
// copy, if one is named, has not lost its beginning. A machine that may not ask
// about the stream has not checked, and must leave that to the auditor.
func (c *Conn) checkKept(ctx context.Context, of Copy) (checked bool, err error) {
	info, err := c.info(ctx)
	switch {
	case errors.Is(err, ErrNoStream), errors.Is(err, errRefused):
		return false, nil
	case err != nil:
		return false, err
	}
	if err := checkLimits(info.Config); err != nil || of.Origin == "" || info.State.Msgs == info.State.LastSeq {
		return true, err
	}
	for first, err := range Commits(c.Read(ctx, ownSpan(of))) {
		if err == nil && !startsAt(first, 0) {
			err = fmt.Errorf("the stream has dropped the beginning of this copy: have its administrator purge the subject %s, and all is sent again", of.subject())
		}
		return true, err
	}
	return true, nil
}
