package effect

import (
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// taskVerbs are those of 'fwlog task'. An agent may show its work, but neither start
// nor end a contract, nor give a person's word.
var taskVerbs = program{names: "task", valued: "--artifact --word --workspace --bundle --key --anchor --witness", does: tampersIfVerb, verbs: []program{
	{names: "status check"},
	{names: "init", does: func(c *command) {
		if !c.has("--print") {
			c.modify(orDefault(c.operand(0), ContractFile))
		}
	}},
	{names: "verify", does: verifiesTask},
	{names: "evidence", does: tampersIfVerb, verbs: []program{{names: "add", does: func(c *command) {
		if c.given("--word") || !shell.Join(c.words, " ").Known() {
			tampers(c)
		}
		c.readAll(c.values("--artifact"))
	}}}},
}}

// ContractFile is the name under which 'fwlog task' looks for a contract.
const ContractFile = "fwlog-task.toml"

// verifiesTask follows the contract's commands, which must be judged as if the agent
// ran them itself. A variable such as PATH or GOFLAGS could make any of them pass.
func verifiesTask(c *command) {
	if c.opaque = true; c.shell.HasAssigned() || c.loadedVariables || c.given("--workspace") || strings.Contains(c.dir, shell.Hole) {
		c.emit(events.Effect{Kind: events.EffectTamper, Note: "run 'fwlog task verify' alone, with no variable, source or --workspace"})
	} else if c.env.Verified != nil {
		workspace, commands := c.env.Verified(c.dir)
		for _, command := range commands {
			c.shell.Spawn(shell.Text(command), nil, workspace, nil)
		}
	}
}
