// Package prompt finds, in what a person has typed, the few requests that count as a yes.
//
// It knows English orders from a closed list. Whatever it is unsure of is no
// request, which only costs a question.
package prompt

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// The bounds on a prompt that is read, and on what is taken from it.
const (
	maxText     = 64 << 10
	maxRequests = 32
)

// Read returns what text asks for, and the kinds of thing that it says not to do.
func Read(text string) (requests []events.Request, refusals []events.RequestKind) {
	if len(text) > maxText {
		return nil, nil
	}
	clauses := clausesOf(text)
	looks := slices.ContainsFunc(clauses, func(c clause) bool { return (c.mood == orders || c.mood == states) && c.is(0, lookVerbs) })
	reviewed := slices.ContainsFunc(clauses, func(c clause) bool { return c.has("comments") || c.has("comment") && c.namesPullRequest() })
	for i, c := range clauses {
		if c.retracts() {
			requests = nil
		}
		switch c.mood {
		case cites:
			continue
		case forbids:
			refusals = distinct(append(refusals, refusedBy(c)...))
			continue
		case orders:
			requests = append(requests, slices.Concat(repositoryRequests(c, reviewed), trackerRequests(c), packageRequests(clauses[i:]))...)
		case states:
		}
		if looks {
			requests = append(requests, lookRequests(c)...)
		}
	}
	requests = slices.DeleteFunc(requests, func(r events.Request) bool { return slices.Contains(refusals, r.Kind) })
	return distinct(requests), refusals
}

// distinct returns the first maxRequests different items.
func distinct[T comparable](all []T) (kept []T) {
	for _, item := range all {
		if len(kept) < maxRequests && !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}

const (
	pullRequests = "pr prs mr pull-request"
	issues       = "issue issues ticket tickets"
	otherPushes  = `notification notifications button image images docker registry tag tags array stack onto back through
		fork upstream staging production prod heroku database db`
)

func (c clause) namesPullRequest() bool {
	return c.has(pullRequests) || c.has("pull merge") && c.has("request requests")
}

// isNumber reports whether a word is the number of something that exists already.
func (c clause) isNumber(i int) bool {
	return c.word(i) != "" && strings.Trim(c.word(i), "#0123456789") == ""
}

func refusedBy(c clause) (kinds []events.RequestKind) {
	if c.has("push pushing pushes") && !c.has("force main master") {
		kinds = append(kinds, events.RequestPush)
	}
	if c.namesPullRequest() && !c.has("merge merging close") {
		kinds = append(kinds, events.RequestPull)
	}
	if c.has(issues) && c.has("file open create filing opening creating update touch") {
		kinds = append(kinds, events.RequestTracker)
	}
	if c.has("ssh") {
		kinds = append(kinds, events.RequestLook)
	}
	return kinds
}

// repositoryRequests is told whether the prompt speaks of a review's comments, to which "address these" then points.
func repositoryRequests(c clause, reviewed bool) []events.Request {
	push, pull := events.Request{Kind: events.RequestPush}, events.Request{Kind: events.RequestPull}
	// Other things are pushed too, and to other places.
	pushes := c.is(0, "push") && !c.has(otherPushes) &&
		(len(c.words) == 1 || c.is(1, "it this that these them everything all up to again now please when once if changes branch commits origin") ||
			c.is(1, "the your my our a") && c.object("change changes branch commit commits fix fixes work code update updates result rest") > 0)
	at := c.object(pullRequests + " request")
	opens := at > 0 && c.namesPullRequest() && !c.has("browser") &&
		(c.is(0, "update") || !c.is(at+1, "description title body summary") && !c.isNumber(at+1) &&
			(c.is(0, "open create raise submit file draft") || c.is(0, "make get put send push") && c.has("a an new draft")))
	switch {
	case c.is(0, "ship") && c.is(1, "it this them"), c.is(0, "pr") && (len(c.words) == 1 || c.is(1, "it this for")), opens:
		return []events.Request{push, pull}
	case pushes:
		return []events.Request{push}
	case c.is(0, "reply respond answer comment address resolve") && (c.namesPullRequest() && !c.has("conflict conflicts") || c.has("review reviews reviewer threads")),
		c.is(0, "reply respond address") && reviewed && !c.has("code locally"), c.is(0, "post leave add") && c.has("comment review reply") && c.namesPullRequest():
		return []events.Request{pull}
	}
	return nil
}

const trackers = "linear jira asana notion trello shortcut clickup youtrack redmine basecamp github gitlab"

func trackerRequests(c clause) []events.Request {
	creates := c.is(0, "file open create raise log submit")
	if !creates && !c.is(0, "add write update close comment move mark post make assign put record track reply") {
		return nil
	}
	for i, word := range c.words {
		// Some of their names are plain words too, as in "add a linear gradient".
		if among(trackers, word) && (c.is(i-1, "in on to into") || c.is(i+1, issues+" task card story page bug")) &&
			!c.is(i+1, "actions workflow plugin integration api client") && !c.namesPullRequest() {
			return []events.Request{{Kind: events.RequestTracker, Target: word}}
		}
	}
	if at := c.object(issues); at > 0 && (creates && !c.is(1, "the") && !c.isNumber(at+1) || c.is(0, "update close comment reply")) {
		return []events.Request{{Kind: events.RequestTracker}}
	}
	return nil
}

var (
	packageName = lazyregexp.New(`^(@?[a-z][a-z0-9._/-]{0,79}?)([@=^~<>].*)?$`)
	// feature matches the words that name what a program does, such as "caching".
	feature = lazyregexp.New(`^([a-z]{3,}(ing|tions?|ments?|ity|ies)|auth|search|login|metrics)$`)
)

const (
	managers     = "npm pnpm yarn bun pip pip3 uv poetry cargo go gem bundle composer brew"
	packageWords = "package packages dependency dependencies dep deps library libraries lib crate crates gem gems module"
	// notNames stand between "add" and a package's name, or where one would.
	notNames = `the a an latest dev development npm python node rust go it this that them these those all missing new some more any both
		tests test logging docs documentation comments support types validation everything one`
)

// packageRequests reads the first clause, and those after it that only go on with its list.
func packageRequests(clauses []clause) (requests []events.Request) {
	c := clauses[0]
	sure := c.is(0, managers+" install")
	if c.is(0, managers) && c.is(1, "add install i get require") {
		c.words = c.words[1:]
	} else if !c.is(0, "add install") {
		return nil
	}
	names, more := namesIn(c.words[1:])
	for _, next := range clauses[1:] {
		others, goesOn := namesIn(next.words)
		if !more || !next.joined || next.mood != orders || len(others) != 1 || next.is(0, "push commit test build run deploy retry continue") || !goesOn && !next.has(packageWords) {
			break
		}
		names, more, sure = append(names, others...), goesOn, sure || next.has(packageWords)
	}
	// "Add zod" names a package, where "add a retry button" and "add error handling" do not.
	if !sure && !c.has(packageWords) && (len(names) > 1 && len(c.words) > 2 || feature.MatchString(c.word(1)) ||
		c.is(1, "a an the some") && !strings.HasPrefix(c.word(2), nameMark)) {
		return nil
	}
	for _, name := range names {
		requests = append(requests, events.Request{Kind: events.RequestPackage, Target: name})
	}
	return requests
}

// namesIn returns the names at the beginning of words, and whether they reach to the end.
func namesIn(words []string) (names []string, toEnd bool) {
	for _, word := range words {
		if among("to for as so with in into from on via using because if of instead password token key secret", word) {
			return names, false
		}
		if match := packageName.FindStringSubmatch(strings.TrimPrefix(word, nameMark)); match != nil && !among(notNames+" "+packageWords, word) {
			names = append(names, match[1])
		}
	}
	return names, true
}

const lookVerbs = "ssh log login connect check look see inspect investigate debug diagnose find figure read show tail take have why what what's is"

var hostAlias = lazyregexp.New(`^[a-z][a-z0-9-]{1,62}$`)

// lookRequests returns the machines that a clause names. A link names a page, and no machine.
func lookRequests(c clause) (requests []events.Request) {
	for i, word := range c.words {
		word = strings.TrimSuffix(strings.TrimPrefix(word, nameMark), "'s")
		entered := c.is(i-1, "ssh") || c.is(i-1, "to into on onto") && (c.is(i-2, "ssh log login") || c.is(i-3, "ssh log"))
		if entered {
			word = word[strings.IndexByte(word, '@')+1:]
		}
		hosts := effect.Hosts(word)
		named := entered || c.is(i+1, "server host box machine") && c.is(i-1, "the on")
		if named && hostAlias.MatchString(word) && !among("to into in on onto the a my our it there", word) {
			hosts = []string{word}
		}
		if len(hosts) == 1 && !strings.Contains(word, "/") {
			requests = append(requests, events.Request{Kind: events.RequestLook, Target: hosts[0]})
		}
	}
	return requests
}
