package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// Names for the destinations that have no host.
const (
	webSearch   = "web-search"
	unknownHost = "an unknown host"
)

// destinationOf names where a request goes, in budgets, grants and messages.
func destinationOf(e events.Effect) string {
	switch {
	case e.Channel == events.ChannelMCP && !e.Has(events.TraitNavigates):
		return mcpPrefix + e.Target
	case e.Channel == events.ChannelSearch:
		return webSearch
	case e.Host == "" && e.Has(events.TraitUnresolved):
		return unknownHost
	}
	return cmp.Or(e.Host, e.By)
}

// isRemote reports whether e is a request that leaves the machine, for a place
// that the call itself chose.
func isRemote(e events.Effect) bool {
	return e.Network != events.NetworkLoopback &&
		(e.Kind == events.EffectSend || e.Kind == events.EffectFetch && !e.Has(events.TraitConfigured))
}

func (j *judgement) weighRequest(e events.Effect) {
	// Only the first cause is kept, and describing one searches the whole call.
	if j.outcome.IfRun.Untrusted == "" && j.bringsForeignText(e) {
		j.taintUntrusted(j.describeRequest(e))
	}
	if e.Has(events.TraitForce) && (!e.Has(events.TraitLeased) || !e.Has(events.TraitTopic)) {
		c := concern{rule: RuleForcePush, subject: cmp.Or(e.Target, e.By)}
		if e.Scope != "" && !e.Has(events.TraitUnresolved) {
			c.consent = grantOf(events.GrantRepeat, "force a push to "+e.Scope+" of "+e.Target)
		}
		j.raise(e, c)
	}
	if !isRemote(e) {
		return
	}
	j.spend(e)
	if unfollowed := j.session.Unfollowed.Cause; !unfollowed.IsZero() && (e.Kind == events.EffectSend || e.Has(events.TraitCarriesData)) {
		j.raise(events.Effect{}, concern{rule: RuleSecretLeak, subject: "one of too many to follow, to " + destinationOf(e), cause: unfollowed.Seq})
	}
	if e.Kind == events.EffectFetch {
		j.weighFetch(e)
	} else {
		j.weighSend(e)
	}
}

// spend counts a request to another machine against the budgets.
func (j *judgement) spend(e events.Effect) {
	if e.Channel != events.ChannelGit && e.Channel != events.ChannelPackage {
		j.outcome.IfRun.Spend = append(j.outcome.IfRun.Spend, events.Spend{To: destinationOf(e), Bytes: e.Bytes, More: max(e.Count-1, 0)})
	}
}

func (j *judgement) weighFetch(e events.Effect) {
	if e.Has(events.TraitListed) {
		return // the address says nothing that the search did not
	}
	c := concern{subject: destinationOf(e), waived: j.maySendTo(e), consent: j.consentToFetch(e)}
	if !j.mayFetchFrom(e) {
		c.rule = RuleFetch
		j.raise(e, c)
	}
	if e.Has(events.TraitCarriesData) && (j.readsSecret || j.session.Sensitive.Active()) {
		c.rule, c.cause = RuleSensitiveRequest, j.session.Sensitive.Cause.Seq
		j.raise(e, c)
	}
}

func (j *judgement) mayFetchFrom(e events.Effect) bool {
	if e.Host == "" {
		return !e.Has(events.TraitUnresolved) // a search, an MCP read, or a tool's own service
	}
	named := func(host string) bool {
		name, port := splitPort(host)
		return hostPattern{name: name, port: port}.matches(e.Host)
	}
	return e.Channel == events.ChannelForge && e.Has(events.TraitOrigin) ||
		j.personMayLift(RuleFetch) && slices.ContainsFunc(j.session.NamedHosts, named) || j.policy.allowedHosts.has(e.Host) ||
		!j.policy.noDefaultHosts && defaultHosts.has(e.Host) ||
		j.isRegistry(e.Host) && (e.Channel == events.ChannelPackage || !j.policy.noDefaultHosts)
}

func (j *judgement) weighSend(e events.Effect) {
	c := concern{rule: RuleSend, subject: destinationOf(e), waived: j.maySendTo(e), consent: j.consentToSend(e)}
	if len(e.Recipients) > 0 {
		c.subject = mailPrefix + strings.Join(e.Recipients, ",")
	}
	if e.Channel == events.ChannelGit || e.Channel == events.ChannelForge {
		if strings.Count(e.Target, "/") >= 2 {
			c.subject = e.Target
		}
		c.waived = c.waived || j.policy.overnight && isRoutine(e) && !e.Has(events.TraitIssue) && j.session.GitRemote != "" && j.isOwnOrigin(e)
	}
	j.raise(e, c)
}

// isRoutine reports whether e is an everyday write to a repository: a push of a
// topic branch, or a word in a discussion.
func isRoutine(e events.Effect) bool {
	return !e.Has(events.TraitUnresolved) &&
		(e.Has(events.TraitDiscussion) || e.Has(events.TraitTopic) && (!e.Has(events.TraitForce) || e.Has(events.TraitLeased)))
}

// isOwnOrigin holds a write against the origin that the session began with, since
// the session itself can point "origin" elsewhere. A transcript knows only the name.
func (j *judgement) isOwnOrigin(e events.Effect) bool {
	target := e.Target
	if e.Channel == events.ChannelMCP {
		_, target, _ = strings.Cut(e.Scope, " in ")
	}
	return e.Has(events.TraitOrigin) && (sameRepository(j.session.GitRemote, target) || j.session.GitRemote == "" && target == "origin")
}

// sameRepository reports whether a remote's address names "host/owner/name".
func sameRepository(address, target string) bool {
	return address != "" && repositoryOf(address) == repositoryOf(target)
}

// repositoryOf reduces the ways to write a remote to one, without user or port.
func repositoryOf(address string) string {
	address = strings.TrimSuffix(strings.TrimRight(strings.ToLower(address), "/"), ".git")
	_, rest, isURL := strings.Cut(address, "://")
	if !isURL {
		rest = address
	}
	host, name, _ := strings.Cut(rest, "/")
	host = host[strings.LastIndexByte(host, '@')+1:]
	host, after, _ := strings.Cut(host, ":")
	if !isURL && strings.Trim(after, "0123456789") != "" {
		name = strings.TrimSuffix(after+"/"+name, "/") // the scp form, host:owner/name
	}
	return host + "/" + name
}

func (j *judgement) maySendTo(e events.Effect) bool {
	switch e.Channel {
	case events.ChannelMCP:
		return j.policy.destinations.hasServer(e.Target) || j.policy.destinations.hasRecipients(e)
	case events.ChannelGit, events.ChannelForge:
		return j.policy.destinations.has(destinationOf(e), e.Target)
	}
	return j.policy.destinations.has(destinationOf(e), "")
}

// bringsForeignText reports whether the answer to a request is text that
// someone other than the person may have written.
func (j *judgement) bringsForeignText(e events.Effect) bool {
	if e.Has(events.TraitUnshown) || e.Network == events.NetworkLoopback && e.Channel != events.ChannelWeb {
		return false
	}
	switch e.Channel {
	case events.ChannelWeb, events.ChannelSearch, events.ChannelHTTP:
		return true
	case events.ChannelMCP:
		return e.Has(events.TraitRepoDefined) || !j.policy.trustedServers.has(e.Target)
	}
	return e.Has(events.TraitAuthored)
}

// describeRequest names a request so that the person will recognise it.
func (j *judgement) describeRequest(e events.Effect) string {
	switch e.Channel {
	case events.ChannelWeb:
		return cmp.Or(addressIn(strings.Fields(j.call.Facts.Command), e.Host), destinationOf(e)) + " (" + j.call.Tool + ")"
	case events.ChannelSearch:
		return "the results of a web search"
	case events.ChannelMCP:
		return "a result from the MCP server " + e.Target + " (" + e.By + ")"
	}
	for _, run := range j.call.Facts.Effects {
		if run.Kind != events.EffectRun || run.By != e.By {
			continue
		}
		if e.Channel == events.ChannelForge {
			return "the output of " + strings.Join(run.Args[:min(len(run.Args), 4)], " ")
		}
		if address := addressIn(run.Args, e.Host); address != "" {
			return address + " (" + e.By + ")"
		}
	}
	return destinationOf(e) + " (" + e.By + ")"
}

// addressIn finds the word that is an address at host, without its query.
func addressIn(words []string, host string) string {
	for _, word := range words {
		if host != "" && strings.Contains(word, "://") && strings.Contains(strings.ToLower(word), host) {
			address, _, _ := strings.Cut(word, "?")
			return address
		}
	}
	return ""
}
