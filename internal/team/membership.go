// Package team is a team's control over its machines, on stock NATS: the signed
// membership, invitations, the policy, reviews and stops.
//
// The cluster only carries messages. A machine records an order once its log's
// [signer.Authority] has checked it against the key that it pinned, and keeps working
// by what it has recorded when the cluster is out of reach.
package team

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/signer"
)

// A Role is what a member may do.
type Role string

// The roles.
const (
	Admin    Role = "admin"    // is a reviewer, and holds the team's key under its passphrase
	Reviewer Role = "reviewer" // is an auditor and a machine, and answers and stops
	Auditor  Role = "auditor"  // reads every log
	Machine  Role = "machine"  // appends to its own logs, and reads them
	Pool     Role = "pool"     // is any number of short-lived machines, which only append
)

// ParseRole reads a role as a person typed it.
func ParseRole(text string) (Role, error) {
	role := Role(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains([]Role{Admin, Reviewer, Auditor, Machine, Pool}, role) {
		return "", fmt.Errorf("unknown role %q: choose machine, pool, reviewer, auditor or admin", text)
	}
	return role, nil
}

// Reviews reports whether the role has a key to answer with.
func (r Role) Reviews() bool { return r == Admin || r == Reviewer }

// Audits reports whether the role may read every log.
func (r Role) Audits() bool { return r.Reviews() || r == Auditor }

// Records reports whether the role may send logs.
func (r Role) Records() bool { return r != Auditor }

var memberName = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)

// CheckName says why name cannot be a member's, if it cannot.
func CheckName(name string) error {
	switch {
	case !memberName.MatchString(name):
		return fmt.Errorf("%q cannot name a member: use up to 63 letters, digits, - and _", name)
	case name == remote.Self:
		return fmt.Errorf("the name %q is reserved: choose another", name)
	}
	return nil
}

// A Membership is all that the team's key has decided. Machines are sent only the two
// [Orders] that follow from it, so that an invitation adds nothing to their logs.
type Membership struct {
	Revision uint64   `json:"revision"`
	Members  []Member `json:"members"`
	// Reviewers is the revision of the list that machines have of them.
	Reviewers Revision `json:"reviewers"`
	// Ended is as in [events.Order].
	Ended  []string `json:"ended,omitempty"`
	Policy Policy   `json:"policy,omitzero"`
	// Boundary is a policy that no published one may allow more than.
	Boundary     string            `json:"boundary,omitzero"`
	Acknowledged []Acknowledgement `json:"acknowledged,omitempty"`
}

// A Revision counts the changes to something.
type Revision struct {
	Number uint64    `json:"number"`
	Time   time.Time `json:"time"`
}

func (r *Revision) raise() { *r = Revision{r.Number + 1, events.Stamp(time.Now())} }

// Policy is the team's policy.
type Policy struct {
	Revision
	Text string `json:"text"`
}

// A Member is a person, a machine or a pool.
type Member struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Owner is the person who works on a machine, and so may not approve its calls.
	Owner   string    `json:"owner,omitzero"`
	Invited time.Time `json:"invited"`
	Retired time.Time `json:"retired,omitzero"`
	// Account is the public key of its NATS account.
	Account string `json:"account"`
	// These are as in [events.Reviewer]. An auditor's passkeys only sign in.
	Key       []byte           `json:"key,omitempty"`
	Recipient string           `json:"recipient,omitzero"`
	Passkeys  []events.Passkey `json:"passkeys,omitempty"`
}

// Active reports whether m is a member, and has not been retired.
func (m *Member) Active() bool { return m != nil && m.Retired.IsZero() }

// An Acknowledgement is an admin's word that one drift of one log is accounted for.
type Acknowledgement struct {
	Origin string `json:"origin"`
	Kind   string `json:"kind"`
	// Mark tells this drift from a later one of its kind.
	Mark   uint64    `json:"mark"`
	By     string    `json:"by"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason,omitzero"`
}

// Member returns the member of that name in any letter case, or nil.
func (m *Membership) Member(name string) *Member {
	if i := slices.IndexFunc(m.Members, func(member Member) bool { return strings.EqualFold(member.Name, name) }); i >= 0 {
		return &m.Members[i]
	}
	return nil
}

// ActiveReviewers lists the reviewers as machines know them.
func (m *Membership) ActiveReviewers() (reviewers []events.Reviewer) {
	for _, person := range m.Members {
		if !person.Active() || !person.Role.Reviews() {
			continue
		}
		reviewer := events.Reviewer{Name: person.Name, Key: person.Key, Passkeys: person.Passkeys, Recipient: person.Recipient}
		for _, machine := range m.Members {
			if machine.Active() && strings.EqualFold(machine.Owner, person.Name) {
				reviewer.Machines = append(reviewer.Machines, machine.Name)
			}
		}
		reviewers = append(reviewers, reviewer)
	}
	return reviewers
}

const membershipType = "fwlog.membership+jws"

// NewestMembership returns the latest of the signed memberships that the team's key
// vouches for, and its token. So a cluster that serves an older one changes nothing.
func NewestMembership(team ed25519.PublicKey, tokens ...string) (newest *Membership, token string, err error) {
	for _, candidate := range tokens {
		m, err := signer.VerifyJWS[Membership](team, membershipType, candidate)
		if err == nil && (newest == nil || m.Revision > newest.Revision) {
			newest, token = &m, candidate
		}
	}
	if newest == nil {
		return nil, "", errNoMembership
	}
	return newest, token, nil
}

var errNoMembership = errors.New("no list of members bears the signature of this team's key")
