// Package daemon serves a home's unix socket: it judges and records hook events,
// appends what the command line submits, and runs the services that work in the
// background. It opens no TCP port.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/log/carry"
	"github.com/fwlog/fwlog/internal/log/sequencer"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

// DefaultIdle is how long a daemon that was started on demand waits for work.
const DefaultIdle = 30 * time.Minute

// Options configure a daemon. Only Home is needed.
type Options struct {
	Home home.Dir
	// Key, when set, is the verifier key that the caller expects. The daemon
	// then begins no new log.
	Key string
	// Managed, when set, is where to look for an invitation that the log must join by.
	Managed string
	// Idle is how long without work ends the daemon. Zero means never.
	Idle time.Duration
	// Ready is called once the daemon listens.
	Ready func()
	Now   func() time.Time
	Log   *slog.Logger

	// hosted is set when the process is another program's; see [Host].
	hosted bool
}

// A service follows the log and works in the background.
type service interface {
	// committed is called at start and after every durable commit. It must
	// neither block nor keep the state.
	committed(*projections.State)
	// busy keeps the daemon from exiting for idleness.
	busy() bool
	// close is called after the closing seal, and must return within seconds.
	close()
}

type daemon struct {
	Options
	started time.Time
	// stop winds the daemon up. Requests under way are still answered.
	stop context.CancelFunc

	log       *sequencer.Sequencer
	judge     *judge.Judge
	digestKey signer.DigestKey
	// userHome stands in when a hook runs without $HOME.
	userHome string
	methods  map[string]handler

	vault     *vaultService
	holds     *holdService
	saved     *savedService
	catalogue *catalogueService
	team      *teamService
	offsite   offsiteService
	services  []service

	doorway  doorway
	requests sync.WaitGroup
	// active is set by each request, and cleared by each tick.
	active atomic.Bool
}

// Run serves a home until ctx ends, it is told to stop, or it has been idle. It
// returns [ErrRunning] if another daemon serves it.
func Run(ctx context.Context, opts Options) error {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	d := &daemon{Options: opts, started: opts.Now(), methods: make(map[string]handler), doorway: newDoorway()}
	ctx, d.stop = context.WithCancel(ctx)
	defer d.stop()

	unlock, err := d.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if d.hosted {
		if err := client.MarkHost(d.Home); err != nil {
			return unusable(d.Home, err)
		}
	}
	defer claimPath(ctx, d.Home)()
	if err := d.open(ctx); err != nil {
		return err
	}
	if err := d.joinManaged(); err != nil {
		return errors.Join(err, d.log.Close())
	}
	socket, err := listen(d.Home)
	if err != nil {
		return errors.Join(err, d.log.Close())
	}
	d.startServices()
	d.requests.Go(func() { d.accept(ctx, socket) })
	if d.Ready != nil {
		d.Ready()
	}

	err = d.tend(ctx, socket)
	d.stop()
	socket.close()
	d.requests.Wait()
	d.team.close() // it appends, so it ends before the closing seal
	if errors.Is(err, errHomeGone) {
		err = errors.Join(err, d.log.Abandon())
	} else {
		err = errors.Join(err, d.log.Close())
	}
	d.log.Read(func(state *projections.State) { err = errors.Join(err, carry.Renew(d.Home, d.digestKey, state)) })
	var closing sync.WaitGroup
	for _, s := range d.services {
		closing.Go(s.close)
	}
	closing.Wait()
	return err
}

func (d *daemon) open(ctx context.Context) (err error) {
	keys, err := store.LedgerOptions(d.Home)
	if err != nil {
		return err
	}
	keys.MustExist = d.Key != ""
	d.log, err = sequencer.Open(ctx, sequencer.Options{Home: d.Home, Ledger: keys, Now: d.Now, Log: d.Log})
	if err != nil {
		return d.explain(err)
	}
	if d.digestKey, err = ledger.ReadDigestKey(string(d.Home)); err != nil {
		return errors.Join(err, d.log.Close())
	}
	durable.Sweep(d.Home.Path("holds"), d.Home.Path("pins"), d.Home.Path("remotes")) // the ledger has swept its own
	d.userHome, _ = os.UserHomeDir()
	return nil
}

func (d *daemon) startServices() {
	d.handleBasics()
	d.handleProxies()
	d.vault = newVaultService(d)
	d.holds = newHoldService(d)
	d.saved, d.catalogue = newSavedService(d), newCatalogueService(d)
	d.team, d.offsite = newTeamService(d), newOffsiteService(d)
	d.judge = d.newJudge()
	d.services = []service{d.vault, d.holds, newDecoyService(d), d.saved, d.catalogue, d.team, d.offsite, newCarryService(d), newRetentionService(d)}
	d.log.OnCommit(func(state *projections.State) {
		for _, s := range d.services {
			s.committed(state)
		}
	})
}

var errHomeGone = errors.New("the home was deleted or replaced under the daemon")

// tend does the upkeep until it is time to stop.
func (d *daemon) tend(ctx context.Context, socket *socket) error {
	// Idleness is counted in ticks, which no change of the clock can upset.
	tick := time.Second
	if d.Idle > 0 {
		tick = min(tick, d.Idle)
	}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for idle := time.Duration(0); d.Idle == 0 || idle < d.Idle; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if !socket.inHome() {
			return errHomeGone
		}
		if !socket.reachable() {
			return nil // the next hook starts a daemon with a new one
		}
		if err := d.log.Tend(); err != nil {
			return d.explain(err)
		}
		d.endLostRuns()
		switch idle += tick; {
		case d.active.Swap(false) || d.log.Outage() != nil || slices.ContainsFunc(d.services, service.busy):
			idle = 0
		case idle == 2*tick && !d.hosted:
			debug.FreeOSMemory() // a rebuild or a huge payload leaves much behind
		}
	}
	return nil
}

// explain adds the next step to an error of the log.
func (d *daemon) explain(err error) error {
	if errors.Is(err, ledger.ErrNoLog) {
		return d.pinError("is gone")
	}
	return err
}

func (d *daemon) pinError(fate string) error {
	return fmt.Errorf("the log that the hooks were installed for, in %s, %s; the person should put that home back, or run 'fwlog install' to accept the loss", d.Home, fate)
}
