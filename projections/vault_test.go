package projections_test

import (
	"testing"

	"github.com/fwlog/fwlog/events"
)

func TestProvisionCountsOnlyWithoutAnApprover(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	binding := events.Binding{Name: "api", Host: "a.example"}
	h.add(events.Leaf{}, (*events.VaultProvision)(&binding))
	expect(h, "allowed with no approver", h.live.Vault.Allows(binding), true)
	h.enrol()
	expect(h, "allowed after the enrolment", h.live.Vault.Allows(binding), false)
	expect(h, "bindings to confirm", len(h.live.Vault.Unconfirmed), 1)
	h.add(events.Leaf{}, (*events.VaultProvision)(&binding))
	expect(h, "allowed when provisioned again", h.live.Vault.Allows(binding), false)
}

func TestABindingHasOneSetOfTerms(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	h.enrol()
	binding := events.Binding{Name: "api", Host: "a.example"}
	h.sign(events.Leaf{}, (*events.VaultAllow)(&binding))
	h.sign(events.Leaf{}, (*events.VaultConfirm)(&binding))
	found, _ := h.live.Vault.Find(binding)
	expect(h, "each use is confirmed", found.Confirm, true)
	expect(h, "allowed without that", h.live.Vault.Allows(binding), false)
	h.add(events.Leaf{}, (*events.VaultRevoke)(&binding))
	expect(h, "bindings after a revocation", len(h.live.Vault.Bindings), 0)
}

func TestOnlyTheApproverDropsAFingerprint(t *testing.T) {
	t.Parallel()
	const ref, other = "vault://shop#NAME", "vault://shop#TOKEN"
	h := newHistory(t, nil)
	h.enrol()
	for i, name := range []string{ref, ref, other} {
		h.add(events.Leaf{}, &events.VaultPut{Ref: name, Print: events.Fingerprint{byte(i)}})
	}
	h.add(events.Leaf{}, &events.VaultPut{Ref: ref, Setting: true})
	h.add(events.Leaf{}, &events.VaultForget{Ref: ref})
	expect(h, "prints without a signature", len(h.live.Vault.Prints), 3)
	h.sign(events.Leaf{}, &events.VaultForget{Ref: ref})
	expect(h, "recognised", h.live.Vault.Recognises(ref), false)
	expect(h, "the other is recognised", h.live.Vault.Recognises(other), true)
	expect(h, "settings", len(h.live.Vault.Settings), 1)
	h.add(events.Leaf{}, &events.VaultPut{Ref: ref})
	expect(h, "settings after a secret took the name", len(h.live.Vault.Settings), 0)
}
