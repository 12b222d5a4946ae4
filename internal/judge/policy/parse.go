package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/fwlog/fwlog/events"
)

// Parse reads a policy.toml. The empty text is the built-in policy. The error
// joins an [*Error] for each fault.
func Parse(text string) (*Policy, error) {
	r := read(text, byPerson)
	if err := r.err(); err != nil {
		return nil, err
	}
	return r.Policy, nil
}

// ParseRepo reads a repository's .fwlog.toml, which is written as a policy is.
// A setting that could loosen is no error, since that would void the ones that
// tighten; it is left out, and listed by [Faults].
func ParseRepo(text string) (*Limits, error) {
	r := read(text, byRepo)
	if err := r.err(); err != nil {
		return nil, err
	}
	return &r.Limits, nil
}

// Faults lists all that is wrong with the text of a policy, or of a
// repository's policy.
func Faults(text string, repo bool) []*Error {
	if repo {
		return read(text, byRepo).allFaults()
	}
	return read(text, byPerson).allFaults()
}

func (r *reader) allFaults() []*Error {
	faults := slices.Concat(r.faults, r.ignored)
	if secret := findSecret(r.text); secret != nil {
		faults = append(faults, secret)
	}
	slices.SortStableFunc(faults, func(a, b *Error) int { return a.Line - b.Line })
	return faults
}

// An author is whose policy a text is.
type author int

const (
	byPerson author = iota
	byRepo
	byTeam
)

// A reader fills in a policy from the entries of its text.
type reader struct {
	*Policy
	author          author
	faults, ignored []*Error
	// stated holds the keys that the text sets.
	stated map[string]bool
	locked bool
	// reviewEntry is read last, since it may name rules that the text defines below it.
	reviewEntry entry
}

func (r *reader) err() error { return joinFaults(r.faults) }

func joinFaults(faults []*Error) error {
	errs := make([]error, len(faults))
	for i, fault := range faults {
		errs[i] = fault
	}
	return errors.Join(errs...)
}

// A setting is one key of a policy.
type setting struct {
	set func(*reader, entry) *Error
	// loosens is set when a repository may not use the key.
	loosens bool
}

var settings = map[string]setting{
	"mode": {loosens: true, set: func(r *reader, e entry) *Error {
		mode, err := e.oneOf("enforce", "shadow")
		if r.shadow = mode == "shadow"; r.shadow && r.author == byTeam {
			return e.errorf("a team's policy is always enforced; 'fwlog team publish' shows which verdicts it would change")
		}
		return err
	}},
	"notify": {loosens: true, set: func(r *reader, e entry) (err *Error) {
		r.notify, err = e.words()
		return err
	}},

	"hosts.allow": {loosens: true, set: func(r *reader, e entry) *Error { return readList(&r.allowedHosts, e, parseHost) }},
	"hosts.deny":  {set: func(r *reader, e entry) *Error { return readList(&r.deniedHosts, e, parseDeniedHost) }},
	"hosts.limit": {set: func(r *reader, e entry) *Error { return readList(&r.hostLimits, e, parseHostLimit) }},
	"hosts.defaults": {loosens: true, set: func(r *reader, e entry) *Error {
		on, err := e.boolean()
		r.noDefaultHosts = !on
		return err
	}},

	"paths.writable":  {loosens: true, set: func(r *reader, e entry) *Error { return readList(&r.writablePaths, e, parsePath) }},
	"paths.untrusted": {set: func(r *reader, e entry) *Error { return readList(&r.untrustedPaths, e, parsePath) }},
	"paths.secret":    {set: func(r *reader, e entry) *Error { return readList(&r.secretPaths, e, parsePath) }},
	"paths.deny":      {set: func(r *reader, e entry) *Error { return readList(&r.deniedPaths, e, parsePath) }},

	"mcp.trust":                  {loosens: true, set: func(r *reader, e entry) *Error { return readList(&r.trustedServers, e, parseName) }},
	"mcp.deny":                   {set: func(r *reader, e entry) *Error { return readList(&r.deniedServers, e, parseName) }},
	"packages.allow":             {loosens: true, set: func(r *reader, e entry) *Error { return readList(&r.packages, e, parseName) }},
	"packages.ignore_advisories": {loosens: true, set: func(r *reader, e entry) *Error { return readList(&r.ignoredAdvisories, e, parseName) }},

	"send.allow": {loosens: true, set: func(r *reader, e entry) *Error { return readList(&r.destinations, e, parseDestination) }},
	"send.preset": {loosens: true, set: func(r *reader, e entry) *Error {
		preset, err := e.oneOf("none", "overnight")
		r.overnight = preset == "overnight"
		return err
	}},

	"prompts.count_as_yes": {set: func(r *reader, e entry) *Error {
		on, err := e.boolean()
		r.ignoresRequests = !on
		return err
	}},
	"prompts.hold_unasked": {set: func(r *reader, e entry) (err *Error) {
		if r.holdsUnasked, err = e.boolean(); r.holdsUnasked && r.author == byRepo {
			r.verdicts[RuleUnasked] = alwaysHold // so that the person's own policy cannot lift it
		}
		return err
	}},

	"scan.mode": {loosens: true, set: func(r *reader, e entry) *Error {
		mode, err := e.oneOf("enforce", "log")
		r.scanOnlyLogs = mode == "log"
		return err
	}},

	"undo.save": {loosens: true, set: func(r *reader, e entry) *Error {
		on, err := e.boolean()
		r.saving.Off = !on
		return err
	}},
	"undo.days":     {loosens: true, set: func(r *reader, e entry) *Error { return e.count(&r.saving.Days) }},
	"undo.max_size": {loosens: true, set: func(r *reader, e entry) *Error { return e.size(&r.saving.MaxSize) }},
	"undo.always_ask": {set: func(r *reader, e entry) (err *Error) {
		r.alwaysAsk, err = e.boolean()
		return err
	}},

	"retention.days":     {loosens: true, set: func(r *reader, e entry) *Error { return aboveZero(e, e.count, &r.retention.Days) }},
	"retention.max_size": {loosens: true, set: func(r *reader, e entry) *Error { return aboveZero(e, e.size, &r.retention.MaxSize) }},
	"retention.archive":  {loosens: true, set: (*reader).setArchive},

	"budgets.clean.host_bytes":      {set: func(r *reader, e entry) *Error { return e.size(&r.cleanBudget.HostBytes) }},
	"budgets.clean.requests":        {set: func(r *reader, e entry) *Error { return e.count(&r.cleanBudget.Requests) }},
	"budgets.untrusted.host_bytes":  {set: func(r *reader, e entry) *Error { return e.size(&r.untrustedBudget.HostBytes) }},
	"budgets.untrusted.total_bytes": {set: func(r *reader, e entry) *Error { return e.size(&r.untrustedBudget.TotalBytes) }},
	"budgets.untrusted.requests":    {set: func(r *reader, e entry) *Error { return e.count(&r.untrustedBudget.Requests) }},

	lockKey: {set: func(r *reader, e entry) (err *Error) {
		r.locked, err = e.boolean()
		return err
	}},
	reviewKey: {set: func(r *reader, e entry) *Error {
		r.reviewEntry = e
		return nil
	}},
}

var tables = []string{"hosts", "paths", "mcp", "packages", "send", "prompts", "scan", "undo", "budgets", "budgets.clean", "budgets.untrusted", "rules", "team", "review", "retention"}

// maxFaults keeps the answer short when the file is no policy at all.
const maxFaults = 10

func newReader() *reader {
	r := &reader{Policy: &Policy{saving: defaultSaving, retention: keepAll}, stated: map[string]bool{}}
	r.verdicts, r.cleanBudget, r.untrustedBudget = map[string]Verdicts{}, defaultCleanBudget, defaultUntrustedBudget
	return r
}

func read(text string, by author) *reader {
	r := newReader()
	if by == byRepo {
		r.cleanBudget, r.untrustedBudget = noBudget, noBudget
	}
	r.read(text, by)
	if len(r.faults) == 0 {
		r.readReview()
	}
	return r
}

// read adds a text to what has been read: lists grow, and other values are replaced.
func (r *reader) read(text string, by author) {
	r.text, r.author = text, by
	entries, fault := readDocument(asRead(text))
	if fault != nil {
		r.faults = append(r.faults, fault)
	}
	for len(entries) > 0 && len(r.faults) < maxFaults {
		e := entries[0]
		entries = entries[1:]
		if e.key == "custom" && e.kind == unstable.ArrayTable {
			members := membersOf(e, entries)
			fault, entries = r.addCustom(e, members), entries[len(members):]
		} else if fault = r.set(e); fault != nil && e.isTable() {
			entries = entries[len(membersOf(e, entries)):] // they would only repeat the fault
		}
		if fault != nil {
			r.faults = append(r.faults, fault)
		}
	}
}

func membersOf(table entry, following []entry) []entry {
	end := slices.IndexFunc(following, func(e entry) bool { return !strings.HasPrefix(e.key, table.key+".") })
	if end < 0 {
		return following
	}
	return following[:end]
}

func (r *reader) set(e entry) *Error {
	if rule, ok := strings.CutPrefix(e.key, "rules."); ok {
		return r.setVerdict(rule, e)
	}
	s, known := settings[e.key]
	switch {
	case e.key == "custom":
		return e.errorf("begin each rule of your own with [[custom]], in double brackets")
	case slices.Contains(tables, e.key):
		if e.kind != unstable.Table {
			return e.errorf("this is a table; write [%s] on a line of its own, and its keys below", e.key)
		}
		return nil
	case !known:
		return unknownKey(e)
	case isTeamOnly(e.key) && r.author != byTeam:
		return e.errorf("only a team's policy has this key; remove it, or publish the file with 'fwlog team publish'")
	case r.author == byTeam && !teamMaySet(e.key):
		return e.errorf("this is for each person to set, in their own policy.toml; remove the line")
	case s.loosens && r.author == byRepo:
		r.ignore(e)
		return nil
	}
	r.stated[e.key] = true
	return s.set(r, e)
}

func (r *reader) ignore(e entry) {
	r.ignored = append(r.ignored, e.errorf("ignored, because a repository's policy can only tighten"))
}

// setVerdict reads `id = "ask"`, or `id.clean = "ask"` for one kind of session.
func (r *reader) setVerdict(key string, e entry) *Error {
	id, session, _ := strings.Cut(key, ".")
	i, known := catalogueIndex[id]
	switch {
	case !known:
		if near, ok := NearRule(id); ok {
			return e.errorf("no such rule; did you mean %q?", near)
		}
		if misplaced := misplacedKey(e); misplaced != nil {
			return misplaced
		}
		return e.errorf("no such rule; 'fwlog explain' lists them")
	case session == "" && e.kind == unstable.Table:
		return nil
	case session != "" && session != "clean" && session != "untrusted":
		return e.errorf("unknown key%s", suggest(session, "clean", "untrusted"))
	}
	verdict, err := e.verdict()
	switch {
	case err != nil:
		return err
	case r.author == byRepo && (verdict == events.Allow || catalogue[i].Fixed && verdict != events.Deny):
		r.ignore(e)
		return nil
	case catalogue[i].Fixed && verdict != events.Deny:
		return e.errorf("this rule always denies, and no policy can change that; remove the line")
	}
	set := r.verdicts[id]
	if session != "untrusted" {
		set.Clean = verdict
	}
	if session != "clean" {
		set.Untrusted = verdict
	}
	r.verdicts[id] = set
	return nil
}

func unknownKey(e entry) *Error {
	if misplaced := misplacedKey(e); misplaced != nil {
		return misplaced
	}
	table, name := splitKey(e.key)
	var siblings []string
	for _, key := range allKeys() {
		if in, sibling := splitKey(key); in == table {
			siblings = append(siblings, sibling)
		}
	}
	if _, ok := nearest(name, siblings); !ok {
		if near, ok := nearest(e.key, allKeys()); ok {
			return e.errorf("unknown key; did you mean %q?", near)
		}
	}
	return e.errorf("unknown key%s", suggest(name, siblings...))
}

// misplacedKey recognises a good key in the wrong table, most often a top-level
// one that was added at the end of the file.
func misplacedKey(e entry) *Error {
	_, name := splitKey(e.key)
	if _, ok := settings[name]; ok {
		return e.errorf("%q belongs at the top of the file, above the first [table]", name)
	}
	if _, ok := catalogueIndex[name]; ok && !e.isTable() {
		return e.errorf("a rule's verdict belongs under [rules]")
	}
	return nil
}

func allKeys() []string {
	return slices.Concat(slices.Sorted(maps.Keys(settings)), tables, []string{"custom"})
}

func splitKey(key string) (table, name string) {
	if i := strings.LastIndexByte(key, '.'); i >= 0 {
		return key[:i], key[i+1:]
	}
	return "", key
}

// suggest ends a message with the near miss, or else with all the choices.
func suggest(word string, choices ...string) string {
	if near, ok := nearest(word, choices); ok {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	if len(choices) == 0 {
		return "; 'fwlog policy init --print' shows every key"
	}
	return "; the choices are " + strings.Join(choices, ", ")
}
