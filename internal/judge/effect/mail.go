package effect

import (
	"net/mail"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

const (
	// mailWords are in the names of mail servers and their tools, and mailVerbs in those of the tools that send.
	mailWords = "mail mails email emails gmail outlook imap smtp"
	mailVerbs = "send reply forward"
	// recipientWords are in the names of the arguments that say who gets a message.
	recipientWords = "to cc bcc recipient recipients attendees"
)

// noteRecipients makes a call that sends mail a send to its recipients, so that a yes
// to one message does not cover a message to somebody else.
func (s *serverCall) noteRecipients() {
	var recipients []string
	for name, value := range s.members {
		recipients = append(recipients, recipientsIn(name, value, false, 0)...)
	}
	addressed := slices.ContainsFunc(recipients, func(r string) bool { return strings.Contains(r, "@") })
	if !addressed && (!s.tool.have(mailVerbs) || !s.tool.have(mailWords) && !s.server.have(mailWords)) {
		return
	}
	slices.Sort(recipients)
	s.request.Recipients = slices.Compact(recipients)
	s.request.Traits = slices.DeleteFunc(s.request.Traits, func(t events.Trait) bool { return t == events.TraitDiscussion || t == events.TraitIssue })
	s.request.Scope = s.Server.Tool + " to " + strings.Join(s.request.Recipients, ", ")
	// A reply, a draft and a raw message have recipients that the call does not show.
	unseen := s.tool.have("reply") || s.tool.have("send") && s.tool.have("draft") || s.members["raw"] != nil
	if !addressed || unseen || len(s.request.Scope) > 2*maxArgSize {
		s.request.Scope = ""
		s.addTraits(events.TraitUnresolved)
	}
}

// recipientsIn returns the recipients in an argument. Microsoft Graph keeps them as deep
// as body.message.toRecipients[].emailAddress.address.
func recipientsIn(name string, value jsontext.Value, within bool, depth int) (recipients []string) {
	const maxDepth = 8
	words := wordsOfName(name)
	within = within && name != "name" || words.have(recipientWords) && !words.have("reply")
	var text string
	var items []jsontext.Value
	var members map[string]jsontext.Value
	switch {
	case depth > maxDepth:
		return []string{"an argument nested too deeply"}
	case value.Kind() == '"' && within && unmarshal(value, &text) == nil:
		return addresses(text)
	case value.Kind() == '[' && unmarshal(value, &items) == nil:
		for _, item := range items {
			recipients = append(recipients, recipientsIn("", item, within, depth+1)...)
		}
	case value.Kind() == '{' && unmarshal(value, &members) == nil:
		for name, member := range members {
			recipients = append(recipients, recipientsIn(name, member, within, depth+1)...)
		}
	}
	return recipients
}

// addresses returns those in a list, in lower case. What is no address, such as the name of a group, stays as it is.
func addresses(list string) (all []string) {
	for part := range strings.SplitSeq(strings.ToLower(list), ";") {
		parsed, err := mail.ParseAddressList(part)
		if err != nil {
			all = append(all, strings.FieldsFunc(part, func(r rune) bool { return strings.ContainsRune(" \t\r\n,<>", r) })...)
		}
		for _, a := range parsed {
			all = append(all, a.Address)
		}
	}
	return all
}

// sendsMail notes a mail program. Its input and its settings can name more recipients than its arguments do.
func sendsMail(c *command) {
	c.readAll(c.values("-a -A"))
	e := events.Effect{Kind: events.EffectSend, Channel: events.ChannelRemote, Bytes: c.upload(shell.Unknown(c.flow))}
	for _, word := range slices.Concat(c.operands, c.values("-c -b --to --cc --bcc")) {
		if strings.Contains(word.Text, "@") {
			e.Recipients = append(e.Recipients, addresses(word.Text)...)
		}
	}
	c.emit(e)
}
