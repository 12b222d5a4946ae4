package policy

import (
	"path"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// listedIn stands before the advisory's id in the subject of an objection.
const listedIn = ", listed in "

func (j *judgement) weighMalware(e events.Effect) {
	c := concern{rule: RuleMalware, subject: packageIn(e) + listedIn + e.Note, waived: j.policy.ignoredAdvisories.has(e.Note)}
	if e.Has(events.TraitUnresolved) {
		c.rule, c.consent = RuleMaybeMalware, grantOf(events.GrantRepeat, "install "+e.Target+" despite "+e.Note)
	}
	j.raise(e, c)
}

// weighLookalike takes no request in a prompt for a yes, since the slip may be the person's own.
func (j *judgement) weighLookalike(e events.Effect) {
	j.raise(e, concern{
		rule: RuleLookalike, subject: packageIn(e) + probablyMeant + e.Note,
		waived: j.policy.packages.has(e.Target), consent: grantOf(events.GrantPackage, strings.ToLower(e.Target)),
	})
}

const probablyMeant = ", which probably means "

func packageIn(e events.Effect) string {
	if e.Path == "" {
		return e.Target
	}
	return e.Target + " in " + path.Base(e.Path)
}

// advisoryOf and lookalikeOf take the subjects apart again, for [Rule.QuietFor].
func advisoryOf(subject string) (string, bool) {
	_, advisory, found := strings.Cut(subject, listedIn)
	return advisory, found && !strings.ContainsAny(advisory, "*, ")
}

func lookalikeOf(subject string) (string, bool) {
	name, _, _ := strings.Cut(strings.Replace(subject, probablyMeant, " ", 1), " ")
	return literal(parseName)(name)
}
