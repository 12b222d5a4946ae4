package health

import (
	"context"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// servers names the MCP servers that bypass the gateway.
func (e *exam) servers(context.Context) (findings []Finding) {
	for _, f := range e.Site.ServerFiles() {
		servers, err := f.Servers()
		if err != nil {
			findings = append(findings, warning("correct the file", "cannot tell which servers %s has: %v", f.Client.Title(), err))
		}
		names := map[install.Route][]string{}
		for _, s := range servers {
			if s.Route == install.Bypasses && s.Obstacle != "" {
				findings = append(findings, warning("it cannot be wrapped: "+s.Obstacle, "%s in %s bypasses the gateway", s.Name, f.Path))
			} else {
				names[s.Route] = append(names[s.Route], s.Name)
			}
		}
		fix := "run: " + f.WrapCommand()
		if broken := names[install.Broken]; len(broken) > 0 {
			findings = append(findings, failure(fix, "%s names an fwlog that is missing, so these cannot start: %s", f.Path, strings.Join(broken, ", ")))
		}
		if direct := names[install.Bypasses]; len(direct) > 0 {
			findings = append(findings, warning(fix, "these servers in %s bypass the gateway: %s", f.Path, strings.Join(direct, ", ")))
		}
		if wrapped := names[install.Wrapped]; len(wrapped) > 0 {
			findings = append(findings, passed("%s starts %s through the gateway", f.Path, term.Count(len(wrapped), "server")))
		}
	}
	return findings
}

// SandboxLimits returns what the agents' own sandboxes should enforce under the policy in force.
func SandboxLimits(site install.Site, dir home.Dir, state *projections.State) (install.Limits, error) {
	inForce, err := policy.Parse(judge.PolicyStanding(dir.Policy(), state).Text)
	if err != nil {
		return install.Limits{}, err
	}
	return site.LimitsOf(inForce.Settings(), state.Registries, string(dir)), nil
}

// ownSandboxes says how each agent's own sandbox stands.
func (e *exam) ownSandboxes(context.Context) (findings []Finding) {
	if e.StateErr != nil {
		return nil // the check of the log says so
	}
	for _, name := range agent.Names() {
		i := slices.IndexFunc(e.State.Agents.Edits, func(edit events.SettingsEdit) bool {
			return edit.Purpose == events.ForSandbox && edit.Program == string(name)
		})
		if i >= 0 {
			for _, f := range e.ownSandbox(name, e.State.Agents.Edits[i]) {
				findings = append(findings, f.about(name))
			}
		} else if slices.Contains(e.hooked(), name) && install.HasSandbox(name) {
			findings = append(findings, passed("its own sandbox is not set up by fwlog; that is optional, with 'fwlog install --sandbox'").about(name))
		}
	}
	return findings
}

func (e *exam) ownSandbox(name agent.Name, record events.SettingsEdit) (findings []Finding) {
	again := "run: fwlog install --sandbox --agent " + string(name)
	limits, err := SandboxLimits(e.Site, e.Home, e.State)
	if err != nil {
		return []Finding{warning("correct the policy", "cannot tell what its own sandbox should enforce: %v", err)}
	}
	plan, _, err := e.Site.Sandbox(name, limits, e.State.Agents.Edits)
	switch lost := install.SandboxLosses(record); {
	case len(lost) > 0:
		findings = append(findings, failure(again, "its own sandbox is weaker than fwlog left it: %s has changed %s", record.Path, strings.Join(lost, ", ")))
	case err != nil:
		findings = append(findings, warning(again, "cannot tell whether its own sandbox follows the policy: %v", err))
	case len(plan) > 0:
		findings = append(findings, warning(again, "its own sandbox, in %s, is not as the policy and your registries now have it", record.Path))
	}
	if missing := install.SandboxNeeds(name); len(missing) > 0 {
		findings = append(findings, failure("install that", "its own sandbox cannot start without %s", strings.Join(missing, " and ")))
	}
	off, wider := e.Site.SandboxOverrides(record)
	for _, problem := range off {
		findings = append(findings, failure(problem.Fix, "%s", problem.What))
	}
	for _, problem := range wider {
		findings = append(findings, warning(problem.Fix, "%s", problem.What))
	}
	switch {
	case len(findings) > 0:
		return findings
	case name == agent.Gemini:
		return []Finding{passed("%s follows the policy, and applies when you run: %s", record.Path, install.SeatbeltCommand)}
	}
	return []Finding{passed("%s sets up its own sandbox from the policy, with fwlog's home hidden", record.Path)}
}
