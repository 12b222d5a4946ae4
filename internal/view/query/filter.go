package query

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
)

// Terms are a filter as a person types it, in flags or in an address.
type Terms struct {
	Session, Agent, Tool, Verdict, Rule, Type string
	Path, Host, Secret, Grep                  string
	Since, Until                              string
}

// A Term is one of the [Terms].
type Term struct {
	Name  string
	Value *string
	// Usage names the value in back quotes, as a flag's does.
	Usage string
	// List is set when the value may be several, with commas between.
	List bool
}

// Add gives the term a value. It does not let a second silently replace the first.
func (t Term) Add(value string) error {
	switch {
	case *t.Value == "":
		*t.Value = value
	case t.List:
		*t.Value += "," + value
	default:
		return errors.New("it may be given only once")
	}
	return nil
}

// List returns the terms under the names that flags and addresses use.
func (t *Terms) List() []Term {
	return []Term{
		{"session", &t.Session, "only the session with this `id` (a prefix will do)", false},
		{"agent", &t.Agent, "only these `agents`: claude, codex, gemini, cursor, generic", true},
		{"tool", &t.Tool, "only calls of these `tools`, such as Bash", true},
		{"verdict", &t.Verdict, "only these `verdicts`: allow, ask, hold, deny", true},
		{"rule", &t.Rule, "only calls on which one of these `rules` fired", true},
		{"type", &t.Type, "only these `types` of event, such as decision or vault", true},
		{"path", &t.Path, "only what touched this file or folder (a `path`, a name or a glob)", false},
		{"host", &t.Host, "only what involved this `host` or its subdomains", false},
		{"secret", &t.Secret, "only what involved this `secret`: a vault name, a kind of token, a file, or * for any", false},
		{"grep", &t.Grep, "only events that hold this `text`, in any letter case", false},
		{"since", &t.Since, "only events from this `time` on: 2h, 3d, 2026-12-01 or RFC 3339", false},
		{"until", &t.Until, "only events up to this `time`", false},
	}
}

// A Filter picks events. The zero value picks them all.
type Filter struct {
	// Brief leaves out [Routine] events, unless their type was asked for.
	Brief bool
	// Shown is how many events were shown earlier. The results of those calls
	// are news, so Brief keeps them.
	Shown uint64
	// WholeSession takes the session term for a whole id, and not a prefix.
	WholeSession bool

	session                               string
	agents, tools, verdicts, rules, types []string
	paths                                 []string
	host, secret, grep                    string
	since, until                          time.Time

	// needles hold, for each term on the leaf, texts of which a stored leaf must
	// contain one. They spare a search from decoding most of the log.
	needles [][][]byte
}

// Filter checks the terms. Ages count back from now, and a path that says where it
// starts is looked up on this machine.
func (t Terms) Filter(now time.Time) (*Filter, error) {
	f := &Filter{
		session: RunOrSession(strings.TrimSpace(t.Session)),
		agents:  list(t.Agent), tools: list(t.Tool), verdicts: list(t.Verdict), rules: list(t.Rule), types: list(t.Type),
		secret: strings.ToLower(strings.TrimSpace(t.Secret)),
		grep:   strings.ToLower(t.Grep),
	}
	for _, verdict := range f.verdicts {
		if !slices.Contains(Verdicts[:], events.Verdict(verdict)) {
			return nil, fmt.Errorf("%q is no verdict; choose from allow, ask, hold and deny", verdict)
		}
	}
	if typed := strings.TrimSpace(t.Path); typed != "" {
		f.paths = spellings(typed)
	}
	if host := strings.TrimPrefix(strings.TrimSpace(t.Host), "*."); host != "" {
		var ok bool
		if f.host, ok = effect.Host(host); !ok {
			return nil, fmt.Errorf("%q is no host; write a name such as github.com, or an address", t.Host)
		}
	}
	var err error
	if t.Since != "" {
		if f.since, err = ParseSince(t.Since, now); err != nil {
			return nil, err
		}
	}
	if t.Until != "" {
		if f.until, err = ParseUntil(t.Until, now); err != nil {
			return nil, err
		}
		if f.until.Before(f.since) {
			return nil, errors.New("the period ends before it begins; swap since and until")
		}
	}
	f.prepare()
	return f, nil
}

func list(text string) []string {
	var values []string
	for value := range strings.SplitSeq(strings.ToLower(text), ",") {
		if value = strings.TrimSpace(value); value != "" {
			values = append(values, value)
		}
	}
	return values
}

// OfSession returns the filter that picks the events of one session, or of a run and
// the sessions in it.
func OfSession(id string) *Filter {
	f := &Filter{session: id, WholeSession: true}
	f.prepare()
	return f
}

// Since returns the start of the filter's period, or the zero time.
func (f *Filter) Since() time.Time { return f.since }

// Paths returns the spellings of the path that the filter looks for.
func (f *Filter) Paths() []string { return f.paths }

// Match decodes record if the filter picks it.
func (f *Filter) Match(record events.Record) (row Row, ok bool, err error) {
	if f.excludes(record) {
		return Row{}, false, nil
	}
	e, err := record.Decode()
	if err != nil {
		return Row{}, false, err
	}
	row = Row{Event: e, Record: record}
	return row, f.matchLeaf(e.Leaf) && f.matchDetail(row), nil
}

func (f *Filter) matchLeaf(leaf events.Leaf) bool {
	fired := func(rule string) bool { return among(f.rules, rule) }
	return f.matchSession(leaf.Session) &&
		among(f.agents, leaf.Agent) && among(f.tools, leaf.Tool) && among(f.verdicts, string(leaf.Verdict)) &&
		(f.types == nil || f.matchType(string(leaf.Type))) &&
		(f.rules == nil || slices.ContainsFunc(leaf.Rules, fired)) &&
		f.inPeriod(leaf.Time)
}

func (f *Filter) matchType(logged string) bool {
	return slices.ContainsFunc(f.types, func(want string) bool {
		rest, ok := strings.CutPrefix(logged, want)
		return ok && (rest == "" || rest[0] == '.')
	})
}

func (f *Filter) matchSession(id string) bool {
	if f.WholeSession {
		return id == f.session || RunOrSession(id) == f.session
	}
	return SessionBegins(id, f.session) || SessionBegins(RunOrSession(id), f.session)
}

func among(wanted []string, value string) bool {
	return wanted == nil || slices.Contains(wanted, strings.ToLower(value))
}

func (f *Filter) inPeriod(t time.Time) bool {
	return !t.Before(f.since) && (f.until.IsZero() || !t.After(f.until))
}

func (f *Filter) matchDetail(row Row) bool {
	if f.Brief && f.types == nil && Routine(row.Event) {
		if result, ok := row.Detail.(*events.Result); !ok || result.Decision >= f.Shown {
			return false
		}
	}
	if f.grep != "" && !holdsText(row.Record.Leaf, f.grep) && !holdsText(row.Record.Detail, f.grep) {
		return false
	}
	if f.paths == nil && f.host == "" && f.secret == "" {
		return true
	}
	touched := touches(row.Detail)
	return (f.paths == nil || slices.ContainsFunc(f.paths, touched.hasPath)) &&
		(f.host == "" || slices.ContainsFunc(touched.hosts, f.matchHost)) &&
		(f.secret == "" || slices.ContainsFunc(touched.secrets, f.matchSecret))
}

// hasPath reports whether wanted was touched, or lies in a folder changed as a whole.
func (t touched) hasPath(wanted string) bool {
	return slices.ContainsFunc(t.paths, func(logged string) bool { return matchPath(wanted, logged) }) ||
		slices.ContainsFunc(t.trees, func(folder string) bool { return isUnder(wanted, folder) })
}

// matchPath compares whole names, so that a.txt does not find data.txt.
func matchPath(wanted, logged string) bool {
	if path.IsAbs(wanted) {
		return isUnder(logged, wanted) || glob(wanted, logged)
	}
	return strings.Contains("/"+logged+"/", "/"+wanted+"/") || glob("**/"+wanted, logged)
}

func isUnder(file, folder string) bool {
	return strings.HasPrefix(file+"/", strings.TrimSuffix(folder, "/")+"/")
}

func glob(pattern, logged string) bool {
	matched, _ := doublestar.Match(pattern, logged) // A bad pattern is a plain name.
	return matched
}

func (f *Filter) matchHost(logged string) bool {
	names := func(host string) bool { return host == f.host || strings.HasSuffix(host, "."+f.host) }
	colon := strings.LastIndexByte(logged, ':')
	return names(logged) || colon > 0 && names(logged[:colon])
}

func (f *Filter) matchSecret(logged string) bool {
	return f.secret == "*" || strings.Contains(strings.ToLower(logged), f.secret)
}

func (f *Filter) prepare() {
	if session := strings.ToLower(f.session); storedAsIs(session) {
		f.needles = append(f.needles, [][]byte{[]byte(`"` + session), []byte(events.InRun("", session))})
	}
	for _, values := range [][]string{f.agents, f.tools, f.verdicts, f.rules, f.types} {
		if len(values) == 0 || slices.ContainsFunc(values, func(v string) bool { return !storedAsIs(v) }) {
			continue
		}
		var needles [][]byte
		for _, value := range values {
			needles = append(needles, []byte(`"`+value))
		}
		f.needles = append(f.needles, needles)
	}
}

// storedAsIs reports whether JSON has no need to escape any of text.
func storedAsIs(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' })
}

// excludes reports whether the stored bytes alone rule record out. It is only a
// shortcut: it never excludes what the full comparison would pick.
func (f *Filter) excludes(record events.Record) bool {
	if !f.since.IsZero() || !f.until.IsZero() {
		_, rest, _ := bytes.Cut(record.Leaf, []byte(`"time":"`))
		stamp, _, _ := bytes.Cut(rest, []byte(`"`))
		if t := new(time.Time); t.UnmarshalText(stamp) == nil && !f.inPeriod(*t) {
			return true
		}
	}
	if len(f.needles) > 0 && !hasOddEscapes(record.Leaf) {
		leaf := bytes.ToLower(record.Leaf)
		for _, needles := range f.needles {
			if !slices.ContainsFunc(needles, func(needle []byte) bool { return bytes.Contains(leaf, needle) }) {
				return true
			}
		}
	}
	return lacks(record.Detail, f.host) || lacks(record.Leaf, f.grep) && lacks(record.Detail, f.grep) ||
		f.paths != nil && !slices.ContainsFunc(f.paths, func(name string) bool { return !lacksPath(record.Detail, name) })
}

func lacks(stored []byte, lower string) bool {
	return storedAsIs(lower) && !bytes.Contains(bytes.ToLower(stored), []byte(lower)) && !hasOddEscapes(stored)
}

func lacksPath(stored []byte, name string) bool {
	return storedAsIs(name) && !strings.ContainsAny(name, "*?[{") && !bytes.Contains(stored, []byte(name)) &&
		!bytes.Contains(stored, []byte(events.TraitRecursive)) && !hasOddEscapes(stored)
}

// hasOddEscapes reports whether stored may spell an ordinary character as an
// escape, as JSON allows.
func hasOddEscapes(stored []byte) bool {
	return bytes.Contains(stored, []byte(`\u`)) || bytes.Contains(stored, []byte(`\/`))
}
