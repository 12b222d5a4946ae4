package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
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
	teamPrefix   = "team:"
)

func isCustom(id string) bool {
	return strings.HasPrefix(id, customPrefix) || strings.HasPrefix(id, repoPrefix)
}

const maxCustomID = 40

var notInID = lazyregexp.New(`[^a-z0-9_]+`)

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
	case r.author == byRepo && rule.verdict == events.Allow:
		r.ignore(header)
		return nil
	}
	rule.tool = strings.ToLower(rule.tool)
	rule.id = r.customID(cmp.Or(rule.id, rule.pattern()))
	r.custom = append(r.custom, rule)
	return nil
}

// customID returns the id that the log gives the author's rule of that name.
func (r *reader) customID(name string) string {
	name = strings.TrimPrefix(name, customPrefix)
	prefix := customPrefix
	switch r.author {
	case byPerson:
	case byRepo:
		prefix = repoPrefix
	case byTeam:
		prefix, name = teamPrefix, strings.TrimPrefix(name, teamPrefix)
	}
	name = strings.Trim(notInID.ReplaceAllString(strings.ToLower(name), "-"), "-")
	return prefix + cmp.Or(name[:min(len(name), maxCustomID)], "rule")
}

func (c customRule) stops() bool { return c.verdict != events.Allow }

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
// rule's words may have options, and their values, between them. It may occur
// where the words that would tell were too many or too long to record.
func (c customRule) occursIn(run events.Effect) (does, may bool) {
	if run.Kind != events.EffectRun || !c.namesProgram(run.Args) {
		return false, false
	}
	want, afterOption, cut := c.command[1:], false, run.Has(events.TraitCut)
	for _, arg := range run.Args[1:] {
		option := strings.HasPrefix(arg, "-")
		switch {
		case len(want) == 0:
		case matchName(want[0], arg):
			want = want[1:]
		case cut && arg == "…" && strings.Contains(want[0], "*"):
			may = true
		case !option && !afterOption && !strings.HasPrefix(want[0], "-"):
			return false, may
		}
		afterOption = option
	}
	return len(want) == 0, may || cut && len(run.Args) >= effect.MaxArgs
}

func (c customRule) namesProgram(args []string) bool {
	return len(c.command) > 0 && len(args) > 0 && matchName(path.Base(c.command[0]), path.Base(args[0]))
}

// applyCustom raises the objections of the policies' own rules to one command,
// or with a zero effect to the tool.
func (j *judgement) applyCustom(run events.Effect) {
	for _, layer := range j.limits {
		for _, rule := range layer.custom {
			if !rule.stops() {
				continue
			}
			subject := rule.pattern()
			if rule.reason != "" {
				subject += ": " + rule.reason
			}
			switch does, may := rule.occursIn(run); {
			case does, run.Kind == "" && rule.matchesTool(j.call.Tool):
				j.note(rule.id)
				j.ungrantable = true
				j.record(rule.verdict, events.Reason{Rule: rule.id, Subject: subject})
			case may:
				j.raise(events.Effect{}, concern{rule: RuleUnseen, subject: "too many or too long words to hold against the rule " + rule.pattern()})
			}
		}
	}
}

// customAllows reports whether the person's own rules allow what caused e. An
// effect names only its program, so every run of that program must be allowed.
func (j *judgement) customAllows(e events.Effect) bool {
	allowed, known := j.allowed[e.By]
	if !known {
		allowed = j.allowsEveryRun(e.By)
		j.allowed[e.By] = allowed
	}
	return allowed
}

func (j *judgement) allowsEveryRun(by string) bool {
	allows := func(match func(customRule) bool) bool {
		return slices.ContainsFunc(j.policy.custom, func(c customRule) bool { return c.verdict == events.Allow && match(c) })
	}
	if allows(func(c customRule) bool { return c.matchesTool(j.call.Tool) }) {
		return true
	}
	found := false
	for _, run := range j.call.Facts.Effects {
		if run.Kind != events.EffectRun || run.By != by || run.Has(events.TraitMore) {
			continue
		}
		if found = allows(func(c customRule) bool { return c.begins(run.Args) }); !found {
			break
		}
	}
	return found
}
