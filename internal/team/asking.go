package team

import (
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

// postEvery keeps a dossier on its board, which forgets, for as long as the hold waits.
const postEvery = 24 * time.Hour

// An asking is a hold's dossier, and the leaf of the request that names it.
type asking struct {
	leaf  events.Leaf
	plain []byte
	// first is when the hold began. The same call, held again after an answer, is
	// another hold with another dossier, which is why that answer cannot count twice.
	first  time.Time
	posted time.Time
}

// ask brings the log's requests in line with its holds: one for each hold that waits
// for a reviewer, naming the dossier as it is now.
func (l *Link) ask() error {
	retried := l.takeRetried()
	waiting := map[string]time.Time{}
	var requests []signer.Request
	l.log.Read(func(state *projections.State) {
		requests = state.Authority.Team.Requests
		for id, hold := range state.Queue.Holds {
			if hold.Review {
				waiting[id] = hold.First
			}
		}
	})
	maps.DeleteFunc(l.asked, func(id string, a *asking) bool { return retried[id] || !waiting[id].Equal(a.first) })
	for id := range waiting {
		if l.asked[id] != nil {
			continue
		}
		if a, err := l.describe(id); err != nil {
			l.logger.Error("a hold cannot be sent for review", "hold", id, "error", err)
		} else {
			l.asked[id] = a
		}
	}

	var errs []error
	unasked := maps.Clone(l.asked)
	for _, request := range requests {
		id := events.HoldID(request.Session, request.Action)
		if a := unasked[id]; a != nil && *a.leaf.Team.Request == request.ReviewTerms {
			delete(unasked, id)
			continue
		}
		leaf := events.Leaf{Session: request.Session, Agent: request.Agent, Team: &events.TeamLeaf{Request: &request.ReviewTerms}}
		errs = append(errs, l.add(leaf, &events.ReviewWithdraw{}))
	}
	for _, a := range unasked {
		errs = append(errs, l.add(a.leaf, &events.ReviewRequest{}))
	}
	return errors.Join(errs...)
}

func (l *Link) describe(id string) (*asking, error) {
	dossier, err := l.dossier(id)
	if err != nil {
		return nil, err
	}
	plain, err := encodeDossier(dossier)
	item := &dossier.Item
	return &asking{plain: plain, first: item.First, leaf: events.Leaf{
		Session: item.Session, Agent: item.Agent, Tool: item.Tool, Rules: item.Rules,
		Team: &events.TeamLeaf{Request: &events.ReviewTerms{Preview: sha256.Sum256(plain), Action: item.Action}},
	}}, err
}

func (l *Link) add(leaf events.Leaf, detail events.Detail) error {
	return l.log.Do(func(page *book.Page) error {
		if page.Unwritable {
			return errUnwritable
		}
		_, err := page.Add(leaf, detail)
		return err
	})
}

// postDossiers encrypts each to the reviewers of the moment.
func (l *Link) postDossiers(ctx context.Context, name string) error {
	var reviewers []events.Reviewer
	l.log.Read(func(state *projections.State) { reviewers = state.Authority.Team.Reviewers })
	for _, a := range l.asked {
		if time.Since(a.posted) < postEvery || len(reviewers) == 0 {
			continue
		}
		sealed, err := encryptDossier(a.plain, reviewers)
		if err == nil {
			err = l.conn.Post(ctx, itemSubject(name, a.leaf.Team.Request.Preview.String()), sealed)
		}
		if err != nil {
			return err
		}
		a.posted = time.Now()
	}
	return nil
}
