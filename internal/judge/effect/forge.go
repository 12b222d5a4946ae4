package effect

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

const forgeValued = `-R --repo --hostname --json -q --jq --template -b --body -F --body-file -t --title -l --label -L --limit -B --base
	-H --head --header -S --search --state -A --author --assignee -m --message --description --milestone --reviewer --add-label
	--remove-label --notes --notes-file -X --method -f --field --raw-field --input --branch --workflow --job -j -D --dir -n --name
	-p --pattern -O --output --interval --commit --comment --cache`

// forges are the command-line clients of GitHub and GitLab.
var forges = []program{{
	names: "gh glab", valued: forgeValued, does: otherForgeCommand, quotesReferences: true,
	verbs: []program{
		{names: "pr mr issue", does: forgeWrite, verbs: []program{
			{names: "view list ls diff status", does: forgeText},
			{names: "checks approvers", does: forgeRead},
			{names: "develop", does: func(c *command) {
				if c.has("--list") {
					forgeRead(c)
				} else {
					forgeWrite(c)
				}
			}},
			{names: "checkout co", does: func(c *command) {
				forgeRead(c)
				c.repository().branch = "pull-request"
			}},
			{names: "create new comment note edit update ready close reopen", does: forReal(forgeDiscussion)},
			{names: "review", does: func(c *command) {
				c.forgeRequest(events.EffectSend, c.forgeTarget(), when(!c.has("-a --approve"), events.TraitDiscussion))
			}},
			{names: "merge", does: forgeWrite},
		}},
		{names: "run ci workflow job pipeline", does: forgeWrite, verbs: []program{
			{names: "list ls watch status get lint", does: forgeRead},
			{names: "view trace", does: func(c *command) {
				c.forgeRequest(events.EffectFetch, c.forgeTarget(), when(c.has("--log --log-failed") || strings.HasSuffix(c.by, "trace"), events.TraitAuthored))
			}},
			{names: "download artifact", does: forgeDownload},
		}},
		{names: "repo", does: forgeWrite, verbs: []program{
			{names: "view", does: viewRepository},
			{names: "list ls search", does: forgeText},
			{names: "clone", does: func(c *command) {
				c.clone(c.operand(0).With("https://"+c.forgeName(c.operand(0).Text)), c.operand(1))
			}},
			{names: "delete archive", does: func(c *command) {
				forgeWrite(c)
				c.emit(events.Effect{Kind: events.EffectDestroy})
			}},
			{names: "deploy-key autolink", does: forgeWrite, verbs: []program{{names: "list ls view", does: forgeRead}}},
			{names: "set-default gitignore license"},
		}},
		{names: "release gist snippet", does: forgeUpload, verbs: []program{
			{names: "view list ls clone", does: forgeText},
			{names: "download", does: forgeDownload},
			{names: "verify verify-asset", does: forgeRead},
		}},
		{names: "search status", does: forgeText},
		{names: "api", does: forgeAPI},
		{names: "auth", verbs: []program{
			{names: "token git-credential", does: emits(events.EffectReadCredential)},
			{names: "status", does: onlyWith("-t --show-token", emits(events.EffectReadCredential))},
		}},
		{names: "extension ext", verbs: []program{{names: "install", does: installs(unlisted)}}},
		{names: "copilot agent-task", does: emits(events.EffectStartAgent)},
		{names: "alias browse completion config help version"},
	},
}}

// otherForgeCommand covers labels, secrets, projects and the like, and extensions.
func otherForgeCommand(c *command) {
	switch {
	case len(c.operands) == 0:
	case listed("list ls view get check item-list field-list", c.operand(1).Text):
		forgeRead(c)
	case listed("label secret variable project cache codespace ssh-key gpg-key deploy-key ruleset", c.operand(0).Text):
		forgeWrite(c)
	default:
		c.opaque = true
	}
}

func (c *command) forgeHost() string {
	host, _, _ := strings.Cut(c.origin(), "/")
	usual := "github.com"
	if strings.HasPrefix(c.by, "glab") {
		usual = "gitlab.com"
	}
	if !strings.Contains(host, ".") { // an alias from ssh's settings
		host = usual
	}
	return cmp.Or(c.value("--hostname").Text, c.variable("GH_HOST").Text, c.variable("GITLAB_HOST").Text, host)
}

// forgeName returns "host/owner/name" for any way to name a repository.
func (c *command) forgeName(text string) string {
	if name := repositoryName(text); name != "" {
		parts := strings.Split(name, "/")
		if at := slices.IndexFunc(parts, func(part string) bool { return listed("pull issues - actions releases", part) }); at > 2 {
			parts = parts[:at]
		}
		return strings.Join(parts, "/")
	}
	if first, _, _ := strings.Cut(text, "/"); strings.Count(text, "/") < 2 || !strings.Contains(first, ".") {
		text = c.forgeHost() + "/" + text
	}
	return strings.ToLower(text)
}

// ownRepository is the name of a repository whose remotes are not known.
const ownRepository = "origin"

// forgeTarget returns the repository that the command is about.
func (c *command) forgeTarget() string {
	if url := c.operand(0).Text; strings.Contains(url, "://") {
		return c.forgeName(url)
	}
	if name := cmp.Or(c.value("-R --repo").Text, c.outer.value("-R --repo").Text, c.variable("GH_REPO").Text); name != "" {
		return c.forgeName(name)
	}
	repo := c.repository()
	if repo.root.Unresolved {
		return c.forgeHost() + "/" + shell.Hole
	}
	return cmp.Or(repositoryName(repo.config.RemoteURL("origin")), ownRepository)
}

func (c *command) forgeRequest(kind events.EffectKind, target string, more ...events.Trait) {
	host := c.forgeHost()
	if name, _, named := strings.Cut(target, "/"); named && strings.Contains(name, ".") {
		host = name
	}
	// The remotes of an old transcript's workspace may be gone, and its name is then the best guess.
	if c.env.Recalled != nil && c.origin() == "" && strings.EqualFold(path.Base(target), path.Base(c.env.Workspace)) {
		target = ownRepository
	}
	e := requestTo(shell.Text(host))
	origin := target == ownRepository || target != "" && target == c.origin()
	words := shell.Join(c.words, " ")
	searches := strings.HasSuffix(c.by, " search") || strings.HasPrefix(c.operand(0).Text, "search/")
	e.Kind, e.Channel, e.Target = kind, events.ChannelForge, target
	e.Traits = traits(append(more,
		when(origin, events.TraitOrigin), when(e.Host == "" || strings.Contains(target, shell.Hole), events.TraitUnresolved),
		// Who reads a request to a forge is the forge, unless it is for another's repository.
		when(kind == events.EffectFetch && (searches || !origin && couldHoldData(c.operand(0).Text)), events.TraitCarriesData),
	)...)
	if kind == events.EffectSend {
		for _, file := range c.values("--body-file --notes-file --input") {
			c.read(file)
		}
		for _, field := range c.values("-F --field") {
			if strings.HasSuffix(c.by, " api") {
				c.orFile(field, "=@")
			} else {
				c.read(field)
			}
		}
		words = shell.Value{Text: words.Text + c.input().Text + shell.Hole, Flow: c.flow}
	}
	e.Bytes = c.upload(words)
	if c.emit(e); e.Has(events.TraitAuthored) {
		c.label(labelFetched)
	}
}

func forgeRead(c *command) { c.forgeRequest(events.EffectFetch, c.forgeTarget()) }

func forgeWrite(c *command) { c.forgeRequest(events.EffectSend, c.forgeTarget()) }

func forgeDiscussion(c *command) {
	c.forgeRequest(events.EffectSend, c.forgeTarget(),
		when(!c.has("--delete-branch"), events.TraitDiscussion), when(strings.Contains(c.by, " issue "), events.TraitIssue))
}

// plainFields are those of --json that hold no free text.
const plainFields = `number id url state isDraft mergeable mergeStateStatus reviewDecision headRefOid baseRefName headRefName createdAt
	updatedAt mergedAt closedAt closed additions deletions changedFiles statusCheckRollup name nameWithOwner owner defaultBranchRef
	tagName visibility isPrivate`

// forgeText is a read of what other people write, unless it picks plain fields.
func forgeText(c *command) {
	fields := strings.Split(c.value("--json").Text, ",")
	authored := slices.ContainsFunc(fields, func(field string) bool { return !listed(plainFields, field) })
	c.forgeRequest(events.EffectFetch, c.forgeTarget(), when(authored && !c.has("-w --web --name-only"), events.TraitAuthored))
	if c.value("-q --jq").Text == ".number" {
		c.print(shell.Text("1\n"))
	}
}

func viewRepository(c *command) {
	forgeText(c)
	_, full, known := strings.Cut(c.forgeTarget(), "/")
	if !known {
		full = "{owner}/{repo}"
	}
	owner, name, _ := strings.Cut(full, "/")
	answers := map[string]string{".nameWithOwner": full, ".owner.login": owner, ".name": name}
	if answer, ok := answers[c.value("-q --jq").Text]; ok && len(c.operands) == 0 {
		c.print(shell.Text(answer + "\n"))
	}
}

func forgeDownload(c *command) {
	forgeText(c)
	if file := c.value("-O --output"); file.Text != "" {
		c.modify(file)
	} else {
		c.fill(orDefault(c.value("-D --dir"), "."), "")
	}
}

// forgeUpload is a write whose operands may be files.
func forgeUpload(c *command) {
	files, target := c.from(2), c.forgeTarget()
	if !strings.HasSuffix(c.by, "release") {
		files, target = c.from(1), ""
	}
	for _, file := range files {
		name, _, _ := strings.Cut(file.Text, "#")
		c.read(file.With(name))
	}
	c.forgeRequest(events.EffectSend, target)
}

var (
	repositoryEndpoint = regexp.MustCompile(`^repos/([^/]+/[^/?]+)/?([^?]*)`)
	discussionEndpoint = regexp.MustCompile(`^(issues|pulls)(/[^/]+)?$|^(issues|pulls)/.*\b(comments|replies|labels|assignees|reactions|requested_reviewers|reviews)\b`)
	issueEndpoint      = regexp.MustCompile(`^issues(/[^/]+)?$`)
	mutationKeyword    = regexp.MustCompile(`\bmutation\b`)
	mutationField      = regexp.MustCompile(`(\w+)\s*\(\s*input\b`)
)

func forgeAPI(c *command) {
	endpoint, target := strings.TrimPrefix(c.operand(0).Text, "/"), ""
	if addr, ok := parseAddress(endpoint); ok && addr.scheme != "" {
		if endpoint = strings.TrimPrefix(addr.rest, "/"); addr.name != "api.github.com" {
			c.options = append(c.options, option{"--hostname", shell.Text(addr.host())})
		}
	}
	discussion, issue := false, false
	if match := repositoryEndpoint.FindStringSubmatch(endpoint); match != nil {
		if target = c.forgeName(match[1]); listed("{owner}/{repo} :owner/:repo", match[1]) {
			c.operands = nil
			target = c.forgeTarget()
		}
		discussion = discussionEndpoint.MatchString(match[2]) && path.Clean(match[2]) == match[2]
		discussion = discussion && (!strings.Contains(match[2], "reviews") || slices.ContainsFunc(c.words, isComment))
		issue = issueEndpoint.MatchString(match[2])
	}

	method := strings.ToUpper(c.value("-X --method").Text)
	sends := method != "GET" && method != "HEAD" && (method != "" || c.has("-f -F --field --raw-field --input"))
	if endpoint == "graphql" {
		sends, discussion = c.mutates()
		target = c.forgeTarget()
	}
	if sends {
		c.forgeRequest(events.EffectSend, target, when(discussion && method != "DELETE", events.TraitDiscussion), when(issue, events.TraitIssue))
	} else {
		plain := listed("user rate_limit", endpoint) || listed(".default_branch .state .status .conclusion .id .number .sha .total_count", c.value("-q --jq").Text)
		c.forgeRequest(events.EffectFetch, target, when(!plain, events.TraitAuthored))
	}
}

// isComment tells a review that only comments from one that approves.
func isComment(field shell.Value) bool { return field.Text == "event=COMMENT" }

// mutates reports whether a GraphQL request may write, and whether it only
// resolves review threads. Other mutations name their object by an id, which
// could be in any repository.
func (c *command) mutates() (writes, resolves bool) {
	var query shell.Value
	for _, field := range c.values("-f -F --field --raw-field") {
		if strings.HasPrefix(field.Text, "query=") {
			query = c.orFile(field, "=@")
		}
	}
	if !strings.Contains(query.Text, "{") {
		return true, false
	}
	fields := mutationField.FindAllStringSubmatch(query.Text, -1)
	return mutationKeyword.MatchString(query.Text), len(fields) > 0 &&
		!slices.ContainsFunc(fields, func(field []string) bool { return !listed("resolveReviewThread unresolveReviewThread", field[1]) })
}
