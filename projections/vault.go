package projections

import (
	"slices"

	"github.com/fwlog/fwlog/events"
)

// Vault is what the log knows of the vault, which is never a value.
type Vault struct {
	// Prints recognise every value that the vault has held. A value that was
	// rotated or removed may still be good somewhere, so none is ever dropped.
	Prints   []events.VaultPut `json:"prints,omitempty"`
	Bindings []events.Binding  `json:"bindings,omitempty"`
	// Unconfirmed were bindings before a recovery or an approver reset. They
	// allow nothing until the approver signs them again.
	Unconfirmed []events.Binding `json:"unconfirmed,omitempty"`
}

// Allows reports whether binding is in force.
func (v *Vault) Allows(binding events.Binding) bool { return slices.Contains(v.Bindings, binding) }

func (v *Vault) apply(ev *events.Event) {
	switch detail := ev.Detail.(type) {
	case *events.VaultPut:
		known := func(p events.VaultPut) bool { return p.Ref == detail.Ref && slices.Equal(p.Print, detail.Print) }
		if len(detail.Print) > 0 && !slices.ContainsFunc(v.Prints, known) {
			v.Prints = append(v.Prints, *detail)
		}
	case *events.VaultRemove:
		v.unbind(func(b events.Binding) bool { return b.Name == detail.Name })
	case *events.VaultRevoke:
		v.unbind(func(b events.Binding) bool { return b == events.Binding(*detail) })
	case *events.VaultAllow:
		v.unbind(func(b events.Binding) bool { return b == events.Binding(*detail) })
		v.Bindings = append(v.Bindings, events.Binding(*detail))
	case *events.VaultCarry:
		v.Unconfirmed = with(v.Unconfirmed, events.Binding(*detail))
	}
}

func (v *Vault) unbind(match func(events.Binding) bool) {
	v.Bindings = slices.DeleteFunc(v.Bindings, match)
	v.Unconfirmed = slices.DeleteFunc(v.Unconfirmed, match)
}

func (v *Vault) unconfirm() {
	v.Unconfirmed = append(v.Unconfirmed, v.Bindings...)
	v.Bindings = nil
}
