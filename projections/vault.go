package projections

import (
	"slices"

	"github.com/fwlog/fwlog/events"
)

// Vault is what the log knows of the vault, which is never a value.
type Vault struct {
	// Prints recognise every value that the vault has held. A value that was rotated
	// or removed may still be good somewhere, so only [events.VaultForget] drops one.
	Prints []events.VaultPut `json:"prints,omitempty"`
	// Settings are the references whose values are no secret.
	Settings []string         `json:"settings,omitempty"`
	Bindings []events.Binding `json:"bindings,omitempty"`
	// Unconfirmed were bindings before a recovery, or before the present approver
	// was enrolled or reset. They allow nothing until that approver signs them.
	Unconfirmed []events.Binding `json:"unconfirmed,omitempty"`
}

// Allows reports whether binding is in force, on the very terms that it states.
func (v *Vault) Allows(binding events.Binding) bool { return slices.Contains(v.Bindings, binding) }

// Find returns the binding in force that [events.Binding.Matches] wanted.
func (v *Vault) Find(wanted events.Binding) (binding events.Binding, found bool) {
	if i := slices.IndexFunc(v.Bindings, wanted.Matches); i >= 0 {
		return v.Bindings[i], true
	}
	return events.Binding{}, false
}

// Recognises reports whether any value that ref has had has a fingerprint.
func (v *Vault) Recognises(ref string) bool {
	return slices.ContainsFunc(v.Prints, func(p events.VaultPut) bool { return p.Ref == ref })
}

// Puts returns the events that give another log the same prints and settings.
func (v *Vault) Puts() []events.VaultPut {
	puts := slices.Clone(v.Prints)
	for _, ref := range v.Settings {
		puts = append(puts, events.VaultPut{Ref: ref, Setting: true})
	}
	return puts
}

func (v *Vault) apply(ev *events.Event, enrolled bool) {
	switch detail := ev.Detail.(type) {
	case *events.VaultPut:
		v.put(detail)
	case *events.VaultForget:
		v.Prints = slices.DeleteFunc(v.Prints, func(p events.VaultPut) bool { return p.Ref == detail.Ref })
		v.Settings = with(v.Settings, detail.Ref)
	case *events.VaultRemove:
		v.unbind(func(b events.Binding) bool { return b.Name == detail.Name })
	case *events.VaultRevoke:
		v.unbind(events.Binding(*detail).Matches)
	case *events.VaultAllow:
		v.bind(events.Binding(*detail))
	case *events.VaultConfirm:
		binding := events.Binding(*detail)
		binding.Confirm = true
		v.bind(binding)
	case *events.VaultProvision:
		if !enrolled {
			v.bind(events.Binding(*detail))
		}
	case *events.VaultCarry:
		v.Unconfirmed = with(v.Unconfirmed, events.Binding(*detail))
	}
}

func (v *Vault) put(put *events.VaultPut) {
	known := func(p events.VaultPut) bool { return p.Ref == put.Ref && slices.Equal(p.Print, put.Print) }
	if len(put.Print) > 0 && !slices.ContainsFunc(v.Prints, known) {
		v.Prints = append(v.Prints, *put)
	}
	v.Settings = slices.DeleteFunc(v.Settings, func(ref string) bool { return ref == put.Ref })
	if put.Setting {
		v.Settings = append(v.Settings, put.Ref)
	}
}

func (v *Vault) bind(binding events.Binding) {
	v.unbind(binding.Matches)
	v.Bindings = append(v.Bindings, binding)
}

func (v *Vault) unbind(match func(events.Binding) bool) {
	v.Bindings = slices.DeleteFunc(v.Bindings, match)
	v.Unconfirmed = slices.DeleteFunc(v.Unconfirmed, match)
}

func (v *Vault) unconfirm() {
	v.Unconfirmed = append(v.Unconfirmed, v.Bindings...)
	v.Bindings = nil
}
