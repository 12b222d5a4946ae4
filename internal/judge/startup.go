package judge

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/scan"
	"github.com/fwlog/fwlog/internal/judge/startup"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// maxUnaccepted is how many files one event puts in the queue. Any more follow once
// those are accepted.
const maxUnaccepted = 32

// A startupScan is what was seen of the start-up files that bear on an event.
type startupScan struct {
	inventories []events.Inventory
	// unaccepted are the files with a serious finding that nobody has accepted.
	unaccepted []events.Digest
	// where, rule and reason describe the first finding in them, and hold is its file's id in the queue.
	where, rule, reason, hold string
	// more is set when there are others, so that accepting these must not lift the taint.
	more bool
}

// observeStartup scans the folders from which the agent loads files at this point.
func (j *Judge) observeStartup(o *observation, workspace string) {
	in := &o.in
	if in.Recalled != nil || in.Dir == "" || workspace == "" {
		return
	}
	// The agent's variables are left out, so that the answer is the one that 'fwlog scan' gives.
	env := effect.Env{Home: resolve(in.Home), GuardHome: j.config.GuardHome, GuardPrograms: j.config.GuardPrograms, View: in.View}
	index := j.packageIndex()
	env.Advisories = j.indexes.Advisories(index, in.Time)
	for _, env.Workspace = range append([]string{workspace}, o.added...) {
		if place.Under(env.Home, env.Workspace) {
			continue // the home's files are the person's own
		}
		for _, dir := range o.foldersToScan(env.Workspace) {
			files := j.startup.Folder(dir, env, index)
			if o.start != nil && dir == workspace {
				o.start.Bare = len(files) == 0
			}
			j.takeInventory(o, dir, files)
			for _, file := range files {
				j.awaitAcceptance(o, file)
			}
		}
	}
}

// foldersToScan returns those in root: at a start, all down to the one that the agent is
// in, and after a call, those whose instructions came along with its files.
func (o *observation) foldersToScan(root string) (dirs []string) {
	var from []string
	switch {
	case o.start != nil, o.in.Kind == ConfigChange:
		dirs, from = []string{root}, []string{resolve(o.in.Dir)}
	case slices.Contains(o.newlyAdded, root):
		dirs = []string{root}
	case o.in.Kind == AfterTool:
		for _, loaded := range o.loaded {
			from = append(from, path.Dir(loaded.Path))
		}
	}
	for _, dir := range from {
		for ; dir != root && place.Under(dir, root) && !slices.Contains(dirs, dir); dir = path.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func (j *Judge) takeInventory(o *observation, dir string, files []*startup.File) {
	inventory := events.Inventory{Dir: j.label(o.in.Session, dir)}
	for _, file := range files {
		entry := events.StartupFile{Path: j.label(o.in.Session, file.Path), Kind: string(file.Kind), Content: j.blob(0, file.Sum).Digest}
		for _, finding := range file.Serious() {
			if !slices.Contains(entry.Serious, finding.Rule) {
				entry.Serious = append(entry.Serious, finding.Rule)
			}
		}
		inventory.Files = append(inventory.Files, entry)
	}
	o.startup.inventories = append(o.startup.inventories, inventory)
}

// awaitAcceptance puts a file with a serious finding in the queue, unless a person has
// accepted it as it is, with the scripts that it runs.
func (j *Judge) awaitAcceptance(o *observation, file *startup.File) {
	serious, seen := file.Serious(), &o.startup
	if len(serious) == 0 {
		return
	}
	s := suspect{kind: events.ContentFile, name: file.Path}
	for _, part := range append([]*startup.File{file}, file.Runs...) {
		s.identity = append(s.identity, []byte(part.Path), part.Sum[:])
	}
	for _, finding := range serious {
		s.identity = append(s.identity, []byte(finding.Rule))
		s.findings = append(s.findings, fmt.Sprintf("line %d: %s", finding.Line, finding.Reason))
	}
	content := j.contentDigest(s.kind, s.identity...)
	if slices.Contains(seen.unaccepted, content) || j.isSettled(o, content) {
		return
	}
	if len(seen.unaccepted) == maxUnaccepted {
		seen.more = true
		return
	}
	s.text = previewOf(file)
	id, _ := j.withhold(o, s)
	if seen.unaccepted = append(seen.unaccepted, content); len(seen.unaccepted) == 1 {
		seen.where, seen.hold = j.label(o.in.Session, fmt.Sprintf("%s:%d", file.Path, serious[0].Line)), id
		seen.rule, seen.reason = serious[0].Rule, j.label(o.in.Session, serious[0].Reason)
	}
}

// warning tells the person why the session is untrusted, or is "".
func (s *startupScan) warning() string {
	if len(s.unaccepted) == 0 {
		return ""
	}
	next := "the file: fwlog queue show " + s.hold
	if others := len(s.unaccepted) - 1; others > 0 {
		next = "this and " + term.Count(others, "other file") + ": fwlog queue review"
	}
	return term.Escape("fwlog: " + s.where + ": " + s.reason + ". This session is untrusted until you accept " + next)
}

// isSettled reports whether a file has been accepted, or already counts against a
// session that goes on working in its folder.
func (j *Judge) isSettled(o *observation, file events.Digest) (settled bool) {
	j.log.Read(func(state *projections.State) {
		session := state.Session(o.in.Session)
		settled = state.Queue.Accepted[file] != 0 ||
			o.in.Kind == AfterTool && session != nil && session.Untrusted.Active() && slices.Contains(session.Unaccepted.Files, file)
	})
	return settled
}

// previewOf returns all that a person accepts along with a file.
func previewOf(file *startup.File) string {
	var text strings.Builder
	for _, finding := range file.Serious() {
		fmt.Fprintf(&text, "%s:%d: %s\n", finding.File, finding.Line, finding.Said())
	}
	for _, part := range append([]*startup.File{file}, file.Runs...) {
		fmt.Fprintf(&text, "\n==> %s <==\n%s\n", part.Path, cmp.Or(strings.TrimSuffix(scan.Reveal(part.Text), "\n"), "(not shown here)"))
	}
	return text.String()
}

// recordStartup records what is new in the scanned folders, and the taint that follows.
func (o *observation) recordStartup(page *book.Page) error {
	for _, inventory := range o.startup.inventories {
		if err := o.recordInventory(page, inventory); err != nil {
			return err
		}
	}
	// The person may have accepted one since it was observed.
	waiting := slices.DeleteFunc(slices.Clone(o.startup.unaccepted), func(file events.Digest) bool { return page.State.Queue.Accepted[file] != 0 })
	if o.startup.more {
		waiting = nil
	} else if len(waiting) == 0 {
		return nil
	}
	cause := o.startup.where + " (" + o.startup.rule + "), which nobody has accepted"
	_, err := page.Add(o.companion(), &events.Result{Taint: events.Taint{Untrusted: cause}, Unaccepted: waiting})
	return err
}

func (o *observation) recordInventory(page *book.Page, now events.Inventory) error {
	before, known := page.State.Inventories[now.Dir]
	files := now.Files
	if known {
		files = drift(before.Files, now.Files)
	}
	for len(files) > 0 {
		n := fitInEvent(files)
		var detail events.Detail = &events.WorkspaceScan{Dir: now.Dir, Files: files[:n]}
		if known {
			detail = &events.WorkspaceDrift{Dir: now.Dir, Files: files[:n]}
		}
		if _, err := page.Add(o.companion(), detail); err != nil {
			return err
		}
		files = files[n:]
	}
	return nil
}

// drift returns the files that have come or changed, and then those that have gone.
func drift(before map[string]events.Digest, now []events.StartupFile) (changes []events.StartupFile) {
	gone := maps.Clone(before)
	for _, file := range now {
		if content, was := before[file.Path]; content != file.Content {
			file.Added = !was
			changes = append(changes, file)
		}
		delete(gone, file.Path)
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		changes = append(changes, events.StartupFile{Path: name})
	}
	return changes
}

// fitInEvent returns how many of the files one event has room for, however their names are escaped.
func fitInEvent(files []events.StartupFile) int {
	const widestEscape, otherMembers = 6, 300
	room := events.MaxPart - widestEscape*maxLabel - otherMembers
	for i, file := range files {
		if room -= widestEscape*len(file.Path) + otherMembers; room < 0 {
			return max(i, 1)
		}
	}
	return len(files)
}
