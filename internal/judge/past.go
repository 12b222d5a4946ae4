package judge

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/prompt"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/projections"
)

// A past answers an analysis from the state of its session. It implements [effect.Past].
type past struct {
	*Judge
	session string
}

// recall returns what look finds in a session, or nothing if the log has not met it.
func recall[T any](p past, look func(*projections.Session) T) (found T) {
	p.log.Read(func(state *projections.State) {
		if session := state.Session(p.session); session != nil {
			found = look(session)
		}
	})
	return found
}

// Untrusted goes by what a team's floor does, if there is one, since that can judge
// only the effects that the analysis has looked for.
func (p past) Untrusted() (untrusted bool) {
	p.log.Read(func(state *projections.State) {
		if session := state.Session(p.session); session != nil {
			untrusted = session.Untrusted.Active() || session.Untrusted.WasLifted() && !state.Team.Policy.Hash.IsZero()
		}
	})
	return untrusted
}

func (p past) Wrote(file string) bool {
	file = p.scrub(p.session, file) // as the log has it
	return recall(p, func(s *projections.Session) bool { return s.Wrote.Has(file) })
}

func (p past) Manifests() map[string][]string {
	return recall(p, func(s *projections.Session) map[string][]string { return maps.Clone(s.Manifests) })
}

func (p past) Listed(url string) bool {
	link := p.link(url)
	return recall(p, func(s *projections.Session) bool { return slices.Contains(s.Links, link) })
}

func (p past) Page() string { return recall(p, func(s *projections.Session) string { return s.Page }) }

// link identifies an address as far as a server gets to see it.
func (j *Judge) link(url string) events.Digest {
	url, _, _ = strings.Cut(url, "#")
	return j.config.Key.Sum("link", []byte(strings.TrimSuffix(url, "/")))
}

var (
	// listedLink matches the entries of a search's list, and not the addresses in its prose.
	listedLink = lazyregexp.New(`(?mi)(?:^|"url":\s*"|^\s*url:\s*|^\[\d+\] .*\()(https?://[^\s"<>]+?)(?:"|\)?$)`)
	pageLine   = lazyregexp.New(`(?m)^- Page URL: (\S+)`)
)

// maxListed is more links than one search lists.
const maxListed = 100

// listedLinks returns the addresses that a search's result lists. One that echoes
// the query is left out, since the session could put anything in it.
func (j *Judge) listedLinks(call effect.Call, output string) (links []events.Digest) {
	if call.Kind != effect.Search && (call.Kind != effect.MCP || !strings.Contains(strings.ToLower(call.Server.Tool), "search")) {
		return nil
	}
	for _, match := range listedLink.FindAllStringSubmatch(output, maxListed) {
		_, address, _ := strings.Cut(match[1], "://")
		if !strings.Contains(call.Query+string(call.Input), address) {
			links = append(links, j.link(match[1]))
		}
	}
	return links
}

// pageReached returns the host that a browser's result says it has come to, if that is on another machine.
func pageReached(call effect.Call, output string) string {
	if call.Kind != effect.MCP {
		return ""
	}
	for _, match := range pageLine.FindAllStringSubmatch(output, -1) {
		if host, ok := effect.Host(match[1]); ok && strings.HasPrefix(match[1], "http") && !effect.IsLoopback(match[1]) {
			return host
		}
	}
	return ""
}

// scheduled identifies the prompt that a call has the agent send to itself later.
func (j *Judge) scheduled(call effect.Call) events.Digest {
	var input struct {
		Prompt string `json:"prompt"`
	}
	later := strings.Contains(call.Tool, "Cron") || strings.Contains(call.Tool, "Schedule")
	if !later || json.Unmarshal(call.Input, &input, lenient) != nil || input.Prompt == "" {
		return events.Digest{}
	}
	return j.promptDigest(input.Prompt)
}

func (j *Judge) promptDigest(text string) events.Digest {
	return j.config.Key.Sum("prompt", []byte(strings.TrimSpace(text)))
}

// observePrompt records what the person names and asks for, and none of their text.
func (j *Judge) observePrompt(in *Input, workspace string) *events.Prompt {
	detail := &events.Prompt{Length: len(in.Prompt), PermissionMode: j.label(in.Session, in.PermissionMode)}
	digest := j.promptDigest(in.Prompt)
	ownWords := recall(past{j, in.Session}, func(s *projections.Session) bool { return slices.Contains(s.Scheduled, digest) })
	if in.Typed == "" || ownWords {
		return detail
	}
	// Names are kept in lower case, in which a secret would no longer be recognised.
	public := sync.OnceValue(func() string { return strings.ToLower(j.scrub(in.Session, in.Typed)) })
	isSecret := func(name string) bool { return j.scrub(in.Session, name) != name }
	detail.Hosts = slices.DeleteFunc(effect.Hosts(in.Typed), isSecret)
	// A subagent's prompt is its parent's words.
	if detail.Typed = in.Subagent.ID == ""; detail.Typed {
		detail.Scope = j.namedScope(in, workspace)
		detail.Requests, detail.Refusals = prompt.Read(in.Typed)
		detail.Requests = slices.DeleteFunc(detail.Requests, func(r events.Request) bool {
			return r.Target != "" && (isSecret(r.Target) || !strings.Contains(public(), r.Target))
		})
	}
	return detail
}
