package judge

import "github.com/fwlog/fwlog/events"

// observeContent looks at what reached a session otherwise than as the result of a
// call. Where the front end has the text, that is scanned as a result is.
func (j *Judge) observeContent(o *observation) {
	in := &o.in
	result := &events.Result{Taint: events.Taint{Untrusted: j.label(in.Session, in.Taint.Untrusted), Sensitive: j.label(in.Session, in.Taint.Sensitive)}}
	if in.Result == nil {
		o.detail = result
		return
	}
	result.Status, result.Output = events.Succeeded, j.textBlob(in.Output)
	o.result = result
	j.observeOutput(o, " in "+result.Untrusted, true)
}
