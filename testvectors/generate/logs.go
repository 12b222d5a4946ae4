package main

import (
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// goodLog has the commits 0, 1, 2-3, 4 (a seal), 5, 6, 7 (a seal) and 8-9.
func goodLog() *forge.Log {
	n := forge.Note
	return forge.New().Append(n("one")).Append(n("two"), n("three")).Seal().
		Append(n("five")).Append(n("six")).Seal().Append(n("eight"), n("nine"))
}

type logSet struct {
	good    *forge.Log
	vectors map[string]*vector
	err     error
}

func (s *logSet) add(name, description string, commits []events.Commit, expect result) *vector {
	s.vectors[name] = &vector{Description: description, Key: s.good.Key.String(), Expect: expect, Commits: framed(commits)}
	return s.vectors[name]
}

// copy returns the good log, to be carried on.
func (s *logSet) copy() *forge.Log { return s.good.CutBack(len(s.good.Commits)) }

func logVectors(good *forge.Log) (map[string]*vector, error) {
	s := &logSet{good: good, vectors: make(map[string]*vector)}
	s.addSound()
	s.addEdited()
	s.addResigned()
	return s.vectors, s.err
}

func (s *logSet) addSound() {
	good := s.good.Commits
	s.add("good", "Ten events with two seals, held against two of its own heads.", good, result{Intact: 10, Sealed: 7}).
		Anchors = []string{string(good[2].Head), string(good[7].Head)}

	withheld := slices.Clone(good)
	for i := range withheld {
		withheld[i] = withheld[i].WithoutDetails()
	}
	s.add("withheld", "Every detail is withheld.", withheld, result{Intact: 10, Sealed: 7})
	s.add("gap", "Event 10 says that events were lost.", s.copy().Append(forge.Gap(3)).Commits, result{Intact: 11, Sealed: 7, Gaps: []uint64{10}})

	later := s.copy()
	record, err := forge.Note("ten").Record(10, later.Head().Hash())
	record.Leaf = []byte(strings.Replace(string(record.Leaf), `{"v":1,`, `{ "from_a_later_version": {"seq": [0]}, "SEQ": 3, "v": 1, `, 1))
	s.add("unknown-members", "Event 10 has spaces, and members that version 1 does not define.", later.AppendRecords(record).Commits, result{Intact: 11, Sealed: 7})

	person, approved := signer.NewApprover(), s.copy()
	enrol, enrolErr := person.Sign(forge.Draft(events.Leaf{Approver: person.Public()}, &events.ApproverEnrol{}), approved.Key.Origin(), 9)
	cleared, clearErr := person.Sign(forge.Draft(events.Leaf{Session: "s1"}, &events.SessionClear{Through: 9}), approved.Key.Origin(), 10)
	s.add("approver", "An approver is enrolled, and signs event 11.", approved.Append(enrol).Append(cleared).Commits, result{Intact: 12, Sealed: 7})
	s.add("approver-replayed", "Event 12 repeats the signed event 11, and event 13 lacks its signature.",
		approved.Append(cleared).Append(forge.Draft(events.Leaf{}, &events.Pause{})).Commits,
		result{Intact: 14, Sealed: 7, BadSignatures: []uint64{12, 13}})
	s.err = errors.Join(s.err, err, enrolErr, clearErr)
}

// addEdited adds what can be done with no key.
func (s *logSet) addEdited() {
	good := s.good.Commits
	s.add("edited-leaf", "A byte of the leaf of event 5 is changed.", forge.Replace(good, `"five"`, `"fivE"`), fault(verify.Changed, 5))
	s.add("edited-detail", "A byte of the detail of event 3 is changed.", forge.Replace(good, "private three", "private threE"), fault(verify.BadDetail, 3))
	s.add("edited-head", "The size in the head after event 5 is changed.", forge.Replace(good, "\n6\n", "\n7\n"), fault(verify.BadHead, 5))
	s.add("reordered", "Events 5 and 6 have changed places.", slices.Concat(good[:4], good[5:6], good[4:5], good[6:]), fault(verify.OutOfOrder, 5))
	s.add("dropped", "Event 5 is missing.", slices.Concat(good[:4], good[5:]), fault(verify.OutOfOrder, 5))
	s.add("cut", "The last commit is missing, and an anchor covers it.", good[:7], fault(verify.Cut, 8)).Anchors = []string{string(good[7].Head)}
	s.add("wrong-key", "A sound log, of another key.", goodLog().Commits, fault(verify.WrongKey, 0))

	swapped := slices.Clone(good)
	five, six := good[4].Records[0], good[5].Records[0]
	swapped[4].Records = []events.Record{{Leaf: five.Leaf, Detail: six.Detail}}
	swapped[5].Records = []events.Record{{Leaf: six.Leaf, Detail: five.Detail}}
	s.add("detail-swapped", "Events 5 and 6 have each other's details.", swapped, fault(verify.BadDetail, 5))

	merged := events.Commit{Records: []events.Record{five, six}, Head: good[5].Head}
	s.add("dropped-head", "Events 5 and 6 are made one commit, under the later head.",
		slices.Concat(good[:4], []events.Commit{merged}, good[6:]), fault(verify.OutOfOrder, 5))

	unsigned := s.good.CutBack(7)
	other, err := signer.NewLogKey(s.good.Key.Origin(), ed25519.PrivateKey(signer.NewSealKey()))
	unsigned.Key, s.err = other, errors.Join(s.err, err)
	s.add("forged-tail", "Events 8 and 9 are made up, with right roots and links, and signed by another key.",
		unsigned.Append(forge.Note("8")).Append(forge.Note("9")).Commits, fault(verify.BadHead, 8))
}

// addResigned adds what can be done with the keys that a home holds at the end.
func (s *logSet) addResigned() {
	good, lie := s.good, forge.Note("lie")
	s.add("forked", "Another event 8 is signed, and an anchor has the first.", good.CutBack(7).Append(lie, lie).Commits, fault(verify.Forked, 0)).
		Anchors = []string{string(good.Head().Note)}
	s.add("rewritten", "Event 5 is replaced, and every later head signed anew.", good.Rewrite(5, lie, false).Commits, fault(verify.BadSeal, 4))
	s.add("resealed", "The same, and the seal is signed anew with the latest seal key.", good.Rewrite(5, lie, true).Commits, fault(verify.BadSeal, 4))
	s.add("successor", "The log that follows this key's log after damage.", good.Successor(good.Key.Private()).Commits, fault(verify.WrongKey, 0))

	unlinked, err := lie.Record(10, sha256.Sum256(good.Commits[0].Head))
	s.add("broken-link", "Event 10 links to another head than the one before it.", s.copy().AppendRecords(unlinked).Commits, fault(verify.Forked, 10))

	twice, twiceErr := lie.Record(10, good.Head().Hash())
	twice.Leaf = []byte(strings.Replace(string(twice.Leaf), `"tool":"lie"`, `"tool":"lie","tool":"truth"`, 1))
	s.add("duplicate-member", "The leaf of event 10 has two members of one name.", s.copy().AppendRecords(twice).Commits, fault(verify.Malformed, 10))
	s.err = errors.Join(s.err, err, twiceErr)
}
