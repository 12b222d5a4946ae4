package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/vault"
)

// A Keeper changes the vault and hands out its values, each time after the log
// has it on disk. A crash between the two leaves an event too many, and never a
// value that was used or stored unrecorded.
type Keeper struct {
	Store   vault.Store
	Scanner *Scanner
	// Commit returns once the events that its argument added are durable.
	Commit func(func(*book.Page) error) error
	// Rule judges and records a use that may need an approval, as [judge.Judge.RuleUse] does.
	Rule func(judge.Input, []events.Effect) (judge.Ruling, error)
	Now  func() time.Time

	// changing is held from a change's checks until it is stored.
	changing sync.Mutex

	mu       sync.Mutex
	unlocked *lease
	tickets  map[string]*ticket
	expected []expectedUse
}

// A lease is the key for a time.
type lease struct {
	key vault.Key
	period
}

// A period is over when either clock says so: the monotonic one stands still
// while a laptop sleeps, and the other can be set back.
type period struct{ end time.Time }

func (p period) over(now time.Time) bool {
	return !now.Before(p.end) || !now.Round(0).Before(p.end.Round(0))
}

// held returns a copy of the lease in force, and forgets one that is over.
func (k *Keeper) held() (lease, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.unlocked != nil && k.unlocked.over(k.Now()) {
		*k.unlocked, k.unlocked = lease{}, nil
	}
	if k.unlocked == nil {
		return lease{}, false
	}
	return *k.unlocked, true
}

// Until returns when the key will be forgotten, or zero if it is not held.
func (k *Keeper) Until() time.Time {
	lease, _ := k.held()
	return lease.end
}

// Locked reports whether a use would need a passphrase.
func (k *Keeper) Locked() bool {
	_, held := k.held()
	return !held && NeedsPassphrase(k.Store)
}

// NeedsPassphrase reports whether there is a vault that only a passphrase opens.
// A keychain is not asked.
func NeedsPassphrase(store vault.Store) bool {
	custody, err := store.Custody()
	return err == nil && custody.Keychain == ""
}

// key returns the key that a request brought, or else the one that is held.
func (k *Keeper) key(brought *vault.Key) (vault.Key, bool) {
	if brought != nil {
		return *brought, true
	}
	lease, held := k.held()
	return lease.key, held
}

// Unlock holds the key. It must be brought, so that no lease can extend itself.
func (k *Keeper) Unlock(req Keyed[Unlock]) (Reply, error) {
	if req.Key == nil {
		return Reply{Locked: true}, nil
	}
	if _, err := k.Store.Get(*req.Key); err != nil {
		return Reply{}, err
	}
	k.changing.Lock()
	defer k.changing.Unlock()
	end := k.Now().Add(time.Duration(req.Request.Seconds) * time.Second)
	if err := k.record(&events.VaultLock{Until: end.UTC().Truncate(time.Second)}); err != nil {
		return Reply{}, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.unlocked = &lease{*req.Key, period{end}}
	return Reply{}, nil
}

// Lock forgets the key, even when that cannot be recorded.
func (k *Keeper) Lock() error {
	k.changing.Lock()
	defer k.changing.Unlock()
	if !k.Forget() {
		return nil
	}
	if err := k.record(&events.VaultLock{}); err != nil {
		return fmt.Errorf("the vault is locked, but %w", err)
	}
	return nil
}

// Forget erases the key, and reports whether it was held.
func (k *Keeper) Forget() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.unlocked == nil {
		return false
	}
	*k.unlocked, k.unlocked = lease{}, nil
	return true
}

// Put records the fingerprints of values, and stores them.
func (k *Keeper) Put(req Keyed[Put]) (Reply, error) {
	key, ok := k.key(req.Key)
	if !ok {
		return Reply{Locked: true}, nil
	}
	k.changing.Lock()
	defer k.changing.Unlock()
	if _, err := k.Store.Get(key); err != nil {
		return Reply{}, err
	}
	items, err := k.Store.List()
	if err != nil {
		return Reply{}, err
	}
	put := req.Request
	if !put.Replace {
		if err := k.checkUnchanged(key, items, put); err != nil {
			return Reply{}, err
		}
	}
	var details []events.Detail
	for _, ref := range vault.SortedRefs(put.Values) {
		detail := &events.VaultPut{Ref: ref.String(), Setting: slices.Contains(put.Settings, ref)}
		if value := put.Values[ref]; !detail.Setting && Untraceable(value) == "" {
			detail.Print = k.Scanner.keys.Fingerprint(value)
		}
		details = append(details, detail)
	}
	if err := k.record(details...); err != nil {
		return Reply{}, err
	}
	return Reply{}, k.Store.Put(key, put.Values)
}

// checkUnchanged lets one setting replace another, since those are edited in
// their file.
func (k *Keeper) checkUnchanged(key vault.Key, items []vault.Item, put Put) error {
	var existing []vault.Ref
	stillSettings := k.settingsAmong(put.Settings)
	for _, item := range items {
		if _, again := put.Values[item.Ref]; again && !slices.Contains(stillSettings, item.Ref) {
			existing = append(existing, item.Ref)
		}
	}
	old, err := k.Store.Get(key, existing...)
	for _, ref := range existing {
		if err == nil && !bytes.Equal(old[ref], put.Values[ref]) {
			return fmt.Errorf("%s already has another value, so nothing was stored; 'fwlog vault rotate' and 'import --replace' change values", ref)
		}
	}
	return err
}

// settingsAmong returns those of refs that the log knows as settings.
func (k *Keeper) settingsAmong(refs []vault.Ref) (settings []vault.Ref) {
	k.Scanner.log.Read(func(state *projections.State) {
		settings = slices.DeleteFunc(slices.Clone(refs), func(ref vault.Ref) bool { return !slices.Contains(state.Vault.Settings, ref.String()) })
	})
	return settings
}

// ErrHasApprover reports a binding without a signature where somebody could sign.
var ErrHasApprover = errors.New("this home has an approver, so a binding needs their signature; run the command at your own terminal, without --passphrase-file")

// Provision adds bindings on the strength of the vault's own passphrase. The key
// must be brought, since any process can use one that is held or in a keychain.
func (k *Keeper) Provision(req Keyed[[]events.Binding]) (Reply, error) {
	custody, err := k.Store.Custody()
	k.Scanner.log.Read(func(state *projections.State) {
		if state.Authority.Enrolled() {
			err = ErrHasApprover
		}
	})
	switch {
	case err != nil:
		return Reply{}, err
	case custody.Box == nil:
		return Reply{}, errors.New("--passphrase-file binds only in a vault with a passphrase of its own; for this one, run 'fwlog approver init' and sign the binding")
	case req.Key == nil:
		return Reply{Locked: true}, nil
	}
	if _, err := k.Store.Get(*req.Key); err != nil {
		return Reply{}, err
	}
	var details []events.Detail
	for _, binding := range req.Request {
		details = append(details, (*events.VaultProvision)(&binding))
	}
	return Reply{}, k.record(details...)
}

// Remove deletes values, and the bindings of each name that has none left.
func (k *Keeper) Remove(refs []vault.Ref) error {
	k.changing.Lock()
	defer k.changing.Unlock()
	items, err := k.Store.List()
	if err != nil {
		return err
	}
	kept := map[string]bool{}
	for _, item := range items {
		kept[item.Ref.Name] = kept[item.Ref.Name] || !slices.Contains(refs, item.Ref)
	}
	var details []events.Detail
	for _, ref := range refs {
		if kept[ref.Name] {
			details = append(details, &events.VaultRemove{Name: ref.Name + "#" + ref.Field})
		} else {
			details = append(details, &events.VaultRemove{Name: ref.Name})
		}
	}
	if err := k.record(details...); err != nil {
		return err
	}
	return k.Store.Remove(refs...)
}

// Reset forgets the key and drops every binding.
func (k *Keeper) Reset() error {
	if err := k.Lock(); err != nil {
		return err
	}
	var details []events.Detail
	k.Scanner.log.Read(func(state *projections.State) {
		removed := map[string]bool{}
		for _, binding := range slices.Concat(state.Vault.Bindings, state.Vault.Unconfirmed) {
			if !removed[binding.Name] {
				details, removed[binding.Name] = append(details, &events.VaultRemove{Name: binding.Name}), true
			}
		}
	})
	return k.record(details...)
}

// perCommit keeps the events of a large import within the size of a commit.
const perCommit = 256

func (k *Keeper) record(details ...events.Detail) error {
	for group := range slices.Chunk(details, perCommit) {
		err := k.Commit(func(page *book.Page) (err error) {
			for _, detail := range group {
				_, failure := page.Add(events.Leaf{Time: k.Now()}, detail)
				err = errors.Join(err, failure)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
