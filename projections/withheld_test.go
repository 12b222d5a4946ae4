package projections_test

import (
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

func TestWithheldContentWaitsOnceForAllSessions(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	h.enrol()
	mail := &events.Withheld{Kind: events.ContentMail, Content: events.Digest{1}}
	yes := &events.Approval{Action: mail.Content, Content: mail.Kind}
	waiting := func() int { return len(h.live.Queue.Pending(h.now)) }

	h.add(events.Leaf{Session: "a"}, mail)
	h.add(events.Leaf{Session: "b"}, mail)
	expect(h, "holds", waiting(), 1)
	h.add(events.Leaf{}, yes)
	expect(h, "the unsigned yes", h.live.Queue.Accepted[mail.Content], 0)

	h.add(events.Leaf{}, &events.Rejection{Action: mail.Content})
	h.add(events.Leaf{Session: "a"}, mail)
	expect(h, "holds after a no", waiting(), 0)
	h.wait(projections.HoldLife)
	h.add(events.Leaf{Session: "a"}, mail)
	expect(h, "holds once the no has run out", waiting(), 1)

	seq := h.sign(events.Leaf{}, yes)
	h.wait(10 * projections.HoldLife)
	h.add(events.Leaf{Session: "c"}, mail)
	expect(h, "holds after a yes", waiting(), 0)
	expect(h, "the yes, much later", h.live.Queue.Accepted[mail.Content], seq)

	h.reset()
	expect(h, "the yes, after a reset", h.live.Queue.Accepted[mail.Content], 0)
}
