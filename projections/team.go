package projections

import (
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// Team is what the log holds of its team beyond the leaves. Who it is a member of,
// its reviewers, requests and stops are in the State's Authority.
type Team struct {
	// Joined is the seq of the latest join, and Cluster how that reaches the team.
	Joined  uint64           `json:"joined"`
	Cluster events.RemoteAdd `json:"cluster"`
	// Policy is the team's, and zero if it has published none. Where the event's
	// detail is missing, Text is empty and so does not have the Hash.
	Policy Policy `json:"policy,omitzero"`
	// These are the signed orders in force, which a successor log records again.
	ReviewersOrder string `json:"reviewers_order,omitzero"`
	PolicyOrder    string `json:"policy_order,omitzero"`
}

// applyTeam goes by leaves, which the Authority has checked.
func (s *State) applyTeam(ev *events.Event) {
	switch ev.Type {
	case events.TypeTeamJoin:
		s.Team.Joined = ev.Seq
		if join, ok := ev.Detail.(*events.TeamJoin); ok {
			s.Team.Cluster = join.Cluster
		}
	case events.TypeTeamLeave:
		s.Team = Team{}
	case events.TypeTeamReviewers:
		s.Team.ReviewersOrder = ev.Signature
		s.voidLostPasskeys()
	case events.TypeTeamPolicy:
		s.Team.Policy, s.Team.PolicyOrder = Policy{Seq: ev.Seq, Hash: ev.Policy}, ev.Signature
		if policy, ok := ev.Detail.(*events.TeamPolicy); ok {
			s.Team.Policy.Text = policy.Text
		}
	case events.TypeTeamApproval, events.TypeTeamRejection:
		s.applyReview(ev)
	}
}

// applyReview answers a hold, unless that has ended meanwhile.
func (s *State) applyReview(ev *events.Event) {
	order, _ := signer.PeekOrder(ev.Signature) // the Authority has read it
	action := order.Request.Action
	id := events.HoldID(ev.Session, action)
	hold := s.Queue.Holds[id]
	if hold == nil {
		return
	}
	approved := ev.Type == events.TypeTeamApproval
	s.noteAnswer(ev, action, Answer{Approved: approved, Reason: order.Reason})
	if approved {
		s.Queue.approve(ev, &events.Approval{Action: action, Rules: order.Rules, Expires: order.Expires})
		approval := s.Queue.Approvals[id]
		approval.Reviewer, approval.Passkey, approval.Opens = order.By, signer.CredentialOf(ev.Signature), hold.Opens
	} else {
		s.Queue.reject(ev, &events.Rejection{Action: action, Reason: order.Reason})
	}
}

// TeamStop returns the team's latest stop that is in force for a session, if any.
// Only a reviewer can end it. A nil session is one that has not begun.
func (s *State) TeamStop(session *Session) (signer.Stop, bool) {
	for _, stop := range slices.Backward(s.Authority.Team.Stops) {
		if stop.Session == "" || session != nil && runID(stop.Session) == runID(session.ID) {
			return stop, true
		}
	}
	return signer.Stop{}, false
}
