package main

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/verify"
)

const cutPath, hashesPath = "ledger/pruned/cut", "ledger/pruned/hashes"

func call() events.Draft { return forge.Draft(events.Leaf{}, &events.Decision{}) }

// prunedHome adds a home that has given up events 0 to 5, of which 3 is a seal and the
// others after 0 are calls. Event 6 is a call, and vouch appends what follows it.
func (s checkSet) prunedHome(name, description string, expect result, vouch func(*forge.Log, events.Draft)) files {
	const before = 6
	l := forge.New().Append(call())
	early := l.Head()
	l.Append(call()).Seal().Append(call()).Append(call()).Append(call())
	var kept, hashes []byte
	for _, commit := range []events.Commit{l.Commits[0], l.Commits[3], l.Commits[5].WithoutDetails()} {
		kept = append(binary.BigEndian.AppendUint32(kept, uint32(len(frame(commit)))), frame(commit)...)
	}
	for _, commit := range l.Commits[:before] {
		hash := commit.Records[0].LeafHash()
		hashes = append(hashes, hash[:]...)
	}
	state := []byte("a verifier only hashes the state\n")
	cut := events.Cut{Before: before, Kept: sha256.Sum256(kept), State: sha256.Sum256(state), Fold: 4}
	vouch(l, forge.Draft(events.Leaf{Cut: cut}, &events.Prune{Archive: "/mnt/old.jsonl"}))

	home := s.home(name, description, l, expect)
	s[name].anchor(early)
	members := must(json.Marshal(cut))
	header := fmt.Appendf(members[:len(members)-1], `,"event":7,"block":1,"message":7,"kept_bytes":%d}`+"\n", len(kept))
	home[cutPath], home[hashesPath] = slices.Concat(header, kept, state), hashes
	home[blockPath(1)] = slices.Concat(records(l, 1)[before:]...)
	return home
}

func (s checkSet) addPrunes() {
	sealed := func(l *forge.Log, prune events.Draft) { l.Append(prune).Seal() }
	s.prunedHome("sound.pruned", "Events 0 to 5 are pruned, and the anchor lies among them.", result{Intact: 9, Sealed: 8}, sealed)
	home := s.prunedHome("cut-file", "The state at the cut was changed.", fault(verify.Malformed, 0), sealed)
	home[cutPath] = replaced(home[cutPath], "only hashes", "only bashes")
	s.prunedHome("cut-hashes", "The hash of the pruned seal was changed.", fault(verify.Changed, 1), sealed)[hashesPath][3*sha256.Size] ^= 1
	s.prunedHome("cut-vouched.unsealed", "No seal follows the prune.", fault(verify.Cut, 0), func(l *forge.Log, prune events.Draft) { l.Append(prune) })
	s.prunedHome("cut-vouched.no-prune", "Events 0 to 5 are gone, and event 7 is no prune.", fault(verify.Cut, 0), func(l *forge.Log, _ events.Draft) { l.Append(call()).Seal() })
}

func (s checkSet) addErasures() {
	erased := func(first events.Draft, seq uint64) *forge.Log {
		l := forge.New().Append(first).Append(call()).Append(forge.Draft(events.Leaf{Erases: []uint64{seq}}, &events.Erase{}))
		l.Commits[1] = l.Commits[1].WithoutDetails()
		return l
	}
	s.home("sound.erased", "Event 3 has erased the detail of event 1.", erased(call(), 1), result{Intact: 4})
	s.home("detail-present.not-erased", "Event 1 lacks its detail, and event 3 erases that of event 2.", erased(call(), 2), fault(verify.BadDetail, 1))
	s.home("detail-present.not-erasable", "Event 3 erases the detail of a session's start.",
		erased(forge.Draft(events.Leaf{}, &events.SessionStart{}), 1), fault(verify.BadDetail, 1))

	key := newKey()
	s.void("claim-cut", "The approver's signature on event 2 lacks the leaf's cut.",
		sign(enrolled(key), key, forge.Draft(events.Leaf{Cut: events.Cut{Before: 1}}, &events.Prune{})))
	s.void("claim-erases", "The approver's signature on event 2 lacks the events that it erases.",
		sign(enrolled(key), key, forge.Draft(events.Leaf{Erases: []uint64{1}}, &events.Erase{})))
}
