package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// A Log is what an auditor has seen of one copy.
type Log struct {
	remote.Copy
	// First is where in the stream it was first seen.
	First uint64 `json:"first"`
	// Key and Machine are pinned on first sight, and Head is the furthest that was
	// ever seen. They outlast whatever happens to the stream.
	Key     string `json:"key,omitzero"`
	Machine string `json:"machine,omitzero"`
	Head    string `json:"head,omitzero"`
	Reading

	checker *verify.Checker // nil while settled
	fresh   bool
}

// A Reading is what follows from the messages that the stream holds now.
type Reading struct {
	State verify.State `json:"state"`
	// Broken is the first bad place. Nothing after it is read.
	Broken *verify.Fault `json:"broken,omitzero"`
	// Through is the last message that passed, and Heard when it arrived.
	Through uint64    `json:"through"`
	Heard   time.Time `json:"heard,omitzero"`
	// Began is when the first arrived, and Beat when the last with a heartbeat did, or else Began.
	Began time.Time `json:"began,omitzero"`
	Beat  time.Time `json:"beat,omitzero"`
	// Latest is the latest time that an event claims.
	Latest time.Time `json:"latest,omitzero"`
	// Policy and Shadow are as of the last decision or change of policy.
	Policy events.Hash `json:"policy,omitzero"`
	Shadow bool        `json:"shadow,omitzero"`
	// Left is set if the last commit removes a remote.
	Left  bool  `json:"left,omitzero"`
	Trail Trail `json:"trail,omitzero"`
}

// Name is what the cluster calls the machine, or else what it calls itself.
func (l *Log) Name() string {
	if l.Sender != remote.Self {
		return l.Sender
	}
	return cmp.Or(l.Machine, l.Origin)
}

// ID is the origin without its constant beginning.
func (l *Log) ID() string { return l.Origin[strings.IndexByte(l.Origin, '/')+1:] }

// ShortOrigin is as much of a log's id as lists show.
func ShortOrigin(origin string) string {
	const digits = 8
	id := strings.TrimPrefix(origin, "fwlog/")
	return id[:min(len(id), digits)]
}

func (l *Log) answersTo(name string) bool {
	const shortestID = 6
	return strings.EqualFold(l.Name(), name) || l.Origin == remote.OriginOf(name) ||
		len(name) >= shortestID && strings.HasPrefix(l.ID(), name)
}

// Intact counts the events that have passed.
func (l *Log) Intact() uint64 { return l.State.Report.Size }

// Fault says what is wrong with the copy, if anything is.
func (l *Log) Fault() *verify.Fault {
	size := l.Intact()
	if pinned := l.pinnedHead(); l.Broken == nil && pinned.Size > size {
		return &verify.Fault{
			Kind: verify.Cut, Intact: size,
			Problem: fmt.Sprintf("the copy was cut or deleted: it holds %d events, and held %d before", size, pinned.Size),
		}
	}
	return l.Broken
}

func (l *Log) pinnedHead() signer.Head {
	head, _ := signer.ParseHead([]byte(l.Head)) // zero before the first sight
	return head
}

// add checks the copy's next message, and counts its events that passed.
func (l *Log) add(message remote.Message) (passed uint64) {
	if l.Broken != nil {
		return 0
	}
	if err := l.resume(); err != nil {
		l.Broken = &verify.Fault{Kind: verify.Malformed, Problem: "the auditor's saved state is damaged (run 'fwlog fleet verify --full'): " + err.Error()}
		return 0
	}
	before, pulse := l.checker.Size(), l.Trail.Pulse
	commits, err := message.Commits()
	if err != nil {
		err = l.checker.Fail(verify.Malformed, err.Error())
	}
	for i := 0; i < len(commits) && err == nil; i++ {
		err = l.checker.Add(commits[i])
	}
	if err != nil {
		l.settle()
		return 0
	}
	l.Through, l.Heard = message.Seq, message.Stored.UTC()
	if before == 0 {
		l.Began = l.Heard
	}
	if l.Trail.Pulse != pulse || before == 0 {
		l.Beat = l.Heard
	}
	return l.checker.Size() - before
}

func (l *Log) resume() (err error) {
	if l.checker != nil {
		return nil
	}
	options := verify.Options{Key: l.Key, Visit: l.visit}
	if head := l.pinnedHead(); head.Size > l.Intact() {
		options.Anchors = []verify.Anchor{{Head: head, Source: "the head that was seen before"}}
	}
	l.checker, err = verify.Resume(l.State, options)
	return err
}

func (l *Log) visit(_ events.Commit, leaves []events.Leaf) {
	l.Left = false
	for i := range leaves {
		leaf := &leaves[i]
		l.Trail.follow(leaf, l.Shadow)
		switch leaf.Type {
		case events.TypeDecision, events.TypePolicy:
			l.Policy, l.Shadow = leaf.Policy, !leaf.Enforced
		case events.TypeRemoteRemove:
			l.Left = true
		}
		if leaf.Time.After(l.Latest) {
			l.Latest = leaf.Time
		}
	}
}

// settle checks the signatures that are outstanding, and moves the pins up.
func (l *Log) settle() {
	if l.checker == nil {
		return
	}
	state, err := l.checker.State()
	if fault, bad := errors.AsType[*verify.Fault](err); bad {
		l.Broken = fault
		state.Report, _ = l.checker.Finish() // the same fault, with what came before it
	}
	l.State, l.checker = state, nil
	report := &state.Report
	switch {
	case report.Size == 0:
	case report.Origin != l.Origin:
		l.Reading = Reading{Broken: &verify.Fault{Kind: verify.WrongKey, Problem: "what is stored under this origin is the log " + report.Origin}}
	case report.Size > l.pinnedHead().Size:
		l.Key, l.Machine, l.Head = report.Key, report.Machine, report.Head
	}
}

// predecessors returns the keys of the logs that l says it carries on from.
func (l *Log) predecessors() []string {
	if before := l.State.Report.Predecessor; before != nil {
		return before.Keys
	}
	return nil
}

// succeeds reports whether l carries on from the log with key, and has shown it
// by signing with the same private key.
func (l *Log) succeeds(key string) bool {
	if !slices.Contains(l.predecessors(), key) {
		return false
	}
	old, err := signer.ParseVerifier(key)
	own, ownErr := signer.ParseVerifier(l.Key)
	return err == nil && ownErr == nil && old.Public().Equal(own.Public())
}
