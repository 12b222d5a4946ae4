package secrets

import (
	"time"

	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/home"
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
}

// Put stores values.
type Put struct {
	Values map[vault.Ref][]byte `json:"values"`
	// Settings are those of the values that are to get no fingerprint.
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
	// Ticket is set for an agent's curl command. The ticket then says which
	// values it gets.
	Ticket string `json:"ticket,omitzero"`
}

// Unlock has the daemon hold the key.
type Unlock struct {
	Seconds int64 `json:"seconds"`
}
