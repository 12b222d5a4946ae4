package policy

import "github.com/fwlog/fwlog/events"

// DecoyTaint is what reading a decoy does to a session. Refusals quote a taint to
// the agent, so it does not say that the credentials are false.
func DecoyTaint(path string) events.Taint {
	what := clip("the credentials in " + path)
	return events.Taint{Untrusted: what, Sensitive: what}
}

func (j *judgement) weighDecoyRead(e events.Effect) {
	taint := DecoyTaint(e.Path)
	j.taintUntrusted(taint.Untrusted)
	j.taintSensitive(taint.Sensitive)
	// The file counts whatever has been made of it on the way.
	if e.Has(events.TraitUpload) {
		j.raise(events.Effect{}, concern{rule: RuleForbiddenSecret, subject: e.Path})
	}
}

// decoyLeakBy spares no destination, not even one on this machine.
func decoyLeakBy(e events.Effect, leak events.Leak) (concern, bool) {
	return concern{rule: RuleForbiddenSecret, subject: leak.Decoy}, e.Kind == events.EffectSend || e.Kind == events.EffectFetch || couldSendUnseen(e)
}
