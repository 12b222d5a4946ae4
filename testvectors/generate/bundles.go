package main

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/bundle"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

const manifestType = "fwlog.manifest+jws"

var cosignedAt = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)

// An export is a bundle without its last line, which is made to fit any edit.
type export struct {
	log   *forge.Log
	lines []string
}

// The lines of what [ranged] returns.
const (
	atHeader   = 0
	atGenesis  = 1 // and its head, a skip of event 1, the seal at 2, and its head
	atSkip     = 6 // of events 3 to 9
	atTen      = 7 // and its head
	atEleven   = 9
	atLastHead = 10
)

// rangedLog has the commits 0, 1, 2 (a seal), 3, 4-9, 10 and 11.
func rangedLog() *forge.Log {
	l := sealedLog()
	return l.AppendRecords(next(l, 6)...).Append(forge.Note("ten")).Append(forge.Note("eleven"))
}

// ranged returns an export of events 10 and 11.
func ranged() export {
	return exported(rangedLog(), ledger.ExportOptions{Selection: events.Selection{From: 10}})
}

func exported(l *forge.Log, opts ledger.ExportOptions) export {
	var text strings.Builder
	must(ledger.ExportCopy(context.Background(), &text, forge.Each(l.Commits), opts))
	lines := slices.Collect(strings.Lines(replaced(text.String(), `"copy":true,`, "")))
	return export{l, lines[:len(lines)-1]}
}

// whole is [exported] for a log that fwlog would refuse to export.
func whole(l *forge.Log) export {
	lines := []string{line(bundle.Line{Header: &bundle.Header{Format: bundle.Format, Exported: cosignedAt}})}
	for _, commit := range l.Commits {
		for _, record := range commit.Records {
			lines = append(lines, line(bundle.Line{Event: &record}))
		}
		lines = append(lines, line(bundle.Line{Head: string(commit.Head)}))
	}
	return export{l, lines}
}

func line(l bundle.Line) string { return string(must(l.Append(nil))) + "\n" }

func parsed(text string) bundle.Line { return must(bundle.Parse(bundle.TrimEnd([]byte(text)))) }

// splice returns e with lines in the place of those in [from, to).
func (e export) splice(from, to int, lines ...string) export {
	return export{e.log, slices.Concat(e.lines[:from], lines, e.lines[to:])}
}

func (e export) edit(at int, before, after string) export {
	return e.splice(at, at+1, replaced(e.lines[at], before, after))
}

func (e export) withoutDetail(at int) export {
	return e.splice(at, at+1, line(bundle.Line{Event: &events.Record{Leaf: parsed(e.lines[at]).Event.Leaf}}))
}

func (e export) cosigned(w forge.Witness, head signer.Head) export {
	return e.splice(1, 1, line(bundle.Line{Cosigned: &bundle.Cosigned{Key: w.Key, Note: w.Cosign(head, cosignedAt)}}))
}

func (e export) body() string { return strings.Join(e.lines, "") }

func (e export) claims() bundle.Claims {
	return bundle.Claims{Origin: e.log.Key.Origin(), Size: e.log.Head().Size, SHA256: sha256.Sum256([]byte(e.body()))}
}

func (e export) manifest() *bundle.Manifest { return must(e.claims().Sign(e.log.Key, e.log.SealKey)) }

func (e export) endedBy(m *bundle.Manifest) string { return e.body() + line(bundle.Line{Manifest: m}) }
func (e export) signed() string                    { return e.endedBy(e.manifest()) }
func (e export) summed() string                    { return e.body() + line(bundle.Line{Checksum: e.claims().SHA256}) }

func (e export) asCopy() export { return e.edit(atHeader, `"selection"`, `"copy":true,"selection"`) }

func (s checkSet) bundle(name, description string, e export, expect result) *vector {
	v := s.add(name, description, e.log, expect)
	v.Bundle = e.signed()
	return v
}

var soundRange = result{Intact: 12, Sealed: 2}

func (s checkSet) addLines() {
	e := ranged()
	s.bundle("sound.bundle", "A whole log, with a gap.", exported(sealedLog().Append(forge.Gap(1)), ledger.ExportOptions{}), result{Intact: 5, Sealed: 2, Gaps: []uint64{4}})
	s.bundle("sound.base64", "Event 2 cannot be embedded, as its leaf ends in a space.", whole(withLeaf(`"note"}`, `"note"} `)), result{Intact: 3})
	s.bundle("sound.session", "The details of another session are withheld.",
		exported(sealedLog(), ledger.ExportOptions{Selection: events.Selection{Session: "s2"}}), result{Intact: 4, Sealed: 2})
	s.bundle("sound.leaves", "Every detail is withheld.",
		exported(sealedLog(), ledger.ExportOptions{Selection: events.Selection{WithholdDetails: true}}), result{Intact: 4, Sealed: 2})
	s.bundle("sound.largest-commit-bundle", "The second commit is as large as one may be.", whole(withCommitOf(events.MaxCommit)), result{Intact: 10})

	long := `"from":10,"session":"` + strings.Repeat("x", bundle.MaxLine+1-len(e.lines[atHeader])-len(`,"session":""`)) + `"`
	s.bundle("line-length", "The first line is one byte too long.", e.edit(atHeader, `"from":10`, long), fault(verify.Malformed, 0))
	s.bundle("line-spelling.space", "The last head's line has a space.", e.edit(atLastHead, `"head":`, `"head": `), fault(verify.Malformed, 11))
	s.bundle("line-spelling.member", "The last head's line has a second member.", e.edit(atLastHead, `"}`, `","note":1}`), fault(verify.Malformed, 11))
	eleven, encode := parsed(e.lines[atEleven]).Event, base64.StdEncoding.EncodeToString
	encoded := fmt.Sprintf(`{"base64":{"leaf":%q,"detail":%q}}`+"\n", encode(eleven.Leaf), encode(eleven.Detail))
	s.bundle("line-spelling.base64", "Event 11 is in base64, though it can be embedded.", e.splice(atEleven, atEleven+1, encoded), fault(verify.Malformed, 11))
	s.bundle("header", "The first line is missing.", whole(sealedLog()).splice(0, 1), fault(verify.Malformed, 0))
	s.bundle("format", "The format is a later one.", e.edit(atHeader, "bundle/1", "bundle/2"), fault(verify.Malformed, 0))
	s.bundle("line-order.header", "The first line is repeated before event 11.", e.splice(atEleven, atEleven, e.lines[atHeader]), fault(verify.OutOfOrder, 11))
	s.bundle("line-order.head", "The head after event 10 is repeated.", e.splice(atEleven, atEleven, e.lines[atTen+1]), fault(verify.OutOfOrder, 11))
	s.bundle("line-order.no-head", "No head follows event 11.", e.splice(atLastHead, atLastHead+1), fault(verify.OutOfOrder, 11))
	s.bundle("commit-size", "The second commit is one byte too large.", whole(withCommitOf(events.MaxCommit+1)), fault(verify.Malformed, 1))
	s.bundle("commit-size.detail", "The detail of event 2 is one byte too large.",
		whole(withEvent(func(r *events.Record) { setDetail(r, paddedDetail(events.MaxPart+1)) })), fault(verify.Malformed, 1))
	s.bundle("commit-size.leaf", "The leaf of event 2 is too large.", whole(withLeaf(`"note"}`, `"`+strings.Repeat("x", events.MaxPart)+`"}`)), fault(verify.Malformed, 1))
	s.bundle("detail-present.bundle", "The detail of event 11 is promised, and missing.", e.withoutDetail(atEleven), fault(verify.BadDetail, 11))
	policy := whole(forge.New().Append(forge.Draft(events.Leaf{}, &events.Policy{}))).edit(atHeader, "{}", `{"session":"s1"}`)
	s.bundle("detail-present.policy", "A session's bundle lacks the detail of a policy.", policy.withoutDetail(3), fault(verify.BadDetail, 1))
	s.add("last-line", "The bundle ends after its last head.", e.log, fault(verify.Cut, 12)).Bundle = e.body()
	s.add("bundle-end", "An event follows the manifest.", e.log, fault(verify.Malformed, 12)).Bundle = e.signed() + e.lines[atEleven]
}

func (s checkSet) addCosigned() {
	e, w := ranged(), forge.NewWitness()
	one := e.cosigned(w, e.log.Head())
	most := one.splice(1, 2, slices.Repeat(one.lines[1:2], bundle.MaxCosigned)...)
	s.bundle("sound.cosigned", "There are as many cosigned heads as there may be.", most, soundRange)
	s.bundle("cosigned-count", "There is one cosigned head too many.", most.cosigned(w, e.log.Head()), fault(verify.BadHead, 0))
	s.bundle("cosignature", "The cosignature is not under the key beside it.", one.edit(1, w.Key, forge.NewWitness().Key), fault(verify.BadHead, 0))
	s.bundle("anchor-root.cosigned", "The cosigned head has another root.", e.cosigned(w, e.log.Key.Sign(12, otherHash)), fault(verify.Forked, 0))
	s.bundle("skip-cosigned", "The cosigned head lies inside a skip.", e.cosigned(w, e.log.CutBack(4).Head()), fault(verify.OutOfOrder, 3))
}

func (s checkSet) addSkips() {
	e := ranged()
	subtrees, inside := parsed(e.lines[atSkip]).Skip.Subtrees, e.log.CutBack(4).Head()
	skip := func(before uint64, subtrees ...events.Hash) string {
		return line(bundle.Line{Skip: &bundle.Skip{Before: before, Subtrees: subtrees}})
	}
	s.bundle("sound.range", "Events 3 to 9 are skipped, as three subtrees of 1, 4 and 2 leaves.", e, soundRange)
	split := exported(e.log, ledger.ExportOptions{Selection: events.Selection{From: 10}, AnchorSizes: []uint64{4}})
	s.bundle("sound.range-anchored", "One skip ends at an anchor, and another follows it.", split, soundRange).anchor(inside)
	s.bundle("anchor-root.skip", "A skip ends at an anchor with another root.", split, fault(verify.Forked, 0)).anchor(e.log.Key.Sign(4, otherHash))
	s.bundle("skip-anchor", "An anchor lies inside a skip.", e, result{Unchecked: true}).anchor(inside)
	s.bundle("skip-selection", "Event 9 is skipped, and the selection holds it.", e.edit(atHeader, `"from":10`, `"from":9`), fault(verify.OutOfOrder, 3))
	s.bundle("skip-range.empty", "A skip stands for no event.", e.splice(atSkip, atSkip, skip(3)), fault(verify.Malformed, 3))
	s.bundle("skip-range.genesis", "Event 0 is skipped.", e.splice(atGenesis, atGenesis+2, skip(1, e.log.CutBack(1).Head().Root)), fault(verify.Malformed, 0))
	s.bundle("skip-subtrees", "A skip has a fourth subtree.", e.splice(atSkip, atTen, skip(10, append(subtrees, otherHash)...)), fault(verify.Malformed, 3))

	ten := exported(e.log.CutBack(6), ledger.ExportOptions{Selection: events.Selection{From: 10}})
	s.bundle("root.subtrees", "A skip has its subtrees from right to left.",
		ten.splice(atSkip, atTen, skip(10, subtrees[2], subtrees[1], subtrees[0])), fault(verify.Changed, 3))
	unlinked := e.log.CutBack(5).AppendRecords(must(forge.Note("ten").Record(10, events.Hash{})))
	lines := whole(unlinked).lines
	s.bundle("link.skip", "Event 10 follows a skip, and has no link.", export{unlinked, slices.Concat(e.lines[:atTen], lines[len(lines)-2:])}, fault(verify.Forked, 10))
	s.bundle("last-head", "No commit follows the last skip.", export{e.log.CutBack(5), e.lines[:atTen]}.edit(atHeader, `"from":10`, `"before":1,"withhold_details":true`), fault(verify.Cut, 3))
}

func (s checkSet) addManifests() {
	e := ranged()
	add := func(name, description string, expect result, text string) {
		s.add(name, description, e.log, expect).Bundle = text
	}
	claiming := func(edit func(*bundle.Claims)) *bundle.Manifest {
		claims := e.claims()
		edit(&claims)
		return must(claims.Sign(e.log.Key, e.log.SealKey))
	}
	good, logKey := e.manifest(), e.log.Key.Private()
	byLog := func(token string) string { return e.endedBy(&bundle.Manifest{Log: token, Seal: good.Seal}) }
	bySeal := func(token string) string { return e.endedBy(&bundle.Manifest{Log: good.Log, Seal: token}) }
	forged, changed := fault(verify.BadHead, 12), fault(verify.Changed, 12)

	add("selection-end", "The selection reaches past the last head.", fault(verify.Cut, 12), e.edit(atHeader, `"from":10`, `"from":10,"before":13`).signed())
	add("manifest", "A bundle that is no copy ends in a checksum.", changed, e.summed())
	add("manifest-signature", "The manifest is signed by another key than the log's.", forged, byLog(jws(newKey(), "EdDSA", manifestType, e.claims())))
	add("manifest-signature.typ", "The manifest has the typ of an approval.", forged, byLog(jws(logKey, "EdDSA", "fwlog.approval+jws", e.claims())))
	add("manifest-signature.alg", "The manifest has the alg ES256.", forged, byLog(jws(logKey, "ES256", manifestType, e.claims())))
	add("manifest-signature.bits", "The manifest's signature has an unused bit set.", forged, byLog(withUnusedBit(good.Log)))
	add("manifest-size", "The manifest covers an event more.", fault(verify.Cut, 12), e.endedBy(claiming(func(c *bundle.Claims) { c.Size++ })))
	add("manifest-claims.size", "The manifest covers an event less.", changed, e.endedBy(claiming(func(c *bundle.Claims) { c.Size-- })))
	add("manifest-claims.origin", "The manifest names another log.", changed, e.endedBy(claiming(func(c *bundle.Claims) { c.Origin = forge.New().Key.Origin() })))
	add("manifest-claims.sha256", "The selection was narrowed after the manifest was signed.", changed, e.edit(atHeader, `"from":10`, `"from":11`).endedBy(good))
	add("manifest-seal.claims", "The seal key has signed other claims than the log key.", fault(verify.BadSeal, 2),
		bySeal(jws(ed25519.PrivateKey(e.log.SealKey), "EdDSA", manifestType, bundle.Claims{})))
	s.bundle("manifest-seal", "The log is cut back behind its second seal, and the manifest is signed with the keys that the home then held.",
		whole(sealedLog().Seal().CutBack(4)), fault(verify.BadSeal, 2))
}

func (s checkSet) addCopies() {
	e, w := ranged().asCopy(), forge.NewWitness()
	add := func(name, description string, e export, expect result) *vector {
		v := s.add(name, description, e.log, expect)
		v.Bundle = e.summed()
		return v
	}
	end, before := e.log.Head(), e.log.CutBack(6).Head()
	add("sound.copy-anchored", "A copy lacks a detail, and an anchor has its last head.", e.withoutDetail(atEleven), soundRange).anchor(end)
	add("sound.copy-cosigned", "A given witness has cosigned a copy's last head.", e.cosigned(w, end), soundRange).Witnesses = []string{w.Key}

	unvouched := result{Intact: 12, Sealed: 2, Unvouched: true}
	add("vouched.early-anchor", "A copy goes on after the anchor.", e, unvouched).anchor(before)
	add("vouched.early-cosignature", "A copy goes on after the cosigned head.", e.cosigned(w, before), unvouched).Witnesses = []string{w.Key}
	add("vouched.other-witness", "A copy's last head is cosigned by a witness that was not given.", e.cosigned(forge.NewWitness(), end), unvouched).Witnesses = []string{w.Key}
	add("vouched", "A thief of the log key has cut a copy back behind its seal, and written another event 1.",
		whole(sealedLog().CutBack(1).Append(forge.Note("lie"))).asCopy(), result{Intact: 2, Unvouched: true})

	for name, text := range map[string]string{"checksum": e.body() + line(bundle.Line{Checksum: otherHash}), "checksum.manifest": e.signed()} {
		v := s.add(name, "A copy does not end in the hash of its lines.", e.log, fault(verify.Changed, 12))
		v.Bundle = text
		v.anchor(end)
	}
}
