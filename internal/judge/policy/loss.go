package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
)

// Saving says which copies are kept of what calls destroy.
type Saving struct {
	Off bool
	// Days is for how long, and MaxSize how many bytes of them.
	Days, MaxSize int64
}

var defaultSaving = Saving{Days: 14, MaxSize: 1 << 30}

// Saving returns the policy's table [undo].
func (p *Policy) Saving() Saving { return p.saving }

// Oldest returns when the oldest copy that is still kept at now was saved.
func (s Saving) Oldest(now time.Time) time.Time {
	const longest = 100 * 365
	return now.AddDate(0, 0, -int(min(s.Days, longest)))
}

// weighLoss objects to an effect that destroys what is not the session's own, or
// what could not be brought back.
func (j *judgement) weighLoss(e events.Effect) {
	var subject string
	switch loss := e.Loss; {
	case loss != nil && loss.Precious != "":
		subject = loss.Precious
	case loss != nil && loss.Theirs == 1:
		subject = loss.First + ", from before this session"
	case loss != nil && loss.Theirs > 1:
		subject = fmt.Sprintf("%s and %d more, from before this session", loss.First, loss.Theirs-1)
	case loss != nil && loss.Doubt != "":
		subject = e.By + ": " + loss.Doubt
	case e.Kind == events.EffectDiscard && (loss == nil || slices.ContainsFunc(j.limits, func(l *Limits) bool { return l.alwaysAsk })):
		subject = e.By
	default:
		return
	}
	j.raise(e, concern{rule: RuleDiscard, subject: subject})
}
