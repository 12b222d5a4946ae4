package main

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/minio/highwayhash"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/verify"
)

// files are those of a home, by path. They are laid out by hand, as the format says,
// since a ledger writes no bad ones.
type files map[string][]byte

func blockPath(block int) string {
	return fmt.Sprintf("ledger/jetstream/$G/streams/FWLOG/msgs/%d.blk", block)
}

func record(block int, number uint64, subject string, commit events.Commit) []byte {
	le := binary.LittleEndian
	stamp := le.AppendUint64(le.AppendUint64(nil, number), uint64(cosignedAt.UnixNano()))
	message := append([]byte(subject), frame(commit)...)
	key := sha256.Sum256(fmt.Appendf(nil, "FWLOG-%d", block))
	body := slices.Concat(stamp, le.AppendUint16(nil, uint16(len(subject))), message)
	body = le.AppendUint64(body, highwayhash.Sum64(slices.Concat(stamp, message), key[:]))
	return append(le.AppendUint32(nil, uint32(4+len(body))), body...)
}

// records returns l's commits as they lie in a block.
func records(l *forge.Log, block int) (all [][]byte) {
	for i, commit := range l.Commits {
		all = append(all, record(block, uint64(i+1), "commit", commit))
	}
	return all
}

func slot(commit events.Commit) []byte {
	return fmt.Appendf(slices.Clone(commit.Head), "%*s\n", 511-len(commit.Head), "")
}

// home adds l's home after a clean stop, and returns its files to be spoilt.
func (s checkSet) home(name, description string, l *forge.Log, expect result) files {
	id, last := sha256.Sum256(l.SealKey.Public()), slot(l.Commits[len(l.Commits)-1])
	sealKey := "FWLOG-PRIVATE-KEY-" + base64.StdEncoding.EncodeToString(ed25519.PrivateKey(l.SealKey).Seed()) + "\n"
	home := files{blockPath(1): slices.Concat(records(l, 1)...), "head": slices.Concat(last, last)}
	home[fmt.Sprintf("keys/seal-%x.key", id[:8])] = []byte(sealKey)
	s.add(name, description, l, expect).Home = home
	return home
}

var soundHome = result{Intact: 4, Sealed: 2}

func (s checkSet) addRecords() {
	l := sealedLog()
	good := records(l, 1)
	split := func(home files, second int) {
		home[blockPath(1)], home[blockPath(second)] = slices.Concat(good[:2]...), slices.Concat(records(l, second)[2:]...)
	}
	split(s.home("sound.home", "The log lies in two blocks.", l, soundHome), 2)
	split(s.home("blocks", "The log lies in blocks 1 and 3.", l, fault(verify.Cut, 2)), 3)

	second := func(name, has string, intact uint64, record []byte) {
		s.home(name, "The second record has "+has+".", l, fault(verify.Malformed, intact))[blockPath(1)] = slices.Concat(good[0], record, good[2], good[3])
	}
	second("record-length", "the length 1", 1, slices.Concat([]byte{1, 0, 0, 0}, good[1][4:]))
	second("record-number", "the number 7", 2, record(1, 7, "commit", l.Commits[1]))
	second("record-subject", "another subject", 2, record(1, 2, "cummit", l.Commits[1]))
	second("record-checksum", "the checksum for another block", 2, records(l, 2)[1])

	torn := slices.Concat(good[0], good[1], good[2], good[3][:100])
	s.home("record-end", "The last record is cut short, and the outside head covers it.", l, fault(verify.Cut, 3))[blockPath(1)] = torn
	s.home("sound.torn-write", "The last record is cut short, and lies beyond the outside head.", l.CutBack(3), result{Intact: 3, Sealed: 2})[blockPath(1)] = torn
	s.home("anchor-reached.home", "The last record is gone, and the outside head covers it.", l, fault(verify.Cut, 3))[blockPath(1)] = slices.Concat(good[:3]...)

	bare := l.CutBack(4)
	bare.Commits[3] = bare.Commits[3].WithoutDetails()
	s.home("detail-present.home", "The detail of event 3 is withheld.", bare, fault(verify.BadDetail, 3))
	s.home("seal-key-held", "The log is cut back behind its second seal, and the home has the key that this announced.", sealedLog().Seal().CutBack(4), fault(verify.BadSeal, 2))
}

func (s checkSet) addOutsideHeads() {
	l := sealedLog()
	older, previous, last := slot(l.Commits[1]), slot(l.Commits[2]), slot(l.Commits[3])
	spliced, changed := slices.Concat(last[:60], older[60:]), fault(verify.BadHead, 4)
	delete(s.home("outside-head", "The file head is missing.", l, fault(verify.Cut, 4)), "head")
	s.home("outside-length", "The file head has a byte more.", l, changed)["head"] = slices.Concat(last, last, []byte("\n"))
	s.home("sound.torn-slot", "The write of the last head to its slot was interrupted.", l, soundHome)["head"] = slices.Concat(spliced, previous)
	s.home("outside-slots.no-write", "A slot looks torn, though the other has the last head.", l, changed)["head"] = slices.Concat(spliced, last)
	s.home("outside-slots.edited", "A slot has a size that no head of the log has.", l, changed)["head"] = slices.Concat(replaced(last, "\n4\n", "\n9\n"), previous)
}
