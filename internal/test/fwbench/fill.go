package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/log/sequencer"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/ledger"
)

// pace is the time from one made-up event to the next.
const pace = 4 * time.Second

// A step is one commit: a hook event's drafts, or with none a seal.
type step struct {
	time   time.Time
	drafts []events.Draft
}

// fill adds at least n events to a log, which end at about the present. They are
// judged by the real judge and stored by the real ledger, but without fsync.
func fill(ctx context.Context, dir home.Dir, n uint64) error {
	now := time.Now().Add(-time.Duration(n) * pace)
	log, err := ledger.Open(ctx, string(dir), ledger.Options{NoSync: true, Now: func() time.Time { return now }})
	if errors.Is(err, ledger.ErrLocked) {
		return fmt.Errorf("%w; run 'fwlog daemon stop' first", err)
	}
	if err != nil {
		return err
	}
	state, err := store.State(ctx, dir)
	if err != nil {
		return errors.Join(err, log.Close())
	}
	steps := make(chan step, 1024)
	p := &player{Book: book.New(state), work: newWork(state.Size), now: now, left: int64(n), steps: steps}
	p.judge = judge.New(p, judge.Config{Key: log.DigestKey(), GuardHome: string(dir), Machine: "laptop", User: "dev", Hooks: install.Guard{}})

	both, bothCtx := errgroup.WithContext(ctx)
	both.Go(func() error {
		defer close(steps)
		return p.play(bothCtx)
	})
	both.Go(func() (err error) {
		for s := range steps {
			if now = s.time; s.drafts == nil {
				err = log.Seal(bothCtx)
			} else {
				_, err = log.Append(bothCtx, s.drafts...)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err := errors.Join(both.Wait(), log.Close()); err != nil {
		return err
	}
	return stopCleanly(ctx, dir)
}

// stopCleanly leaves the snapshot, the seal and the catalogue that a daemon would.
func stopCleanly(ctx context.Context, dir home.Dir) error {
	log, err := sequencer.Open(ctx, sequencer.Options{Home: dir, Now: time.Now, Log: slog.Default()})
	if err != nil {
		return err
	}
	return errors.Join(log.Close(), query.UpdateCatalogue(ctx, dir, new(sync.Mutex)))
}

// A player puts made-up work to the judge, and is the log that the judge writes to.
type player struct {
	*book.Book
	// drafts are the events of the latest ruling.
	drafts []events.Draft

	work  work
	judge *judge.Judge
	now   time.Time
	left  int64
	steps chan<- step
}

func (p *player) Do(enter func(*book.Page) error) (err error) {
	p.drafts, err = p.Write(book.Turn{}, enter)
	return err
}

func (p *player) play(ctx context.Context) error {
	for p.left > 0 {
		for ev := range p.work.session() {
			verdict, err := p.send(ctx, ev)
			// The person says yes whenever asked.
			if err == nil && ev.Tool != "" && (verdict == events.Allow || verdict == events.Ask) {
				_, err = p.send(ctx, p.work.result(ev))
			}
			if err == nil && ev.Name == "SessionEnd" {
				err = p.seal(ctx)
			}
			if err != nil || p.left <= 0 {
				return err
			}
		}
	}
	return nil
}

func (p *player) send(ctx context.Context, ev hookEvent) (events.Verdict, error) {
	payload, err := json.Marshal(ev)
	if err != nil {
		return "", err
	}
	in, err := agent.Parse(agent.Claude, payload, agent.Caller{Env: []string{"CLAUDE_CODE_SESSION_ATTENDED=1"}})
	if err != nil {
		return "", err
	}
	in.Time, in.Home = p.now, workHome
	ruling, err := p.judge.Rule(in.Input)
	if err != nil {
		return "", err
	}
	return ruling.Answer.Verdict, p.commit(ctx, p.drafts)
}

// seal has the ledger seal, and keeps the state's count of events in step.
func (p *player) seal(ctx context.Context) error {
	err := p.Do(func(page *book.Page) error {
		_, err := page.Add(events.Leaf{Time: p.now}, &events.SealDetail{})
		return err
	})
	return errors.Join(err, p.commit(ctx, nil))
}

func (p *player) commit(ctx context.Context, drafts []events.Draft) error {
	select {
	case p.steps <- step{p.now, drafts}:
	case <-ctx.Done():
		return ctx.Err()
	}
	added := max(len(drafts), 1)
	p.left, p.now = p.left-int64(added), p.now.Add(time.Duration(added)*pace)
	return nil
}
