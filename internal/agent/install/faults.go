package install

import (
	"fmt"
	"slices"

	"github.com/tailscale/hujson"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// types maps members to the kinds of JSON value that they may hold, as hujson
// spells kinds.
type types map[string]string

const (
	aString  = `"`
	aNumber  = "0"
	aBoolean = "tf"
	anObject = "{"
	aList    = "["
)

var typeNames = map[string]string{aString: "a string", aNumber: "a number", aBoolean: "true or false", anObject: "an object", aList: "a list"}

var (
	groupTypes   = types{"matcher": aString, "hooks": aList, "sequential": aBoolean}
	handlerTypes = types{
		"type": aString, "command": aString, "args": aList, "timeout": aNumber, "onFailure": aString, "failClosed": aBoolean,
		"async": aBoolean, "once": aBoolean, "if": aString, "name": aString, "statusMessage": aString,
	}
	// settingTypes covers the common settings, not an agent's whole schema.
	settingTypes = map[agent.Name]types{
		agent.Claude: {
			"disableAllHooks": aBoolean, "allowManagedHooksOnly": aBoolean, "permissions": anObject, "env": anObject,
			"model": aString, "cleanupPeriodDays": aNumber, "includeCoAuthoredBy": aBoolean, "apiKeyHelper": aString,
			"statusLine": anObject, "sandbox": anObject, "enabledPlugins": anObject,
		},
		agent.Gemini: {"hooksConfig": anObject},
		agent.Cursor: {"version": aNumber},
	}
)

// faults lists what would make the agent pass over the file, or hooks in it.
func (s settings) faults(path string) []Problem {
	var problems []Problem
	if fault := s.syntaxFault(); fault != "" {
		problems = append(problems, Problem{
			What: fmt.Sprintf("%s has %s, which %s cannot read, so no hook in it runs", path, fault, s.agent.Title()),
			Fix:  "take that out",
		})
	}
	for _, m := range s.mistypes() {
		problems = append(problems, Problem{
			What: fmt.Sprintf("in %s, %s has the wrong type, which can turn off every hook in the file", path, m.place),
			Fix:  "make it " + typeNames[m.want],
		})
	}
	return problems
}

func (s settings) syntaxFault() string {
	switch {
	case s.encoding == textfile.MarkedUTF8 && (s.agent == agent.Codex || s.agent == agent.Gemini):
		return "a byte-order mark"
	case !s.root.IsStandard() && (s.agent == agent.Claude || s.agent == agent.Codex):
		return "comments or trailing commas"
	}
	for _, m := range s.object().Members {
		if name := nameOf(m); s.agent == agent.Codex && name != "hooks" && name != "description" {
			return fmt.Sprintf("the key %q", name)
		}
	}
	return ""
}

type mistype struct{ place, want string }

func (s settings) mistypes() []mistype {
	var found []mistype
	expect := func(v *hujson.Value, place, want string) bool {
		ok := slices.Contains([]byte(want), byte(v.Value.Kind()))
		if !ok {
			found = append(found, mistype{place, want})
		}
		return ok
	}
	expectMembers := func(v *hujson.Value, place, prefix string, wanted types) {
		if !expect(v, place, anObject) {
			return
		}
		for _, m := range as[hujson.Object](v).Members {
			// Only Claude Code tells null from a member that is left out.
			if want := wanted[nameOf(m)]; want != "" && (m.Value.Value.Kind() != 'n' || s.agent == agent.Claude) {
				expect(&m.Value, prefix+nameOf(m), want)
			}
		}
	}

	expectMembers(&s.root, "", "", settingTypes[s.agent])
	for _, event := range s.hooks().Members {
		place := "hooks." + nameOf(event)
		// Gemini CLI once kept its switches among the events.
		if s.agent == agent.Gemini && slices.Contains([]string{"enabled", "disabled", "notifications"}, nameOf(event)) || !expect(&event.Value, place, aList) {
			continue
		}
		for g, item := range as[hujson.Array](&event.Value).Elements {
			place := fmt.Sprintf("%s[%d]", place, g)
			if layouts[s.agent].flat {
				expectMembers(&item, place, place+".", handlerTypes)
				continue
			}
			expectMembers(&item, place, place+".", groupTypes)
			for i, h := range s.handlersOf(&item) {
				place := fmt.Sprintf("%s.hooks[%d]", place, i)
				expectMembers(&h, place, place+".", handlerTypes)
			}
		}
	}
	return found
}
