package policy

import (
	"errors"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

const mailPrefix = "mailto:"

func parseMailbox(address string) (destination, error) {
	name, domain, _ := strings.Cut(strings.TrimSpace(address), "@")
	if name == "" || domain == "" || strings.ContainsAny(domain, "@ ") {
		return destination{}, errors.New(`want one address, as "mailto:ann@example.com" or "mailto:*@example.com"`)
	}
	return destination{mailbox: name + "@" + domain}, nil
}

// hasRecipients reports whether e is mail of which every recipient is known, and is in s.
func (s destinationSet) hasRecipients(e events.Effect) bool {
	unlisted := func(address string) bool {
		return strings.Count(address, "@") != 1 || !slices.ContainsFunc(s, func(d destination) bool { return d.mailbox != "" && matchName(d.mailbox, address) })
	}
	return len(e.Recipients) > 0 && !e.Has(events.TraitUnresolved) && !slices.ContainsFunc(e.Recipients, unlisted)
}

// checkRecipients denies mail to a host that may not be contacted.
func (j *judgement) checkRecipients(e events.Effect, l *Limits) {
	for _, address := range e.Recipients {
		if at := strings.LastIndexByte(address, '@'); at >= 0 && l.deniedHosts.has(strings.TrimSuffix(address[at+1:], ".")) {
			j.raise(e, concern{rule: RuleDeniedHost, subject: address})
		}
	}
}
