package projections_test

import (
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/passkeytest"
	"github.com/fwlog/fwlog/signer"
)

var (
	phone  = passkeytest.New("phone", "https://laptop.example")
	tablet = passkeytest.New("tablet", "https://laptop.example")
)

func (h *history) asserted(by passkeytest.Authenticator, leaf events.Leaf, detail events.Detail) events.Draft {
	draft := h.draft(leaf, detail)
	draft.Leaf.Signature = by.Sign(must(signer.PasskeyTerms(draft, origin, h.live.Size-1)))
	return draft
}

func (h *history) assert(by passkeytest.Authenticator, leaf events.Leaf, detail events.Detail) uint64 {
	return h.append(h.asserted(by, leaf, detail))
}

func withPhone(t *testing.T) *history {
	h := newHistory(t, nil)
	h.enrol()
	h.sign(events.Leaf{Passkey: &phone.Passkey}, &events.PasskeyAdd{})
	h.decide(events.Hold, 1, events.Outcome{})
	return h
}

func (h *history) yes(action byte) *events.PasskeyApproval {
	return &events.PasskeyApproval{Approval: events.Approval{Action: events.Digest{action}, Expires: h.now.Add(time.Hour)}}
}

func (h *history) mayRun(action byte) bool {
	return h.live.Queue.Approval(inSession.Session, events.Digest{action}, h.now) != nil
}

func TestAPasskeysApprovalIsSpentOnce(t *testing.T) {
	t.Parallel()
	h := withPhone(t)
	yes := h.yes(1)
	yes.Always = &events.AllowAdd{Workspace: "/shop"}
	draft := h.asserted(phone, inSession, yes)
	seq := h.append(draft)
	expect(h, "approved", h.mayRun(1), true)
	h.decide(events.Allow, 1, events.Outcome{Approval: seq})
	h.append(draft)
	expect(h, "approved again by a replay", h.mayRun(1), false)
	expect(h, "allowances", len(h.live.Allowances), 1)

	// A rotation forgets the nonces, and keeps the passkeys.
	next := h.approver.Rotated()
	h.sign(events.Leaf{Approver: next.Public()}, &events.ApproverRotate{})
	h.append(draft)
	expect(h, "approved by a replay after a rotation", h.mayRun(1), false)
	h.assert(phone, inSession, h.yes(1))
	expect(h, "approved anew after a rotation", h.mayRun(1), true)
}

func TestWhatGivesAPasskeyNoApproval(t *testing.T) {
	t.Parallel()
	remove := func(h *history) { h.add(events.Leaf{Passkey: &phone.Passkey}, &events.PasskeyRemove{}) }
	withSignature := func(h *history, detail events.Detail, signature string) {
		draft := h.draft(inSession, detail)
		draft.Leaf.Signature = signature
		h.append(draft)
	}
	for name, try := range map[string]func(*history){
		"no signature":        func(h *history) { h.add(inSession, h.yes(1)) },
		"the approver's key":  func(h *history) { h.sign(inSession, h.yes(1)) },
		"the approver's type": func(h *history) { h.assert(phone, inSession, &h.yes(1).Approval) },
		"another item":        func(h *history) { withSignature(h, h.yes(1), h.asserted(phone, inSession, h.yes(2)).Leaf.Signature) },
		"another session": func(h *history) {
			draft := h.asserted(phone, events.Leaf{Session: "t"}, h.yes(1))
			draft.Leaf.Session = inSession.Session
			h.append(draft)
		},
		"another log": func(h *history) {
			draft := h.draft(inSession, h.yes(1))
			draft.Leaf.Signature = phone.Sign(must(signer.PasskeyTerms(draft, "fwlog/other", h.live.Size-1)))
			h.append(draft)
		},
		"another origin": func(h *history) {
			lured := phone
			lured.Origin = "https://evil.example"
			h.assert(lured, inSession, h.yes(1))
		},
		"a key that nobody enrolled": func(h *history) {
			h.add(events.Leaf{Passkey: &tablet.Passkey}, &events.PasskeyAdd{})
			h.assert(tablet, inSession, h.yes(1))
		},
		"a key that a passkey enrolled": func(h *history) {
			h.assert(phone, events.Leaf{Passkey: &tablet.Passkey}, &events.PasskeyAdd{})
			h.assert(tablet, inSession, h.yes(1))
		},
		"a key swapped into its enrolment": func(h *history) {
			intended := passkeytest.New("intended", tablet.Origin).Passkey
			draft := must(h.approver.Sign(h.draft(events.Leaf{Passkey: &intended}, &events.PasskeyAdd{}), origin, h.live.Size-1))
			draft.Leaf.Passkey = &tablet.Passkey
			h.append(draft)
			h.assert(tablet, inSession, h.yes(1))
		},
		"a removed key":             func(h *history) { remove(h); h.assert(phone, inSession, h.yes(1)) },
		"a key removed afterwards":  func(h *history) { h.assert(phone, inSession, h.yes(1)); remove(h) },
		"a key from before a reset": func(h *history) { h.reset(); h.assert(phone, inSession, h.yes(1)) },
	} {
		h := withPhone(t)
		try(h)
		expect(h, "approved with "+name, h.mayRun(1), false)
	}
}

func TestRemovingAPasskeyLeavesOtherApprovals(t *testing.T) {
	t.Parallel()
	h := withPhone(t)
	h.sign(events.Leaf{Passkey: &tablet.Passkey}, &events.PasskeyAdd{})
	h.assert(tablet, inSession, h.yes(1))
	h.sign(inSession, &h.yes(2).Approval)
	h.add(events.Leaf{Passkey: &phone.Passkey}, &events.PasskeyRemove{})
	h.add(events.Leaf{}, &events.PasskeyRemove{})
	expect(h, "the tablet's and the passphrase's", h.mayRun(1) && h.mayRun(2), true)
}

func TestAStopThatClaimsAPasskeyMustHaveIt(t *testing.T) {
	t.Parallel()
	h := withPhone(t)
	h.assert(tablet, events.Leaf{}, &events.SessionStop{})
	expect(h, "the stop of an unknown key", h.live.Switch.Stop.Seq, 0)
	seq := h.assert(phone, events.Leaf{}, &events.SessionStop{})
	expect(h, "the stop of an enrolled key", h.live.Switch.Stop.Seq, seq)
}
