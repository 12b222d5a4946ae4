package team

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/signer"
)

// A Waiting is a request for review, as a machine's verified log shows it.
type Waiting struct {
	// ID is the short name by which a reviewer picks it.
	ID      string `json:"id"`
	Machine string `json:"machine"`
	Origin  string `json:"origin"`
	Job     string `json:"job,omitzero"`
	signer.Request
}

// NewWaiting names a request in the log origin of a machine.
func NewWaiting(machine, origin, job string, request signer.Request) Waiting {
	return Waiting{request.Preview.String()[:12], machine, origin, job, request}
}

// Approval returns the yes to w, for a [Desk] to send.
func (w Waiting) Approval(expires time.Time) events.Order {
	order := w.answer(events.TypeTeamApproval)
	order.Expires = events.Stamp(expires)
	return order
}

// Rejection returns the no to w.
func (w Waiting) Rejection(reason string) events.Order {
	order := w.answer(events.TypeTeamRejection)
	order.Reason = reason
	return order
}

func (w Waiting) answer(t events.Type) events.Order {
	return events.Order{Type: t, Machine: w.Machine, Origin: w.Origin, Session: w.Session, Request: w.ReviewTerms, Rules: w.Rules}
}

// Stop returns the order that stops a session of a machine. Either is empty for all.
func Stop(machine, session, reason string) events.Order {
	return events.Order{Type: events.TypeTeamStop, Machine: machine, Session: session, Reason: reason, Stop: rand.Text()}
}

// Resume returns the order that ends a stop.
func Resume(stop events.Order) events.Order {
	return events.Order{Type: events.TypeTeamResume, Machine: stop.Machine, Session: stop.Session, Stop: stop.Stop}
}

// A Desk is where a person reads the boards and, as a reviewer, writes to them.
type Desk struct {
	Seat       *Seat
	Conn       *remote.Conn
	Membership *Membership
}

// A Review is a request with all that the boards hold of it.
type Review struct {
	Waiting
	// Item is what it asks about. Unseen says why there is none.
	Item   *queue.Item `json:"item,omitzero"`
	Unseen string      `json:"unseen,omitzero"`
	// Answer is a reviewer's, which the machine has yet to record.
	Answer *events.Order `json:"answer,omitzero"`
}

// Reviews fetches and decrypts the item of each request, and any answer to it.
func (d Desk) Reviews(ctx context.Context, waiting []Waiting) ([]Review, error) {
	reviews, verified := make([]Review, len(waiting)), d.verifier()
	for i, w := range waiting {
		sealed, err := d.Conn.Next(ctx, itemSubject(w.Machine, w.Preview.String()), 0)
		if err != nil {
			return nil, err
		}
		answered, err := d.Conn.Next(ctx, answerSubject(w.Machine, w.Preview.String()), 0)
		if err != nil {
			return nil, err
		}
		r := Review{Waiting: w}
		if r.Item, err = openDossier(sealed.Data, d.Seat.Identity, w.Request); err != nil {
			r.Unseen = err.Error()
		}
		if answer, ok := verified(answered); ok && answer.Request == w.ReviewTerms {
			r.Answer = &answer
		}
		reviews[i] = r
	}
	return reviews, nil
}

// Stops returns the stops that no reviewer has ended, the oldest first.
func (d Desk) Stops(ctx context.Context) (stops []events.Order, err error) {
	ended, verified := slices.Clone(d.Membership.Ended), d.verifier()
	for post, err := range d.Conn.Posts(ctx, switchSubject, 0) {
		if err != nil {
			return nil, fmt.Errorf("read the team's stops: %w", err)
		}
		switch order, ok := verified(post); {
		case !ok:
		case order.Type == events.TypeTeamResume:
			ended = append(ended, order.StopName())
		case order.Type == events.TypeTeamStop && !slices.ContainsFunc(stops, order.SameStop):
			stops = append(stops, order)
		}
	}
	return slices.DeleteFunc(stops, func(stop events.Order) bool { return slices.Contains(ended, stop.StopName()) }), nil
}

// verifier returns a function that gives the order in a post, if its signature holds.
func (d Desk) verifier() func(remote.Post) (events.Order, bool) {
	reviewers := d.Membership.ActiveReviewers()
	return func(post remote.Post) (events.Order, bool) {
		token, _ := Signed(post.Data).split()
		order, err := signer.VerifyOrder(d.Seat.Team, reviewers, token)
		return order, err == nil
	}
}

// Prepare makes order the word of a reviewer, ready to sign. It refuses what the
// machine would refuse, so that nobody signs in vain.
func (d Desk) Prepare(order events.Order, reviewer string) (events.Order, error) {
	reviewers := d.Membership.ActiveReviewers()
	i := slices.IndexFunc(reviewers, func(r events.Reviewer) bool { return r.Name == reviewer })
	switch loosens := order.Type == events.TypeTeamApproval || order.Type == events.TypeTeamResume; {
	case i < 0:
		return order, fmt.Errorf("%s is not one of the team's reviewers", reviewer)
	case loosens && signer.Owns(reviewers[i], order.Machine):
		return order, fmt.Errorf("%s is %s's own machine, so another reviewer must decide", order.Machine, reviewer)
	}
	order.Team, order.By, order.Time = d.Seat.Team, reviewer, events.Stamp(time.Now())
	return order, nil
}

// Send posts a reviewer's signed order for the machines that it concerns.
func (d Desk) Send(ctx context.Context, token string) error {
	order, err := signer.VerifyOrder(d.Seat.Team, d.Membership.ActiveReviewers(), token)
	if err != nil {
		return err
	}
	subject := switchSubject
	if order.Origin != "" {
		subject = answerSubject(order.Machine, order.Request.Preview.String())
	}
	return d.Conn.Post(ctx, subject, []byte(signed(token, "")))
}

// An Alarm says that a machine's log is no longer the one that its copy began as. The
// machine sends no more to that copy, so it says so here.
type Alarm struct {
	Machine string    `json:"machine"`
	Origin  string    `json:"origin"`
	Time    time.Time `json:"time"`
}

// Alarms returns those that were posted after a sequence, and the sequence of the last.
func (d Desk) Alarms(ctx context.Context, after uint64) (alarms []Alarm, last uint64, err error) {
	for post, err := range d.Conn.Posts(ctx, alarmSubject(anyName), after) {
		if err != nil {
			return nil, 0, err
		}
		var alarm Alarm
		_ = json.Unmarshal(post.Data, &alarm) // one that cannot be read is an alarm all the same
		alarm.Machine, after = strings.TrimPrefix(post.Subject, alarmSubject("")), post.Seq
		alarms = append(alarms, alarm)
	}
	return alarms, after, nil
}
