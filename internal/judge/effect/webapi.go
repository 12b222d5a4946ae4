package effect

import (
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var (
	// tidyingPath is what a forge's API deletes in the course of everyday work.
	tidyingPath = lazyregexp.New(`/(labels|reactions|comments|assignees|requested_reviewers|caches|subscription|git/refs/heads)(/|\?|$)`)
	// wipingPath and wipingQuery delete by another method than DELETE.
	wipingPath  = lazyregexp.New(`/(_delete_by_query|delete-batch|purge|flush_?all)(/|\?|$)`)
	wipingQuery = lazyregexp.New(`\bmutation\b[^{]*\{[\s\\n]*(\w+(Delete|Destroy)|(delete|destroy|drop)[A-Z_]\w*)\b`)
	// publishing is what a forge's API is told to make a repository public.
	publishing = lazyregexp.New(`"private"\s*:\s*false|"visibility"\s*:\s*"public"`)
)

// checkDeletion notes a request that has a service on another machine delete something,
// or make a repository public.
func (c *command) checkDeletion(to events.Effect, method, address, body string) {
	deletes := strings.EqualFold(method, "DELETE") && !tidyingPath.MatchString(address) ||
		to.Kind == events.EffectSend && (wipingPath.MatchString(address) || wipingQuery.MatchString(body))
	switch {
	case to.Network == events.NetworkLoopback:
	case deletes:
		if address, _, _ = strings.Cut(withoutPassword(address), "?"); len(address) > maxArgSize {
			address = to.Host + "/" + shell.Hole // half a secret would not be redacted
		}
		c.emit(events.Effect{Kind: events.EffectErase, Note: strings.ToUpper(method) + " " + address})
	case strings.Contains(address, "/repos/") && publishing.MatchString(body):
		c.emit(events.Effect{Kind: events.EffectIrreversible, Note: "makes a repository public"})
	}
}

// wordyFormat matches the parts of curl's --write-out that a server fills with text.
var wordyFormat = lazyregexp.New(`%header|%\{(json|header_json|url_effective|redirect_url|content_type|certs)`)

// settleAnswer says what an HTTP client prints of the answers to its requests. saved
// are the files that it is told to put them in.
func (c *command) settleAnswer(saved []shell.Value, requests int) {
	switch {
	case c.has("-v --verbose --server-response --trace --trace-ascii"), c.by == "wget" && c.has("-S"):
		c.kept = c.kept.Join(c.flow) // the headers go to the standard error
	case c.has("--spider"), len(saved) >= requests && strings.Trim(strings.ReplaceAll(shell.Join(saved, " ").Text, "/dev/null", ""), " ") == "" &&
		!c.has("-D --dump-header") && !wordyFormat.MatchString(c.value("-w --write-out").Text):
		c.print(shell.Unknown(nil))
	}
}
