package fleet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
)

// A Mirror follows a cluster, checks all that arrives, and keeps what has passed in a
// [Spool]. So nothing that is shown is asked of the cluster again.
type Mirror struct {
	Conn *remote.Conn
	// Audit belongs to the mirror while that follows. Save stores it.
	Audit *Audit
	Save  func() error
	Spool *Spool
	// Poll is how often the cluster is asked for news.
	Poll time.Duration

	spooled Position
	// full is set once the stream has differed from what was checked.
	full bool
	// unsettled is set after an update that broke off, and unsaved while the audit knows
	// more than is stored.
	unsettled, unsaved bool
	// chores is when the audit is next stored and the stream's limits checked, and
	// lossy what that check found last.
	chores time.Time
	lossy  error
}

// An Observer hears what a [Mirror] learns, from one goroutine.
type Observer interface {
	// Event gives a log's next event, which can by then be read from the replica.
	Event(*Replica, events.Event)
	// Audited lends the audit after each poll. complete says that Event has
	// given all that it has passed.
	Audited(audit *Audit, complete bool)
	// Trouble says why the mirror may be behind the cluster, or with [remote.ErrLossy]
	// why the cluster may be behind the machines. nil ends that.
	Trouble(error)
}

// Follow runs until ctx is done. It rides out every error.
func (m *Mirror) Follow(ctx context.Context, to Observer) {
	for to.Audited(m.Audit, false); ; {
		err := m.catchUp(ctx, to)
		if ctx.Err() != nil {
			_ = m.save() // The next audit only has more to check.
			return
		}
		m.full = m.full || errors.Is(err, ErrChanged)
		to.Trouble(cmp.Or(err, m.lossy))
		select {
		case <-time.After(m.Poll):
		case <-ctx.Done():
		}
	}
}

// catchUp brings the audit up to the stream's extent, and the spool up to the audit.
func (m *Mirror) catchUp(ctx context.Context, to Observer) error {
	extent, err := m.Conn.Extent(ctx)
	if err != nil {
		return err
	}
	if m.full || m.unsettled || !extent.Equal(m.Audit.Seen) {
		m.unsettled = true
		if _, err := m.Audit.Update(ctx, m.Conn, extent, m.full, func(uint64) {}); err != nil {
			return err
		}
		m.full, m.unsettled, m.unsaved = false, false, true
	}
	if err := m.Spool.fill(m.Audit, m.Audit.Since(ctx, m.Conn, &m.spooled), to.Event); err != nil {
		return err
	}
	if err := m.Audit.UpdateTeam(ctx, m.Conn); err != nil {
		return err
	}
	to.Audited(m.Audit, true)
	return m.doChores(ctx)
}

func (m *Mirror) save() error {
	if !m.unsaved || m.unsettled {
		return nil
	}
	err := m.Save()
	m.unsaved = err != nil
	return err
}

func (m *Mirror) doChores(ctx context.Context) error {
	const pollsBetween = 15
	if time.Now().Before(m.chores) {
		return nil
	}
	if err := m.save(); err != nil {
		return err
	}
	err := m.Conn.CheckLimits(ctx)
	if err != nil && !errors.Is(err, remote.ErrLossy) {
		return err
	}
	m.lossy, m.chores = err, time.Now().Add(pollsBetween*m.Poll)
	return nil
}
