package queue

import (
	"cmp"

	"github.com/fwlog/fwlog/events"
)

// Words are how a person is told about one kind of item.
type Words struct {
	// Noun names the item, and Yes is a heading for its approval.
	Noun, Yes string
	// Approves says what a yes covers, and Next what to do after it.
	Approves, Next string
}

var contentWords = map[events.ContentKind]Words{
	"": {
		Noun: "call", Yes: "Let it run once",
		Approves: "this action, once, in this session and directory", Next: "the agent must now make the same call again",
	},
	events.ContentTool: {
		Noun: "tool definition", Yes: "Accept it",
		Approves: "this definition, in every session, until it changes", Next: "agents get it when they next connect to the server",
	},
	events.ContentMail: {
		Noun: "mail message", Yes: "Release it",
		Approves: "this message, in every session, from now on", Next: "an agent gets it when it next reads the message",
	},
	events.ContentFile: {
		Noun: "repository file", Yes: "Accept it",
		Approves: "this file, in every session, until it changes", Next: "it no longer counts against its repository",
	},
}

// WordsFor returns the words for a kind of content, or with no kind for a call.
func WordsFor(kind events.ContentKind) Words {
	return cmp.Or(contentWords[kind], Words{
		Noun: string(kind), Yes: "Accept it", Approves: "this content, in every session", Next: "agents may now read it",
	})
}
