package judge

import (
	"cmp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/projections"
)

func (j *Judge) observeResult(o *observation, workspace string) {
	in := &o.in
	if in.CallID == "" {
		o.facts.Action = j.action(in.Call)
	}
	var call projections.OpenCall
	var found bool
	j.log.Read(func(state *projections.State) { call, found = o.openCall(state) })
	if !found {
		j.observeCall(o, workspace)
	}

	o.result = &events.Result{Status: cmp.Or(in.Status, events.Succeeded), Output: j.Blob([]byte(in.Output))}
	for _, mark := range call.Marks {
		if in.Recalled != nil {
			break
		}
		if mark.Content = j.fileBlob(mark.Path); !mark.Content.Digest.IsZero() {
			o.result.Marks = append(o.result.Marks, mark)
		}
	}
	where := " in the result of " + o.leaf.Tool
	if effect.HiddenText(in.Output) {
		o.result.Untrusted = "hidden Unicode text" + where
	}
	if secrets := redact.Find(in.Output); len(secrets) > 0 {
		o.result.Sensitive = "a secret (" + secrets[0].Kind + ")" + where
		if j.config.Secrets != nil {
			o.result.Secrets = j.config.Secrets.Seen(in.Output)
		}
	}
	if j.mask("", in.Output) != in.Output {
		o.result.Sensitive = "a value from the vault" + where
		o.mask = func(text string) string { return j.mask("", text) }
	}
}

// openCall finds the call that a result belongs to.
func (o *observation) openCall(state *projections.State) (projections.OpenCall, bool) {
	session := state.Session(o.in.Session)
	if session == nil {
		return projections.OpenCall{}, false
	}
	call, found := session.OpenCall(o.in.CallID, o.facts.Action)
	if !found && o.in.ParentCallID != "" {
		return session.OpenCall(o.in.ParentCallID, events.Digest{})
	}
	return call, found
}
