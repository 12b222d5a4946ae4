package daemon

import (
	"context"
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

	ctx       context.Context
	cancel    context.CancelFunc
	tasks     sync.WaitGroup
	notifiers chan struct{}
}

func newHoldService(d *daemon) *holdService {
	h := &holdService{d: d, store: queue.NewStore(d.Home, d.digestKey), notifiers: make(chan struct{}, maxNotifiers)}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.waiting.Store(-1)
	return h
}

func (h *holdService) committed(state *projections.State) {
	if waiting := int64(len(state.Queue.Holds)); h.waiting.Swap(waiting) != waiting {
		h.tasks.Go(h.sweep)
	}
}

func (h *holdService) busy() bool { return len(h.notifiers) > 0 }

func (h *holdService) close() {
	defer time.AfterFunc(notifyGrace, h.cancel).Stop()
	h.tasks.Wait()
	h.cancel()
}

// held is called once a hold is recorded, before the agent is told.
func (h *holdService) held(call effect.Call, decision events.Event) {
	detail, ok := decision.Detail.(*events.Decision)
	if !ok {
		return
	}
	preview := queue.NewPreview(call, detail.Cut.Size > 0, func(text string) string {
		return redact.Text(h.d.vault.keeper.Scanner.Mask(decision.Session, text))
	})
	if preview != (queue.Preview{}) {
		h.files.Lock()
		err := h.store.Save(decision.Session, detail.Action, preview)
		h.files.Unlock()
		if err != nil {
			h.d.Log.Error("a held action cannot be shown in full", "event", decision.Seq, "error", err)
		}
	}
	h.tasks.Go(func() {
		h.sweep() // the hold may have been answered before its preview was saved
		h.announce(decision, events.HoldID(decision.Session, detail.Action))
	})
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

// announce notifies the person, if decision is the first attempt at its action.
func (h *holdService) announce(decision events.Event, id string) {
	var item queue.Item
	var policyText string
	var err error
	h.d.log.Read(func(state *projections.State) {
		if hold := state.Queue.Holds[id]; hold != nil && hold.First.Equal(decision.Time) {
			item, err = queue.NewItem(state, hold, decision)
			policyText = state.Policy.Text
		}
	})
	if err == nil && item.ID != "" {
		err = h.notify(policyText, item)
	}
	if err != nil {
		h.d.Log.Error("a hold was not announced", "hold", id, "error", err)
	}
}

func (h *holdService) notify(policyText string, item queue.Item) error {
	p, err := policy.Parse(policyText)
	if err != nil {
		return err
	}
	h.notifiers <- struct{}{}
	defer func() { <-h.notifiers }()
	return queue.Notify(h.ctx, p.Notify(), item)
}
