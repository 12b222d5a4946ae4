package events

import "time"

// ConcernsTeam reports whether events of type t count only in a log that has joined a
// team, or join one. Their leaves say all that a verifier needs.
func (t Type) ConcernsTeam() bool {
	switch t {
	case TypeTeamJoin, TypeTeamLeave, TypeTeamReviewers, TypeTeamPolicy, TypeTeamApproval, TypeTeamRejection,
		TypeTeamStop, TypeTeamResume, TypeReviewRequest, TypeReviewWithdraw, TypeHeartbeat:
		return true
	}
	return false
}

// A TeamLeaf is the public part of an event about a team. Auditors and reviewers
// may hold a copy without details, so all that they go by is here.
type TeamLeaf struct {
	// Member is who the machine joins as, in a team.join.
	Member *Member `json:"member,omitzero"`
	// Stops are those that a successor log carries over, in its team.join. They
	// tighten, so they need no signature.
	Stops []Order `json:"stops,omitempty"`
	// By and Revision repeat those of the [Order] that the leaf's signature holds.
	By       string `json:"by,omitzero"`
	Revision uint64 `json:"revision,omitzero"`
	// Request is set in a review.request and a review.withdraw.
	Request   *ReviewTerms `json:"request,omitzero"`
	Heartbeat *Pulse       `json:"heartbeat,omitzero"`
}

// A Member is a machine's place in a team.
type Member struct {
	// Team is the team's Ed25519 public key, which the machine pins.
	Team []byte `json:"team"`
	Name string `json:"name"`
	// Pool is set when many short-lived runners share the name. Job then says what
	// this one runs.
	Pool bool   `json:"pool,omitzero"`
	Job  string `json:"job,omitzero"`
}

// A Reviewer may answer the calls that the team's policy holds for review, and may
// stop and resume machines.
type Reviewer struct {
	Name string `json:"name"`
	// Key is an Ed25519 public key. Each of Passkeys signs as well.
	Key      []byte    `json:"key"`
	Passkeys []Passkey `json:"passkeys,omitempty"`
	// Recipient is the age key to which previews are encrypted.
	Recipient string `json:"recipient"`
	// Machines are their own, beside the one that bears their name.
	Machines []string `json:"machines,omitempty"`
}

// ReviewTerms say what a reviewer is asked about, and give none of it away.
type ReviewTerms struct {
	// Preview is the salted hash of the item that reviewers are sent, before it is
	// encrypted. It names the request.
	Preview Hash   `json:"preview"`
	Action  Digest `json:"action"`
}

// An Order is what a team's key or a reviewer signs for machines to record. Type
// says which of the later fields it has.
type Order struct {
	Type Type      `json:"type"`
	Team []byte    `json:"team"`
	Time time.Time `json:"time"`
	// By names the reviewer who signed. It is empty for the team's key.
	By string `json:"by,omitzero"`

	// Revision rises with each team.reviewers, and with each team.policy.
	Revision  uint64     `json:"revision,omitzero"`
	Reviewers []Reviewer `json:"reviewers,omitempty"`
	// Ended has the [Order.StopName] of each stop that was ended by a reviewer who has
	// since retired, and whose own word a new machine would therefore not take.
	Ended []string `json:"ended,omitempty"`
	// Policy is the hash of the policy's text.
	Policy Hash `json:"policy,omitzero"`

	// Machine and Session say whom an answer or a stop is for. A stop that leaves
	// one out is for all.
	Machine string `json:"machine,omitzero"`
	Session string `json:"session,omitzero"`
	Reason  string `json:"reason,omitzero"`

	// An answer binds one request of the log Origin, and an approval also the rules
	// that the reviewer was shown, and its own end.
	Origin  string      `json:"origin,omitzero"`
	Request ReviewTerms `json:"request,omitzero"`
	Rules   []string    `json:"rules,omitempty"`
	Expires time.Time   `json:"expires,omitzero"`

	// Stop is the random name of a stop, in it and in the resume that ends it.
	Stop string `json:"stop,omitzero"`
}

// StopName is what a stop and its resume have in common. It has the machine in it, so
// that a resume for the whole fleet, which any reviewer may sign, ends no other stop.
func (o Order) StopName() string { return o.Machine + "/" + o.Stop }

// SameStop reports whether two orders are about one stop.
func (o Order) SameStop(other Order) bool { return o.StopName() == other.StopName() }

// A Pulse is what a heartbeat says of its machine.
type Pulse struct {
	Version string `json:"version"`
	// Revision is that of the team's policy in force, or 0.
	Revision uint64      `json:"revision,omitzero"`
	Hooks    []HookState `json:"hooks,omitempty"`
}

// A HookState says whether one of the machine's agents would call fwlog.
type HookState struct {
	Agent string        `json:"agent"`
	State HookCondition `json:"state"`
}

// A HookCondition is the state of an agent's hooks.
type HookCondition string

// The conditions.
const (
	HooksOK      HookCondition = "ok"
	HooksMissing HookCondition = "missing" // the agent is there, and has none
	HooksBroken  HookCondition = "broken"  // they are not as they were installed
	HooksOff     HookCondition = "off"     // a setting turns them off
)

// TeamJoin pins a team's key. It names the files that hold credentials, and never
// the credentials.
type TeamJoin struct {
	Cluster RemoteAdd `json:"cluster"`
}

// TeamLeave ends the machine's membership, and with it the team's policy.
type TeamLeave struct{}

// TeamReviewers records an [Order] that says who the reviewers are.
type TeamReviewers struct{}

// TeamPolicy records an [Order] that puts the team's policy in force. Its leaf
// holds the hash of Text.
type TeamPolicy struct {
	Text string `json:"text"`
}

// TeamApproval records a reviewer's [Order] that lets one held action run once.
type TeamApproval struct{}

// TeamRejection records a reviewer's [Order] that turns a held action down.
type TeamRejection struct{}

// TeamStop records a reviewer's [Order] to refuse every call of a session, or of all.
type TeamStop struct{}

// TeamResume records a reviewer's [Order] that ends one [TeamStop].
type TeamResume struct{}

// A ReviewRequest asks the team's reviewers about a held action of the leaf's session.
type ReviewRequest struct{}

// A ReviewWithdraw ends a request whose hold no longer waits as it was shown.
type ReviewWithdraw struct{}

// A Heartbeat shows that the machine still records. Its [Pulse] is in the leaf.
type Heartbeat struct{}

// EventType implements [Detail].
func (*TeamJoin) EventType() Type { return TypeTeamJoin }

// EventType implements [Detail].
func (*TeamLeave) EventType() Type { return TypeTeamLeave }

// EventType implements [Detail].
func (*TeamReviewers) EventType() Type { return TypeTeamReviewers }

// EventType implements [Detail].
func (*TeamPolicy) EventType() Type { return TypeTeamPolicy }

// EventType implements [Detail].
func (*TeamApproval) EventType() Type { return TypeTeamApproval }

// EventType implements [Detail].
func (*TeamRejection) EventType() Type { return TypeTeamRejection }

// EventType implements [Detail].
func (*TeamStop) EventType() Type { return TypeTeamStop }

// EventType implements [Detail].
func (*TeamResume) EventType() Type { return TypeTeamResume }

// EventType implements [Detail].
func (*ReviewRequest) EventType() Type { return TypeReviewRequest }

// EventType implements [Detail].
func (*ReviewWithdraw) EventType() Type { return TypeReviewWithdraw }

// EventType implements [Detail].
func (*Heartbeat) EventType() Type { return TypeHeartbeat }
