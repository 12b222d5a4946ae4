// Package policy decides what happens to a tool call.
//
// [Parse] reads the person's policy, [ParseRepo] a repository's and [ParseTeam]
// a team's. A [Resolver] says which are in force. [Decide] judges a call's recorded facts
// against those and the state folded from the log. It reads no disk and no
// clock, so every verdict can be computed again.
// [Refusal] puts a decision into words, from the catalogue in [Rules].
package policy

import (
	"cmp"
	"slices"

	"github.com/fwlog/fwlog/events"
)

// Engine is the version of the rules. Raise it with any change that gives other
// verdicts for the same facts, so that a replay can tell an upgrade from a fault.
const Engine = 3

// RepoFile is the name of a repository's own policy, at its root.
const RepoFile = ".fwlog.toml"

// A Policy is a parsed policy.toml. It is safe for concurrent use.
type Policy struct {
	Limits

	text string
	// review holds the rules that only a reviewer may approve. Only a team's has any.
	review []string
	// alwaysScans is set when a team has results cleaned even in shadow mode.
	alwaysScans bool

	shadow            bool
	notify            []string
	allowedHosts      hostSet
	noDefaultHosts    bool
	writablePaths     pathSet
	trustedServers    nameSet
	packages          nameSet
	ignoredAdvisories nameSet
	destinations      destinationSet
	overnight         bool
	saving            Saving
	retention         Retention
	scanOnlyLogs      bool
}

// Limits are the settings that can make a verdict stricter. They are all that a
// repository's policy may hold, since whoever wrote the repository wrote it.
type Limits struct {
	deniedHosts    hostSet
	hostLimits     []hostLimit
	deniedPaths    pathSet
	untrustedPaths pathSet
	secretPaths    pathSet
	deniedServers  nameSet
	// ignoresRequests keeps what the person types from counting as a yes.
	ignoresRequests bool
	// holdsUnasked holds an unattended publish, deploy or push to the default branch that no prompt asked for.
	holdsUnasked bool
	// contract is set in a task's layer.
	contract *Contract
	// verdicts override the catalogue's. An empty verdict overrides nothing.
	verdicts map[string]Verdicts
	custom   []customRule
	// alwaysAsk asks about each of git's discards, whatever it would lose.
	alwaysAsk bool

	cleanBudget, untrustedBudget Budget
}

// A Budget bounds what a session sends in requests.
type Budget struct {
	// HostBytes bounds the bytes to one host or MCP server, and TotalBytes to all.
	HostBytes  int64 `json:"host_bytes"`
	TotalBytes int64 `json:"total_bytes"`
	// Requests bounds the requests to one host or server in ten minutes.
	Requests int64 `json:"requests"`
}

// Unlimited is the part of a [Budget] that has no bound.
const Unlimited = 1<<53 - 1 // the largest integer that every JSON reader keeps exact

var (
	defaultCleanBudget     = Budget{HostBytes: 4 << 20, TotalBytes: Unlimited, Requests: 300}
	defaultUntrustedBudget = Budget{HostBytes: 64 << 10, TotalBytes: 256 << 10, Requests: 40}
	noBudget               = Budget{Unlimited, Unlimited, Unlimited}
)

// Shadow reports whether verdicts are only recorded.
func (p *Policy) Shadow() bool { return p.shadow }

// CleansResults reports whether hidden text is removed from results, and suspect mail withheld.
func (p *Policy) CleansResults() bool { return p.alwaysScans || !p.shadow && !p.scanOnlyLogs }

// ScanOnlyLogs reports whether the scanner's findings are recorded and have no other effect.
func (p *Policy) ScanOnlyLogs() bool { return p.scanOnlyLogs }

// Notify returns the program and arguments that announce a hold, if any.
func (p *Policy) Notify() []string { return slices.Clone(p.notify) }

// Verdicts returns what the policy makes of a rule of the catalogue.
func (p *Policy) Verdicts(rule Rule) Verdicts {
	set := p.verdicts[rule.ID]
	return Verdicts{cmp.Or(set.Clean, rule.Clean), cmp.Or(set.Untrusted, rule.Untrusted)}
}

// Budget returns the budget of a clean or an untrusted session.
func (l *Limits) Budget(untrusted bool) Budget {
	if untrusted {
		return l.untrustedBudget
	}
	return l.cleanBudget
}

func (b Budget) within(other Budget) Budget {
	return Budget{min(b.HostBytes, other.HostBytes), min(b.TotalBytes, other.TotalBytes), min(b.Requests, other.Requests)}
}

func strictest(a, b events.Verdict) events.Verdict {
	if b.Stricter(a) {
		return b
	}
	return a
}
