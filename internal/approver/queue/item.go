// Package queue shows held actions to the person who decides on them, and tells
// that person when one arrives.
package queue

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/projections"
)

// An Item is a held action or withheld content, as `queue list --json` and a
// notify command give it. Of content, Command holds the name.
type Item struct {
	projections.Hold
	Tool    string          `json:"tool"`
	Command string          `json:"command"`
	Dir     string          `json:"dir"`
	Reasons []events.Reason `json:"reasons"`
	// Findings say what is wrong with content.
	Findings []string `json:"findings,omitempty"`
	// Grants are what an approval would stand for beside the one action.
	Grants []events.Grant `json:"grants"`
	// Untrusted and Sensitive are what tainted the session, if anything has.
	Untrusted projections.Cause `json:"untrusted,omitzero"`
	Sensitive projections.Cause `json:"sensitive,omitzero"`
	// Preview is the action in full, where the log holds less than that.
	Preview Preview `json:"preview,omitzero"`
	// Commits are the lines of [Item.ReadCommits].
	Commits []string `json:"commits,omitempty"`
	// Link is where a passkey can answer it, if one is enrolled. It gives nothing away.
	Link string `json:"link,omitzero"`

	facts events.Facts
}

// NewItem describes hold. decision is its latest attempt, the event hold.Seq.
func NewItem(state *projections.State, hold *projections.Hold, decision events.Event) (Item, error) {
	link := linkTo(hold, &state.Authority)
	if withheld, ok := decision.Detail.(*events.Withheld); ok && withheld.Content == hold.Action {
		return Item{Hold: *hold, Command: withheld.Name, Findings: withheld.Findings, Link: link}, nil
	}
	detail, ok := decision.Detail.(*events.Decision)
	if !ok || detail.Action != hold.Action {
		return Item{}, fmt.Errorf("event %d is not the call that hold %s names", decision.Seq, hold.ID)
	}
	item := Item{
		Hold: *hold, Tool: decision.Tool, Command: detail.Command, Dir: detail.Dir,
		Reasons: detail.Reasons, Grants: policy.Lasting(detail.Grants), Link: link, facts: detail.Facts,
	}
	if session := state.Session(hold.Session); session != nil {
		item.Untrusted, item.Sensitive = session.Untrusted.Cause, session.Sensitive.Cause
		// The person agrees to a destination for the call as it was judged. A
		// secret read since then would have ended that agreement.
		if session.Sensitive.Latest.Seq > hold.Seq {
			item.Grants = onlyBudgets(item.Grants)
		}
	}
	return item, nil
}

// Partial reports whether some of the action cannot be shown, because the log
// does not hold it and there is no preview.
func (it *Item) Partial() bool {
	writes := slices.ContainsFunc(it.facts.Effects, func(e events.Effect) bool { return e.Kind == events.EffectWrite })
	runs := slices.ContainsFunc(it.facts.Effects, func(e events.Effect) bool { return e.Kind == events.EffectRun })
	return it.Preview == Preview{} && (it.Content != "" || it.facts.Cut.Size > 0 || writes && !runs)
}

// Title names the tool of a call, or the kind of content.
func (it *Item) Title() string {
	if it.Content != "" {
		return WordsFor(it.Content).Noun
	}
	return it.Tool
}

// Stands reports whether an approval would stand for a destination too.
func (it *Item) Stands() bool { return len(onlyBudgets(it.Grants)) < len(it.Grants) }

// Narrow makes an approval cover the one action alone. An overrun budget is
// still renewed, since that is what such a hold asks for.
func (it *Item) Narrow() { it.Grants = onlyBudgets(it.Grants) }

func onlyBudgets(grants []events.Grant) []events.Grant {
	return slices.DeleteFunc(slices.Clone(grants), func(g events.Grant) bool { return g.Kind != events.GrantBudget })
}

// Leaf returns the leaf of an answer to the item.
func (it *Item) Leaf() events.Leaf { return events.Leaf{Session: it.Session, Agent: it.Agent} }

// Approval returns the yes to what [Item.Write] shows.
func (it *Item) Approval(expires time.Time) *events.Approval {
	if it.Content != "" {
		return &events.Approval{Action: it.Action, Content: it.Content}
	}
	return &events.Approval{Action: it.Action, Dir: it.Dir, Rules: it.Rules, Expires: expires.UTC(), Grants: it.Grants}
}

// Find returns the pending hold whose id is, or starts with, prefix.
func Find(q *projections.Queue, prefix string, now time.Time) (*projections.Hold, error) {
	prefix = strings.ToLower(strings.TrimSpace(prefix))
	matches := slices.DeleteFunc(q.Pending(now), func(h *projections.Hold) bool { return !strings.HasPrefix(h.ID, prefix) })
	switch {
	case prefix == "":
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return nil, fmt.Errorf("%q fits %d pending items; see 'fwlog queue list'", prefix, len(matches))
	case q.Approvals[prefix] != nil:
		return nil, fmt.Errorf("%s was already approved, in event %d", prefix, q.Approvals[prefix].Seq)
	case q.Rejections[prefix] != nil:
		return nil, fmt.Errorf("%s was already rejected, in event %d", prefix, q.Rejections[prefix].Cause.Seq)
	}
	return nil, fmt.Errorf("no pending item %q; see 'fwlog queue list'", prefix)
}
