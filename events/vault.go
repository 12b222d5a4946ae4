package events

import "time"

// A Fingerprint recognises a secret without holding it. It is keyed, so it is
// of no use outside the home that made it.
type Fingerprint []byte

// VaultPut records that a secret was added or given a new value.
type VaultPut struct {
	// Ref is the secret's reference, such as "vault://github#token".
	Ref string `json:"ref"`
	// Print is empty when the value is a setting, or too short to recognise.
	Print Fingerprint `json:"print,omitempty"`
	// Setting is set for a value that is no secret, and so is not masked.
	Setting bool `json:"setting,omitzero"`
}

// VaultForget drops the fingerprints of every value that Ref has had, and makes
// its present value a setting.
type VaultForget struct {
	Ref string `json:"ref"`
}

// VaultReveal records that a person is about to be shown values.
type VaultReveal struct {
	Refs []string `json:"refs"`
}

// KeyMove records that a key is about to be kept in another place.
type KeyMove struct {
	// Key is "vault" or "log".
	Key string `json:"key"`
	// To is "keychain" or "file".
	To string `json:"to"`
}

// VaultRemove records that a secret is gone, and its bindings with it. While the
// name keeps other values, Name is "name#field" and the bindings stay.
type VaultRemove struct {
	Name string `json:"name"`
}

// A Binding is one place that a secret may go: a program or a host.
type Binding struct {
	Name string `json:"name"`
	// Process is the resolved path of a program.
	Process string `json:"process,omitzero"`
	// Host is written as an [Effect]'s is.
	Host string `json:"host,omitzero"`
	// Plain is set when the host is reached over http rather than https.
	Plain bool `json:"plain,omitzero"`
	// Confirm is set when each use waits for an approval.
	Confirm bool `json:"confirm,omitzero"`
}

// Matches reports whether two bindings tie the same secret to the same place,
// on whatever terms.
func (b Binding) Matches(other Binding) bool {
	b.Confirm = other.Confirm
	return b == other
}

// VaultAllow adds a [Binding].
type VaultAllow Binding

// VaultConfirm adds a [Binding] with Confirm set. It has a type of its own so that
// a reader which does not know that field cannot take it for a [VaultAllow].
type VaultConfirm Binding

// VaultProvision adds a [Binding] without a signature. It counts only while no
// approver is enrolled.
type VaultProvision Binding

// VaultRevoke removes a [Binding].
type VaultRevoke Binding

// VaultUse records that values were handed to a program, before it starts.
type VaultUse struct {
	Refs    []string `json:"refs"`
	Process string   `json:"process"`
	Host    string   `json:"host,omitzero"`
	Command string   `json:"command"`
	Dir     string   `json:"dir"`
	// Decision is the seq of the agent's call that this use belongs to.
	Decision uint64 `json:"decision,omitzero"`
}

// VaultLock records until when the daemon holds the vault's key. A zero time
// locks it.
type VaultLock struct {
	Until time.Time `json:"until,omitzero"`
}

// A SeenSecret is a recognisable secret in a tool's result.
type SeenSecret struct {
	Kind string `json:"kind"`
	// Issuers are the domains that the secret belongs to, where known.
	Issuers []string    `json:"issuers,omitempty"`
	Print   Fingerprint `json:"print"`
}

// A Leak is a known secret found in what a call would send: a vault value, a
// decoy's, or one that a result showed.
type Leak struct {
	// Ref is the reference of a vault value.
	Ref string `json:"ref,omitzero"`
	// Decoy is the path of the decoy that the value is from.
	Decoy string `json:"decoy,omitzero"`
	// Seen is the seq of the result that showed the secret.
	Seen    uint64   `json:"seen,omitzero"`
	Kind    string   `json:"kind,omitzero"`
	Issuers []string `json:"issuers,omitempty"`
}

// EventType implements [Detail].
func (*VaultPut) EventType() Type { return TypeVaultPut }

// EventType implements [Detail].
func (*VaultRemove) EventType() Type { return TypeVaultRemove }

// EventType implements [Detail].
func (*VaultAllow) EventType() Type { return TypeVaultAllow }

// EventType implements [Detail].
func (*VaultRevoke) EventType() Type { return TypeVaultRevoke }

// EventType implements [Detail].
func (*VaultUse) EventType() Type { return TypeVaultUse }

// EventType implements [Detail].
func (*VaultLock) EventType() Type { return TypeVaultLock }

// EventType implements [Detail].
func (*VaultConfirm) EventType() Type { return TypeVaultConfirm }

// EventType implements [Detail].
func (*VaultProvision) EventType() Type { return TypeVaultProvision }

// EventType implements [Detail].
func (*VaultForget) EventType() Type { return TypeVaultForget }

// EventType implements [Detail].
func (*VaultReveal) EventType() Type { return TypeVaultReveal }

// EventType implements [Detail].
func (*KeyMove) EventType() Type { return TypeKeyMove }
