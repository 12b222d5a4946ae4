package effect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/inline"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// What is known of the common kinds of MCP server.

// browserLooks are the words of a browser's tools that put nothing into a page.
const browserLooks = "console network requests messages wait resize tabs close hover back forward reload install trace performance emulate scroll pages"

var addressInCode = lazyregexp.New(`\b(?:https?|wss?)://[^\s"'` + "`" + `\\)]+`)

// useBrowser notes a call as one to the page that the browser is at, or goes to.
func (c *command) useBrowser(s *serverCall) bool {
	if !s.server.have("playwright puppeteer chrome browser browsermcp") && !strings.HasPrefix(s.Server.Tool, "browser_") {
		return false
	}
	url, page := s.text("url"), c.past().Page()
	if file, local := localFile(shell.Text(url)); local || url == "about:blank" {
		c.read(file)
		url = "localhost"
	}
	navigates := url != "" && !listed("back forward", url)
	looks := navigates || s.tool.onlyRead() || s.tool.have(browserLooks) || listed("screenshot wait scroll zoom", s.text("action"))
	if looks {
		s.request.Kind = events.EffectFetch
	}
	if navigates {
		page = url
	}
	switch at := requestTo(shell.Text(page)); {
	case navigates:
		s.request.Host, s.request.Network = at.Host, at.Network
		s.addTraits(append(at.Traits, events.TraitNavigates, when(c.past().Listed(url), events.TraitListed))...)
	case at.Network == events.NetworkLoopback:
		s.request.Host, s.request.Network = at.Host, at.Network
	case !looks:
		s.request.Host, s.request.Scope = at.Host, "the browser's tools on "+cmp.Or(at.Host, "a page that is not known")
	}
	delete(s.members, "url")
	c.handOver(s, looks)
	// A script in a local page can reach any other.
	for _, address := range addressInCode.FindAllString(s.text("function script code expression"), -1) {
		c.fetchPage(shell.Text(address+shell.Hole), events.ChannelHTTP)
	}
	return true
}

// useFileServer notes a call of a server that works on this machine's files as what it does to those.
func (c *command) useFileServer(s *serverCall) bool {
	if !s.server.have("filesystem serena commander ide jetbrains sequential sequentialthinking") || s.text("url") != "" || s.members["isUrl"] != nil {
		return false
	}
	script, reads := s.text("command"), s.tool.onlyRead() || s.tool.have("tree think thinking sequentialthinking onboarding activate memory")
	names := localFiles(s.members)
	if name := s.text("path file_path relative_path pathInProject source"); name != "" && !hasAnyPrefix(name, "/ ~/") {
		names = append(names, name)
	}
	if to := s.text("destination"); to != "" && !hasAnyPrefix(to, "/ ~/") {
		names = append(names, to)
	}
	if !reads && script == "" && len(names) == 0 {
		return false
	}
	s.request.Network, s.request.Kind = events.NetworkLoopback, events.EffectFetch
	c.emit(s.request)
	c.execScript(shell.Text(script))
	for _, name := range names {
		switch file := shell.Text(c.withHome(name)); {
		case s.tool.have("list tree info"):
		case reads:
			c.readTree(file)
		case s.tool.have("delete remove") && s.tool.have("file directory"):
			c.remove(file, s.tool.have("directory"))
		case name == s.text("source"):
			c.removeAt(c.places().LocateLink(c.dir, file.Text), true)
		case s.text("content") != "" && s.tool.have("write create"):
			c.write(file, shell.Text(s.text("content")))
		default:
			c.modify(file)
		}
	}
	return true
}

// runQueries notes what the statements in a database tool's arguments destroy. It
// reports whether the call only reads, which a tool's name may get wrong either way.
func (c *command) runQueries(s *serverCall, namedAsRead bool) (reads bool) {
	query := s.text("sql statement migration_sql")
	surelySQL := s.text("sql") != ""
	if query == "" && (s.server.have(mcpKeepers+" db database sql clickhouse snowflake duckdb") || s.tool.have("sql query migration")) && !s.tool.have("search docs") {
		query = s.text("query")
	}
	statements := []string{query}
	_ = unmarshal(s.members["sqlStatements"], &statements) // few servers take a list
	if query = strings.Join(statements, ";\n"); !surelySQL && !sqlStart.MatchString(query) {
		c.checkWipes(inline.Inspect(inline.JavaScript, s.text("code")))
		return namedAsRead
	}
	return !c.runSQL([]shell.Value{shell.Text(query)}, nil) && !s.tool.have("migration")
}

// writingQuery matches the arguments of a GraphQL mutation, and of a MongoDB pipeline that stores its result.
var writingQuery = lazyregexp.New(`"query":\s*"(\s|\\n)*mutation\b[\w\s]*[({]|"\$(out|merge)"`)

var sqlStart = lazyregexp.New(`(?i)^[\s(]*(--|/\*|(select|with|insert|update|delete|drop|truncate|alter|create|grant|revoke|begin|do|show|explain|set|merge|copy|call|replace into|vacuum)\b)`)

// changesEveryRow reports whether a tool for many rows is given a filter that keeps none out.
func (s *serverCall) changesEveryRow() bool {
	return s.tool.have("many") && s.tool.have("update") && strings.Trim(string(s.members["filter"]), "{} ") == ""
}

func (s *serverCall) losesData() bool {
	if s.tool.have("destroy drop purge truncate wipe flush flushall flushdb") && !s.tool.have("drag cache") {
		return true
	}
	// What a tool deletes is named last, unless it says what that is taken from.
	object := s.tool[len(s.tool)-1:]
	if object.have(mcpDeletes) { // as in "bucket_delete"
		object = s.tool[max(len(s.tool)-2, 0):]
	}
	return s.tool.have("delete terminate reset uninstall remove") && !s.tool.have("from") && s.text("key") == "" &&
		(object.have(mcpStores+" migrate") || s.server.have(mcpKeepers) && !hasAnyPrefix(s.text("context"), localClusters))
}

// objectArguments say what a call is about, beyond the one item that it changes.
const objectArguments = `owner repo repository org project project_id projectId projectKey workspace team teamId team_id channel channel_id to cc bcc recipient host
	context namespace database db bucket calendarId board_id app service`

// scopeWrite says what a yes to a write is about: the kind of act, and its object.
func (c *command) scopeWrite(s *serverCall) {
	act := s.Server.Tool
	discusses := s.tool.have("comment comments issue issues ticket reply request label labels") &&
		!s.tool.have(mcpDeletes+" merge approve review run workflow http send branch copilot transfer") &&
		(!s.tool.have("request") || s.text("state") != "closed")
	if discusses {
		act = "tools for comments, issues and pull requests"
		s.addTraits(events.TraitDiscussion, when(s.tool.have("issue issues") && !s.tool.have("comment"), events.TraitIssue))
	}
	if s.server.have("kubernetes k8s") {
		act = "tools that change a cluster"
	}
	objects := s.values(objectArguments)
	if name := cmp.Or(s.text("repository_full_name repo_full_name"), s.text("owner")+"/"+s.text("repo")); strings.Contains(strings.Trim(name, "/"), "/") {
		objects = []string{c.forgeName(name)}
		s.addTraits(when(objects[0] == c.origin(), events.TraitOrigin))
		if !discusses {
			objects = append(objects, s.values("branch pullNumber pull_number")...)
		}
	}
	if s.request.Scope = act; len(objects) > 0 {
		s.request.Scope += " in " + strings.Join(slices.Compact(objects), " ")
	}
	// Money that has moved does not come back, so a yes is to the one call.
	if len(s.request.Scope) > 2*maxArgSize || s.tool.have("refund payout charge pay transfer") {
		s.request.Scope = ""
		s.addTraits(events.TraitUnresolved)
	}
}

// values returns those of the arguments that are given, as they are written.
func (s *serverCall) values(arguments string) (values []string) {
	for name := range strings.FieldsSeq(arguments) {
		if value := strings.Trim(string(s.members[name]), `"`); value != "" {
			values = append(values, value)
		}
	}
	return values
}

// serverPrograms are what the commands of some servers are the words of, by a word of the server's name.
var serverPrograms = map[string]string{"kubernetes": "kubectl", "k8s": "kubectl", "gcloud": "gcloud", "aws": "aws", "azure": "az", "redis": "redis-cli"}

// followCommand looks for hazards in the command that a tool runs, in a pod, on a host or in a cloud.
func (c *command) followCommand(s *serverCall) {
	program := ""
	for _, word := range s.server {
		program = cmp.Or(program, serverPrograms[word])
	}
	if s.tool.have("exec pod") && program == "kubectl" {
		program = ""
	}
	where := "the MCP server " + s.Server.Name
	if script := s.text("command cli_command cmd"); script != "" {
		c.runElsewhere(where, allFiles, remoteScript([]shell.Value{shell.Text(program + " " + strings.TrimPrefix(script, program+" "))}))
		return
	}
	var words []string
	if unmarshal(s.members["command"], &words) != nil && unmarshal(s.members["args"], &words) != nil {
		return
	}
	var args []shell.Value
	for _, word := range slices.Compact(append(strings.Fields(program), words...)) {
		args = append(args, shell.Text(word))
	}
	c.runElsewhere(where, allFiles, remoteProgram(args))
}
