package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/verify"
)

// A Fleet is a cluster to show.
type Fleet struct {
	// Name is what the corner of a page calls it.
	Name   string
	Mirror *fleet.Mirror
	// Demands are those of `fwlog fleet verify`.
	Demands fleet.Demands
}

// ListenFleet is [Listen] for all the logs in a cluster.
func ListenFleet(port uint16, f Fleet, opts Options) (*Server, error) {
	c := &cluster{Fleet: f, logs: map[*fleet.Replica]*copiedLog{}, ready: make(chan struct{}), started: time.Now(), judged: new(fleetStanding)}
	return listen(port, c, opts)
}

// A cluster is the [watcher] of a fleet, and the observer of its mirror.
type cluster struct {
	Fleet
	// ready is closed once all that had passed at the start has been indexed.
	ready   chan struct{}
	started time.Time
	// told counts the events of the spool that are in their log's index too.
	told atomic.Uint64

	mu     sync.RWMutex
	logs   map[*fleet.Replica]*copiedLog
	listed []*copiedLog // in order of name
	judged *fleetStanding
	// passed counts the events that the audit has checked.
	passed  uint64
	trouble error
}

func (c *cluster) watch(ctx context.Context) { c.Mirror.Follow(ctx, c) }

func (c *cluster) update(ctx context.Context) {
	ctx, cancel := context.WithDeadline(ctx, c.started.Add(patience))
	defer cancel()
	select {
	case <-c.ready:
	case <-ctx.Done():
	}
}

func (c *cluster) isReady() bool {
	select {
	case <-c.ready:
		return true
	default:
		return false
	}
}

func (c *cluster) status() status {
	indexed := c.told.Load()
	c.mu.RLock()
	defer c.mu.RUnlock()
	return status{Origin: c.Name, Size: max(c.passed, indexed), Indexed: indexed, Ready: c.isReady(), Findings: fmt.Sprint(c.judged.digest, c.trouble)}
}

func (c *cluster) standing() *fleetStanding {
	c.mu.RLock()
	defer c.mu.RUnlock()
	standing := *c.judged
	standing.Trouble = c.trouble
	return &standing
}

func (c *cluster) machines(details bool) []*machine {
	c.mu.RLock()
	defer c.mu.RUnlock()
	all := make([]*machine, len(c.listed))
	for i, log := range c.listed {
		all[i] = &machine{readable: log, ID: log.id, Name: log.name, indexed: &log.indexed, details: details}
	}
	return all
}

// log returns what is known of a replica, which is listed from now on.
func (c *cluster) log(replica *fleet.Replica) *copiedLog {
	name := replica.Name()
	c.mu.Lock()
	defer c.mu.Unlock()
	log := c.logs[replica]
	if log == nil {
		log = &copiedLog{Replica: replica}
		log.now.Origin, log.now.Ready = replica.Head().Origin, c.isReady()
		c.logs[replica], c.listed = log, append(c.listed, log)
	}
	// A log may be listed before its first event has told its name.
	if log.name != name {
		log.name, log.id = name, logID(name, replica.Head().Origin)
		slices.SortStableFunc(c.listed, func(a, b *copiedLog) int { return cmp.Compare(a.name, b.name) })
	}
	return log
}

// logID holds the name as well, since one machine can send another's log as its own.
func logID(name, origin string) string { return name + "." + strings.TrimPrefix(origin, "fwlog/") }

// Event implements [fleet.Observer].
func (c *cluster) Event(replica *fleet.Replica, e events.Event) {
	c.log(replica).add(e)
	c.told.Add(1)
}

// Trouble implements [fleet.Observer].
func (c *cluster) Trouble(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trouble = err
}

// Audited implements [fleet.Observer].
func (c *cluster) Audited(a *fleet.Audit, complete bool) {
	now := time.Now()
	judged := c.judge(a, now)
	var passed uint64
	for _, audited := range a.Logs {
		passed += audited.Intact()
		log := c.log(c.Mirror.Spool.Replica(audited))
		verdict := judged.verdict(log.id)
		log.write(func() {
			log.now.Ready, log.now.CheckedAt = log.now.Ready || complete, now
			log.now.Result, log.now.Verdict, log.fault = &audit.Result{OK: verdict == nil, Pinned: true}, verdict, audited.Fault()
		})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.judged, c.passed = judged, passed; complete && !c.isReady() {
		close(c.ready)
	}
}

// A copiedLog is the cluster's copy of one log, as far as that has passed.
type copiedLog struct {
	*fleet.Replica
	// name and id are guarded by the cluster's lock, and fault by indexed's.
	name, id string
	indexed
	fault *verify.Fault
}

func (l *copiedLog) Hides(string) bool              { return l.Unread() > 0 }
func (*copiedLog) Copies(*projections.State) []Copy { return nil }

func (l *copiedLog) Proof(seq uint64) ([]byte, error) {
	if seq >= l.UnsealedFrom() {
		return nil, httpError{errors.New(l.Lacks() + ", and a proof would hide that"), http.StatusConflict}
	}
	return l.Replica.Proof(seq)
}

func (l *copiedLog) Caveats() []string {
	if l.Unread() == 0 {
		return nil
	}
	return []string{l.Name() + " withholds details, so searches miss those events, and their sessions' state is not known"}
}

func (l *copiedLog) Lacks() string {
	if l.UnsealedFrom() == math.MaxUint64 {
		return ""
	}
	return "the copy of " + l.Name() + " fails verification"
}

// UnsealedFrom gives the first event that a fault puts in doubt. It may be shown, if
// it had passed before the fault came.
func (l *copiedLog) UnsealedFrom() uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.fault == nil {
		return math.MaxUint64
	}
	return l.fault.Intact
}
