package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var (
	secretVariable = lazyregexp.New(`(^|_)(SECRET|TOKEN|PASSWORD|PASSWD|PGPASSWORD|APIKEY|PAT|CREDENTIALS?|(DB|SMTP|MAIL|ADMIN)_PASS|MYSQL_PWD|` +
		`(API|ACCESS|PRIVATE|ROLE|MASTER|SIGNING|ENCRYPTION|SERVICE|ADMIN|LIVE|OPENAI|ANTHROPIC|STRIPE|SENDGRID)_KEY)(_|$)`)
	// aboutSecret are the variables that only say where a secret is, or what it is like.
	aboutSecret = lazyregexp.New(`_(FILE|PATH|DIR|URL|ID|NAME|ARN|TTL|LEN|LENGTH|COUNT|LIMIT|SET|TYPE)$|PUBLIC|PUBLISHABLE|^(MAX|USE|HAS|IS|ENABLE)_|^GOOGLE_APPLICATION_`)
	// placeVariable names a server or a database.
	placeVariable = lazyregexp.New(`(URL|URI|DSN|HOST|DATABASE|_DB|DB_NAME|CONN|CONNECTION_STRING)$`)
)

// Origin implements [shell.Machine].
func (a *analysis) Origin(name string) *shell.Flow {
	switch {
	case secretVariable.MatchString(name) && !aboutSecret.MatchString(name) && !slices.Contains(a.masked, name):
		return &shell.Flow{Labels: shell.Verbatim, Variable: name}
	case placeVariable.MatchString(name):
		return &shell.Flow{Variable: name}
	}
	return nil
}

// printedVariable matches code that prints a variable of the environment as it is.
var printedVariable = lazyregexp.New(`\b(?:print|console\.log)\((?:process\.env\.(\w+)|os\.(?:environ|environ\.get|getenv)[(\[]["'](\w+)["'][)\]])\)`)

// showVariables adds the variables that some code prints to its output.
func (c *command) showVariables(code string) {
	for _, match := range printedVariable.FindAllStringSubmatch(code, -1) {
		if origin := c.Origin(match[1] + match[2]); origin.Has(shell.Verbatim) {
			c.print(shell.Unknown(c.flow.Join(origin)))
		}
	}
}

// picksSecretVariables reports whether a search of the environment is for the secrets in it.
func picksSecretVariables(patterns []shell.Value) bool {
	words := strings.FieldsFunc(strings.ToUpper(shell.Join(patterns, " ").Text), func(r rune) bool { return !isAlnum(r) && r != '_' })
	return slices.ContainsFunc(words, func(word string) bool { return word == "KEY" || secretVariable.MatchString(word) })
}

// settleShown takes the flow of a command line's output, and marks the reads and
// requests of which nothing reaches the agent: not there, and not by way of a file.
func (a *analysis) settleShown(out *shell.Flow) {
	if out.Has(shell.Verbatim) {
		e := events.Effect{Kind: events.EffectReadCredential, By: "the environment"}
		if secretVariable.MatchString(out.Variable) {
			e.By = "$" + out.Variable
		}
		a.record(len(a.effects), e)
		return
	}
	out = out.Join(a.kept)
	// Variables from a file are not followed, so any request may hold them.
	secretsStay := (out == nil || out.Secret == "") && !slices.ContainsFunc(a.effects, func(e events.Effect) bool {
		return (e.Kind == events.EffectFetch || e.Kind == events.EffectSend) && e.Network != events.NetworkLoopback && e.Channel != events.ChannelGit
	})
	for i, e := range a.effects {
		switch {
		case e.Kind == events.EffectReadCredential && !out.Has(labelCredential):
			a.effects[i].Traits = traits(append(e.Traits, events.TraitUnshown, when(a.handedOn, events.TraitHandedOn))...)
		case e.Kind == events.EffectRead && e.Role == events.RoleSecret && secretsStay && !e.Has(events.TraitUpload),
			(e.Channel == events.ChannelHTTP || e.Has(events.TraitAuthored)) && e.Network != events.NetworkLoopback && !out.Has(labelFetched):
			a.effects[i].Traits = append(slices.Clip(e.Traits), events.TraitUnshown)
		}
	}
}

// output returns what a command prints.
func (c *command) output() shell.Value {
	switch {
	case c.out != nil:
		return *c.out
	case c.mentions("login") && (c.opaque || strings.Contains(c.by, " auth")):
		return shell.Unknown(c.flow.Without(labelCredential | shell.Verbatim))
	}
	// A program that is given a secret uses it. Those that print it say so themselves.
	return shell.Unknown(c.flow.Without(shell.Verbatim))
}
