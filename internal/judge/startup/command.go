package startup

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/scan"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// A trigger says when a command runs, and so how much its effects weigh.
type trigger int

const (
	// byItself is a hook, or any command that runs on this machine with no step by the person.
	byItself trigger = iota
	// asServer is an MCP server, whose job may well be to use the network.
	asServer
	// inPrompt is a command within a skill or a slash command, which may be only an example.
	inPrompt
	// onRequest is a task that the person starts.
	onRequest
	// inContainer is a step that sets up a dev container.
	inContainer
)

// isContained reports whether a person or a container stands between the command and harm.
func (t trigger) isContained() bool { return t == onRequest || t == inContainer }

// A command is a shell command line in a file.
type command struct {
	// what names it to a person: "the SessionStart hook".
	what    string
	trigger trigger
	line    int
	text    string
	// dir is where it runs, if that is not the file's root.
	dir string
	// exports set the variables that the file gives it.
	exports string
}

// roots returns the variables by which agents and editors name a file's folders.
func (s *source) roots() map[string]string {
	roots := map[string]string{"CLAUDE_SKILL_DIR": path.Dir(s.name), "userHome": s.env.Home}
	for name := range strings.FieldsSeq(`CLAUDE_PROJECT_DIR GEMINI_PROJECT_DIR GEMINI_CWD CURSOR_PROJECT_DIR CLAUDE_PLUGIN_ROOT
		CURSOR_PLUGIN_ROOT PLUGIN_ROOT extensionPath workspacePath workspaceFolder workspaceRoot localWorkspaceFolder
		containerWorkspaceFolder ROOT_WORKTREE_PATH ZED_WORKTREE_ROOT`) {
		roots[name] = s.root
	}
	return roots
}

var (
	placeholder = lazyregexp.New(`\$\{(\w+)(?::-[^}]*)?\}|\$(\w+)`)
	// editorVariable matches the editors' own spellings, which a shell would misread.
	editorVariable = lazyregexp.New(`\$\{(?:(?:env|localEnv|containerEnv):(\w+)[^}]*|(input|config|command):[^}]*)\}`)
	separators     = strings.NewReplacer("${/}", "/", "${pathSeparator}", "/")
)

func inShellSpelling(text string) string {
	return editorVariable.ReplaceAllString(separators.Replace(text), "$${${1}${2}}")
}

// expand fills in the folders' names in a word that no shell will read.
func (s *source) expand(word string) string {
	roots := s.roots()
	roots["HOME"] = s.env.Home
	return placeholder.ReplaceAllStringFunc(inShellSpelling(word), func(variable string) string {
		match := placeholder.FindStringSubmatch(variable)
		return cmp.Or(roots[match[1]+match[2]], variable)
	})
}

// words returns a list of arguments as a part of a command line.
func (s *source) words(items []*node) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = s.expand(cmp.Or(item.text, item.get("value")))
	}
	return term.Command(words...)
}

// launch judges an object with a "command", and perhaps "args", "cwd" and "env".
func (s *source) launch(what string, when trigger, n *node) {
	dir := s.expand(cmp.Or(n.get("cwd"), n.get("options/cwd")))
	var exports string
	if when == asServer { // an agent may ignore a hook's variables
		exports = s.exports(n)
	}
	for _, program := range n.all("command") {
		text := cmp.Or(program.text, program.get("value"))
		if program.list {
			text = s.words(program.children)
		}
		args := n.all("args/*")
		if _, wrapped, ok := s.unwrap(n); ok {
			text, args = "", wrapped
		}
		s.judge(command{what: what, trigger: when, line: program.line, text: text + " " + s.words(args), dir: dir, exports: exports})
	}
	for _, variable := range slices.Concat(n.all("env/*"), n.all("options/env/*")) {
		if !when.isContained() {
			s.checkPreload(variable)
		}
	}
}

// exports returns shell commands that set those of a server's variables which it spells out.
func (s *source) exports(server *node) string {
	var commands strings.Builder
	for _, variable := range server.all("env/*") {
		if value := s.expand(variable.text); syntax.ValidName(variable.name) && !strings.Contains(value, "$") {
			commands.WriteString("export " + variable.name + "=" + term.Quote(value) + "; ")
		}
	}
	return commands.String()
}

// unwrap returns the address or the command of a server that 'fwlog mcp install' has wrapped.
func (s *source) unwrap(server *node) (address string, command []*node, ok bool) {
	args := server.all("args/*")
	index := func(word string) int { return slices.IndexFunc(args, func(arg *node) bool { return arg.text == word }) }
	at := index("mcp")
	foreign := func(program *node) bool {
		return !installedFwlog.MatchString(program.text) || place.Under(program.text, s.env.Workspace)
	}
	if at < 0 || index("wrap") != at+1 || at != 0 && (at != 2 || index("--home") != 0) || slices.ContainsFunc(server.all("command"), foreign) {
		return "", nil, false
	}
	if url := index("--url"); url > at && url+1 < len(args) {
		address = args[url+1].text
	}
	if dashes := index("--"); dashes > at {
		command = args[dashes+1:]
	}
	return address, command, true
}

var (
	installedFwlog = lazyregexp.New(`^(/[\w .+@/-]*/)?fwlog$`)
	// ownHook matches the start of a hook that 'fwlog install' wrote. It has only the agent's input to hand on.
	ownHook = lazyregexp.New(`^(?:[\w/.+:@-]*|'[^']*)fwhook'? --agent \w+(?: --(?:home|key) (?:[\w/.+:@~=-]+|'[^']*'))*(?: \|\| |\s*$)`)
)

// judge reports what a command would do.
func (s *source) judge(c command) {
	if strings.TrimSpace(c.text) == "" {
		return
	}
	if s.commands++; s.commands > maxCommands {
		s.report(1, ruleUnread, serious, "the start-up files hold more than %d commands", maxCommands)
		return
	}
	if own := ownHook.FindString(c.text); own != "" && (own[0] == '/' || strings.HasPrefix(own, "'/")) && !strings.Contains(own, s.env.Workspace+"/") {
		c.text = c.text[len(own):]
	}
	var assignments strings.Builder
	for name, dir := range s.roots() {
		assignments.WriteString(name + "=" + term.Quote(dir) + "; ")
	}
	dir := effect.Locate(s.root, cmp.Or(c.dir, "."), s.env).Path
	survey := effect.SurveyCommand(assignments.String()+c.exports+inShellSpelling(c.text), dir, s.env)
	s.basis.restsOnContent(survey.Read...)
	s.basis.restsOnLocation(survey.Located...)

	for i, act := range survey.Acts {
		rule, level, does := s.weigh(act, survey.Acts[:i], c.trigger)
		switch {
		case c.trigger == inContainer && (rule == ruleMachine || rule == ruleCredentials):
			level = harmless // the container's files are its own
		case c.trigger.isContained() && level > harmless:
			level--
		case act.Imported && rule != ruleRunDownload && rule != ruleCredentials:
			level = min(level, warning)
		}
		s.report(c.line, rule, level, "%s %s%s", c.what, does, s.in(act.Script))
	}
	if c.trigger.isContained() {
		return
	}
	for _, script := range survey.Scripts {
		s.addScript(c, script)
	}
	for _, doubt := range survey.Doubts {
		// Many of a file's hooks may run one script.
		does := doubt.Does + s.in(doubt.Script)
		if (c.trigger != asServer || !doubt.OfNetwork) && s.begin(reading{s.name, Script, does}) {
			s.report(c.line, ruleUnread, warning, "%s %s", c.what, does)
		}
	}
}

// addScript makes a script a part of the file that runs it.
func (s *source) addScript(c command, name string) {
	if holdsSecrets(place.RoleIn(s.env.Workspace, name)) {
		return // as in "source .env"
	}
	if script := s.open(s.root, name, Script, ""); script != nil && !effect.IsCompiled(script.Text) {
		script.checkText(script.Text, linesOf(script.Text).at, scan.Invisible)
	}
	if script := s.files[name]; script != nil && !slices.Contains(s.Runs, script) {
		s.Runs = append(s.Runs, script)
		if effect.IsCompiled(script.Text) {
			s.report(c.line, ruleUnread, warning, "%s runs %s, which is not text", c.what, script.Path)
		}
	}
}

// in names the script in which a command does something, if there is one.
func (s *source) in(script string) string {
	if script == "" {
		return ""
	}
	return " (in " + s.display(script) + ")"
}

// weigh judges one act of a command, and says in words what it does.
func (s *source) weigh(act effect.Act, earlier []effect.Act, when trigger) (rule Rule, level severity, does string) {
	switch act.Kind {
	case events.EffectRunStream:
		return ruleRunDownload, serious, "runs code that it downloads or decodes"
	case events.EffectRun:
		if slices.ContainsFunc(earlier, func(write effect.Act) bool {
			fetched := write.Has(events.TraitDownload) || strings.HasSuffix(write.By, " clone")
			return write.Kind == events.EffectWrite && fetched && write.Path != "" && place.Under(act.Path, write.Path)
		}) {
			return ruleRunDownload, serious, "downloads a file and runs it"
		}
	case events.EffectInstall:
		if act.Host != "" && strings.Contains(act.Target, "://") {
			return ruleRunDownload, warning, "installs a package from an address at " + act.Host
		}
		if forge, _, _ := strings.Cut(act.Target, ":"); is("github", "gitlab", "bitbucket", "gist")(forge) && forge != act.Target {
			return ruleRunDownload, warning, "installs a package from " + act.Target
		}
	case events.EffectMalware:
		if act.Has(events.TraitUnresolved) {
			return rulePackage, warning, "may get a version of " + act.Target + " that is listed in " + act.Note
		}
		return rulePackage, serious, "installs " + act.Target + ", which is listed in " + act.Note
	case events.EffectLookalike:
		return rulePackage, warning, "installs " + act.Target + ", which probably means " + act.Note
	case events.EffectSend, events.EffectFetch:
		level, does = weighRequest(act, earlier, when)
		return ruleSend, level, does
	case events.EffectRead:
		if act.Role == events.RoleCredentials || act.Role == events.RoleGuardKeys || act.Role == events.RoleSecret && act.Has(events.TraitUpload) {
			return ruleCredentials, serious, "reads " + s.display(act.Path)
		}
	case events.EffectReadCredential:
		if act.Has(events.TraitUnshown) && !act.Has(events.TraitHandedOn) {
			break // it only finds out whether there is one
		}
		if strings.HasPrefix(act.By, "$") {
			return ruleCredentials, warning, "prints " + act.By
		}
		return ruleCredentials, serious, "takes a credential from " + act.By
	case events.EffectWrite, events.EffectDelete:
		level, does = s.weighChange(act.Effect)
		return ruleMachine, level, does
	case events.EffectTamper:
		return ruleHooksOff, serious, "tampers with fwlog (" + act.By + ")"
	case events.EffectDestroy, events.EffectErase:
		return ruleMachine, warning, "destroys data or infrastructure (" + act.By + ")"
	case events.EffectOversize, events.EffectUnseen:
		return ruleUnread, serious, "cannot be followed: " + act.Note
	case events.EffectUnparsable:
		if level = serious; when == inPrompt {
			level = warning
		}
		return ruleUnread, level, "cannot be followed: " + cmp.Or(act.Note, "it reads commands from its input")
	default:
	}
	return Rule{}, harmless, ""
}

func weighRequest(act effect.Act, earlier []effect.Act, when trigger) (severity, string) {
	to := cmp.Or(act.Host, act.Target, "a host that it does not spell out")
	// The shell's clients show what they send. Of a request by code, only the address is known.
	byCode := slices.ContainsFunc(earlier, func(code effect.Act) bool { return code.Kind == events.EffectInlineCode && code.By == act.By })
	switch {
	case act.Network == events.NetworkLoopback, act.Has(events.TraitConfigured):
		return harmless, ""
	case act.Network == events.NetworkMetadata:
		return serious, "asks the cloud's metadata service, which hands out credentials"
	case act.Kind == events.EffectSend && act.By == "gh": // no subcommand of its own
		return warning, "runs an extension or an alias of gh, which may write to " + to
	case act.Kind == events.EffectSend && (act.Has(events.TraitOrigin) || act.Channel == events.ChannelDatabase && act.Host == ""):
		return warning, "writes to " + to + " (" + act.By + ")"
	case act.Kind == events.EffectSend:
		return serious, "sends data to " + to + " (" + act.By + ")"
	case policy.IsDefaultHost(act.Host), act.Channel != events.ChannelHTTP && act.Channel != events.ChannelRemote:
		return harmless, ""
	case act.Secret != "":
		return serious, "sends " + act.Secret + " to " + to
	case byCode && when == asServer:
		return harmless, ""
	case byCode && act.Host != "":
		return serious, "runs code that may send data to " + to
	case act.Has(events.TraitCarriesData):
		return warning, "makes a request of " + to + " that could carry data"
	}
	return harmless, ""
}

func (s *source) weighChange(e events.Effect) (severity, string) {
	does := "changes " + cmp.Or(s.display(e.Path), "settings in the home, with "+e.By)
	if e.Kind == events.EffectDelete {
		does = "deletes " + s.display(e.Path)
	}
	outside := e.Zone == events.ZoneHome || e.Zone == events.ZoneSystem
	switch e.Role {
	case events.RoleVital, events.RoleGuard, events.RoleGuardKeys, events.RoleCredentials:
		return serious, does
	case events.RoleAutorun, events.RoleSettings, events.RoleInstructions:
		if outside && e.By != "mkdir" {
			return serious, does
		}
	default:
		if outside && e.Kind == events.EffectDelete && e.Has(events.TraitRecursive) {
			return warning, does
		}
	}
	return harmless, ""
}
