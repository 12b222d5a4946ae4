package team

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

// readOrders records what is new on the boards. The reviewers come first, since the
// orders that follow are checked against them.
func (l *Link) readOrders(ctx context.Context, name string) error {
	answers := answerSubject(name, anyName)
	changed, err := l.readSubject(ctx, name, reviewersSubject)
	if changed {
		// A new reviewer's order may have come before the word of them.
		delete(l.read, switchSubject)
		delete(l.read, answers)
		for _, a := range l.asked {
			a.posted = time.Time{}
		}
	}
	subjects := []string{switchSubject, policySubject}
	l.log.Read(func(state *projections.State) {
		if len(state.Authority.Team.Requests) > 0 {
			subjects = append(subjects, answers)
		}
	})
	// A full disk keeps all but a stop from being recorded, and must not keep that too.
	for _, subject := range subjects {
		if err == nil || errors.Is(err, errUnwritable) {
			_, next := l.readSubject(ctx, name, subject)
			err = errors.Join(err, next)
		}
	}
	return err
}

// readSubject records the orders for the machine name, and reports whether any counted.
func (l *Link) readSubject(ctx context.Context, name, subject string) (changed bool, err error) {
	var drafts []events.Draft
	last := l.read[subject]
	for post, err := range l.conn.Posts(ctx, subject, last) {
		if err != nil {
			return false, fmt.Errorf("read %s: %w", subject, err)
		}
		last = post.Seq
		if order, _ := Signed(post.Data).Order(); order.Machine != "" && order.Machine != name {
			continue
		}
		draft, err := Signed(post.Data).Draft()
		switch {
		case err != nil:
			l.logger.Error("refused an order", "subject", subject, "reason", err)
		case draft.Leaf.Type == events.TypeTeamResume:
			// First, so that a stop which has ended never takes effect here.
			drafts = slices.Insert(drafts, 0, draft)
		default:
			drafts = append(drafts, draft)
		}
	}
	for _, draft := range drafts {
		counted, failure := l.record(draft)
		changed, err = changed || counted, errors.Join(err, failure)
	}
	if err == nil {
		l.read[subject] = last
	}
	return changed, err
}

var errUnwritable = errors.New("the log cannot be written")

// record appends an order's event if it counts. A refusal is no failure of the link.
func (l *Link) record(draft events.Draft) (counted bool, err error) {
	var refusal error
	err = l.log.Do(func(page *book.Page) (err error) {
		switch refusal = page.State.Authority.Check(draft.Leaf); {
		case refusal == nil && page.Unwritable && draft.Leaf.Type != events.TypeTeamStop:
			err = errUnwritable
		case refusal == nil:
			_, err = page.AddDraft(draft)
		}
		return err
	})
	if refusal != nil && !errors.Is(refusal, signer.ErrOutdated) {
		l.logger.Error("refused an order", "type", draft.Leaf.Type, "reason", refusal)
	}
	return refusal == nil && err == nil, err
}
