package projections

import (
	"maps"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

func (s *State) applyPasskeyApproval(ev *events.Event, detail *events.PasskeyApproval) {
	s.applyApproval(ev, &detail.Approval)
	if approval := s.Queue.Approvals[events.HoldID(ev.Session, detail.Action)]; approval != nil {
		approval.Passkey = signer.CredentialOf(ev.Signature)
	}
	if detail.Always != nil {
		s.Allowances = append(s.Allowances, Allowance{*detail.Always, ev.Seq, ev.Time})
	}
}

// voidLostPasskeys ends the approvals of passkeys that are gone, as those may have been stolen.
func (s *State) voidLostPasskeys() {
	maps.DeleteFunc(s.Queue.Approvals, func(_ string, a *Approval) bool {
		return len(a.Passkey) > 0 && !s.Authority.HasPasskey(a.Reviewer, a.Passkey)
	})
}
