package judge

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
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
		o.left = j.digestWritten(o)
	}

	j.observeEvidence(o, workspace, call)
	o.result = &events.Result{Status: cmp.Or(in.Status, events.Succeeded), Output: j.textBlob(in.Output)}
	for _, mark := range call.Marks {
		if in.Recalled != nil {
			break
		}
		// A mark whose content is not known stays on its path, whatever comes there.
		if mark.Content, _ = j.fileBlob(in.View.Path(mark.Path)); !mark.Content.Digest.IsZero() {
			o.result.Marks = append(o.result.Marks, mark)
		}
	}
	where := " in the result of " + o.leaf.Tool
	o.result.Links = j.listedLinks(in.Call, in.Output)
	if o.result.Page = j.label(in.Session, pageReached(in.Call, in.Output)); o.result.Page != "" {
		o.result.Untrusted = "a page at " + o.result.Page + where
	}
	j.observeOutput(o, where, call.Outside || slices.ContainsFunc(o.facts.Effects, events.Effect.ReadsOutside))
}

// observeMessage looks at what an MCP server says outside the result of a call.
func (j *Judge) observeMessage(o *observation) {
	o.result = &events.Result{Status: events.Succeeded, Output: j.textBlob(o.in.Output)}
	j.observeOutput(o, " in a message from the MCP server "+j.label(o.in.Session, o.in.Call.Server.Name), true)
	o.ordinary = o.replacement == nil && o.result.Taint == events.Taint{} && len(o.result.Findings)+o.result.SuspectMail == 0
}

// observeOutput finds the hidden text and the secrets in what the model is about to read.
func (j *Judge) observeOutput(o *observation, where string, outside bool) {
	in := &o.in
	if hidden := j.scanResult(o, outside); hidden != "" {
		o.result.Untrusted = hidden + where
	}
	if secrets := redact.Find(in.Output); len(secrets) > 0 {
		o.result.Sensitive = "a secret (" + secrets[0].Kind + ")" + where
		if j.config.Secrets != nil {
			o.result.Secrets, o.result.MoreSecrets = j.config.Secrets.Seen(in.Output)
		}
	}
	j.observeDecoys(o)
	if j.mask("", in.Output) != in.Output {
		o.result.Sensitive = "a value from the vault" + where
		j.maskResult(o)
	}
}

// maskResult keeps the vault's values from the model, where the front end can.
func (j *Judge) maskResult(o *observation) {
	if !o.in.CanReplace {
		return
	}
	if o.replacement == nil {
		o.replacement = o.in.Result
	}
	var err error
	if o.replacement, err = maskJSON(o.replacement, func(text string) string { return j.mask("", text) }); err != nil {
		o.replacement = jsontext.Value(`"[fwlog removed this result, since it could not hide a secret in it]"`)
	}
}

// digestWritten returns what the files hold that a call wrote, where they may
// get a mark.
func (j *Judge) digestWritten(o *observation) map[string]events.Blob {
	left := map[string]events.Blob{}
	for _, e := range o.facts.Effects {
		mayMark := e.Zone != events.ZoneWorkspace || e.Has(events.TraitDownload) || e.From != ""
		if e.Kind == events.EffectWrite && mayMark && o.in.Recalled == nil && len(left) < manyEffects {
			left[e.Path], _ = j.fileBlob(o.in.View.Path(e.Path))
		}
	}
	return left
}

// openCall finds the call that a result belongs to.
func (o *observation) openCall(state *projections.State) (projections.OpenCall, bool) {
	session := state.Session(o.in.Session)
	if session == nil {
		return projections.OpenCall{}, false
	}
	if o.in.Relayed {
		return openCallAt(session, o.in.Decision)
	}
	call, found := session.OpenCall(o.in.CallID, o.facts.Action)
	if !found && o.in.ParentCallID != "" {
		return session.OpenCall(o.in.ParentCallID, events.Digest{})
	}
	return call, found
}
