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
	"github.com/fwlog/fwlog/verify"
)

// A Comparison says how a remote's copy stands to the local log.
type Comparison struct {
	// Copied counts the events that the copy and the local log agree on.
	Copied uint64 `json:"copied"`
	// Detailed counts those of them before the first whose detail only the local log has.
	Detailed uint64 `json:"-"`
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
	pruned, err := newPrunedPart(log, key)
	if err != nil {
		return result, err
	}
	next, stop := iter.Pull2(following(log, pruned.end))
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
		if pruned.Size() < pruned.end {
			if pruned.Add(theirs) != nil {
				break
			}
			if pruned.Size() >= pruned.end {
				if err := pruned.conclude(&result); err != nil || result.Problem != "" {
					return result, err
				}
			}
			continue
		}
		ours, err, more := next()
		if err != nil {
			return result, err
		}
		if more && sameCommit(ours, theirs) {
			result.add(ours, theirs)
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
	if result.Problem == "" && result.Copied == 0 && pruned.end > 0 {
		err := pruned.conclude(&result)
		return result, err
	}
	if ahead.Size > 0 {
		result.Problem = fmt.Sprintf("the local log was rolled back: it has %d events, and the copy has a signed head over %d", result.Copied, ahead.Size)
	}
	return result, nil
}

// add counts a commit that the local log and the copy agree on.
func (c *Comparison) add(ours, theirs events.Commit) {
	for i, record := range ours.Records {
		if c.Detailed == c.Copied && (theirs.Records[i].Detail != nil || record.Detail == nil) {
			c.Detailed++
		}
		c.Copied++
	}
}

// A prunedPart checks the start of a copy, of which the local log has only the hashes.
type prunedPart struct {
	*verify.Checker
	log Log
	end uint64
}

func newPrunedPart(log Log, key *signer.Verifier) (prunedPart, error) {
	checker, err := verify.New(verify.Options{Key: key.String()})
	return prunedPart{checker, log, log.Pruned()}, err
}

// conclude holds what has been added against the local tree.
func (p prunedPart) conclude(result *Comparison) error {
	if _, err := p.State(); err == nil && p.Size() == 0 {
		return nil
	}
	report, fault := p.Finish()
	if fault != nil {
		result.Problem = fmt.Sprintf("the copy is damaged: %v", fault)
		return nil
	}
	head, _ := signer.ParseHead([]byte(report.Head)) // it has passed
	root, err := p.log.RootAt(min(head.Size, p.end))
	if err == nil && root != head.Root {
		result.Problem = fmt.Sprintf("the local log was rewritten: the copy holds another signed history of events 0-%d", head.Size-1)
	} else if err == nil {
		result.Copied, result.Detailed = head.Size, head.Size
	}
	return err
}

func startsAt(commit events.Commit, seq uint64) bool {
	leaf, err := events.ParseLeaf(commit.Records[0].Leaf)
	return err == nil && leaf.Seq == seq
}

// following yields log's commits from an event on, including those appended while it is read: the
// daemon may have forwarded them already.
func following(log Log, from uint64) iter.Seq2[events.Commit, error] {
	return func(yield func(events.Commit, error) bool) {
		for size := from; ; {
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
