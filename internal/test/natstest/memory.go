package natstest

import (
	"errors"
	"iter"
	"sort"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/signer"
)

// A MemoryLog is a [remote.Log] of any commits, such as forged ones.
type MemoryLog struct {
	// Singly makes each message carry one commit, as a machine's do that keeps up.
	Singly bool

	commits []events.Commit
	// ends holds the log's size after each commit.
	ends []uint64
	head signer.Head
}

// NewMemoryLog returns the log of commits, of which the last must have a head.
func NewMemoryLog(t testing.TB, commits []events.Commit) *MemoryLog {
	t.Helper()
	head, err := signer.ParseHead(commits[len(commits)-1].Head)
	must(t, err)
	l := &MemoryLog{commits: commits, head: head}
	var size uint64
	for _, commit := range commits {
		size += uint64(len(commit.Records))
		l.ends = append(l.ends, size)
	}
	return l
}

// Refresh implements [remote.Log].
func (*MemoryLog) Refresh() (bool, error) { return false, nil }

// Head implements [remote.Log].
func (l *MemoryLog) Head() signer.Head { return l.head }

// Commits implements [remote.Log].
func (l *MemoryLog) Commits(from uint64) iter.Seq2[events.Commit, error] {
	return func(yield func(events.Commit, error) bool) {
		first := sort.Search(len(l.ends), func(i int) bool { return l.ends[i] > from })
		for _, commit := range l.commits[first:] {
			if !yield(commit, nil) || l.Singly {
				return
			}
		}
	}
}

// Send copies log once, with a forwarder that knows nothing of earlier ones.
func Send(t testing.TB, log remote.Log, access remote.Access) error {
	f, stop := Forward(t, log, access, nil)
	defer stop()
	return Wait(t, f, log.Head().Size)
}

// Pruned returns 0: it holds all its commits.
func (*MemoryLog) Pruned() uint64 { return 0 }

// RootAt is only asked of a pruned log.
func (*MemoryLog) RootAt(uint64) (events.Hash, error) { return events.Hash{}, errors.ErrUnsupported }
