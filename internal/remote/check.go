package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// A Comparison says how a remote's copy stands to the local log.
type Comparison struct {
	// Copied counts the events that the copy and the local log agree on.
	Copied uint64 `json:"copied"`
	// Problem says why the copy is no prefix of the local log, if it is not.
	Problem string `json:"problem,omitzero"`
}

// Compare reads all of this machine's copy of log and holds it against log, byte
// for byte. keys are the verifier keys of log's predecessors, and last its own.
func (c *Conn) Compare(ctx context.Context, log Log, keys []string) (Comparison, error) {
	key, err := signer.ParseVerifier(keys[len(keys)-1])
	if err != nil {
		return Comparison{}, err
	}
	span, found, err := c.own(ctx)
	if err != nil || !found {
		return Comparison{}, err
	}
	// Only a cluster that names its senders can tell whose other logs are.
	if span.Of.Sender != Self {
		origins, err := c.origins(ctx, span)
		if err != nil {
			return Comparison{}, err
		}
		for _, origin := range origins {
			if !slices.ContainsFunc(keys, func(key string) bool { return OriginOf(key) == origin }) {
				return Comparison{Problem: Replaced(origin, key.Origin())}, nil
			}
		}
	}
	span.Of.Origin = key.Origin()
	return compare(Commits(c.Read(ctx, span)), log, key)
}

// Replaced says that a home once held the log was, and now holds another.
func Replaced(was, now string) string {
	return fmt.Sprintf("the local log was replaced: this machine copied the log %s, and %s does not carry on from it", was, now)
}

func compare(copied iter.Seq2[events.Commit, error], log Log, key *signer.Verifier) (Comparison, error) {
	var result Comparison
	next, stop := iter.Pull2(following(log))
	defer stop()
	var ahead signer.Head // the copy's last good head beyond the local log
	for theirs, err := range copied {
		if errors.Is(err, ErrForeign) {
			result.Problem = fmt.Sprintf("the copy is damaged after %d events: %v", result.Copied, err)
			break
		}
		if err != nil {
			return result, err
		}
		ours, err, more := next()
		if err != nil {
			return result, err
		}
		if more && sameCommit(ours, theirs) {
			result.Copied += uint64(len(ours.Records))
			continue
		}
		head, err := key.Open(theirs.Head)
		switch {
		case err != nil || head.Size <= result.Copied || bytes.Equal(ours.Head, theirs.Head) || !startsAt(theirs, max(result.Copied, ahead.Size)):
			result.Problem = fmt.Sprintf("the copy is damaged: what it holds at event %d is not what was signed there", max(result.Copied, ahead.Size))
		case more:
			result.Problem = fmt.Sprintf("the local log was rolled back or rewritten: from event %d on, the copy holds another signed history", result.Copied)
		default:
			ahead = head
			continue
		}
		break
	}
	if ahead.Size > 0 {
		result.Problem = fmt.Sprintf("the local log was rolled back: it has %d events, and the copy has a signed head over %d", result.Copied, ahead.Size)
	}
	return result, nil
}

func startsAt(commit events.Commit, seq uint64) bool {
	leaf, err := events.ParseLeaf(commit.Records[0].Leaf)
	return err == nil && leaf.Seq == seq
}

// following yields log's commits, including those appended while it is read: the
// daemon may have forwarded them already.
func following(log Log) iter.Seq2[events.Commit, error] {
	return func(yield func(events.Commit, error) bool) {
		for size := uint64(0); ; {
			if _, err := log.Refresh(); err != nil {
				yield(events.Commit{}, err)
				return
			}
			if size >= log.Head().Size {
				return
			}
			for commit, err := range log.Commits(size) {
				if !yield(commit, err) || err != nil {
					return
				}
				size += uint64(len(commit.Records))
			}
		}
	}
}

// Fetch returns this machine's copy of the log named origin, unchecked. With no
// origin it takes the machine's latest log, where that can be told.
func (c *Conn) Fetch(ctx context.Context, origin string) (iter.Seq2[events.Commit, error], error) {
	span, found, err := c.own(ctx)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, errors.New("the remote holds no log of this machine")
	}
	origins, err := c.origins(ctx, span)
	switch {
	case err != nil:
		return nil, err
	case origin == "" && len(origins) > 0 && (span.Of.Sender != Self || len(origins) == 1):
		origin = origins[len(origins)-1]
	case origin == "":
		return nil, fmt.Errorf("the remote holds %d logs and cannot tell which is this machine's: find its key with 'fwlog fleet list --json', and pass it as --key", len(origins))
	case !slices.Contains(origins, origin):
		return nil, fmt.Errorf("the remote holds no copy of %s from this machine", origin)
	}
	span.Of.Origin = origin
	return Commits(c.Read(ctx, span)), nil
}
