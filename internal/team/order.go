package team

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

// The subjects of the boards.
const (
	membersSubject   = remote.TeamBoard + ".members"
	reviewersSubject = remote.TeamBoard + ".reviewers"
	policySubject    = remote.TeamBoard + ".policy"
	switchSubject    = remote.NoteBoard + ".switch"
)

// anyName stands for every machine or request in a subject.
const anyName = "*"

func alarmSubject(machine string) string { return remote.NoteBoard + ".diverged." + machine }

func itemSubject(machine, request string) string {
	return remote.ReviewBoard + ".item." + machine + "." + request
}

func answerSubject(machine, request string) string {
	return remote.ReviewBoard + ".answer." + machine + "." + request
}

// A Signed is an order as it travels: its token, and after a line feed a policy's text.
type Signed string

func signed(token, text string) Signed { return Signed(token + "\n" + text) }

func (s Signed) split() (token, text string) {
	token, text, _ = strings.Cut(string(s), "\n")
	return token, text
}

// Order returns what s claims, and checks no signature.
func (s Signed) Order() (events.Order, error) {
	token, _ := s.split()
	return signer.PeekOrder(token)
}

// Draft returns the event that records s. A log's authority says whether that counts.
func (s Signed) Draft() (events.Draft, error) {
	token, text := s.split()
	order, err := signer.PeekOrder(token)
	if err != nil {
		return events.Draft{}, err
	}
	detail, known := map[events.Type]events.Detail{
		events.TypeTeamReviewers: &events.TeamReviewers{}, events.TypeTeamPolicy: &events.TeamPolicy{Text: text},
		events.TypeTeamApproval: &events.TeamApproval{}, events.TypeTeamRejection: &events.TeamRejection{},
		events.TypeTeamStop: &events.TeamStop{}, events.TypeTeamResume: &events.TeamResume{},
	}[order.Type]
	switch {
	case !known:
		return events.Draft{}, fmt.Errorf("this fwlog knows no order of the type %q; upgrade it", order.Type)
	case order.Type == events.TypeTeamPolicy && sha256.Sum256([]byte(text)) != order.Policy:
		return events.Draft{}, errors.New("the policy's text is not the one that was signed")
	}
	return events.NewDraft(signer.OrderLeaf(order, token), detail)
}

// Orders are what the team's key tells every machine. Policy is empty until one is published.
type Orders struct {
	Reviewers Signed `json:"reviewers"`
	Policy    Signed `json:"policy,omitzero"`
}

// OrdersIn returns those that are in force in a log.
func OrdersIn(state *projections.State) (orders Orders) {
	if token := state.Team.ReviewersOrder; token != "" {
		orders.Reviewers = signed(token, "")
	}
	if token := state.Team.PolicyOrder; token != "" {
		orders.Policy = signed(token, state.Team.Policy.Text)
	}
	return orders
}

// Drafts returns the events that record the orders.
func (o Orders) Drafts() (drafts []events.Draft, err error) {
	for _, order := range []Signed{o.Reviewers, o.Policy} {
		if order == "" {
			continue
		}
		draft, err := order.Draft()
		if err != nil {
			return nil, err
		}
		drafts = append(drafts, draft)
	}
	return drafts, nil
}
