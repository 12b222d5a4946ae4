package policy

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// A customRule is a policy's own verdict on a command or a tool.
type customRule struct {
	id      string
	command []string // the first words of a command
	tool    string   // a name in lower case, in which * stands for any text
	verdict events.Verdict
	reason  string
}

// Prefixes keep the ids of a policy's own rules apart from the catalogue's.
const (
	customPrefix = "custom:"
	repoPrefix   = "repo:"
)

func isCustom(id string) bool {
	return strings.HasPrefix(id, customPrefix) || strings.HasPrefix(id, repoPrefix)
}

const maxCustomID = 40

var notInID = regexp.MustCompile(`[^a-z0-9_]+`)

func (r *reader) addCustom(header entry, members []entry) *Error {
	var rule customRule
	for _, e := range members {
		var err *Error
		switch _, name := splitKey(e.key); name {
		case "id":
			rule.id, err = e.string()
		case "command":
			rule.command, err = e.words()
		case "tool":
			rule.tool, err = e.string()
		case "verdict":
			rule.verdict, err = e.verdict()
		case "reason":
			rule.reason, err = e.string()
		default:
			err = cmp.Or(misplacedKey(e), e.errorf("unknown key%s", suggest(name, "id", "command", "tool", "verdict", "reason")))
		}
		if err != nil {
			return err
		}
	}
	switch {
	case (len(rule.command) == 0) == (rule.tool == ""):
		return header.errorf("a rule needs either a command or a tool")
	case rule.verdict == "":
		return header.errorf("a rule needs a verdict: allow, ask, hold or deny")
	case r.repo && rule.verdict == events.Allow:
		r.ignore(header)
		return nil
	}
	rule.tool = strings.ToLower(rule.tool)
	name := strings.TrimPrefix(cmp.Or(rule.id, rule.pattern()), customPrefix)
	name = strings.Trim(notInID.ReplaceAllString(strings.ToLower(name), "-"), "-")
	name = cmp.Or(name[:min(len(name), maxCustomID)], "rule")
	rule.id = customPrefix + name
	if r.repo {
		rule.id = repoPrefix + name
	}
	r.custom = append(r.custom, rule)
	return nil
}

func (c customRule) pattern() string { return cmp.Or(c.tool, strings.Join(c.command, " ")) }

func (c customRule) matchesTool(tool string) bool {
	return c.tool != "" && matchName(c.tool, strings.ToLower(tool))
}

// begins reports whether a command that runs starts with the rule's words.
func (c customRule) begins(args []string) bool {
	return c.namesProgram(args) && len(args) >= len(c.command) &&
		slices.EqualFunc(c.command[1:], args[1:len(c.command)], matchName)
}

// occursIn is a wider [customRule.begins] for rules that stop a command: the
// rule's words may have options, and their values, between them.
func (c customRule) occursIn(args []string) bool {
	if !c.namesProgram(args) {
		return false
	}
	want, afterOption := c.command[1:], false
	for _, arg := range args[1:] {
		option := strings.HasPrefix(arg, "-")
		switch {
		case len(want) == 0:
			return true
		case matchName(want[0], arg):
			want = want[1:]
		case !option && !afterOption && !strings.HasPrefix(want[0], "-"):
			return false
		}
		afterOption = option
	}
	return len(want) == 0
}

// namesProgram lets a rule that stops "git" stop "/usr/bin/git" too, but not a
// rule that allows "git" allow "./git".
func (c customRule) namesProgram(args []string) bool {
	if len(c.command) == 0 || len(args) == 0 {
		return false
	}
	if c.verdict == events.Allow {
		return matchName(c.command[0], args[0])
	}
	return matchName(path.Base(c.command[0]), path.Base(args[0]))
}
