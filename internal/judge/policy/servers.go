package policy

import "github.com/fwlog/fwlog/events"

// The rules on what the gateway sees of an MCP server.
const (
	RuleUnacceptedTool = "unaccepted-tool"
	RuleSampling       = "mcp-sampling"
)

func (j *judgement) checkPin() {
	if hold := j.call.Facts.Unaccepted; hold != "" {
		j.raise(events.Effect{}, concern{rule: RuleUnacceptedTool, subject: "hold " + hold})
	}
}

func (j *judgement) weighSampling(e events.Effect) {
	trusted := j.policy.trustedServers.has(e.Target) && !e.Has(events.TraitRepoDefined)
	j.raise(e, concern{rule: RuleSampling, subject: e.Target, waived: trusted})
}
