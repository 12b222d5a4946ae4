// Package changes answers "what did it change?" from the log: the files that calls
// made, changed and deleted, with their commits, pushes, hosts and stops.
package changes

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/task"
	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/internal/view/query"
)

// Unseen is what every report must say of itself.
const Unseen = "Changes made inside a script or a program, such as a formatter or a build, are not seen."

// A Report is the changes of some calls. It is the JSON form of the changes command.
type Report struct {
	Sessions []string  `json:"sessions"`
	Since    time.Time `json:"since,omitzero"`
	// Workspace is set when all the sessions have the same one.
	Workspace string `json:"workspace,omitzero"`
	Calls     int    `json:"calls"`
	// Withheld counts the calls of which the log does not say what they did.
	Withheld int `json:"withheld,omitzero"`
	// Pruned is the first event that the home holds. Earlier calls are left out.
	Pruned uint64 `json:"pruned,omitzero"`

	// Tasks are filled in by [Report.AddTasks].
	Tasks []task.Status `json:"tasks,omitempty"`

	Files   []*File `json:"files"`
	Commits []Act   `json:"commits"`
	Pushes  []Act   `json:"pushes"`
	Hosts   []*Host `json:"hosts"`
	Stops   []Stop  `json:"stops"`

	Sandbox []SandboxNote `json:"sandbox,omitempty"`

	// Head is the signed head of the log that this was read from.
	Head   string `json:"head"`
	Unseen string `json:"unseen"`
}

// A Change is what has become of a file, all calls taken together.
type Change string

// The changes.
const (
	Made    Change = "made"
	Changed Change = "changed"
	Deleted Change = "deleted"
)

// A File is a file that calls changed, or a folder where its files are not known.
type File struct {
	Path   string `json:"path"`
	Change Change `json:"change"`
	Folder bool   `json:"folder,omitzero"`
	// New is set when the calls made it, whatever became of it then.
	New bool `json:"new,omitzero"`
	// By are the tools and programs, and Events the calls.
	By     []string `json:"by"`
	Events []uint64 `json:"events"`
	// Undo is the last of those calls that saved it.
	Undo uint64 `json:"undo,omitzero"`
	// Doubtful is set when none of them is known to have succeeded.
	Doubtful bool `json:"doubtful,omitzero"`
	// Diff is filled in by [Copies.Complete].
	Diff string `json:"diff,omitzero"`

	// before is the file as the first call found it, if that call saved it.
	before  *saved.File
	secret  bool
	session string
}

// An Act is a commit, by its message, or a push, by where it went.
type Act struct {
	Seq  uint64 `json:"seq"`
	What string `json:"what"`
	// Doubtful is set when its call is not known to have succeeded.
	Doubtful bool `json:"doubtful,omitzero"`
}

// A Host is a host or an MCP server, and how often it was reached.
type Host struct {
	Name    string `json:"name"`
	Fetches int    `json:"fetches"`
	Sends   int    `json:"sends"`
	Wire    Wire   `json:"wire,omitzero"`
}

// A Stop is a call that was asked about, held or denied.
type Stop struct {
	Seq     uint64         `json:"seq"`
	Verdict events.Verdict `json:"verdict"`
	Rules   []string       `json:"rules"`
	Command string         `json:"command"`
	Ran     bool           `json:"ran"`
}

// Options say which calls are read.
type Options struct {
	// Filter picks the calls, and Paths the files of those.
	Filter, Paths *query.Filter
	// Copies may be nil. Otherwise the report needs [Copies.Complete].
	Copies *Copies
	// WorkspaceOf returns that of a session.
	WorkspaceOf func(session string) string
}

// A gathering is a report being read.
type gathering struct {
	Report
	Options
	files  map[string]*File
	hosts  map[string]*Host
	totals map[runAndHost]events.HostTraffic
	// secret holds the paths that are secret ones, or may have got the content of one.
	secret map[string]bool
}

// Read reports on the calls of src in span.
func Read(ctx context.Context, src query.Source, span query.Span, opts Options) (*Report, error) {
	g := &gathering{Options: opts, files: map[string]*File{}, hosts: map[string]*Host{}, secret: map[string]bool{}}
	g.totals = map[runAndHost]events.HostTraffic{}
	g.Since, g.Head, g.Unseen = opts.Filter.Since(), string(src.Head().Note), Unseen
	g.Pruned = query.Pruned(src)
	sessions, workspaces := map[string]bool{}, map[string]bool{}
	for row, err := range query.All(ctx, src, opts.Filter, span) {
		if err != nil {
			return nil, err
		}
		if traffic, ok := row.Detail.(*events.SandboxTraffic); ok && g.Paths.Touches(row) {
			g.addTraffic(row.Session, traffic)
		}
		if row.Type != events.TypeDecision {
			g.addSandbox(row)
			continue
		}
		if g.Calls++; !sessions[row.Session] {
			sessions[row.Session], workspaces[opts.WorkspaceOf(row.Session)] = true, true
			g.Sessions = append(g.Sessions, row.Session)
		}
		if decision, ok := row.Detail.(*events.Decision); ok {
			g.add(row, decision)
		} else {
			g.Withheld++
		}
	}
	if len(workspaces) == 1 {
		g.Workspace = opts.WorkspaceOf(g.Sessions[0])
	}
	g.Files = slices.SortedFunc(maps.Values(g.files), func(a, b *File) int { return strings.Compare(a.Path, b.Path) })
	for _, file := range g.Files {
		file.secret = g.isSecret(file.Path)
	}
	g.Hosts = slices.SortedFunc(maps.Values(g.hosts), func(a, b *Host) int { return strings.Compare(a.Name, b.Name) })
	return &g.Report, nil
}

func (g *gathering) add(row query.Row, decision *events.Decision) {
	ran := row.Fate == query.Ran || row.Fate == query.Failed
	// With a path asked for, the rest of the report is about the calls that name it.
	concerns := g.Paths.Touches(row)
	if concerns && row.Verdict != events.Allow {
		g.Stops = append(g.Stops, Stop{row.Seq, row.Verdict, row.Rules, query.Headline(row.Event), ran})
	}
	isShell := slices.ContainsFunc(decision.Effects, func(e events.Effect) bool { return e.Kind == events.EffectRun })
	// A command that fails may have done part of its work, and a file tool has not.
	if row.Fate == query.Refused || row.Declined() || row.Fate == query.Failed && !isShell {
		return
	}
	g.followSecrets(decision.Effects)
	g.addFiles(row, decision)
	for _, e := range decision.Effects {
		if concerns {
			g.addAct(row, e)
		}
	}
}

func (g *gathering) addAct(row query.Row, e events.Effect) {
	act := Act{Seq: row.Seq, Doubtful: row.Fate != query.Ran}
	switch {
	case e.Kind == events.EffectRun && e.By == "git commit" && !e.Has(events.TraitMore):
		act.What = commitMessage(e.Args)
		g.Commits = append(g.Commits, act)
	case e.Kind == events.EffectSend && e.Channel == events.ChannelGit:
		if act.What = cmp.Or(e.Target, e.Host, "a repository that is not known"); e.Has(events.TraitForce) {
			act.What += " (forced)"
		}
		g.Pushes = append(g.Pushes, act)
	}
	name := e.Host
	if e.Channel == events.ChannelMCP {
		name = "mcp:" + e.Target
	}
	switch {
	case name == "":
	case e.Kind == events.EffectSend:
		g.host(name).Sends += max(e.Count, 1)
	case e.Kind == events.EffectFetch:
		g.host(name).Fetches += max(e.Count, 1)
	case e.Kind == events.EffectConnect:
		g.host(name) // its totals come later
	}
}

// commitMessage returns the first line of the message among a commit's words.
func commitMessage(args []string) string {
	for i, arg := range args {
		message, found := strings.CutPrefix(arg, "--message=")
		isOption := arg == "--message" || strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.HasSuffix(arg, "m")
		if isOption && i+1 < len(args) {
			message, found = args[i+1], true
		}
		if subject, _, _ := strings.Cut(strings.TrimSpace(message), "\n"); found && subject != "…" {
			return subject
		}
	}
	return "(see the call for its message)"
}

// addFiles takes a call's files from its list where that is kept, since only the
// list says what a folder or a discard stood for, and the rest from its effects.
func (g *gathering) addFiles(row query.Row, decision *events.Decision) {
	var list saved.List
	if g.Copies != nil && !decision.Saved.List.IsZero() {
		list, _ = g.Copies.List(decision.Saved.List) // it may have expired
	}
	effectAt := map[string]events.Effect{}
	for _, e := range slices.Backward(decision.Effects) {
		if e.Kind == events.EffectWrite || e.Kind == events.EffectDelete || e.Kind == events.EffectDiscard {
			effectAt[e.Path] = e
		}
	}
	listed := map[string]bool{}
	for _, item := range list {
		if !item.Fate.Certain() {
			continue
		}
		var by string
		for dir := item.Path; dir != "/"; dir = path.Dir(dir) {
			listed[dir], by = true, cmp.Or(by, effectAt[dir].By)
		}
		if item.Mode.IsDir() && item.Missed == "" {
			continue
		}
		change := Changed
		if item.Fate == saved.Deleted {
			change = Deleted
		}
		file := g.note(row, item.Path, cmp.Or(by, row.Tool), change)
		if file.Folder = item.Mode.IsDir(); item.Missed == "" {
			if file.Undo = row.Seq; file.Events[0] == row.Seq {
				file.before = &item
			}
		}
	}
	for _, e := range decision.Effects {
		g.addEffect(row, e, listed[e.Path])
	}
}

func (g *gathering) addEffect(row query.Row, e events.Effect, listed bool) {
	known := g.files[e.Path]
	change := Changed
	switch {
	case e.Path == "", e.By == "mkdir", listed && (known == nil || e.Has(events.TraitMore)):
		return
	case e.Kind == events.EffectDelete && known == nil && (e.Has(events.TraitAbsent) || strings.Contains(e.Path, "*")):
		return
	case e.Kind == events.EffectDelete:
		change = Deleted
	case e.Kind == events.EffectDiscard && (strings.HasPrefix(e.By, "git stash") || e.Loss != nil && *e.Loss == events.Loss{}):
		return
	case e.Kind != events.EffectWrite && e.Kind != events.EffectDiscard:
		return
	}
	if e.Has(events.TraitMore) { // it stands for some of the files in a folder
		change = Changed
	}
	file := g.note(row, e.Path, e.By, change)
	file.Folder = file.Folder || e.Kind == events.EffectDiscard || e.Has(events.TraitMore) || e.Has(events.TraitRecursive) && !listed
	if known == nil && e.Has(events.TraitNew) {
		file.New, file.Change = true, Made
	}
	if change == Deleted && file.Folder {
		for name, within := range g.files {
			if strings.HasPrefix(name, e.Path+"/") && within.Change != Deleted {
				g.note(row, name, e.By, Deleted)
			}
		}
	}
}

// note records one call's change to a file. The report keeps only those asked for.
func (g *gathering) note(row query.Row, name, by string, change Change) *File {
	file := g.files[name]
	if file == nil {
		if file = (&File{Path: name, Doubtful: true}); g.Paths.NamesPath(name) {
			g.files[name] = file
		}
	}
	if file.Change, file.session = change, row.Session; file.New && change == Changed {
		file.Change = Made
	}
	file.Doubtful = file.Doubtful && row.Fate != query.Ran
	if !slices.Contains(file.By, by) {
		file.By = append(file.By, by)
	}
	file.Events = slices.Compact(append(file.Events, row.Seq))
	return file
}

// Name returns a file's path as a person would say it: from the workspace, and
// with a slash after a folder.
func (r *Report) Name(file *File) string {
	name := file.Path
	if r.Workspace != "" {
		name = cmp.Or(strings.TrimSuffix(strings.TrimPrefix(name+"/", r.Workspace+"/"), "/"), ".")
	}
	if file.Folder {
		name += "/"
	}
	return name
}

// Last returns the latest call that changed the file.
func (f *File) Last() uint64 { return f.Events[len(f.Events)-1] }
