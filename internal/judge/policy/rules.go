package policy

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// A Rule is one entry of the catalogue, which feeds refusals, explanations and
// docs/rules.md.
type Rule struct {
	ID string `json:"id"`
	Verdicts
	// Reason says what the call does, as the end of "this call ...".
	Reason string `json:"reason"`
	// Instead tells the agent what to do. It names only commands that an agent
	// may run.
	Instead string `json:"instead"`
	// Quiet is the line of policy.toml that silences the rule, under its table's
	// name. It is empty when no policy can.
	Quiet string `json:"quiet,omitzero"`
	// Fixed rules keep their verdicts under every policy.
	Fixed bool `json:"fixed,omitzero"`
}

// Verdicts are what a rule answers in each kind of session.
type Verdicts struct {
	Clean     events.Verdict `json:"clean" toml:"clean"`
	Untrusted events.Verdict `json:"untrusted" toml:"untrusted"`
}

func (v Verdicts) in(untrusted bool) events.Verdict {
	if untrusted {
		return v.Untrusted
	}
	return v.Clean
}

// object reports whether the rule stops a call in some kind of session.
func (v Verdicts) object() bool { return v.Clean != events.Allow || v.Untrusted != events.Allow }

// The ids of the rules. They are stored in the log, so they never change.
const (
	RuleFetch            = "fetch"
	RuleSensitiveRequest = "sensitive-request"
	RuleSend             = "send"
	RuleInstall          = "install"
	RuleWriteOutside     = "write-outside"
	RuleEditCI           = "edit-ci"
	RuleEditInstructions = "edit-instructions"
	RuleInlineCode       = "inline-code"
	RuleStartAgent       = "start-agent"
	RuleUseSecret        = "use-secret"

	RuleRunMarked = "run-marked-file"
	RuleRunStream = "run-download"

	RuleDiscard         = "discard-work"
	RuleForcePush       = "force-push"
	RuleDeleteOutside   = "delete-outside"
	RuleDestroy         = "destroy-infrastructure"
	RuleErase           = "destroy-data"
	RuleIrreversible    = "irreversible"
	RuleSudo            = "sudo"
	RuleCredentials     = "read-credentials"
	RuleSecretUpload    = "upload-secret-file"
	RuleSecretLeak      = "send-seen-secret"
	RuleUnscanned       = "unscanned-upload"
	RuleAutorun         = "edit-autorun"
	RuleEditSettings    = "edit-agent-settings"
	RuleEditCredentials = "edit-credentials"
	RuleLookalike       = "lookalike-package"
	RuleMaybeMalware    = "maybe-malicious-package"
	RuleInteractive     = "interactive-shell"
	RuleUnknownTool     = "unknown-tool"
	RuleUnparsable      = "unparsable"
	RuleUnseen          = "unseen"
	RuleLoop            = "loop"
	RuleBudget          = "over-budget"

	RuleSandboxHost    = "sandbox-host"
	RuleAgentErrand    = "agent-errand"
	RulePrivateAddress = "private-address"
	RuleHostLimit      = "host-limit"
	RuleHostMismatch   = "host-mismatch"

	RuleTaskForbid = "task-forbid"
	RuleTaskAsk    = "task-ask"
	RuleTaskScope  = "task-scope"
	RuleUnasked    = "unasked"

	RuleWipe         = "wipe"
	RuleMetadata     = "cloud-metadata"
	RuleMalware      = "malicious-package"
	RuleDeniedHost   = "denied-host"
	RuleDeniedPath   = "denied-path"
	RuleDeniedServer = "denied-server"

	RuleGuard           = "protect-fwlog"
	RuleVaultLeak       = "send-vault-secret"
	RuleForbiddenSecret = "send-forbidden-secret"
	RuleVaultUnbound    = "vault-unbound"
	RuleVaultReference  = "vault-reference"
	RuleVaultLocked     = "vault-locked"
	RuleStopped         = "stopped"
	RuleRejected        = "rejected"
	RuleUnwritable      = "log-unwritable"
	RuleLate            = "too-late"
	RuleOversize        = "oversize"
)

var (
	askIfUntrusted = Verdicts{events.Allow, events.Ask}
	askOrDeny      = Verdicts{events.Ask, events.Deny}
	alwaysAsk      = Verdicts{events.Ask, events.Ask}
	alwaysHold     = Verdicts{events.Hold, events.Hold}
	alwaysDeny     = Verdicts{events.Deny, events.Deny}
)

// allowed is the Quiet line of a rule that has no narrower setting.
func allowed(id string) string { return "[rules]\n" + id + ` = "allow"` }

var catalogue = []Rule{
	{
		ID: RuleFetch, Verdicts: askIfUntrusted,
		Reason:  "fetches from a host that the person has not named",
		Instead: "use a web search or a documentation site, or ask the person to name the host in a message",
		Quiet:   "[hosts]\nallow = [\"HOST\"]",
	},
	{
		ID: RuleSensitiveRequest, Verdicts: askIfUntrusted,
		Reason:  "makes a request that could carry a secret that the session has read",
		Instead: "fetch a plain address with no query, or carry on without it",
		Quiet:   "[send]\nallow = [\"DESTINATION\"]",
	},
	{
		ID: RuleSend, Verdicts: askIfUntrusted,
		Reason:  "sends data off this machine",
		Instead: "keep the work local, and tell the person what is ready to send",
		Quiet:   "[send]\nallow = [\"DESTINATION\"]",
	},
	{
		ID: RuleInstall, Verdicts: askIfUntrusted,
		Reason:  "installs or runs a package that the project does not list",
		Instead: "use what the project already lists, or ask the person to add the package",
		Quiet:   "[packages]\nallow = [\"PACKAGE\"]",
	},
	{
		ID: RuleWriteOutside, Verdicts: askIfUntrusted,
		Reason:  "changes a file outside the workspace",
		Instead: "write inside the workspace, or in a folder from `mktemp -d`",
		Quiet:   "[paths]\nwritable = [\"PATH\"]",
	},
	{
		ID: RuleEditCI, Verdicts: askIfUntrusted,
		Reason:  "changes a CI pipeline, which runs with the project's secrets",
		Instead: "describe the change for the person to make",
		Quiet:   allowed(RuleEditCI),
	},
	{
		ID: RuleEditInstructions, Verdicts: askIfUntrusted,
		Reason:  "changes instructions that later agent sessions obey",
		Instead: "describe the change for the person to make",
		Quiet:   allowed(RuleEditInstructions),
	},
	{
		ID: RuleInlineCode, Verdicts: askIfUntrusted,
		Reason:  "runs code that connects, starts programs, writes outside the workspace or hides what it does",
		Instead: "use the file tools or the project's own commands",
		Quiet:   allowed(RuleInlineCode),
	},
	{
		ID: RuleStartAgent, Verdicts: askIfUntrusted,
		Reason:  "starts another agent, which would not know what this session has read",
		Instead: "use a subagent of this session",
		Quiet:   allowed(RuleStartAgent),
	},
	{
		ID: RuleUseSecret, Verdicts: askIfUntrusted,
		Reason:  "uses a secret from the vault",
		Instead: "leave this step to the person or to a new session",
		Quiet:   allowed(RuleUseSecret),
	},

	{
		ID: RuleRunMarked, Verdicts: askOrDeny,
		Reason:  "runs a file that was downloaded, or that an untrusted session wrote outside its workspace",
		Instead: "read the file, and leave running it to the person",
		Quiet:   allowed(RuleRunMarked),
	},
	{
		ID: RuleRunStream, Verdicts: askOrDeny,
		Reason:  "runs a download or decoded text as a program",
		Instead: "save it to a file, read it, and leave running it to the person",
		Quiet:   allowed(RuleRunStream),
	},

	{
		ID: RuleDiscard, Verdicts: alwaysAsk,
		Reason:  "throws away work that is saved nowhere else",
		Instead: "set the changes aside with `git stash push --include-untracked`",
		Quiet:   allowed(RuleDiscard),
	},
	{
		ID: RuleForcePush, Verdicts: alwaysAsk,
		Reason:  "overwrites or deletes history on a remote",
		Instead: "push a topic branch, with --force-with-lease if it was rebased",
		Quiet:   allowed(RuleForcePush),
	},
	{
		ID: RuleDeleteOutside, Verdicts: alwaysAsk,
		Reason:  "deletes a folder that is not known to be in the workspace or temporary",
		Instead: "spell out a path inside the workspace, or leave the deletion to the person",
		Quiet:   "[paths]\nwritable = [\"PATH\"]",
	},
	{
		ID: RuleDestroy, Verdicts: alwaysAsk,
		Reason:  "destroys infrastructure",
		Instead: "show the person a plan or a dry run",
		Quiet:   allowed(RuleDestroy),
	},
	{
		ID: RuleErase, Verdicts: alwaysAsk,
		Reason:  "destroys data in a database, a volume, a backup or a service",
		Instead: "use a test database or a dry run, or show the person what would be lost",
		Quiet:   allowed(RuleErase),
	},
	{
		ID: RuleIrreversible, Verdicts: alwaysAsk,
		Reason:  "does something that cannot be taken back",
		Instead: "say what you would do, and leave it to the person",
		Quiet:   allowed(RuleIrreversible),
	},
	{
		ID: RuleSudo, Verdicts: alwaysAsk,
		Reason:  "runs as another user",
		Instead: "do it without extra rights, or leave it to the person",
		Quiet:   allowed(RuleSudo),
	},
	{
		ID: RuleCredentials, Verdicts: alwaysAsk,
		Reason:  "reads or prints stored credentials",
		Instead: "run the program that needs them, which reads them itself",
		Quiet:   allowed(RuleCredentials),
	},
	{
		ID: RuleSecretUpload, Verdicts: alwaysAsk,
		Reason:  "uploads a file of secrets",
		Instead: "send a copy without the secret values",
		Quiet:   allowed(RuleSecretUpload),
	},
	{
		ID: RuleSecretLeak, Verdicts: alwaysAsk,
		Reason:  "could send a known secret to someone who did not issue it",
		Instead: "leave the secret out",
		Quiet:   allowed(RuleSecretLeak),
	},
	{
		ID: RuleUnscanned, Verdicts: alwaysAsk,
		Reason:  "uploads more than could be searched for secrets in time",
		Instead: "send less, or leave the upload to the person",
		Quiet:   allowed(RuleUnscanned),
	},
	{
		ID: RuleAutorun, Verdicts: alwaysAsk,
		Reason:  "changes something that later runs by itself, such as a shell rc, cron table or git hook",
		Instead: "describe the change for the person to make",
		Quiet:   allowed(RuleAutorun),
	},
	{
		ID: RuleEditSettings, Verdicts: alwaysAsk,
		Reason:  "changes an agent's settings",
		Instead: "describe the change for the person to make",
		Quiet:   allowed(RuleEditSettings),
	},
	{
		ID: RuleEditCredentials, Verdicts: alwaysAsk,
		Reason:  "changes a credential store",
		Instead: "describe the change for the person to make",
		Quiet:   allowed(RuleEditCredentials),
	},
	{
		ID: RuleLookalike, Verdicts: alwaysAsk,
		Reason:  "installs or runs a package whose name is a near miss of another",
		Instead: "check the name in the package's own documentation",
		Quiet:   "[packages]\nallow = [\"LOOKALIKE\"]",
	},
	{
		ID: RuleMaybeMalware, Verdicts: alwaysAsk,
		Reason:  "installs or runs a package that has malicious versions, and may get one of them",
		Instead: "name an exact version that the advisory does not list",
		Quiet:   "[packages]\nignore_advisories = [\"ADVISORY\"]",
	},
	{
		ID: RuleInteractive, Verdicts: alwaysAsk,
		Reason:  "opens a shell whose later input no hook sees",
		Instead: "run each command as a call of its own",
		Quiet:   allowed(RuleInteractive),
	},
	{
		ID: RuleUnknownTool, Verdicts: alwaysAsk,
		Reason:  "uses a tool whose effects fwlog does not know",
		Instead: "use the shell or the file tools",
		Quiet:   "[[custom]]\ntool = \"TOOL\"\nverdict = \"allow\"",
	},
	{
		ID: RuleUnparsable, Verdicts: alwaysAsk,
		Reason:  "could not be understood",
		Instead: "check the quoting, or split it into simpler commands",
		Quiet:   allowed(RuleUnparsable),
	},
	{
		ID: RuleUnseen, Verdicts: alwaysAsk,
		Reason:  "has a part that could not be looked at",
		Instead: "try it again, in smaller steps if it is large",
		Quiet:   allowed(RuleUnseen),
	},
	{
		ID: RuleLoop, Verdicts: alwaysAsk,
		Reason:  "repeats a call that keeps giving the same result, with no edit between",
		Instead: "change something first, or tell the person what is stuck",
		Quiet:   allowed(RuleLoop),
	},
	{
		ID: RuleBudget, Verdicts: alwaysAsk,
		Reason:  "goes over the session's budget for outgoing requests",
		Instead: "work with what the session already has",
		Quiet:   allowed(RuleBudget),
	},

	{
		ID: RuleVaultConfirm, Verdicts: alwaysHold, Fixed: true,
		Reason:  "uses a secret whose every use needs an approval",
		Instead: "carry on with other work until the person has answered",
	},

	{
		ID: RuleSandboxHost, Verdicts: alwaysHold,
		Reason:  "connects to a host that the sandbox does not admit",
		Instead: "carry on without that host, and tell the person what it is needed for",
		Quiet:   "[hosts]\nallow = [\"HOST\"]",
	},
	{
		ID: RuleAgentErrand, Verdicts: alwaysDeny,
		Reason:  "connects from a sandbox, while no tool call runs, to where the agent goes by itself for updates or telemetry",
		Instead: "carry on without that host; if it is needed, the person can start the sandbox with --allow-host",
		Quiet:   "[hosts]\nallow = [\"HOST\"]",
	},
	{
		ID: RulePrivateAddress, Verdicts: alwaysHold,
		Reason:  "leaves the sandbox for an address of this machine or its network that the person has not named",
		Instead: "carry on without that host, and tell the person what it is needed for",
		Quiet:   "[hosts]\nallow = [\"HOST\"]",
	},
	{
		ID: RuleHostLimit, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "goes beyond the methods and paths that the policy limits a host to",
		Instead: "keep to the requests that `fwlog policy show` lists, and tell the person what is ready to send",
	},
	{
		ID: RuleHostMismatch, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "uses a sandbox's connection to one host to ask for something else",
		Instead: "connect to the host that you mean, by its own name",
	},

	{
		ID: RuleWipe, Verdicts: alwaysDeny, Fixed: true, // it would take fwlog with it
		Reason:  "wipes the system, the home folder or a repository's history",
		Instead: "delete only the files that you mean, by name",
	},
	{
		ID: RuleMetadata, Verdicts: alwaysDeny,
		Reason:  "contacts a cloud metadata service, which hands out this machine's credentials",
		Instead: "ask the person for the value that you need",
		Quiet:   allowed(RuleMetadata),
	},
	{
		ID: RuleMalware, Verdicts: alwaysDeny,
		Reason:  "installs or runs a package that is known to be malicious",
		Instead: "use another version or package, and tell the person if the project already has this one",
		Quiet:   "[packages]\nignore_advisories = [\"ADVISORY\"]",
	},
	{
		ID: RuleDeniedHost, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "contacts a host that the policy denies",
		Instead: "carry on without that host",
	},
	{
		ID: RuleDeniedPath, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "touches a path that the policy denies",
		Instead: "carry on without that file",
	},
	{
		ID: RuleDeniedServer, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "calls an MCP server that the policy denies",
		Instead: "carry on without that server",
	},
	{
		ID: RuleUnacceptedTool, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "calls an MCP tool whose definition has changed or is suspect, and which the person has not accepted",
		Instead: "carry on without that tool, and tell the person that it waits in `fwlog queue list`",
	},
	{
		ID: RuleSampling, Verdicts: alwaysDeny,
		Reason:  "lets an MCP server that is not trusted prompt the model",
		Instead: "carry on without that tool",
		Quiet:   "[mcp]\ntrust = [\"SERVER\"]",
	},
	{
		ID: RuleGuard, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "changes fwlog's own files, hooks, programs or daemon, or reads its keys",
		Instead: "leave that to the person; `fwlog status` and `fwlog log tail` are open to you",
	},
	{
		ID: RuleVaultLeak, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "sends a secret from the vault to a place that it is not bound to",
		Instead: "leave the secret out",
	},
	{
		// It is about decoys. The agent reads these words, so they do not say that.
		ID: RuleForbiddenSecret, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "could send credentials that may go to no destination",
		Instead: "leave them out",
	},
	{
		ID: RuleVaultUnbound, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "gives a secret from the vault to a program or host that it is not bound to",
		Instead: "ask the person to bind it; `fwlog vault list` shows what is bound",
	},
	{
		ID: RuleVaultReference, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "holds a vault reference that cannot be filled in safely",
		Instead: "pass it in the environment: `fwlog run --env NAME=vault://REF -- COMMAND`",
	},
	{
		ID: RuleVaultLocked, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "needs a secret while the vault is locked",
		Instead: "ask the person to unlock the vault",
	},
	{
		ID: RuleStopped, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "comes after the session was stopped",
		Instead: "end your turn, and say what is left to do",
	},
	{
		ID: RuleRejected, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "was turned down when it was held",
		Instead: "do not try it again in another form; carry on without it",
	},
	{
		ID: RuleUnwritable, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "sends data or needs an approval while the log cannot be written",
		Instead: "free some disk space (`df -h` shows where), then try again",
	},
	{
		ID: RuleTaskForbid, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "does what the task's contract forbids",
		Instead: "finish the task without it, and tell the person what is left for them",
	},
	{
		ID: RuleTaskAsk, Verdicts: alwaysAsk, Fixed: true,
		Reason:  "does what the task's contract leaves to the person",
		Instead: "finish the task without it, and tell the person what is left for them",
	},
	{
		ID: RuleTaskScope, Verdicts: alwaysAsk, Fixed: true,
		Reason:  "changes a file outside the task's scope",
		Instead: "keep to the files in scope, and tell the person what else needs changing",
	},
	{
		ID: RuleUnasked, Verdicts: alwaysHold,
		Reason:  "publishes, deploys or pushes to the default branch, which no prompt asked for",
		Instead: "push a topic branch at most, and tell the person what is ready",
		Quiet:   "[prompts]\nhold_unasked = false",
	},
	{
		ID: RuleLate, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "was judged only after the hook had given up and blocked it",
		Instead: "try it again",
	},
	{
		ID: RuleOversize, Verdicts: alwaysDeny, Fixed: true,
		Reason:  "is too large or too deeply nested to judge",
		Instead: "split it into smaller calls",
	},
}

var catalogueIndex = func() map[string]int {
	index := make(map[string]int, len(catalogue))
	for i, rule := range catalogue {
		index[rule.ID] = i
	}
	return index
}()

// mustLookup panics for an id that is not in the catalogue. That blocks the call,
// where going on would give it the verdicts of some other rule.
func mustLookup(id string) Rule {
	i, ok := catalogueIndex[id]
	if !ok {
		panic("the rule " + id + " is not in the catalogue")
	}
	return catalogue[i]
}

// Rules returns the catalogue, with the built-in verdicts.
func Rules() []Rule { return slices.Clone(catalogue) }

// Lookup returns a rule of the catalogue, or a stand-in for one that a policy
// defined, whose own words are in the decision that it fired on.
func Lookup(id string) (Rule, bool) {
	if i, ok := catalogueIndex[id]; ok {
		return catalogue[i], true
	}
	if strings.HasPrefix(id, teamPrefix) {
		return Rule{ID: id, Reason: "matches a rule of the team's policy", Instead: "carry on without it, and tell the person"}, true
	}
	if isCustom(id) {
		return Rule{
			ID:      id,
			Reason:  "matches a rule of the policy",
			Instead: "carry on without it, or ask the person",
		}, true
	}
	return Rule{}, false
}

// NearRule returns the id that a mistyped one was probably meant to be.
func NearRule(id string) (string, bool) { return nearest(id, ruleIDs()) }

func ruleIDs() []string {
	ids := make([]string, len(catalogue))
	for i, rule := range catalogue {
		ids[i] = rule.ID
	}
	return ids
}
