package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// The vectors in this file are signed by the log's own key, so that only the one
// check stands between each and a pass.

var otherHash = events.Hash(sha256.Sum256([]byte("something else")))

func (s checkSet) log(name, description string, l *forge.Log, expect result) *vector {
	v := s.add(name, description, l, expect)
	v.Commits = framed(l.Commits)
	return v
}

// next returns the records of l's next commit, which has n events.
func next(l *forge.Log, n int) []events.Record {
	records := []events.Record{must(forge.Note("note").Record(l.Head().Size, l.Head().Hash()))}
	for i := 1; i < n; i++ {
		records = append(records, must(forge.Note("note").Record(l.Head().Size+uint64(i), events.Hash{})))
	}
	return records
}

// withEvent returns a log whose second commit has events 1 and 2, the latter edited.
func withEvent(edit func(*events.Record)) *forge.Log {
	l := forge.New()
	records := next(l, 2)
	edit(&records[1])
	return l.AppendRecords(records...)
}

func withLeaf(before, after string) *forge.Log {
	return withEvent(func(r *events.Record) { r.Leaf = replaced(r.Leaf, before, after) })
}

// setDetail gives r another detail, and its leaf that one's hash.
func setDetail(r *events.Record, detail string) {
	r.Leaf = replaced(r.Leaf, events.Hash(sha256.Sum256(r.Detail)).String(), events.Hash(sha256.Sum256([]byte(detail))).String())
	r.Detail = []byte(detail)
}

func paddedDetail(size int) string {
	return `{"pad":"` + strings.Repeat("x", size-len(`{"pad":""}`)) + `"}`
}

// withCommitOf returns a log whose second commit has 9 events and size bytes.
func withCommitOf(size int) *forge.Log {
	l := forge.New()
	records := next(l, 9)
	for i := range records {
		setDetail(&records[i], paddedDetail(56<<10))
	}
	short := size - events.Commit{Records: records, Head: l.Key.Sign(10, otherHash).Note}.Size()
	setDetail(&records[0], paddedDetail(56<<10+short))
	return l.AppendRecords(records...)
}

// frame is [events.Commit.Encode] without its checks.
func frame(commit events.Commit) []byte {
	data := binary.BigEndian.AppendUint16([]byte{1}, uint16(len(commit.Records)))
	part := func(part []byte) { data = append(binary.BigEndian.AppendUint16(data, uint16(len(part))), part...) }
	for _, r := range commit.Records {
		part(r.Leaf)
		part(r.Detail)
	}
	part(commit.Head)
	return data
}

func (s checkSet) addFrames() {
	add := func(name, description string, l *forge.Log, second []byte) {
		s.add(name, description, l, fault(verify.Malformed, 1)).Commits = [][]byte{frame(l.Commits[0]), second}
	}
	large := withCommitOf(events.MaxCommit + 1)
	add("frame-size", "The second commit is one byte too large.", large, frame(large.Commits[1]))
	s.log("sound.largest-commit", "The second commit is as large as one may be.", withCommitOf(events.MaxCommit), result{Intact: 10})

	l := forge.New().Append(forge.Note("one"))
	good := frame(l.Commits[1])
	add("frame-version", "The second commit has the version 2.", l, append([]byte{2}, good[1:]...))
	add("frame-count", "The second commit has no event, and repeats the first head.", l, frame(events.Commit{Head: l.Commits[0].Head}))
	add("frame-parts.short", "The second commit lacks its last byte.", l, good[:len(good)-1])
	add("frame-parts.no-head", "The second commit has an empty head.", l, frame(events.Commit{Records: l.Commits[1].Records}))
	add("frame-end", "A byte follows the second commit's head.", l, append(good, '\n'))
	blank := forge.New().AppendRecords(events.Record{})
	add("frame-parts.no-leaf", "Event 1 has an empty leaf.", blank, frame(blank.Commits[1]))
}

func (s checkSet) addLeaves() {
	const tool = `"tool":"note"`
	for _, c := range []struct{ name, has, before, after string }{
		{"leaf-json.syntax", "a comma too many", tool, tool + ","},
		{"leaf-json.twice", "a name twice, in an unknown member", tool, `"later":{"a":1,"a":2}`},
		{"leaf-json.utf-8", "a byte that is not UTF-8", tool, "\"tool\":\"\xff\""},
		{"leaf-json.surrogate", "a lone surrogate", tool, `"tool":"\ud800"`},
		{"leaf-types.string", "a number for its tool", tool, `"tool":7`},
		{"leaf-types.fraction", "the seq 2.0", `"seq":2`, `"seq":2.0`},
		{"leaf-types.hash", "a policy hash of two digits", tool, `"policy":"ab"`},
		{"leaf-types.time", "a time that is not RFC 3339", `"time":"`, `"time":"on `},
		{"leaf-types.base64", "base64 without its padding", tool, `"approver":"AA"`},
		{"leaf-version", "the version 2", `"v":1`, `"v":2`},
		{"leaf-version.case", "its version under the name V", `"v":1`, `"V":1`},
	} {
		s.log(c.name, "The leaf of event 2 has "+c.has+".", withLeaf(c.before, c.after), fault(verify.Malformed, 1))
	}
	s.log("seq", "The third leaf has the seq 3.", withLeaf(`"seq":2`, `"seq":3`), fault(verify.OutOfOrder, 1))
	s.log("sound.null", "The leaf of event 2 has members that are null.", withLeaf(tool, `"prev":null,"seal":null`), result{Intact: 3})
}

// begun returns a log of event 0 alone, whose origin derives from sealKey.
func begun(sealKey []byte, edit func(*events.Leaf)) *forge.Log {
	l := &forge.Log{Key: must(signer.NewLogKey(signer.Origin(sealKey), newKey()))}
	draft := forge.Draft(events.Leaf{Genesis: &events.Genesis{Key: l.Key.String(), SealKey: sealKey}}, &events.GenesisDetail{})
	edit(&draft.Leaf)
	return l.AppendRecords(must(draft.Record(0, draft.Leaf.Prev)))
}

func (s checkSet) addGenesis() {
	sealKey := signer.NewSealKey().Public()
	add := func(name, description string, kind verify.Kind, edit func(*events.Leaf)) {
		s.log(name, description, begun(sealKey, edit), fault(kind, 0))
	}
	add("genesis.type", "Event 0 announces keys, and has another type.", verify.Malformed, func(l *events.Leaf) { l.Type = "example.note" })
	add("genesis.member", "Event 0 announces no keys.", verify.Malformed, func(l *events.Leaf) { l.Genesis = nil })
	add("genesis-key", "The key in event 0 has a wrong key id.", verify.Malformed, func(l *events.Leaf) {
		parts := strings.SplitN(l.Genesis.Key, "+", 3)
		l.Genesis.Key = parts[0] + "+00000000+" + parts[2]
	})
	add("origin", "Event 0 has a thief's seal key, from which the origin does not derive.", verify.BadSeal,
		func(l *events.Leaf) { l.Genesis.SealKey = signer.NewSealKey().Public() })
	add("one-link.genesis", "Event 0 links to a head.", verify.OutOfOrder, func(l *events.Leaf) { l.Prev = otherHash })
	s.log("genesis-seal-key", "The origin derives from a seal key of 31 bytes.", begun(sealKey[:31], func(*events.Leaf) {}), fault(verify.BadSeal, 0))

	l := forge.New()
	s.log("key", "The given key has the log's origin, and other bytes.", l, fault(verify.WrongKey, 0)).Key = impostor(l).String()
	s.add("not-empty", "There is no commit.", l, fault(verify.Cut, 0)).Commits = [][]byte{}
}

// signText signs any text as if it were a head of l's.
func signText(l *forge.Log, text string) string {
	id := sha256.Sum256(append([]byte(l.Key.Origin()+"\n\x01"), l.Key.Public()...))
	signature := append(id[:4:4], ed25519.Sign(l.Key.Private(), []byte(text))...)
	return text + "\n— " + l.Key.Origin() + " " + base64.StdEncoding.EncodeToString(signature) + "\n"
}

// withUnusedBit sets the lowest bit of the base64 digit at the end of text, which
// must be one that a decoder has no use for.
func withUnusedBit(text string) string {
	const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	last := len(text) - 1
	return text[:last] + string(digits[strings.IndexByte(digits, text[last])+1])
}

func (s checkSet) addHeads() {
	l := forge.New().Append(forge.Note("one"))
	head := l.Head()
	note := string(head.Note)
	text := note[:strings.Index(note, "\n\n")+1]
	add := func(name, description string, kind verify.Kind, note string) {
		s.log(name, "The second head "+description+".", l, fault(kind, 1)).
			Commits[1] = frame(events.Commit{Records: l.Commits[1].Records, Head: []byte(note)})
	}
	add("head-spelling.zero", "has a leading zero in its size", verify.BadHead, signText(l, replaced(text, "\n2\n", "\n02\n")))
	add("head-spelling.extension", "has an extension line", verify.BadHead, signText(l, text+"more\n"))
	add("head-spelling.bits", "has an unused bit set in its signature", verify.BadHead, withUnusedBit(strings.TrimSuffix(note, "=\n"))+"=\n")
	add("head-spelling.cosigned", "has a second signature", verify.BadHead, forge.NewWitness().Cosign(head, cosignedAt))
	add("head-spelling.unended", "lacks its last line feed", verify.BadHead, strings.TrimSuffix(note, "\n"))

	line := note[strings.LastIndex(note, " ")+1:]
	flipped := func(at int) string {
		signature := must(base64.StdEncoding.DecodeString(line))
		signature[at] ^= 1
		return replaced(note, line, base64.StdEncoding.EncodeToString(signature)+"\n")
	}
	add("signature", "has a bit of its signature changed", verify.BadHead, flipped(10))
	add("signature.key-id", "has a bit of its key id changed", verify.BadHead, flipped(0))
	elsewhere := forge.New().Key.Origin()
	add("signature.origin", "is signed by the log's key, for another origin", verify.BadHead,
		replaced(signText(l, replaced(text, head.Origin, elsewhere)), head.Origin, elsewhere))
	add("size", "has the right root, and the size 3", verify.OutOfOrder, string(l.Key.Sign(3, head.Root).Note))
	add("root", "has the right size, and another root", verify.Changed, string(l.Key.Sign(2, otherHash).Note))
}

func (s checkSet) addEvents() {
	for name, link := range map[string]events.Hash{"link": otherHash, "link.absent": {}} {
		l := forge.New()
		s.log(name, "Event 1 does not link to the first head.", l.AppendRecords(must(forge.Note("one").Record(1, link))), fault(verify.Forked, 1))
	}
	const typ = `"type":"example.note"`
	s.log("detail-hash", "Event 2 has another detail than its leaf says.",
		withEvent(func(r *events.Record) { r.Detail = replaced(r.Detail, "private", "public") }), fault(verify.BadDetail, 2))
	s.log("one-line.leaf", "The leaf of event 2 has a line feed between its members.", withLeaf(typ, "\n"+typ), fault(verify.Malformed, 2))
	s.log("one-line.detail", "The detail of event 2 has a line feed.", withEvent(func(r *events.Record) { setDetail(r, "{\n}") }), fault(verify.Malformed, 2))
	s.log("one-genesis", "Event 2 has the type genesis.", withLeaf(typ, `"type":"genesis"`), fault(verify.Malformed, 2))
	s.log("one-link", "Event 2 has a link, and is not first in its commit.", withLeaf(typ, typ+`,"prev":"`+otherHash.String()+`"`), fault(verify.OutOfOrder, 1))
	s.log("gap", "Event 2 is a gap with no span of time.", withLeaf(typ, `"type":"gap"`), fault(verify.Malformed, 2))
}

// sealedLog has the commits 0, 1, 2 (a seal) and 3.
func sealedLog() *forge.Log {
	return forge.New().Append(forge.Note("one")).Seal().Append(forge.Note("three"))
}

func (s checkSet) addSeals() {
	nextKey := signer.NewSealKey().Public()
	draft := func(seal *events.Seal) events.Draft {
		return forge.Draft(events.Leaf{Seal: seal}, &events.SealDetail{})
	}
	add := func(name, description string, seal func(key signer.SealKey, head signer.Head) *events.Seal) {
		l := sealedLog()
		s.log(name, "The seal at event 4 "+description+".", l.Append(draft(seal(l.SealKey, l.Head()))), fault(verify.BadSeal, 2))
	}
	add("seal-next-key", "announces a key of 31 bytes", func(key signer.SealKey, head signer.Head) *events.Seal { return key.Seal(head, nextKey[:31]) })
	add("seal-signature", "is signed by a key that was never announced", func(_ signer.SealKey, head signer.Head) *events.Seal {
		return signer.NewSealKey().Seal(head, nextKey)
	})
	add("seal-size", "signs the size 3", func(key signer.SealKey, head signer.Head) *events.Seal {
		head.Size = 3
		return key.Seal(head, nextKey)
	})
	add("seal-root", "signs another root", func(key signer.SealKey, head signer.Head) *events.Seal {
		head.Root = otherHash
		return key.Seal(head, nextKey)
	})

	l := forge.New()
	spent := bytes.Clone(l.SealKey)
	l.Append(forge.Note("one")).Seal().SealKey = spent
	s.log("seal-signature.spent", "The seal at event 3 is signed by the key that made the seal before it.", l.Seal(), fault(verify.BadSeal, 2))

	s.log("seal.member", "Event 4 has the type seal, and no such member.", sealedLog().Append(draft(nil)), fault(verify.Malformed, 4))
	l = sealedLog()
	four := forge.Note("four")
	seal := l.SealKey.Seal(l.CutBack(4).Append(four).Head(), nextKey)
	s.log("seal.second", "Event 5 is a good seal, and second in its commit.", l.Append(four, draft(seal)), fault(verify.Malformed, 5))
}

func (s checkSet) addAnchors() {
	l := forge.New().Append(forge.Note("one"))
	early, parted := l.Head(), l.CutBack(2)
	two := forge.Note("two")
	l.Append(two, forge.Note("three"))
	add := func(name, description string, expect result, second signer.Head) {
		s.log(name, "One anchor matches, and the other "+description+".", l, expect).anchor(second, early)
	}
	add("anchor-origin", "is of another log", fault(verify.WrongKey, 0), forge.New().Head())
	add("anchor-signature", "is signed by another key", fault(verify.BadHead, 0), impostor(l).Sign(4, l.Head().Root))
	add("anchor-size", "has a true root, from the middle of a commit", fault(verify.Forked, 2), parted.Append(two).Head())
	add("anchor-root", "has another root", fault(verify.Forked, 2), l.Key.Sign(4, otherHash))
	add("anchor-reached", "lies beyond the end", fault(verify.Cut, 4), l.Key.Sign(5, otherHash))
}
