package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// RuleVaultConfirm holds a use under a binding that asks for an approval each time.
const RuleVaultConfirm = "vault-confirm"

// secretName returns the name in "vault://name#field", which is what is bound.
func secretName(ref string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(ref, "vault://"), "#")
	return name
}

// bindingFor returns the binding that would let e have the secret ref.
func bindingFor(ref string, e events.Effect) events.Binding {
	if e.Host != "" {
		return events.Binding{Name: secretName(ref), Host: e.Host, Plain: e.Has(events.TraitPlain)}
	}
	return events.Binding{Name: secretName(ref), Process: e.Path}
}

func (j *judgement) weighSecretUse(e events.Effect) {
	subject := e.Target + " to " + cmp.Or(e.Host, e.Path)
	switch binding, bound := j.state.Vault.Find(bindingFor(e.Target, e)); {
	case e.Has(events.TraitUnsafe) || e.Host == "" && e.Path == "":
		j.raise(e, concern{rule: RuleVaultReference, subject: cmp.Or(e.Note, e.Target)})
	case !bound:
		j.raise(e, concern{rule: RuleVaultUnbound, subject: subject})
	case j.call.Facts.VaultLocked && !j.isRun(): // a proxy has had the value since its run began
		j.raise(e, concern{rule: RuleVaultLocked, subject: e.Target})
	default:
		consent, waived := j.consentToSecret(e, subject)
		j.raise(e, concern{rule: RuleUseSecret, subject: subject, consent: consent, waived: waived})
		if binding.Confirm {
			// About the whole call, so that no exception for a command lifts it.
			j.raise(events.Effect{}, concern{rule: RuleVaultConfirm, subject: subject})
		}
	}
}

// checkLeaks judges the known secrets in a call. Their concerns are about the
// whole call, so no exception for a command or a destination lifts them.
func (j *judgement) checkLeaks() {
	if j.call.Facts.Unscanned {
		j.raise(events.Effect{}, concern{rule: RuleUnscanned})
	}
	for _, leak := range j.call.Facts.Leaks {
		for _, e := range j.call.Facts.Effects {
			if c, leaks := j.leakBy(e, leak); leaks {
				j.raise(events.Effect{}, c)
			}
		}
	}
}

func (j *judgement) leakBy(e events.Effect, leak events.Leak) (concern, bool) {
	request := e.Kind == events.EffectSend || e.Kind == events.EffectFetch && !e.Has(events.TraitConfigured)
	switch {
	case leak.Decoy != "":
		return decoyLeakBy(e, leak)
	case leak.Ref != "" && request:
		subject := leak.Ref + " to " + destinationOf(e)
		if binding, bound := j.state.Vault.Find(bindingFor(leak.Ref, e)); bound && e.Host != "" {
			return concern{rule: RuleVaultConfirm, subject: subject}, binding.Confirm
		}
		return concern{rule: RuleVaultLeak, subject: subject}, true
	case leak.Ref != "":
		return concern{rule: RuleSecretLeak, subject: leak.Ref + " to " + cmp.Or(e.By, j.call.Tool)}, couldSendUnseen(e)
	}
	host, _ := splitPort(e.Host)
	issued := slices.ContainsFunc(leak.Issuers, func(domain string) bool { return inDomain(host, domain) }) || j.isTokenOfRegistry(leak.Kind, e.Host)
	subject := cmp.Or(leak.Kind, "a secret") + " to " + destinationOf(e)
	return concern{rule: RuleSecretLeak, subject: subject, cause: leak.Seen}, isRemote(e) && !issued
}

func couldSendUnseen(e events.Effect) bool {
	switch e.Kind {
	case events.EffectInlineCode, events.EffectUnparsable, events.EffectUnknownTool, events.EffectStartAgent:
		return true
	}
	return e.Has(events.TraitOpaque)
}
