package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/vault"
)

// checkReferences notes the vault references that a program would be handed as
// they are. made are the effects that it has.
func (c *command) checkReferences(p program, made []events.Effect, env []shell.Value) {
	// In a commit message or a comment a reference is text. In any other request it
	// was meant to be filled in.
	requests := slices.ContainsFunc(made, func(e events.Effect) bool {
		return e.By == c.by && (e.Kind == events.EffectFetch || e.Kind == events.EffectSend) && !e.Has(events.TraitDiscussion)
	})
	if requests || c.mentions("login") || slices.Contains(strings.Fields(c.by), "auth") {
		env = append(slices.Clip(env), c.input())
	}
	if !p.quotesReferences || requests && listed("git gh glab", strings.Fields(c.by)[0]) {
		c.strayReferences(c.words)
	}
	c.strayReferences(env)
}

// maxListedRefs keeps the uses of a large .env file within one event.
const maxListedRefs = 128

// useSecrets notes that the program at path gets refs. Of very many it notes only
// the names, which are what is bound.
func (c *command) useSecrets(refs []vault.Ref, path string) {
	for _, ref := range refs {
		if len(refs) > maxListedRefs {
			ref.Field = ""
		}
		c.emit(events.Effect{Kind: events.EffectUseSecret, Target: ref.String(), Path: path})
	}
}
