package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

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
	switch {
	case e.Has(events.TraitUnsafe) || e.Host == "" && e.Path == "":
		j.raise(e, concern{rule: RuleVaultReference, subject: cmp.Or(e.Note, e.Target)})
	case !j.state.Vault.Allows(bindingFor(e.Target, e)):
		j.raise(e, concern{rule: RuleVaultUnbound, subject: subject})
	case j.call.Facts.VaultLocked:
		j.raise(e, concern{rule: RuleVaultLocked, subject: e.Target})
	default:
		j.raise(e, concern{rule: RuleUseSecret, subject: subject})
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
	case leak.Ref != "" && request:
		bound := e.Host != "" && j.state.Vault.Allows(bindingFor(leak.Ref, e))
		return concern{rule: RuleVaultLeak, subject: leak.Ref + " to " + destinationOf(e)}, !bound
	case leak.Ref != "":
		return concern{rule: RuleSecretLeak, subject: leak.Ref + " to " + cmp.Or(e.By, j.call.Tool)}, couldSendUnseen(e)
	}
	host, _ := splitPort(e.Host)
	issued := slices.ContainsFunc(leak.Issuers, func(domain string) bool { return inDomain(host, domain) })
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
