package team

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/projections"
)

const (
	// lookEvery bounds how long a post goes unnoticed when the news of it was lost.
	lookEvery = 30 * time.Second
	// An outage is tried again after minRetry, and then ever less often.
	minRetry = 200 * time.Millisecond
)

// A Link is a machine's end of its team. It records the orders that reach it, and asks
// reviewers about the calls that are held for them. No hook ever waits for it.
type Link struct {
	log book.Log
	// dossier describes a hold for reviewers.
	dossier func(id string) (queue.Dossier, error)
	logger  *slog.Logger

	wake chan struct{}
	// syncs brings the callers of Sync, each with where to tell it how a round went.
	syncs chan chan<- error

	mu sync.Mutex
	// retried holds the holds that have had another attempt since their last dossier.
	retried map[string]bool

	// The rest belongs to Run.
	conn *remote.Conn
	// joined is the join that conn was made for.
	joined uint64
	// read holds how far each subject has been read over conn.
	read map[string]uint64
	// asked holds the dossier of each request, by the id of its hold.
	asked map[string]*asking
}

// NewLink returns a link, which does nothing while log belongs to no team.
func NewLink(log book.Log, dossier func(id string) (queue.Dossier, error), logger *slog.Logger) *Link {
	return &Link{
		log: log, dossier: dossier, logger: logger,
		wake: make(chan struct{}, 1), syncs: make(chan chan<- error), retried: map[string]bool{}, asked: map[string]*asking{},
	}
}

// Wake has the link look at the log and the boards again. It does not block.
func (l *Link) Wake() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Held says that a hold has had an attempt, and that its preview is saved.
func (l *Link) Held(id string) {
	l.mu.Lock()
	l.retried[id] = true
	l.mu.Unlock()
	l.Wake()
}

func (l *Link) takeRetried() map[string]bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	retried := l.retried
	l.retried = map[string]bool{}
	return retried
}

// Sync returns once the link has made a round that began after the call.
func (l *Link) Sync(ctx context.Context) error {
	done := make(chan error, 1)
	select {
	case l.syncs <- done:
	case <-ctx.Done():
		return remote.ErrUnreachable
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return remote.ErrUnreachable
	}
}

// Run makes a round whenever there may be something to do, until ctx ends.
func (l *Link) Run(ctx context.Context) {
	defer l.hangUp()
	var waiter chan<- error
	for retry := minRetry; ctx.Err() == nil; {
		err := l.round(ctx)
		if waiter != nil {
			waiter <- err
		}
		wait := lookEvery
		if err == nil {
			retry = minRetry
		} else {
			if retry == minRetry && ctx.Err() == nil {
				l.logger.Warn("the team is out of reach, and its last orders stand", "error", err)
			}
			l.hangUp()
			// Spread out, so that a fleet does not come back all at once.
			wait, retry = retry/2+rand.N(retry/2), min(2*retry, lookEvery)
		}
		waiter = nil
		select {
		case waiter = <-l.syncs:
		case <-l.wake:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

func (l *Link) hangUp() {
	if l.conn != nil {
		l.conn.Close()
		l.conn = nil
	}
}

// A standing is what a round needs to know of the log.
type standing struct {
	member events.Member
	team   projections.Team
	origin string
	// diverged is when the team's copy was found to be of another history.
	diverged time.Time
}

func (l *Link) round(ctx context.Context) error {
	var now standing
	l.log.Read(func(state *projections.State) {
		now = standing{member: state.Authority.Team.Member, team: state.Team, origin: state.Authority.Origin}
		if copied := state.Offsite.Remotes[RemoteName]; copied != nil {
			now.diverged = copied.Diverged.Time
		}
	})
	if now.team.Joined != l.joined {
		l.hangUp()
	}
	if l.joined = now.team.Joined; l.joined == 0 {
		l.takeRetried()
		return nil
	}
	// Requests are recorded offline too, and travel with the log.
	offline := l.connect(ctx, now.team.Cluster)
	var unread error
	if offline == nil {
		unread = l.readOrders(ctx, now.member.Name)
	}
	if err := cmp.Or(offline, l.ask(), unread); err != nil {
		return err
	}
	return errors.Join(l.postDossiers(ctx, now.member.Name), l.raiseAlarm(ctx, now))
}

func (l *Link) connect(ctx context.Context, cluster events.RemoteAdd) (err error) {
	if l.conn != nil {
		return nil
	}
	if l.conn, err = remote.Dial(ctx, remote.Access{RemoteAdd: cluster}); err != nil {
		return err
	}
	// The cluster may have lost or renumbered its posts meanwhile.
	l.read = map[string]uint64{}
	for _, a := range l.asked {
		a.posted = time.Time{}
	}
	return l.conn.Listen(l.Wake)
}

func (l *Link) raiseAlarm(ctx context.Context, now standing) error {
	if now.diverged.IsZero() {
		return nil
	}
	subject := alarmSubject(now.member.Name)
	alarm, err := json.Marshal(Alarm{now.member.Name, now.origin, now.diverged})
	if err != nil {
		return err
	}
	for post, err := range l.conn.Posts(ctx, subject, 0) {
		if err != nil || bytes.Equal(post.Data, alarm) {
			return err
		}
	}
	return l.conn.Post(ctx, subject, alarm)
}
