package projections

import (
	"bytes"
	"maps"

	"github.com/fwlog/fwlog/events"
)

func (s *State) applyPasskeyApproval(ev *events.Event, detail *events.PasskeyApproval) {
	s.applyApproval(ev, &detail.Approval)
	if approval := s.Queue.Approvals[events.HoldID(ev.Session, detail.Action)]; approval != nil {
		key, _ := s.Authority.PasskeyOf(ev.Leaf)
		approval.Passkey = key.Credential
	}
	if detail.Always != nil {
		s.Allowances = append(s.Allowances, Allowance{*detail.Always, ev.Seq, ev.Time})
	}
}

// voidApprovalsBy ends the approvals of a passkey that is removed, as it may have been stolen.
func (q *Queue) voidApprovalsBy(key *events.Passkey) {
	maps.DeleteFunc(q.Approvals, func(_ string, a *Approval) bool { return bytes.Equal(a.Passkey, key.Credential) })
}
