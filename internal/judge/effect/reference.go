package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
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
