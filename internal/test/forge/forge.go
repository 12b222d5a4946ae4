// Package forge signs logs in memory, honest ones and others, for tests and for
// the test vectors. It follows no rule that its caller does not.
package forge

import (
	"bytes"
	"crypto/ed25519"
	"iter"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// A Log is some commits, and the keys that sign the next.
type Log struct {
	Commits []events.Commit
	Key     *signer.LogKey
	SealKey signer.SealKey

	tree signer.Tree
	head signer.Head
}

// New returns a log of event 0 alone.
func New() *Log {
	return begin(ed25519.PrivateKey(signer.NewSealKey()), nil)
}

// Successor returns a new log that carries on from l, under private.
func (l *Log) Successor(private ed25519.PrivateKey) *Log {
	return begin(private, &events.Predecessor{Keys: []string{l.Key.String()}, Head: string(l.head.Note)})
}

func begin(private ed25519.PrivateKey, before *events.Predecessor) *Log {
	l := &Log{SealKey: signer.NewSealKey()}
	l.Key = must(signer.NewLogKey(signer.Origin(l.SealKey.Public()), private))
	genesis := &events.Genesis{Key: l.Key.String(), SealKey: l.SealKey.Public(), Machine: "laptop", Predecessor: before}
	return l.Append(Draft(events.Leaf{Genesis: genesis}, &events.GenesisDetail{}))
}

// Draft is [events.NewDraft] for input that is known to be good.
func Draft(leaf events.Leaf, detail events.Detail) events.Draft {
	return must(events.NewDraft(leaf, detail))
}

// Note returns an event of a type that fwlog does not know, which holds text.
func Note(text string) events.Draft {
	return Draft(events.Leaf{Session: "s1", Agent: "claude", Tool: text},
		&events.Custom{Type: "example.note", JSON: []byte(`{"text":"private ` + text + `"}`)})
}

// Gap returns the event that says that lost events are missing.
func Gap(lost int) events.Draft {
	now := time.Now().UTC().Truncate(time.Second)
	return Draft(events.Leaf{Gap: &events.Gap{From: now.Add(-time.Minute), To: now, Lost: lost}}, &events.GapDetail{Reason: "the disk was full"})
}

// Head returns the last head.
func (l *Log) Head() signer.Head { return l.head }

// Append adds one commit.
func (l *Log) Append(drafts ...events.Draft) *Log {
	records := make([]events.Record, len(drafts))
	for i, draft := range drafts {
		var link events.Hash
		if i == 0 && len(l.Commits) > 0 {
			link = l.head.Hash()
		}
		records[i] = must(draft.Record(l.tree.Size()+uint64(i), link))
	}
	return l.AppendRecords(records...)
}

// AppendRecords signs a head over records, whatever they hold.
func (l *Log) AppendRecords(records ...events.Record) *Log {
	for _, record := range records {
		l.tree.Append(record.LeafHash())
	}
	l.head = l.Key.Sign(l.tree.Size(), l.tree.Root())
	l.Commits = append(l.Commits, events.Commit{Records: records, Head: l.head.Note})
	return l
}

// Seal adds a seal, and moves on to the next seal key.
func (l *Log) Seal() *Log {
	next := signer.NewSealKey()
	seal := l.SealKey.Seal(l.head, next.Public())
	l.SealKey = next
	return l.Append(Draft(events.Leaf{Seal: seal}, &events.SealDetail{}))
}

// CutBack returns the first n commits, with l's present keys: what a thief of
// those keys can carry on from.
func (l *Log) CutBack(n int) *Log {
	cut := &Log{Key: l.Key, SealKey: l.SealKey}
	for _, commit := range l.Commits[:n] {
		cut.AppendRecords(slices.Clone(commit.Records)...)
	}
	return cut
}

// Rewrite returns l with event seq replaced, and every link and head after it
// made anew. With reseal it also signs those seals anew, as far as l's present
// seal key can.
func (l *Log) Rewrite(seq uint64, with events.Draft, reseal bool) *Log {
	forged := &Log{Key: l.Key, SealKey: l.SealKey}
	for _, commit := range l.Commits {
		var drafts []events.Draft
		for _, record := range commit.Records {
			draft := events.Draft{Leaf: must(events.ParseLeaf(record.Leaf)), Detail: record.Detail}
			if draft.Leaf.Seq == seq {
				draft = with
			} else if draft.Leaf.Seal != nil && draft.Leaf.Seq > seq && reseal {
				draft.Leaf.Seal = l.SealKey.Seal(forged.head, l.SealKey.Public())
			}
			drafts = append(drafts, draft)
		}
		forged.Append(drafts...)
	}
	return forged
}

// Replace returns a copy of commits in which the first before, in any leaf,
// detail or head, has become after. Nothing is signed anew.
func Replace(commits []events.Commit, before, after string) []events.Commit {
	edited := slices.Clone(commits)
	for i, commit := range edited {
		edited[i].Records = slices.Clone(commit.Records)
		parts := []*[]byte{}
		for j := range commit.Records {
			parts = append(parts, &edited[i].Records[j].Leaf, &edited[i].Records[j].Detail)
		}
		for _, part := range append(parts, &edited[i].Head) {
			if bytes.Contains(*part, []byte(before)) {
				*part = bytes.Replace(*part, []byte(before), []byte(after), 1)
				return edited
			}
		}
	}
	panic("forge: no commit holds " + before)
}

// Each returns commits as a verifier takes them.
func Each(commits []events.Commit) iter.Seq2[events.Commit, error] {
	return func(yield func(events.Commit, error) bool) {
		for _, commit := range commits {
			if !yield(commit, nil) {
				return
			}
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
