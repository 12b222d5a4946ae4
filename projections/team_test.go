package projections_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/teamtest"
	"github.com/fwlog/fwlog/signer"
)

// forTeam makes leaf one that counts, if typ is a team's, after the events that this takes.
func (g generator) forTeam(leaf *events.Leaf, typ events.Type) {
	if !typ.ConcernsTeam() {
		return
	}
	team := &g.live.Authority.Team
	if len(team.Reviewers) == 0 {
		g.joinTeam()
	}
	stop := events.Order{Type: typ, By: teamtest.Reviewer, Session: leaf.Session, Stop: g.now.Format(time.RFC3339Nano)}
	switch typ {
	case events.TypeTeamJoin:
		*leaf, _ = teamtest.Join()
	case events.TypeTeamLeave:
		for _, inForce := range team.Stops {
			g.add(teamtest.Sign(events.Order{Type: events.TypeTeamResume, By: stop.By, Stop: inForce.Stop}), &events.TeamResume{})
		}
	case events.TypeTeamReviewers:
		*leaf, _ = teamtest.Reviewers(team.ReviewersRevision + 1)
	case events.TypeTeamPolicy:
		*leaf, _ = teamtest.Policy(team.PolicyRevision+1, "a")
	case events.TypeTeamStop, events.TypeTeamResume:
		*leaf = teamtest.Sign(stop)
	case events.TypeTeamApproval, events.TypeTeamRejection:
		order := g.holdForReview(byte(g.IntN(2)))
		order.Type = typ
		*leaf = teamtest.Sign(order)
	default:
		*leaf, _ = teamtest.Request(leaf.Session, events.Digest{byte(g.IntN(2))})
	}
}

func (h *history) joinTeam() {
	if h.live.Authority.Enrolled() {
		h.sign(teamtest.Join())
	} else {
		h.add(teamtest.Join())
	}
	h.add(teamtest.Reviewers(1))
}

// holdForReview returns the approval that would answer the hold, unsigned.
func (h *history) holdForReview(action byte) events.Order {
	h.decide(events.Hold, action, events.Outcome{Review: true})
	h.add(teamtest.Request(inSession.Session, events.Digest{action}, "send"))
	requests := h.live.Authority.Team.Requests
	return teamtest.Approval(origin, requests[len(requests)-1], h.now.Add(time.Hour))
}

func TestAReviewersApprovalOpensWhatEachAttemptShowed(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	h.joinTeam()
	h.decide(events.Hold, 1, events.Outcome{Review: true, Opens: []string{"a.example", "b.example"}})
	h.add(teamtest.Request(inSession.Session, events.Digest{1}, "send"))
	h.decide(events.Hold, 1, events.Outcome{Review: true, Opens: []string{"b.example", "c.example"}})
	h.add(teamtest.Sign(teamtest.Approval(origin, h.live.Authority.Team.Requests[0], h.now.Add(time.Hour))), &events.TeamApproval{})
	if got := h.live.Queue.Approval(inSession.Session, events.Digest{1}, h.now).Opens; !slices.Equal(got, []string{"b.example"}) {
		t.Errorf("it opens %q", got)
	}
}

// refuses appends an event, and requires that it neither counts nor changes the team.
func (h *history) refuses(what string, leaf events.Leaf, detail events.Detail) error {
	h.t.Helper()
	draft := h.draft(leaf, detail)
	draft.Leaf.Seq = h.live.Size
	err := h.live.Authority.Check(draft.Leaf)
	before, _ := snapshotOf(h.t, &h.live)
	h.append(draft)
	h.live.Size--
	after, _ := snapshotOf(h.t, &h.live)
	h.live.Size++
	if err == nil || string(before) != string(after) {
		h.t.Errorf("%s: refused with %v; the state changed: %t", what, err, string(before) != string(after))
	}
	return err
}

func TestOnlyAReviewersOwnApprovalOfTheWaitingRequestCounts(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	h.joinTeam()
	good := h.holdForReview(1)
	for what, spoil := range map[string]func(*events.Order){
		"by the machine's owner": func(o *events.Order) { o.By = teamtest.Owner },
		"by a stranger":          func(o *events.Order) { o.By = "stranger" },
		"by the team's key":      func(o *events.Order) { o.By = "" },
		"for another team":       func(o *events.Order) { o.Team = teamtest.Key("other")[32:] },
		"for another machine":    func(o *events.Order) { o.Machine = "other" },
		"for another log":        func(o *events.Order) { o.Origin = "fwlog/other" },
		"for another action":     func(o *events.Order) { o.Request.Action[0]++ },
		"of another preview":     func(o *events.Order) { o.Request.Preview[0]++ },
		"for another session":    func(o *events.Order) { o.Session = "t" },
		"of other rules":         func(o *events.Order) { o.Rules = []string{"send", "destroy"} },
		"that is a rejection":    func(o *events.Order) { o.Type = events.TypeTeamRejection },
	} {
		order := good
		spoil(&order)
		_ = h.refuses("an approval "+what, teamtest.Sign(order), &events.TeamApproval{})
	}
	_ = h.refuses("an approval under another's name", teamtest.SignAs(teamtest.Owner, good), &events.TeamApproval{})
	misnamed := teamtest.Sign(good)
	misnamed.Team.By = teamtest.Owner
	_ = h.refuses("a leaf that names another reviewer", misnamed, &events.TeamApproval{})

	seq := h.add(teamtest.Sign(good), &events.TeamApproval{})
	expect(h, "the reviewer", h.live.Queue.Approval("s", events.Digest{1}, h.now).Reviewer, teamtest.Reviewer)
	h.decide(events.Allow, 1, events.Outcome{Approval: seq})
	h.decide(events.Hold, 1, events.Outcome{Review: true})
	err := h.refuses("the same approval again", teamtest.Sign(good), &events.TeamApproval{})
	expect(h, "it is outdated", errors.Is(err, signer.ErrOutdated), true)
}

func TestOnlyANewerPolicyUnderTheTeamsKeyCounts(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	first, detail := teamtest.Policy(1, "first")
	_ = h.refuses("a policy before the join", first, detail)
	h.joinTeam()
	h.add(teamtest.Policy(2, "second"))
	_ = h.refuses("an older revision", first, detail)
	forged := events.Order{Type: events.TypeTeamPolicy, Revision: 3, By: teamtest.Reviewer}
	_ = h.refuses("a reviewer's policy", teamtest.Sign(forged), detail)
	swapped, _ := teamtest.Policy(3, "third")
	swapped.Policy = first.Policy
	_ = h.refuses("another text's hash", swapped, detail)
	expect(h, "the text", h.live.Team.Policy.Text, "second")

	h.add(teamtest.Join())
	_ = h.refuses("an older revision after joining again", first, detail)
	other, join := teamtest.Join()
	other.Team.Member.Team = teamtest.Key("other")[32:]
	_ = h.refuses("joining another team", other, join)
}

func TestOnlyAReviewerEndsATeamsStop(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	h.joinTeam()
	h.allow(events.Consequences{})
	stopped := func() bool { _, is := h.live.Stopped(h.session()); return is }
	stop := events.Order{Type: events.TypeTeamStop, By: teamtest.Reviewer, Machine: teamtest.Machine, Session: "t", Stop: "of t"}
	h.add(teamtest.Sign(stop), &events.TeamStop{})
	expect(h, "after a stop of another session", stopped(), false)
	stop.Session, stop.Stop = "", "of all"
	h.add(teamtest.Sign(stop), &events.TeamStop{})
	h.add(events.Leaf{}, &events.SessionResume{})
	expect(h, "after the person's own resume", stopped(), true)

	_ = h.refuses("leaving", events.Leaf{}, &events.TeamLeave{})
	resume := events.Order{Type: events.TypeTeamResume, By: teamtest.Owner, Stop: stop.Stop}
	h.add(teamtest.Sign(resume), &events.TeamResume{})
	expect(h, "after the owner's resume, passed off as for the whole fleet", stopped(), true)
	resume.Machine = teamtest.Machine
	_ = h.refuses("the owner's resume", teamtest.Sign(resume), &events.TeamResume{})
	resume.By = teamtest.Reviewer
	h.add(teamtest.Sign(resume), &events.TeamResume{})
	expect(h, "after a reviewer's resume", stopped(), false)
	_ = h.refuses("the same stop again", teamtest.Sign(stop), &events.TeamStop{})
}

func TestAnApproverResetLeavesAReviewersApproval(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	h.enrol()
	h.joinTeam()
	h.add(teamtest.Sign(h.holdForReview(1)), &events.TeamApproval{})
	h.decide(events.Hold, 2, events.Outcome{})
	h.sign(inSession, &events.Approval{Action: events.Digest{2}, Expires: h.now.Add(time.Hour)})
	stands := func(action byte) bool { return h.live.Queue.Approval("s", events.Digest{action}, h.now) != nil }
	expect(h, "the person's own, before", stands(2), true)
	h.reset()
	expect(h, "the reviewer's", stands(1), true)
	expect(h, "the person's own", stands(2), false)
}
