package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/term"
)

func describeTask(e events.Event) string {
	switch d := e.Detail.(type) {
	case *events.TaskStart:
		text := "task started in " + d.Workspace
		if contract, err := policy.ParseContract(d.Text); err == nil {
			text += ", in " + contract.Mode() + " mode: " + contract.Objective
		}
		return text
	case *events.TaskEnd:
		return fmt.Sprintf("task %d ended", d.Task) + after(", without ", strings.Join(d.Missing, ", "))
	case *events.TaskStop:
		return fmt.Sprintf("task %d: %s", d.Task, strings.ReplaceAll(string(d.Outcome), "-", " ")) + after("; it lacks ", strings.Join(d.Missing, ", "))
	case *events.TaskAttest:
		return d.Name + ", on a person's word: " + d.Word
	case *events.TaskEvidence:
		return describeEvidence(e, d)
	}
	return ""
}

func describeEvidence(e events.Event, d *events.TaskEvidence) string {
	seen := ", seen by task verify"
	if e.Session != "" {
		seen = fmt.Sprintf(", seen by a hook in call %d", d.After)
	}
	switch {
	case d.Doubt != "":
		return d.Name + " does not count: " + d.Doubt
	case d.Artifact.Path != "":
		return fmt.Sprintf("%s, by the artifact %s (SHA-256 %s)", d.Name, d.Artifact.Path, d.Artifact.SHA256)
	case d.Failed:
		return d.Name + " failed" + seen
	}
	return d.Name + " passed" + seen
}

// A Stray is one way in which calls fell outside their task.
type Stray struct {
	Rule    string `json:"rule"`
	Subject string `json:"subject"`
	// Contract is set when a contract said so, and not the prompts.
	Contract bool `json:"contract,omitzero"`
	Calls    int  `json:"calls"`
	// Seq is that of the latest call.
	Seq uint64 `json:"seq"`
}

// strays gathers them. Its keys have no count and no seq.
type strays map[Stray]Stray

func (all strays) add(e events.Event) {
	decision, ok := e.Detail.(*events.Decision)
	if !ok {
		return
	}
	for _, reason := range decision.OffTask {
		key := Stray{Rule: reason.Rule, Subject: reason.Subject, Contract: decision.Task != 0 && reason.Rule != policy.RuleUnasked}
		stray := key
		stray.Calls, stray.Seq = all[key].Calls+1, e.Seq
		all[key] = stray
	}
}

// list puts acts before files, and the latest first.
func (all strays) list() (list []Stray) {
	for _, stray := range all {
		list = append(list, stray)
	}
	isFile := func(s Stray) int {
		if s.Rule == policy.RuleTaskScope {
			return 1
		}
		return 0
	}
	slices.SortFunc(list, func(a, b Stray) int {
		return cmp.Or(isFile(a)-isFile(b), cmp.Compare(b.Seq, a.Seq), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Rule, b.Rule))
	})
	return list
}

// Why says in fwlog's own words what the calls strayed from.
func (s Stray) Why() string {
	switch {
	case s.Rule == policy.RuleUnasked:
		return "no prompt asked for it"
	case s.Rule == policy.RuleTaskForbid:
		return "the contract forbids it"
	case s.Rule == policy.RuleTaskAsk:
		return "the contract leaves it to the person"
	case s.Contract:
		return "outside the contract's scope"
	}
	return "outside the paths that the prompts named"
}

func (r *Report) writeOffTask(p *page) {
	const most = 10
	if len(r.OffTask) == 0 {
		return
	}
	p.heading("Outside the task")
	for _, stray := range r.OffTask[:min(len(r.OffTask), most)] {
		p.cutLine(1, term.Plain, "%s × %s", term.Number(stray.Calls), stray.Subject)
		p.line(2, term.Dim, "%s; event %d", stray.Why(), stray.Seq)
	}
	if more := len(r.OffTask) - most; more > 0 {
		p.line(1, term.Dim, "and %s more, which --json lists", term.Number(more))
	}
}
