package policy

import (
	"cmp"
	_ "embed"
	"errors"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/evidence"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// ContractTemplate is a first contract, which explains every key.
//
//go:embed contract.toml
var ContractTemplate string

// A Contract says what a task may touch, and what shows it done. It is safe for concurrent use.
type Contract struct {
	// Objective, Must and MustNot are prose for the agent, which no rule reads.
	Objective     string
	Must, MustNot []string
	// Enforce is false in shadow mode.
	Enforce bool
	// Scope holds the globs that may be changed. With none, any file may be.
	Scope       []string
	Forbid, Ask []Restriction
	Evidence    []Requirement
}

// A Restriction names a kind of act, a tool or a command.
type Restriction struct {
	act  events.Act
	rule customRule
}

func (r Restriction) String() string { return cmp.Or(string(r.act), r.rule.reason) }

// A Requirement is one piece of evidence that a contract asks for.
type Requirement struct {
	Name string
	// Command has no text unless Grade is [Seen].
	Command evidence.Command
	// Grade is the one that is asked for. A person's word stands for any.
	Grade Grade
}

// A Grade says what a piece of evidence rests on.
type Grade string

// The grades.
const (
	Seen     Grade = "seen" // fwlog saw the command succeed
	Artifact Grade = "artifact"
	Person   Grade = "person"
)

// Mode returns "enforce" or "shadow".
func (c *Contract) Mode() string {
	if c.Enforce {
		return "enforce"
	}
	return "shadow"
}

// Commands returns those of the contract's evidence.
func (c *Contract) Commands() (commands []evidence.Command) {
	for _, need := range c.Evidence {
		if need.Grade == Seen {
			commands = append(commands, need.Command)
		}
	}
	return commands
}

// Requirement returns the evidence of that name, in any letter case.
func (c *Contract) Requirement(name string) (Requirement, bool) {
	i := slices.IndexFunc(c.Evidence, func(need Requirement) bool { return strings.EqualFold(need.Name, strings.TrimSpace(name)) })
	if i < 0 {
		return Requirement{}, false
	}
	return c.Evidence[i], true
}

// layer returns the contract as one of the [Layers] that tighten. Its verdicts
// keep the person's own exceptions and allowances from lifting its rules.
func (c *Contract) layer() *Limits {
	return &Limits{
		contract: c, cleanBudget: noBudget, untrustedBudget: noBudget,
		verdicts: map[string]Verdicts{RuleTaskForbid: alwaysDeny, RuleTaskAsk: alwaysAsk, RuleTaskScope: alwaysAsk},
	}
}

// ParseContract reads a contract. The error joins an [*Error] for each fault.
func ParseContract(text string) (*Contract, error) {
	c, faults := readContract(text)
	if err := joinFaults(faults); err != nil {
		return nil, err
	}
	return c, nil
}

// ContractFaults lists all that keeps a contract from being started.
func ContractFaults(text string) []*Error {
	_, faults := readContract(text)
	if secret := findSecret(text); secret != nil {
		secret.Problem = strings.Replace(secret.Problem, "a policy", "a contract", 1)
		faults = append(faults, secret)
	}
	return faults
}

var (
	contractKeys = []string{"objective", "mode", "scope", "forbid", "ask", "must", "must_not", "evidence"}
	evidenceKeys = []string{"name", "command", "grade"}
	evidenceName = lazyregexp.New(`^[^-\p{Cc}]\P{Cc}{0,63}$`)
)

// maxEvidence keeps the names of all that is missing within one event and one message.
const maxEvidence = 64

func readContract(text string) (c *Contract, faults []*Error) {
	c = new(Contract)
	entries, fault := readDocument(text)
	if fault != nil {
		return c, []*Error{fault}
	}
	for len(entries) > 0 && len(faults) < maxFaults {
		e := entries[0]
		var members []entry
		if e.isTable() {
			members = membersOf(e, entries[1:])
		}
		entries = entries[1+len(members):]
		if fault := c.set(e, members); fault != nil {
			faults = append(faults, fault)
		}
	}
	if c.Objective == "" && len(faults) == 0 {
		faults = append(faults, &Error{Line: 1, Key: "objective", Problem: `say what the task is, as in objective = "Fix rounding"`})
	}
	return c, faults
}

func (c *Contract) set(e entry, members []entry) (err *Error) {
	asWritten := func(text string) (string, error) { return text, nil }
	switch e.key {
	case "objective":
		c.Objective, err = e.string()
	case "mode":
		var mode string
		mode, err = e.oneOf("enforce", "shadow")
		c.Enforce = mode == "enforce"
	case "scope":
		if err = readList(&c.Scope, e, parseScope); err == nil && len(c.Scope) == 0 {
			err = e.errorf("the list is empty; name what the task may change, or leave scope out to allow any file")
		}
	case "forbid":
		err = readList(&c.Forbid, e, parseRestriction)
	case "ask":
		err = readList(&c.Ask, e, parseRestriction)
	case "must":
		err = readList(&c.Must, e, asWritten)
	case "must_not":
		err = readList(&c.MustNot, e, asWritten)
	case "evidence":
		err = c.addEvidence(e, members)
	default:
		err = e.errorf("unknown key%s", suggest(e.key, contractKeys...))
	}
	return err
}

func (c *Contract) addEvidence(header entry, members []entry) *Error {
	if header.kind != unstable.ArrayTable {
		return header.errorf("begin each piece of evidence with [[evidence]], in double brackets")
	}
	var need Requirement
	for _, e := range members {
		if err := need.set(e); err != nil {
			return err
		}
	}
	_, taken := c.Requirement(need.Name)
	switch {
	case need.Name == "":
		return header.errorf(`evidence needs a name, as in name = "tests"`)
	case taken:
		return header.errorf("the name %q is taken; give each piece of evidence its own", need.Name)
	case need.Command.Text != "" && need.Grade != "":
		return header.errorf("give either a command or a grade")
	case len(c.Evidence) == maxEvidence:
		return header.errorf("a contract holds at most %d pieces of evidence; gather commands in a script", maxEvidence)
	case need.Command.Text != "":
		need.Grade = Seen
	}
	need.Grade = cmp.Or(need.Grade, Artifact)
	c.Evidence = append(c.Evidence, need)
	return nil
}

func (r *Requirement) set(e entry) *Error {
	_, key := splitKey(e.key)
	switch {
	case key == "grade":
		grade, err := e.oneOf(string(Artifact), string(Person))
		r.Grade = Grade(grade)
		return err
	case slices.Contains(contractKeys, key):
		return e.errorf("%q belongs at the top of the file, above the first [[evidence]]", key)
	case !slices.Contains(evidenceKeys, key):
		return e.errorf("unknown key%s", suggest(key, evidenceKeys...))
	}
	text, fault := e.string()
	if fault != nil {
		return fault
	}
	if key == "name" {
		if r.Name = text; !evidenceName.MatchString(text) {
			return e.errorf("want one line of up to 64 characters, which does not begin with a dash")
		}
		return nil
	}
	var err error
	if r.Command, err = evidence.Parse(strings.ReplaceAll(text, "\r\n", "\n")); err != nil {
		return e.errorf("%v", err)
	}
	return nil
}

func parseScope(text string) (string, error) {
	switch {
	case strings.HasPrefix(text, "!"):
		return "", errors.New("a scope has no exceptions; list what may be changed")
	case strings.Contains(text, `\`):
		return "", errors.New(`separate folders with "/", and write spaces as they are`)
	case strings.Contains(text, ",") && !strings.Contains(text, "{"):
		return "", errors.New(`give each path its own quotes: ["src", "docs"]`)
	}
	return parsePath(text)
}

var contractActs = []string{
	string(events.ActDelete), string(events.ActInstall), string(events.ActNetwork), string(events.ActSend),
	string(events.ActPush), string(events.ActPublish), string(events.ActDeploy),
}

// parseRestriction reads an act, "tool:NAME" or "command:WORDS". Several words
// with no prefix are a command, and one is a tool or a program of that name.
func parseRestriction(text string) (Restriction, error) {
	lower := strings.ToLower(text)
	if slices.Contains(contractActs, lower) {
		return Restriction{act: events.Act(lower)}, nil
	}
	if strings.Contains(text, ",") {
		return Restriction{}, errors.New(`give each its own quotes: ["publish", "deploy"]`)
	}
	rule := customRule{reason: text}
	switch prefix, rest, _ := strings.Cut(text, ":"); strings.ToLower(strings.TrimSpace(prefix)) {
	case "tool":
		rule.tool = strings.ToLower(strings.TrimSpace(rest))
	case "command":
		rule.command = strings.Fields(rest)
	default:
		if rule.command = strings.Fields(text); len(rule.command) > 1 {
			break
		}
		// A mistyped act would restrict nothing, and say nothing of it.
		if act, near := nearest(text, contractActs); near {
			return Restriction{}, errors.New(`did you mean "` + act + `"? For a program of that name, write "command:` + text + `"`)
		}
		rule.tool = lower
	}
	if rule.pattern() == "" {
		return Restriction{}, errors.New("a name must follow the colon")
	}
	return Restriction{rule: rule}, nil
}
