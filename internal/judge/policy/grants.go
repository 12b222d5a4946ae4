package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// A consent says how the person can settle a concern other than by answering it.
type consent struct {
	// grant is what a yes would stand for, if anything, and wider are other
	// grants that cover the concern too.
	grant events.Grant
	wider []events.Grant
	// requested, when the person has just asked for the very thing, is what that
	// stands for from then on.
	requested events.Grant
}

func grantOf(kind events.GrantKind, target string) consent {
	return consent{grant: events.Grant{Kind: kind, Target: target}}
}

// through stands before the server in the target of a tool's grant.
const through = " through "

// allDestinations names the budget that they share.
const allDestinations = "all destinations together"

// thisCall begins the target of a grant that names a call by its digest.
const thisCall = "call "

// again is the narrowest consent: to the same act, where its words say all about
// it, and else to the same call. about is what the act was found to do.
func (j *judgement) again(kind events.GrantKind, e events.Effect, about string) consent {
	if e.Act != "" && strings.HasPrefix(e.Act, about) {
		return grantOf(kind, e.Act)
	}
	return grantOf(kind, clip(about)+": "+cmp.Or(e.Act, thisCall+j.call.Facts.Action.String()))
}

// settled reports whether the person has agreed to a concern already. A verdict
// that a repository demands, or a hold, is beyond all but an answer in the session.
func (j *judgement) settled(c consent, verdict events.Verdict, demanded bool) bool {
	if c.grant.Target == "" {
		return false
	}
	for _, grant := range append([]events.Grant{c.grant}, c.wider...) {
		if allowance, allowed := j.state.Allowed(j.session.Workspace, grant); allowed && !demanded && !j.isFloor {
			j.allowances = appendNew(j.allowances, allowance.Seq)
			return true
		}
		if j.stands(grant) && j.state.Granted(j.whoseYeses(verdict), grant, j.call.Time) {
			j.standing = appendNew(j.standing, grant)
			return true
		}
	}
	if c.requested.Target == "" || verdict != events.Ask || demanded || !j.stands(c.requested) {
		return false
	}
	j.standing = appendNew(j.standing, c.requested)
	j.outcome.IfRun.Yeses = appendNew(j.outcome.IfRun.Yeses, c.requested)
	return true
}

// stands reports whether a yes can cover this call. One that reads a new secret
// ends the outward yeses, for itself as for the calls after it.
func (j *judgement) stands(grant events.Grant) bool { return !j.learnsSecret || !grant.Kind.Outward() }

// ifRequested returns grant if the person's latest prompt holds a request that fits.
func (j *judgement) ifRequested(grant events.Grant, kind events.RequestKind, fits func(target string) bool) events.Grant {
	ignored := slices.ContainsFunc(j.limits, func(l *Limits) bool { return l.ignoresRequests })
	if ignored || !slices.ContainsFunc(j.session.Requests, func(r events.Request) bool { return r.Kind == kind && fits(r.Target) }) {
		return events.Grant{}
	}
	return grant
}

// consentToInstall is for one package, in any version.
func (j *judgement) consentToInstall(e events.Effect) consent {
	if e.Target == "" || strings.Contains(e.Target, "…") {
		return consent{}
	}
	c := grantOf(events.GrantPackage, strings.ToLower(e.Target))
	c.requested = j.ifRequested(c.grant, events.RequestPackage, func(name string) bool { return name == c.grant.Target })
	return c
}

// consentToHazard is for the same act again. A secret file takes two commands to
// reach a commit, so there it is for the file.
func (j *judgement) consentToHazard(e events.Effect, subject string) consent {
	if e.Kind == events.EffectIrreversible && e.Role == events.RoleSecret {
		return grantOf(events.GrantCommit, e.Path)
	}
	return j.again(events.GrantRepeat, e, subject)
}

// consentToFetch is for one host. Whoever may send there may also fetch.
func (j *judgement) consentToFetch(e events.Effect) consent {
	to := destinationOf(e)
	if to == unknownHost && e.Scope != "" {
		return consent{grant: events.Grant{Kind: events.GrantFetch, Target: e.Scope}, wider: []events.Grant{{Kind: events.GrantService, Target: e.Scope}}}
	} else if to == unknownHost {
		return j.again(events.GrantResend, e, to)
	}
	c := grantOf(events.GrantFetch, to)
	if name, _ := splitPort(e.Host); isPrivate(name) {
		c.grant.Target = name // a machine of the person's own has its services on many ports
	}
	c.wider = []events.Grant{{Kind: events.GrantService, Target: to}, {Kind: events.GrantHost, Target: to}}
	switch e.Channel {
	case events.ChannelDatabase:
		c.wider = append(c.wider, databaseOf(e))
	case events.ChannelMCP:
		for _, yes := range j.session.Yeses {
			if yes.Kind == events.GrantTool && strings.HasSuffix(yes.Target, through+e.Target) {
				c.wider = append(c.wider, yes)
			}
		}
	}
	return c
}

func databaseOf(e events.Effect) events.Grant {
	return events.Grant{Kind: events.GrantDatabase, Target: strings.TrimSuffix(e.Host+"/"+e.Scope, "/")}
}

// sharedHosts take writes for anyone's repository or channel, so the host says nothing of who gets them.
var sharedHosts = []string{"api.github.com", "uploads.github.com", "gitlab.com", "api.bitbucket.org", "hooks.slack.com", "discord.com", "api.telegram.org"}

// consentToSend is for the narrowest destination that the call names.
func (j *judgement) consentToSend(e events.Effect) consent {
	var c consent
	switch {
	case e.Has(events.TraitUnresolved) && (e.Channel != events.ChannelHTTP || e.Scope == ""), e.Has(events.TraitDeletes):
	case e.Channel == events.ChannelMCP:
		c = grantOf(events.GrantTool, cmp.Or(e.Scope, e.By)+through+e.Target)
	case e.Channel == events.ChannelGit && isRoutine(e):
		c = grantOf(events.GrantPush, e.Target)
	case e.Channel == events.ChannelGit && e.Scope != "":
		c = grantOf(events.GrantBranch, e.Scope+" of "+e.Target)
	case e.Channel == events.ChannelForge && isRoutine(e):
		c = grantOf(events.GrantForge, e.Target)
	case e.Channel == events.ChannelDatabase && e.Host != "":
		c.grant = databaseOf(e)
	case e.Channel == events.ChannelRemote && e.Host != "":
		return j.consentToHost(e)
	case e.Scope != "":
		c = grantOf(events.GrantService, e.Scope)
	case slices.Contains(sharedHosts, e.Host):
	case e.Host != "" && (e.Channel == events.ChannelHTTP || e.Channel == events.ChannelCloud):
		c = grantOf(events.GrantService, e.Host)
	}
	if c.grant.Target == "" {
		return j.again(events.GrantResend, e, cmp.Or(e.Target, destinationOf(e)))
	}
	c.requested = j.requestedWrite(e, c.grant)
	return c
}

func (j *judgement) consentToHost(e events.Effect) consent {
	c := grantOf(events.GrantHost, e.Host)
	if e.Has(events.TraitReadOnly) {
		look := events.Grant{Kind: events.GrantLook, Target: e.Host}
		c.wider, c.requested = []events.Grant{look}, j.ifRequested(look, events.RequestLook, func(host string) bool { return host == e.Host })
	}
	return c
}

// requestedWrite holds a write to a repository or a tracker against the latest prompt.
func (j *judgement) requestedWrite(e events.Effect, grant events.Grant) events.Grant {
	ofOrigin := func(tracker string) bool {
		return j.isOwnOrigin(e) && (tracker == "" || strings.HasPrefix(tracker, "git"))
	}
	switch {
	case grant.Kind == events.GrantPush:
		return j.ifRequested(grant, events.RequestPush, ofOrigin)
	case !e.Has(events.TraitDiscussion), strings.HasSuffix(e.By, "pr close"):
		return events.Grant{}
	case e.Channel == events.ChannelMCP && !e.Has(events.TraitOrigin):
		return j.ifRequested(grant, events.RequestTracker, func(tracker string) bool { return isServerOf(e.Target, tracker) })
	case e.Has(events.TraitIssue):
		return j.ifRequested(grant, events.RequestTracker, ofOrigin)
	}
	return j.ifRequested(grant, events.RequestPull, ofOrigin)
}

// isServerOf leaves out the forges' servers, which reach strangers' repositories too.
func isServerOf(server, tracker string) bool {
	server = strings.ToLower(server)
	return tracker != "" && !strings.HasPrefix(tracker, "git") &&
		(strings.Contains(server, tracker) || tracker == "jira" && strings.Contains(server, "atlassian"))
}

// Lasting returns those of a call's grants that can stand beside an approval of it.
func Lasting(grants []events.Grant) []events.Grant {
	return slices.DeleteFunc(slices.Clone(grants), func(g events.Grant) bool { return g.Kind == events.GrantRepeat || g.Kind == events.GrantResend })
}

var grantPhrases = map[events.GrantKind]string{
	events.GrantFetch:     "fetches from ",
	events.GrantPush:      "pushes of topic branches to ",
	events.GrantBranch:    "pushes, not forced, to ",
	events.GrantForge:     "comments, and edits of pull requests and issues, in ",
	events.GrantHost:      "commands and copies, other than destructive ones, on ",
	events.GrantLook:      "commands that only look at ",
	events.GrantService:   "requests, other than destructive ones, to ",
	events.GrantDatabase:  "queries and changes, other than destructive ones, in the database ",
	events.GrantTool:      "calls of ",
	events.GrantEdit:      "edits of ",
	events.GrantRun:       "runs of ",
	events.GrantPackage:   "installing and running the package ",
	events.GrantAgent:     "starting the agent ",
	events.GrantCommit:    "adding and committing ",
	events.GrantConnect:   "connections from the sandbox to ",
	events.GrantSecret:    "requests from the sandbox with ",
	events.GrantOverspend: "going over the sandbox's budget for ",
	events.GrantMCP:       "nothing since v0.1.0, on the MCP server ",
}

// DescribeGrant says what a yes stands for. The phrase holds logged text.
func DescribeGrant(grant events.Grant) string {
	switch grant.Kind {
	case events.GrantBudget:
		return "one more budget for " + cmp.Or(grant.Target, allDestinations)
	case events.GrantRepeat, events.GrantResend:
		if about, _, byDigest := strings.Cut(grant.Target, ": "+thisCall); byDigest {
			return "exactly the same call again (" + about + ")"
		}
		return "the same again (" + grant.Target + ")"
	}
	return cmp.Or(grantPhrases[grant.Kind], string(grant.Kind)+" ") + grant.Target
}

// DescribeGrants is [DescribeGrant] for all that one yes stands for.
func DescribeGrants(grants []events.Grant) string {
	const most = 6
	var phrases []string
	for _, grant := range grants[:min(len(grants), most)] {
		phrases = append(phrases, clip(DescribeGrant(grant)))
	}
	if len(grants) > most {
		phrases = append(phrases, fmt.Sprintf("and %d more", len(grants)-most))
	}
	return strings.Join(phrases, "; ")
}
