package retention

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/ledger"
)

const (
	day = 24 * time.Hour
	// growthSpan is the time over which growth is measured.
	growthSpan = 7 * day
	// longestDays keeps a date within what a clock can hold.
	longestDays = 100 * 365
)

// Usage is the room that a log takes.
type Usage struct {
	// Bytes counts the blocks, which hold the events from First on, since Oldest.
	Bytes  int64     `json:"bytes"`
	First  uint64    `json:"first"`
	Oldest time.Time `json:"oldest"`
	// PrunedBytes counts what stands in for the earlier events.
	PrunedBytes int64 `json:"pruned_bytes"`
	// BytesPerDay is the mean of the last week, or of the log's life if that is
	// shorter. A log that is younger than a day counts as a day old.
	BytesPerDay int64 `json:"bytes_per_day"`
}

// Usage measures the log, at a cost that hardly depends on its size.
func (h Home) Usage(now time.Time) (u Usage, err error) {
	u.First, u.PrunedBytes = h.Log.Pruned(), h.Log.PrunedSize()
	if u.Bytes, err = h.Log.StoredFrom(u.First); err != nil {
		return u, err
	}
	if u.Oldest, err = h.timeOf(u.First); err != nil {
		return u, err
	}
	recent, err := h.search(func(seq uint64) (bool, error) {
		t, err := h.timeOf(seq)
		return now.Sub(t) < growthSpan, err
	})
	if err != nil {
		return u, err
	}
	grown, err := h.Log.StoredFrom(recent)
	days := float64(min(max(now.Sub(u.Oldest), day), growthSpan)) / float64(day)
	u.BytesPerDay = int64(float64(grown) / days)
	return u, err
}

func (h Home) timeOf(seq uint64) (t time.Time, err error) {
	for record, err := range h.Log.Records(seq, seq+1) {
		if err != nil {
			return t, err
		}
		leaf, err := events.ParseLeaf(record.Leaf)
		return leaf.Time, err
	}
	return t, fmt.Errorf("there is no event %d", seq)
}

func daysBefore(now time.Time, days int64) time.Time {
	return now.AddDate(0, 0, -int(min(days, longestDays)))
}

// Exceeds reports whether the policy asks for a prune. It allows a day too many, so
// that prunes come no oftener than daily.
func (u Usage) Exceeds(limits policy.Retention, now time.Time) bool {
	return u.Bytes > limits.MaxSize || limits.Days != policy.Unlimited && u.Oldest.Before(daysBefore(now, limits.Days).Add(-day))
}

// Expire makes sure of a copy of what the policy's limits let go, and returns the plan
// and the event that prune it. Within the limits, the error is [ErrNothing].
func (h Home) Expire(ctx context.Context, limits policy.Retention, now time.Time) (*ledger.Pruning, events.Draft, error) {
	cut, err := h.expired(ctx, limits, now)
	if err != nil {
		return nil, events.Draft{}, err
	}
	var archive string
	if limits.Archive != "" {
		name := fmt.Sprintf("fwlog-%.8s-%d-%d.jsonl.gz", path.Base(h.Log.Head().Origin), h.Log.Pruned(), cut.Before-1)
		archive = filepath.Join(limits.Archive, name)
	}
	where, err := h.Secure(ctx, cut.Before, archive)
	if err != nil {
		return nil, events.Draft{}, err
	}
	plan, err := Plan(ctx, h.Log, cut.Before)
	if err != nil {
		return nil, events.Draft{}, err
	}
	draft, err := events.NewDraft(events.Leaf{Time: now, Policy: h.State.Policy.Hash, Cut: plan.Cut()}, (*events.Expiry)(&where))
	return plan, draft, err
}

func (h Home) expired(ctx context.Context, limits policy.Retention, now time.Time) (Cut, error) {
	usage, err := h.Usage(now)
	if err != nil {
		return Cut{}, err
	}
	if !usage.Exceeds(limits, now) {
		return Cut{}, ErrNothing
	}
	var byAge, bySize uint64
	if limits.Days != policy.Unlimited {
		byAge, err = h.FirstSince(ctx, daysBefore(now, limits.Days))
	}
	if err == nil && usage.Bytes > limits.MaxSize {
		// A tenth is left free, so that the next prune is some way off.
		bySize, err = h.search(func(seq uint64) (bool, error) {
			size, err := h.Log.StoredFrom(seq)
			return size <= limits.MaxSize/10*9, err
		})
	}
	if err != nil {
		return Cut{}, err
	}
	return h.CutAt(max(byAge, bySize), now)
}
