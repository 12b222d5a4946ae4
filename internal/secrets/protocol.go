package secrets

import (
	"maps"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/vault"
)

// Store returns a home's vault.
func Store(dir home.Dir) vault.Store { return vault.Store(dir.Path("vault")) }

// The daemon's methods. It never reaches for a keychain or a passphrase itself.
// Where it lacks the key it does nothing and replies Locked, and the command
// fetches the key and asks again.
const (
	PutMethod    client.Method[Keyed[Put], Reply]        = "vault.put"
	UseMethod    client.Method[Keyed[Use], Reply]        = "vault.use"
	UnlockMethod client.Method[Keyed[Unlock], Reply]     = "vault.unlock"
	RemoveMethod client.Method[[]vault.Ref, client.None] = "vault.remove"
	LockMethod   client.Method[client.None, client.None] = "vault.lock"
	// ProvisionMethod binds without a signature, where no approver is enrolled.
	ProvisionMethod client.Method[Keyed[[]events.Binding], Reply] = "vault.provision"
	// HeldMethod says whether the hold with that id still waits.
	HeldMethod client.Method[string, bool] = "vault.held"
	// ResetMethod makes way for a new vault, which inherits no key and no binding.
	ResetMethod client.Method[client.None, client.None] = "vault.reset"
	// UntilMethod says until when the daemon holds the key: zero if it does not.
	UntilMethod client.Method[client.None, time.Time] = "vault.until"
)

// Keyed is a request that needs the vault's key, and may bring it along.
type Keyed[Request any] struct {
	Key     *vault.Key `json:"key,omitzero"`
	Request Request    `json:"request"`
}

// A Reply answers a [Keyed] request.
type Reply struct {
	Locked bool                 `json:"locked,omitzero"`
	Values map[vault.Ref][]byte `json:"values,omitempty"`
	// Settings are those of the values that need no masking.
	Settings []vault.Ref `json:"settings,omitempty"`
	// Hosts are where a sandbox's proxy may send the values that are bound to any.
	Hosts []events.Binding `json:"hosts,omitempty"`
	// Held comes in place of values while the use waits for an approval.
	Held *projections.Hold `json:"held,omitzero"`
}

// Secrets returns the values that are to be masked.
func (r Reply) Secrets() map[vault.Ref][]byte {
	secret := maps.Clone(r.Values)
	for _, ref := range r.Settings {
		delete(secret, ref)
	}
	return secret
}

// Put stores values.
type Put struct {
	Values map[vault.Ref][]byte `json:"values"`
	// Settings are those of the values that are no secret.
	Settings []vault.Ref `json:"settings,omitempty"`
	// Replace allows a value in place of a different one.
	Replace bool `json:"replace,omitzero"`
}

// A Use asks for values on behalf of a program that is about to start.
type Use struct {
	Refs []vault.Ref `json:"refs"`
	// Process is the program's resolved path, and Args begins with its name.
	Process string   `json:"process"`
	Args    []string `json:"args"`
	Dir     string   `json:"dir"`
	// Host is set in place of Process for a server that the gateway reaches over HTTP,
	// and Plain if that is without TLS.
	Host  string `json:"host,omitzero"`
	Plain bool   `json:"plain,omitzero"`
	// Ticket is set for an agent's curl or wget. The ticket then says which
	// values it gets.
	Ticket string `json:"ticket,omitzero"`
	// Run is set for a program in a sandbox. A value that is bound to a host is then
	// for the run's proxy, and the program gets a placeholder.
	Run string `json:"run,omitzero"`
}

// Unlock has the daemon hold the key.
type Unlock struct {
	Seconds int64 `json:"seconds"`
}
