package install

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

const hookProgram = "fwhook"

// A Hook is what a hook's command line pins, so that no repository's environment
// can point it elsewhere.
type Hook struct {
	Program, Home string
	// Key is the log's verifier key. With it, a deleted or swapped home is
	// reported, rather than begun again.
	Key string
}

// eachUsersHome is the home in managed settings, which the shell expands.
const eachUsersHome = "~/.fwlog"

// Command returns the hook's command line, without the shell around it.
func (h Hook) Command(name agent.Name) string {
	command := quote(h.Program) + " --agent " + string(name)
	if h.Home == eachUsersHome {
		command += " --home " + h.Home
	} else if h.Home != "" {
		command += " --home " + quote(h.Home)
	}
	if h.Key != "" {
		command += " --key " + quote(h.Key)
	}
	return command
}

var plainWord = lazyregexp.New(`^[\w/.+:@-]+$`)

// quote uses single quotes only, which every agent's shell reads alike. A dollar
// sign is set apart from what follows, or Gemini CLI would fill in its variables.
func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.NewReplacer("'", `'\''`, "$", "$''").Replace(word) + "'"
}

// The shell around the command decides what happens when fwhook cannot even run.
// Exit 2 with something on stderr is the one refusal that all agents honour, and
// Gemini CLI would take the shell's own exit 127 as a refusal of a prompt. Codex
// uses the person's login shell, so these must be valid in fish too.
const (
	orBlock = ` || /bin/sh -c 'echo "fwlog failed, so this is blocked. The person should run: fwlog doctor" >&2; exit 2'`
	orWarn  = ` || echo '{"systemMessage":"fwlog did not record this event. Run: fwlog doctor"}'`
)

// commandLine wraps command for an event.
func commandLine(name agent.Name, command string, r role) string {
	switch {
	case name == agent.Cursor && r == records:
		return command + " || true"
	case r == records:
		return command + orWarn
	default:
		return command + orBlock
	}
}

// A handler is one command in an agent's settings.
type handler struct {
	Type          string  `json:"type,omitzero" toml:"type"`
	Command       string  `json:"command" toml:"command"`
	Timeout       float64 `json:"timeout,omitzero" toml:"timeout"`
	OnFailure     string  `json:"onFailure,omitzero" toml:"onFailure"`
	FailClosed    bool    `json:"failClosed,omitzero" toml:"-"`
	Name          string  `json:"name,omitzero" toml:"-"`
	StatusMessage string  `json:"statusMessage,omitzero" toml:"statusMessage"`
	// Others are members that fwlog does not write, some of which, such as "if"
	// and "async", keep a hook from deciding.
	Others jsontext.Value `json:",embed" toml:"-"` //nolint:staticcheck // an option of json v2
}

// codexEndTimeout is the most that Codex gives a SessionEnd hook.
const codexEndTimeout = 3

// newHandler returns what install writes for an event.
func newHandler(name agent.Name, command string, event hookEvent) handler {
	h := handler{Type: "command", Command: commandLine(name, command, event.role), Timeout: layouts[name].timeout}
	switch {
	case name == agent.Cursor:
		h.Type, h.FailClosed = "", event.role == guardsTool
	case name == agent.Gemini: // it shows the name, or else the whole command line
		h.Name = "fwlog"
	case event.role == guardsTool:
		h.OnFailure = "block"
	case name == agent.Codex && event.name == "SessionEnd":
		h.Timeout = codexEndTimeout
	}
	return h
}

// An entry is a handler in its place.
type entry struct {
	handler
	event        string
	group, index int
	matcher      string
	// mistyped is set when a member of the handler or its group has the wrong type.
	mistyped bool
	// hook is set when the handler runs fwhook.
	hook *Hook
}

// serves reports whether e does all that want would.
func (e entry) serves(want handler) bool {
	return !e.mistyped && len(e.Others) == 0 && slices.Contains([]string{"", "*"}, e.matcher) &&
		e.Type == want.Type && e.Command == want.Command && e.Timeout >= want.Timeout &&
		e.OnFailure == want.OnFailure && e.FailClosed == want.FailClosed
}

// ParseCommand returns what a command line pins, if the first program that it
// runs is fwhook.
func ParseCommand(line string) (Hook, bool) {
	if !strings.Contains(line, hookProgram) {
		return Hook{}, false
	}
	words := firstCommand(line)
	if len(words) == 0 || filepath.Base(words[0]) != hookProgram {
		return Hook{}, false
	}
	value := func(flag string) string {
		if i := slices.Index(words, flag); i >= 0 && i+1 < len(words) {
			return words[i+1]
		}
		return ""
	}
	return Hook{Program: words[0], Home: value("--home"), Key: value("--key")}, true
}

func firstCommand(line string) (words []string) {
	const longestLine = 16 << 10
	if len(line) > longestLine {
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil
	}
	config := &expand.Config{Env: expand.ListEnviron("HOME=~")}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			continue
		}
		for _, arg := range call.Args {
			word, _ := expand.Literal(config, arg) // one that would run a command is left empty
			words = append(words, word)
		}
		break
	}
	return words
}
