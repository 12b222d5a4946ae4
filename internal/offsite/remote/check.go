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
	// Replaced is the origin of a log that the machine had before this one, and
	// that this one does not carry on from.
	Replaced string `json:"replaced,omitzero"`
}

// Compare reads all of this machine's copy of log and holds it against log, byte
// for byte. keys are the verifier keys of log's predecessors, and last its own.
// copied is the key of the log that the home last copied there, if that is known.
func (c *Conn) Compare(ctx context.Context, log Log, keys []string, copied string) (Comparison, error) {
	key, err := signer.ParseVerifier(keys[len(keys)-1])
	if err != nil {
		return Comparison{}, err
	}
	if copied != "" && !slices.Contains(keys, copied) {
		return replaced(OriginOf(copied), key), nil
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
		for _, origin := range slices.Backward(origins) {
			if !slices.ContainsFunc(keys, func(key string) bool { return OriginOf(key) == origin }) {
				return replaced(origin, key), nil
			}
		}
	}
	span.Of.Origin = key.Origin()
	return compare(Commits(c.Read(ctx, span)), log, key)
}

func replaced(origin string, by *signer.Verifier) Comparison {
	problem := fmt.Sprintf("the local log was replaced: this machine copied the log %s, and %s does not carry on from it", origin, by.Origin())
	return Comparison{Problem: problem, Replaced: origin}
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
