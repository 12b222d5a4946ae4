package daemon

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/projections"
)

const (
	// maxNotifiers is how many notify commands run at once.
	maxNotifiers = 4
	// notifyGrace is how long they may keep a stopping daemon waiting.
	notifyGrace = 2 * time.Second
	// sweepDelay lets many new holds share one look at all the previews.
	sweepDelay = time.Second
)

// holdService keeps a preview of each hold for as long as it waits, and
// announces new ones.
type holdService struct {
	d *daemon
	// files keeps a sweep from removing a preview that is being saved.
	files sync.Mutex
	store *queue.Store
	// waiting is the number of holds at the last commit.
	waiting atomic.Int64
	// sweepPlanned is set while a sweep waits for its delay, which closing cuts short.
	sweepPlanned atomic.Bool
	closing      chan struct{}

	ctx       context.Context
	cancel    context.CancelFunc
	tasks     sync.WaitGroup
	notifiers chan struct{}
}

func newHoldService(d *daemon) *holdService {
	h := &holdService{d: d, store: queue.NewStore(d.Home, d.digestKey), notifiers: make(chan struct{}, maxNotifiers), closing: make(chan struct{})}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.waiting.Store(math.MaxInt64) // so that the start sweeps
	return h
}

func (h *holdService) committed(state *projections.State) {
	if waiting := int64(len(state.Queue.Holds)); h.waiting.Swap(waiting) > waiting {
		h.tasks.Go(h.sweep)
	}
}

func (h *holdService) busy() bool { return len(h.notifiers) > 0 }

func (h *holdService) close() {
	defer time.AfterFunc(notifyGrace, h.cancel).Stop()
	close(h.closing)
	h.tasks.Wait()
	h.cancel()
}

// held is called once a hold is recorded, before the agent is told.
func (h *holdService) held(call effect.Call, decision events.Event) {
	detail, ok := decision.Detail.(*events.Decision)
	if !ok {
		return
	}
	scrub := func(text string) string { return h.scrub(decision.Session, text) }
	h.keep(decision, decision.Session, detail.Action, queue.NewPreview(call, detail.Cut.Size > 0, scrub))
}

// withheld is held for a piece of content.
func (h *holdService) withheld(ev events.Event, text, diff string) {
	if detail, ok := ev.Detail.(*events.Withheld); ok {
		h.keep(ev, "", detail.Content, queue.Preview{Text: h.scrub(ev.Session, text), Diff: h.scrub(ev.Session, diff)})
	}
}

func (h *holdService) scrub(session, text string) string {
	return redact.Text(h.d.vault.keeper.Scanner.Mask(session, text))
}

// keep saves the preview of the hold whose latest attempt is ev, and announces it.
func (h *holdService) keep(ev events.Event, session string, action events.Digest, preview queue.Preview) {
	if preview != (queue.Preview{}) {
		h.files.Lock()
		err := h.store.Save(session, action, preview)
		h.files.Unlock()
		if err != nil {
			h.d.Log.Error("a hold cannot be shown in full", "event", ev.Seq, "error", err)
		}
	}
	h.d.team.Held(events.HoldID(session, action))
	h.tasks.Go(func() { h.announce(ev, events.HoldID(session, action)) })
	// The hold may have been answered before its preview was saved, or have begun in
	// the commit that ended another.
	h.sweepSoon()
}

func (h *holdService) sweepSoon() {
	if h.sweepPlanned.Swap(true) {
		return
	}
	h.tasks.Go(func() {
		select {
		case <-time.After(sweepDelay):
		case <-h.closing:
		}
		h.sweepPlanned.Store(false)
		h.sweep()
	})
}

// dossier describes a hold for the team's reviewers.
func (h *holdService) dossier(id string) (queue.Dossier, error) {
	var hold projections.Hold
	h.d.log.Read(func(state *projections.State) {
		if waiting := state.Queue.Holds[id]; waiting != nil {
			hold = *waiting
		}
	})
	decision, err := h.d.log.Get(hold.Seq)
	if err != nil {
		return queue.Dossier{}, err
	}
	var item queue.Item
	if h.d.log.Read(func(state *projections.State) { item, err = queue.NewItem(state, &hold, decision) }); err != nil {
		return queue.Dossier{}, err
	}
	item.ReadCommits()
	item.Preview, err = h.store.Load(hold.Session, hold.Action)
	return item.Dossier(h.d.digestKey.Sum("dossier", fmt.Append(nil, id, hold.First.UnixMicro()))), err
}

func (h *holdService) sweep() {
	h.files.Lock()
	defer h.files.Unlock()
	err := h.store.Sweep(func(id string) (pending bool) {
		h.d.log.Read(func(state *projections.State) { pending = state.Queue.Holds[id] != nil })
		return pending
	})
	if err != nil {
		h.d.Log.Error("a preview outlives its hold", "error", err)
	}
}

// announce notifies the person, if ev is the first attempt of its hold.
func (h *holdService) announce(ev events.Event, id string) {
	var item queue.Item
	var policyText string
	var err error
	h.d.log.Read(func(state *projections.State) {
		if hold := state.Queue.Holds[id]; hold != nil && hold.First.Equal(ev.Time) {
			item, err = queue.NewItem(state, hold, ev)
			policyText = state.Policy.Text
		}
	})
	if err == nil && item.ID != "" {
		err = h.notify(policyText, func(command []string) error { return queue.Notify(h.ctx, command, item) })
	}
	if err != nil {
		h.d.Log.Error("a hold was not announced", "hold", id, "error", err)
	}
}

// notify calls send, in its turn, with the policy's command for notifications.
func (h *holdService) notify(policyText string, send func(command []string) error) error {
	p, err := policy.Parse(policyText)
	if err != nil {
		return err
	}
	h.notifiers <- struct{}{}
	defer func() { <-h.notifiers }()
	return send(p.Notify())
}
