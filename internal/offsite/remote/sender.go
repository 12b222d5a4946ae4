package remote

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// maxRun is the size past which a message takes no further commit. One message
// is in flight at a time, so this is what a round trip carries.
const maxRun = 256 << 10

// A Log is a local log to copy from. ledger.Reader is one.
type Log interface {
	Refresh() (changed bool, err error)
	Head() signer.Head
	Commits(from uint64) iter.Seq2[events.Commit, error]
	// Pruned is the first event that Commits can give. RootAt reaches further back.
	Pruned() uint64
	RootAt(size uint64) (events.Hash, error)
}

// A DivergedError says that a copy is no prefix of the local log.
type DivergedError struct {
	Reason string
	// Head is the copy's last signed head, if it has one.
	Head []byte
}

func (e *DivergedError) Error() string { return e.Reason }

// A sender extends one copy over one connection.
type sender struct {
	conn     *Conn
	log      Log
	withhold bool

	// The copy holds size events, and its last message has the sequence seq.
	size, seq uint64
	// located is when the copy and the stream were last looked at.
	located time.Time
	// kept is set if the stream was then seen to keep what it is sent.
	kept bool
}

// locate finds where the copy ends, and checks that it is a prefix of the log.
// It may be told of an end that has moved on; the next append then fails.
func (s *sender) locate(ctx context.Context, timeout time.Duration) error {
	origin := s.log.Head().Origin
	last, err := s.conn.last(ctx, origin, timeout)
	if errors.Is(err, ErrNoStream) {
		if err = s.conn.prepare(ctx); err == nil {
			last, err = s.conn.last(ctx, origin, timeout)
		}
	}
	if err == nil {
		s.kept, err = s.conn.checkKept(ctx, last.Copy)
	}
	if err != nil {
		return err
	}
	if s.located = time.Now(); last.Seq == 0 {
		s.size, s.seq = 0, 0
		return nil
	}
	commits, err := last.Commits()
	if err != nil {
		return &DivergedError{Reason: "the copy cannot be continued: " + err.Error()}
	}
	size, err := checkPrefix(s.log, commits[len(commits)-1])
	if err == nil {
		s.size, s.seq = size, last.Seq
	}
	return err
}

// checkPrefix checks that log has the commit that a copy ends with, and returns
// the copy's size. That commit's head covers every event and head before it.
func checkPrefix(log Log, last events.Commit) (size uint64, err error) {
	head, err := signer.ParseHead(last.Head)
	if err != nil {
		return 0, &DivergedError{Reason: "the copy does not end in a signed head"}
	}
	if _, err := log.Refresh(); err != nil {
		return 0, err
	}
	if local := log.Head().Size; head.Size > local {
		return 0, &DivergedError{fmt.Sprintf("the copy holds %d events, and the local log only %d", head.Size, local), head.Note}
	}
	if same, err := holds(log, head, last); same || err != nil {
		return head.Size, err
	}
	return 0, &DivergedError{fmt.Sprintf("the first %d events of the local log are not those of the copy", head.Size), head.Note}
}

// holds reports whether log has the commit that ends in head, or had it before a prune.
func holds(log Log, head signer.Head, commit events.Commit) (bool, error) {
	if head.Size <= log.Pruned() {
		root, err := log.RootAt(head.Size)
		return root == head.Root, err
	}
	for local, err := range log.Commits(head.Size - 1) {
		return err == nil && sameCommit(local, commit), err
	}
	return false, nil
}

// sameCommit lets a copy's details be withheld, and the local ones erased.
func sameCommit(local, copied events.Commit) bool {
	return bytes.Equal(local.Head, copied.Head) && slices.EqualFunc(local.Records, copied.Records, sameRecord)
}

func sameRecord(local, copied events.Record) bool {
	if local.Detail == nil && copied.Detail != nil {
		leaf, err := events.ParseLeaf(local.Leaf)
		return err == nil && bytes.Equal(local.Leaf, copied.Leaf) && sha256.Sum256(copied.Detail) == leaf.DetailHash
	}
	return bytes.Equal(local.Leaf, copied.Leaf) && (copied.Detail == nil || bytes.Equal(local.Detail, copied.Detail))
}

// send appends one message of the commits that begin before the event target.
func (s *sender) send(ctx context.Context, target uint64, timeout time.Duration) error {
	run, size, err := s.pack(target)
	if err != nil {
		return fmt.Errorf("read the local log: %w", err)
	}
	seq, err := s.conn.append(ctx, s.log.Head().Origin, s.seq, run, timeout)
	if err == nil {
		s.size, s.seq = size, seq
	}
	return err
}

func (s *sender) pack(target uint64) (run []byte, size uint64, err error) {
	if _, err := s.log.Refresh(); err != nil {
		return nil, 0, err
	}
	if first := s.log.Pruned(); s.size < first {
		return nil, 0, fmt.Errorf("the copy lacks events %d-%d, which were pruned here, so it cannot be continued; remove this remote", s.size, first-1)
	}
	limit := min(maxRun, int(s.conn.nc.MaxPayload())/2)
	size = s.size
	for commit, err := range s.log.Commits(size) {
		if err != nil {
			return nil, 0, err
		}
		if s.withhold {
			commit = commit.WithoutDetails()
		}
		if run != nil && len(run)+commit.Size() > limit {
			break
		}
		encoded, err := commit.Encode()
		if err != nil {
			return nil, 0, err
		}
		run = appendToRun(run, encoded)
		if size += uint64(len(commit.Records)); size >= target {
			break
		}
	}
	if run == nil {
		return nil, 0, fmt.Errorf("event %d is not there", size)
	}
	return run, size, nil
}
