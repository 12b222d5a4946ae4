// Package health finds what would keep fwlog from recording or stopping a call,
// and says how to put each thing right.
package health

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// A Subject is what gets examined.
type Subject struct {
	Site install.Site
	Home home.Dir
	Now  time.Time
	// Program is the fwhook beside the running fwlog, unless ProgramErr is set.
	Program    string
	ProgramErr error
	// State is the fold of the home's log, unless StateErr is set.
	State    *projections.State
	StateErr error
	// ProbeSandbox, when set, makes an empty sandbox.
	ProbeSandbox func(context.Context) error
	// Reinstall installs the hooks in a file again.
	Reinstall func(context.Context, install.Target) error
}

// A Status says how a check came out.
type Status string

// The statuses.
const (
	OK   Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
)

// A Finding is one result of one check.
type Finding struct {
	Check   string     `json:"check"`
	Agent   agent.Name `json:"agent,omitzero"`
	Status  Status     `json:"status"`
	Message string     `json:"message"`
	Fix     string     `json:"fix,omitzero"`
	// Repair applies the fix. It is set only where that loosens nothing and
	// overrides nobody's choice.
	Repair func(context.Context) error `json:"-"`
}

func passed(format string, args ...any) Finding {
	return Finding{Status: OK, Message: fmt.Sprintf(format, args...)}
}

func warning(fix, format string, args ...any) Finding {
	return Finding{Status: Warn, Message: fmt.Sprintf(format, args...), Fix: fix}
}

func failure(fix, format string, args ...any) Finding {
	return Finding{Status: Fail, Message: fmt.Sprintf(format, args...), Fix: fix}
}

func (f Finding) about(name agent.Name) Finding {
	f.Agent = name
	return f
}

// An exam is one run of the checks.
type exam struct {
	Subject
	setups []setup
}

var checks = []struct {
	name string
	run  func(*exam, context.Context) []Finding
}{
	{"programs", (*exam).programs},
	{"permissions", (*exam).permissions},
	{"log", (*exam).log},
	{"policy", (*exam).policy},
	{"approver", (*exam).approver},
	{"packages", (*exam).packages},
	{"hooks", (*exam).hooks},
	{"switches", (*exam).switches},
	{"own sandbox", (*exam).ownSandboxes},
	{"mcp", (*exam).servers},
	{"probe", (*exam).probe},
	{"sandbox", (*exam).runSandbox},
	{"activity", (*exam).activity},
	{"transcripts", (*exam).transcripts},
	{"team", (*exam).team},
	{"remotes", (*exam).remotes},
	{"witnesses", (*exam).witnesses},
}

// approver points out that nobody can answer a hold, which an agent that runs unattended will meet.
func (e *exam) approver(context.Context) []Finding {
	switch waiting := len(e.State.Queue.Pending(e.Now)); {
	case e.StateErr != nil:
		return nil // the check of the log says so
	case e.State.Authority.Enrolled():
		return []Finding{passed("an approver can answer held calls")}
	case waiting > 0:
		return []Finding{warning("fwlog approver init", "no approver is enrolled, so nobody can approve the %s in the queue", term.Count(waiting, "item"))}
	}
	return []Finding{warning("fwlog approver init", "no approver is enrolled, so nobody can approve a call that is held while you are away")}
}

// Examine runs every check. It changes no file, though a probe starts the daemon.
func Examine(ctx context.Context, s Subject) []Finding {
	if s.StateErr != nil {
		s.State = &projections.State{}
	}
	e := &exam{Subject: s}
	e.findSetups()
	var findings []Finding
	for _, check := range checks {
		for _, f := range check.run(e, ctx) {
			f.Check = check.name
			findings = append(findings, f)
		}
	}
	return findings
}

// Failed reports whether any finding is a failure.
func Failed(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Status == Fail })
}
