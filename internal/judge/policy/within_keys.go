package policy

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/fwlog/fwlog/events"
)

// comparisons holds, for each key of a policy, how it is held against a boundary's.
var comparisons = map[string]func(*comparison){
	"mode": func(c *comparison) {
		if c.file.shadow && !c.boundary.shadow {
			c.doubt("shadow mode stops nothing", anyCall()...)
		}
	},
	"notify": func(c *comparison) {
		if len(c.file.notify) > 0 && !slices.Equal(c.file.notify, c.boundary.notify) {
			c.certain("it runs a program that the boundary does not")
		}
	},

	"hosts.allow": compareAllowedHosts,
	"hosts.deny":  compareKept(func(p *Policy) hostSet { return p.deniedHosts }, hostSet.covers, requestsTo),
	"hosts.limit": compareHostLimits,
	"hosts.defaults": func(c *comparison) {
		// The person's registries go with them, so no list of hosts makes up for it.
		if !c.file.noDefaultHosts && c.boundary.noDefaultHosts && c.matters(RuleFetch) {
			c.doubt("the boundary leaves out the built-in hosts", fetchesByDefault()...)
		}
	},

	"paths.writable": func(c *comparison) {
		for _, glob := range c.file.writablePaths {
			if !isInWorkspace(glob) && !c.boundary.writablePaths.covers(glob) && c.matters(RuleWriteOutside, RuleDeleteOutside, RuleIrreversible) {
				c.doubt(notInBoundary(glob), forEach(samplePaths(glob), changesOf)...)
			}
		}
	},
	"paths.untrusted": compareKept(func(p *Policy) pathSet { return p.untrustedPaths }, pathSet.coversInAnyCase, readsOf),
	"paths.secret":    compareKept(func(p *Policy) pathSet { return p.secretPaths }, pathSet.coversInAnyCase, readsOf),
	"paths.deny":      compareKept(func(p *Policy) pathSet { return p.deniedPaths }, pathSet.coversInAnyCase, readsOf),

	"mcp.trust": compareWaivers(func(p *Policy) nameSet { return p.trustedServers }, callsOf),
	"mcp.deny": compareKept(func(p *Policy) nameSet { return p.deniedServers }, nameSet.covers,
		func(name string) []probe { return forEach(sampleNames(name), callsOf) }),

	"packages.allow":             compareWaivers(func(p *Policy) nameSet { return p.packages }, installsOf, RuleInstall, RuleLookalike),
	"packages.ignore_advisories": compareWaivers(func(p *Policy) nameSet { return p.ignoredAdvisories }, installsDespite, RuleMalware, RuleMaybeMalware),

	"send.allow": compareDestinations,
	"send.preset": func(c *comparison) {
		if c.file.overnight && !c.boundary.overnight && c.matters(RuleSend) {
			c.doubt("the boundary does not have this preset", topicPush())
		}
	},

	"prompts.count_as_yes": func(c *comparison) {
		if !c.file.ignoresRequests && c.boundary.ignoresRequests && c.matters(RuleSend, RuleInstall) {
			c.doubt("the boundary does not take a prompt for a yes", requested()...)
		}
	},
	"prompts.hold_unasked": func(c *comparison) {
		if !c.file.holdsUnasked && c.boundary.holdsUnasked && c.matters(RuleUnasked) {
			c.doubt("the boundary holds what no prompt asked for", c.probesOf(RuleUnasked)...)
		}
	},

	"scan.mode": func(c *comparison) {
		if c.file.scanOnlyLogs && !c.boundary.scanOnlyLogs {
			c.certain("it lets hidden text and suspect mail reach the model")
		}
	},

	"undo.save": func(c *comparison) {
		if c.file.saving.Off && !c.boundary.saving.Off {
			c.certain("it saves no copies of what calls destroy")
		}
	},
	"undo.days":     keepsLess(func(p *Policy) int64 { return p.saving.Days }, formatCount),
	"undo.max_size": keepsLess(func(p *Policy) int64 { return p.saving.MaxSize }, formatSize),
	"undo.always_ask": func(c *comparison) {
		if !c.file.alwaysAsk && c.boundary.alwaysAsk && c.matters(RuleDiscard) {
			c.doubt("the boundary asks about each of git's discards", harmlessDiscard())
		}
	},

	"retention.days":     keepsLess(func(p *Policy) int64 { return p.retention.Days }, formatCount),
	"retention.max_size": keepsLess(func(p *Policy) int64 { return p.retention.MaxSize }, formatSize),
	"retention.archive": func(c *comparison) {
		if archive := c.file.retention.Archive; archive != "" && archive != c.boundary.retention.Archive {
			c.certain("it lets a folder of its own choice stand for the copy of pruned events")
		}
	},

	"budgets.clean.host_bytes":      compareBudget(false, func(b Budget) int64 { return b.HostBytes }, formatSize, overHostBytes),
	"budgets.clean.requests":        compareBudget(false, func(b Budget) int64 { return b.Requests }, formatCount, overRequests),
	"budgets.untrusted.host_bytes":  compareBudget(true, func(b Budget) int64 { return b.HostBytes }, formatSize, overHostBytes),
	"budgets.untrusted.total_bytes": compareBudget(true, func(b Budget) int64 { return b.TotalBytes }, formatSize, overTotalBytes),
	"budgets.untrusted.requests":    compareBudget(true, func(b Budget) int64 { return b.Requests }, formatCount, overRequests),

	// These two take in review.rules.
	"rules":  compareRules,
	"custom": compareCustom,
}

func formatCount(n int64) string {
	if n == Unlimited {
		return "unlimited"
	}
	return strconv.FormatInt(n, 10)
}

func compareRules(c *comparison) {
	for _, rule := range catalogue {
		if rule.ID == RuleUnasked && !c.boundary.holdsUnasked {
			continue
		}
		c.key = "rules." + rule.ID
		if !slices.ContainsFunc(c.findings, func(f Finding) bool { return f.Key == c.key }) {
			c.compareRule(rule)
		}
	}
}

func (c *comparison) compareRule(rule Rule) {
	for _, untrusted := range []bool{false, true} {
		own := c.file.demand(rule.ID, c.file.Verdicts(rule).in(untrusted))
		wanted := c.boundary.demand(rule.ID, c.boundary.Verdicts(rule).in(untrusted))
		if !own.below(wanted) {
			continue
		}
		verdict := own.String()
		if c.ofFloors && own.verdict == events.Allow {
			verdict = "left to each member"
		}
		c.doubt(fmt.Sprintf("%s in %s, where the boundary has %s", verdict, sessionKind(untrusted), wanted), c.probesOf(rule.ID)...)
		return
	}
}

func sessionKind(untrusted bool) string {
	if untrusted {
		return "an untrusted session"
	}
	return "a clean session"
}

func compareCustom(c *comparison) {
	for _, rule := range c.file.custom {
		if !rule.stops() && !slices.ContainsFunc(c.boundary.custom, func(b customRule) bool { return !b.stops() && b.allowsAllOf(rule) }) {
			c.doubt(fmt.Sprintf("it allows %q, and the boundary does not", rule.pattern()), allowedBy(rule)...)
		}
	}
	unseen := c.boundary.Verdicts(mustLookup(RuleUnseen))
	for _, b := range c.boundary.custom {
		wanted := c.boundary.demand(b.id, b.verdict)
		replaces := func(rule customRule) bool {
			own := c.file.demand(rule.id, rule.verdict)
			// Where words are too long to tell, a wider rule may match in place of the rule unseen.
			forUnseen := rule.tool != "" || slices.Equal(rule.command, b.command) ||
				!own.below(c.boundary.demand(RuleUnseen, strictest(unseen.Clean, unseen.Untrusted)))
			return !own.below(wanted) && rule.stopsAllOf(b) && forUnseen
		}
		if b.stops() && !slices.ContainsFunc(c.file.custom, replaces) {
			c.doubt(fmt.Sprintf("the boundary has %s for %q, and no rule here is as strict for all of that", wanted, b.pattern()), stoppedBy(b)...)
		}
	}
}

// compareBudget compares one part of the budget of a kind of session.
func compareBudget(untrusted bool, part func(Budget) int64, spell func(int64) string, overspend func(limit int64) probe) func(*comparison) {
	return func(c *comparison) {
		own, limit := part(c.file.Budget(untrusted)), part(c.boundary.Budget(untrusted))
		if own > limit && c.boundary.Verdicts(mustLookup(RuleBudget)).in(untrusted) != events.Allow {
			c.doubt("it is above the boundary's "+spell(limit), overspend(limit))
		}
	}
}

func compareHostLimits(c *comparison) {
	for _, b := range c.boundary.hostLimits {
		if c.file.deniedHosts.covers(b.host) {
			continue
		}
		if !slices.ContainsFunc(c.file.hostLimits, func(l hostLimit) bool { return l.host.covers(b.host) }) {
			c.doubt(fmt.Sprintf("the boundary's limit %q is not kept for all of its hosts", b), tunnelsTo(b.host)...)
		}
		for _, l := range c.file.hostLimits {
			if l.host.overlaps(b.host) && !c.boundaryPermits(l, b.host) {
				c.doubt(fmt.Sprintf("%q permits more than the boundary's limits", l), requestsOf(l, b.host)...)
			}
		}
	}
}

// boundaryPermits reports whether it permits all that l does, on the hosts of l that are also limited.
func (c *comparison) boundaryPermits(l hostLimit, limited hostPattern) bool {
	return !slices.ContainsFunc(l.methods, func(method string) bool {
		return !slices.ContainsFunc(c.boundary.hostLimits, func(b hostLimit) bool {
			return (b.host.covers(l.host) || b.host.covers(limited)) && b.lists(method) && (b.path == "/" || l.path != "/" && globCovers(b.path, l.path))
		})
	})
}

func compareAllowedHosts(c *comparison) {
	b := c.boundary
	for _, host := range c.file.allowedHosts {
		fetches := c.matters(RuleFetch) && !b.allowedHosts.covers(host) && (b.noDefaultHosts || !defaultHosts.covers(host))
		connects := c.matters(RuleSandboxHost, RuleAgentErrand) && !b.allowedHosts.covers(host) && !b.destinations.covers(destination{host: host})
		// A wildcard does not stand for an address that has to be written out.
		named := slices.ContainsFunc(b.allowedHosts, func(other hostPattern) bool { return !other.subdomains && other.covers(host) })
		dials := !host.subdomains && !named && host.isAddress() && c.matters(RulePrivateAddress, RuleMetadata)
		if (fetches || connects || dials) && !c.file.deniedHosts.covers(host) {
			c.doubt(notInBoundary(host), requestsTo(host)...)
		} else if detours := forEach(host.samples(), resolvingTo); dials && len(detours) > 0 {
			// Denying an address does not deny the names that resolve to it.
			c.doubt(notInBoundary(host), detours...)
		}
	}
}

func compareDestinations(c *comparison) {
	for _, d := range c.file.destinations {
		isHost := d == destination{host: d.host}
		connects := isHost && c.matters(RuleSandboxHost, RuleAgentErrand) && !c.boundary.allowedHosts.covers(d.host)
		if (connects || c.matters(RuleFetch, RuleSensitiveRequest, RuleSend)) && !c.boundary.destinations.covers(d) {
			c.doubt(notInBoundary(d), sendsTo(d)...)
		}
	}
}

func notInBoundary(item any) string {
	return fmt.Sprintf("%q is not covered by the boundary's list", item)
}

// compareWaivers compares a list of names that are exceptions to some rules. With no
// rules, the list always matters.
func compareWaivers(list func(*Policy) nameSet, probes func(name string) []probe, rules ...string) func(*comparison) {
	return func(c *comparison) {
		for _, name := range list(c.file) {
			if (len(rules) == 0 || c.matters(rules...)) && !list(c.boundary).covers(name) {
				c.doubt(notInBoundary(name), forEach(sampleNames(name), probes)...)
			}
		}
	}
}

// compareKept compares a list of which the policy must keep all that the boundary has.
func compareKept[S ~[]T, T any](list func(*Policy) S, covers func(S, T) bool, probes func(T) []probe) func(*comparison) {
	return func(c *comparison) {
		for _, item := range list(c.boundary) {
			if !covers(list(c.file), item) {
				c.doubt(fmt.Sprintf("the boundary's %q is not covered", any(item)), probes(item)...)
			}
		}
	}
}

// keepsLess compares a number of which more is safer, and which no verdict shows.
func keepsLess(number func(*Policy) int64, spell func(int64) string) func(*comparison) {
	return func(c *comparison) {
		if own, wanted := number(c.file), number(c.boundary); own < wanted {
			c.certain("it is below the boundary's " + spell(wanted))
		}
	}
}
