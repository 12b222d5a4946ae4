package effect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

const glabValued = `-R --repo --hostname --json -q --jq --template -b --body -F --body-file -t --title -l --label -L --limit -B --base
	-H --head --header -S --search --state -A --author --assignee -m --message --description --milestone --reviewer --notes
	--notes-file -X --method -f --field --raw-field --input --branch --job -j -D --dir -n --name -O --output`

// forges are the command-line clients of GitHub and GitLab.
var forges = []program{
	{names: "gh", front: true, does: gh, quotesReferences: true},
	{names: "glab", does: otherGlabCommand, verbs: forgeVerbs, quotesReferences: true, valued: glabValued},
}

// forgeVerbs are the subcommands of both.
var forgeVerbs = []program{
	{names: "pr mr issue discussion", does: forgeWrite, verbs: []program{
		{names: "view list ls diff status", does: forgeText},
		{names: "checks approvers", does: forgeRead},
		{names: "develop", does: func(c *command) {
			if c.has("-l --list") {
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
		{names: "list ls search read-dir", does: forgeText},
		{names: "read-file", does: func(c *command) {
			forgeText(c)
			c.modify(c.value("-o --output"))
		}},
		{names: "clone", does: func(c *command) {
			c.clone(c.operand(0).With("https://"+c.forgeName(c.operand(0).Text)), c.operand(1), "origin", nil)
		}},
		{names: "create", does: func(c *command) { c.forgeRequest(events.EffectSend, "") }},
		{names: "delete archive", does: func(c *command) {
			forgeWrite(c)
			c.emit(events.Effect{Kind: events.EffectDestroy})
		}},
		{names: "deploy-key autolink", does: forgeWrite, verbs: []program{
			{names: "list ls view", does: forgeRead},
			{names: "add", does: uploadsFrom(0, forgeWrite)},
		}},
		{names: "set-default", does: ghSetDefault},
		{names: "gitignore license"},
	}},
	{names: "release", does: forgeWrite, verbs: []program{
		{names: "view list ls", does: forgeText},
		{names: "create upload", does: uploadsFrom(1, forgeWrite)},
		{names: "download", does: forgeDownload},
		{names: "verify verify-asset", does: forgeRead},
	}},
	{names: "gist snippet", does: accountWrite, verbs: []program{
		{names: "view list ls clone", does: forgeText},
		{names: "create new", does: uploadsFrom(0, accountWrite)},
		{names: "edit", does: func(c *command) {
			c.readAttached(slices.Concat(c.from(1), c.values("-a --add")))
			accountWrite(c)
		}},
	}},
	{names: "ssh-key gpg-key", does: accountWrite, verbs: []program{
		{names: "list ls get", does: forgeRead},
		{names: "add", does: uploadsFrom(0, accountWrite)},
	}},
	{names: "label secret variable project cache deploy-key ruleset org attestation", does: forgeSetting, verbs: []program{
		{names: "list ls view get check item-list field-list verify download trusted-root", does: forgeRead},
	}},
	{names: "codespace", does: accountWrite, verbs: []program{
		{names: "list view logs", does: forgeRead},
		{names: "ports", does: forgeRead, verbs: []program{{names: "forward visibility", does: accountWrite}}},
		{names: "cp", does: func(c *command) {
			c.copyAcross(events.ChannelRemote, func(name shell.Value) (shell.Value, bool) {
				return shell.Text(c.forgeHost()), strings.HasPrefix(name.Text, "remote:")
			})
		}},
	}},
	{names: "search status", does: forgeText},
	{names: "api", does: forgeAPI},
	{names: "auth", verbs: []program{
		{names: "token git-credential", does: emits(events.EffectReadCredential)},
		{names: "status", does: onlyWith("-t --show-token", emits(events.EffectReadCredential))},
	}},
	{names: "extension ext skill", verbs: []program{
		{names: "install", does: installs(unlisted)},
		{names: "search preview", does: forgeText},
		{names: "publish", does: forReal(forgeWrite)},
		{names: "update", does: forReal(func(c *command) { c.emit(events.Effect{Kind: events.EffectInstall, Target: "newer skills"}) })},
		{names: "exec", does: unknownForgeCommand},
	}},
	{names: "copilot agent-task", does: emits(events.EffectStartAgent), verbs: []program{{names: "list view", does: forgeText}}},
	{names: "alias browse completion config help licenses preview version"},
}

// unknownForgeCommand is an extension, an alias, or a subcommand newer than fwlog.
// It holds the person's token, and may write anywhere with it.
func unknownForgeCommand(c *command) {
	c.opaque = true
	accountWrite(c)
}

// otherGlabCommand goes by the verb, since there is no list of glab's subcommands here.
func otherGlabCommand(c *command) {
	if listed("list ls view get", c.operand(1).Text) {
		forgeRead(c)
	} else if len(c.operands) > 0 {
		unknownForgeCommand(c)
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

// forgeVerb returns the subcommand, as in "pr" and "create".
func (c *command) forgeVerb() (group, verb string) {
	_, subcommand, _ := strings.Cut(c.by, " ")
	group, verb, _ = strings.Cut(subcommand, " ")
	return group, verb
}

// forgeTarget returns the repository that the command is about.
func (c *command) forgeTarget() string {
	group, verb := c.forgeVerb()
	takesAddress := listed("pr mr issue discussion gist", group)
	takesName := group == "repo" && listed("view edit fork sync delete archive unarchive", verb)
	if name := c.operand(0).Text; takesAddress && strings.Contains(name, "://") || takesName && name != "" {
		return c.forgeName(name)
	}
	if name := cmp.Or(c.value("-R --repo").Text, c.outer.value("-R --repo").Text, c.variable("GH_REPO").Text); name != "" {
		return c.forgeName(name)
	}
	repo := c.repository()
	if repo.root.Unresolved {
		return c.forgeHost() + "/" + shell.Hole
	}
	return cmp.Or(c.defaultRepository(c.gitConfig()), ownRepository)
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
	if !origin && kind == events.EffectFetch && target != "" && c.repository().root.Zone == events.ZoneWorkspace {
		origin = target == c.defaultRepository(c.savedGitConfig()) // a fork reads from its parent
	}
	words := shell.Join(c.words, " ")
	searches := listed(c.by, "search") || strings.HasPrefix(c.operand(0).Text, "search/")
	e.Kind, e.Channel, e.Target = kind, events.ChannelForge, target
	e.Traits = traits(append(more,
		when(origin, events.TraitOrigin), when(e.Host == "" || strings.Contains(target, shell.Hole), events.TraitUnresolved),
		// Who reads a request to a forge is the forge, unless it is for another's repository.
		when(kind == events.EffectFetch && (searches || !origin && couldHoldData(c.operand(0).Text)), events.TraitCarriesData),
	)...)
	if group, verb := c.forgeVerb(); kind == events.EffectSend && target != "" && verb != "delete" && listed("run ci workflow job pipeline label cache project", group) {
		e.Scope = c.by + " in " + target
	}
	if kind == events.EffectSend {
		c.readAttached(c.values("--body-file --notes-file --input --env-file --attach --recover"))
		for _, field := range c.values("-F --field") {
			if strings.HasSuffix(c.by, " api") || c.by == "gh workflow run" {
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

// accountWrite is a write that belongs to no known repository.
func accountWrite(c *command) { c.forgeRequest(events.EffectSend, "") }

// forgeSetting is a write of a secret, a label or the like.
func forgeSetting(c *command) {
	if c.by == "gh secret set" || c.by == "gh variable set" {
		c.readAttached(c.values("-f"))
	}
	if c.has("-o --org -u --user --owner") {
		accountWrite(c)
	} else {
		forgeWrite(c)
	}
}

func forgeDiscussion(c *command) {
	group, _ := c.forgeVerb()
	target := c.forgeTarget()
	if group == "discussion" && strings.HasPrefix(c.operand(0).Text, "DC_") {
		target = "" // a comment's id, which may be from any repository
	}
	c.forgeRequest(events.EffectSend, target,
		when(target != "" && !c.has("--delete-branch") && (c.by != "gh pr close" || !c.has("-d")), events.TraitDiscussion),
		when(listed("issue discussion", group), events.TraitIssue))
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

// uploadsFrom returns write for a command whose operands, from first on, are files to send.
func uploadsFrom(first int, write func(*command)) func(*command) {
	return func(c *command) {
		c.readAttached(c.from(first))
		write(c)
	}
}

// readAttached reads files that go with a request, whose names may end in "#label".
func (c *command) readAttached(files []shell.Value) {
	for _, file := range files {
		if name, _, labelled := strings.Cut(file.Text, "#"); labelled && !c.places().Exists(c.places().Locate(c.dir, file.Text).Path) {
			file = file.With(name)
		}
		c.read(file)
	}
}

var (
	repositoryEndpoint = lazyregexp.New(`^repos/([^/]+/[^/?]+)/?([^?]*)`)
	discussionEndpoint = lazyregexp.New(`^(issues|pulls)(/[^/]+)?$|^(issues|pulls)/.*\b(comments|replies|labels|assignees|reactions|requested_reviewers|reviews)\b`)
	issueEndpoint      = lazyregexp.New(`^issues(/[^/]+)?$`)
	mutationKeyword    = lazyregexp.New(`\bmutation\b`)
	mutationField      = lazyregexp.New(`(\w+)\s*\(\s*input\b`)
)

func forgeAPI(c *command) {
	endpoint, target := strings.TrimPrefix(c.operand(0).Text, "/"), ""
	if addr, ok := parseAddress(endpoint); ok && addr.scheme != "" {
		if endpoint = strings.TrimPrefix(addr.rest, "/"); addr.name != "api.github.com" {
			c.options = append(c.options, option{"--hostname", shell.Text(addr.host())})
		}
	}
	discussion, issue := false, false
	c.checkDeletion(events.Effect{Kind: events.EffectSend}, c.value("-X --method").Text, endpoint, shell.Join(c.values("-f -F --field --raw-field"), " ").Text)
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
