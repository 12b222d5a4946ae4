package stake

import (
	"path"
	"slices"

	"github.com/fwlog/fwlog/events"
)

// Recall is [Survey] for a call from the past, whose files are gone. A discard is
// known to be safe only after a stash in the same call, or if it names files that
// the session wrote.
func Recall(targets []Target, wrote func(file string) bool) Findings {
	findings, unsafe := noFindings(), map[Key]bool{}
	stashes := map[string]Target{}
	for _, t := range targets {
		stash, stashed := stashes[t.Path]
		safe := false
		switch {
		case t.Doubt != "":
		case t.Act == Stash && t.Paths == nil:
			stashes[t.Path] = t
		case t.Act == Restore || t.Act == Clean:
			safe = stashed && (t.Act == Restore || stash.Untracked && (stash.Ignored || !t.Ignored)) ||
				t.Paths != nil && !slices.ContainsFunc(t.Paths, func(name string) bool { return !wrote(path.Join(t.Path, name)) })
		case t.Act > Stash:
			delete(stashes, t.Path)
		}
		if unsafe[t.Effect] = unsafe[t.Effect] || !safe; unsafe[t.Effect] {
			delete(findings.Losses, t.Effect)
		} else {
			findings.Losses[t.Effect] = new(events.Loss)
		}
	}
	return findings
}
