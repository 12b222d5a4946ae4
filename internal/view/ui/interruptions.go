package ui

import (
	"net/http"
	"time"

	"github.com/fwlog/fwlog/internal/view/query"
)

type interruptionsView struct {
	query.Summary
	Since   string
	Start   time.Time
	Periods []period
	// Most is the count of the rule that fired most.
	Most int
	// Apply is set when an edit of the policy needs the approver.
	Apply string
}

type period struct{ Name, Since string }

func (s *Server) interruptions(r *http.Request, f *frame) (view, error) {
	v := &interruptionsView{
		Since:   r.URL.Query().Get("since"),
		Periods: []period{{"24 hours", "24h"}, {"7 days", "7d"}, {"30 days", "30d"}, {"All", ""}},
	}
	if v.Since != "" {
		start, err := query.ParseSince(v.Since, f.Now)
		if err != nil {
			return nil, badRequest(err)
		}
		v.Start = start.Truncate(query.Grain)
	}
	if !f.Status.Ready {
		return nil, nil
	}
	if f.Log == nil {
		v.Summary = summarise(f.logs, v.Start)
	} else {
		f.Log.read(func(x *query.Index) {
			v.Summary = x.Advice(v.Start, &x.State, s.opts.Home)
			if x.State.Authority.Enrolled() {
				v.Apply = s.command("policy", "apply")
			}
		})
	}
	if len(v.Rules) > 0 {
		v.Most = v.Rules[0].Verdicts.Calls()
	}
	return v, nil
}
