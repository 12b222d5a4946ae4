package effect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// Analyze returns what call would do. It reads files, but changes none and runs
// no program.
func Analyze(call Call, env Env) []events.Effect {
	if size := call.namesSize(); size > shell.MaxCommand {
		return []events.Effect{{Kind: events.EffectOversize, By: call.Tool, Note: fmt.Sprintf("its paths and addresses come to %d bytes", size)}}
	}
	a := &analysis{env: env}
	a.shell = shell.New(a, call.Dir, len(call.Command))
	tool := &command{analysis: a, by: call.Tool, dir: call.Dir}
	switch call.Kind {
	case Shell:
		a.shell.Eval(shell.Text(strings.ReplaceAll(call.Command, shell.Hole, "\uFFFD")))
	case Read:
		for _, name := range call.Paths {
			tool.readTree(shell.Value{Text: a.withHome(name), Glob: strings.ContainsAny(name, "*?")})
		}
	case Change:
		for _, edit := range call.Edits {
			tool.edit(edit)
		}
	case Fetch:
		for _, url := range call.URLs {
			tool.fetchPage(shell.Text(url), events.ChannelWeb)
		}
	case Search:
		tool.emit(events.Effect{
			Kind: events.EffectFetch, Channel: events.ChannelSearch, Bytes: int64(len(call.Query)),
			Traits: []events.Trait{events.TraitCarriesData},
		})
	case MCP:
		tool.callServer(call.Server, call.Input)
	case List, Bookkeeping:
	case Unknown:
		tool.emit(events.Effect{Kind: events.EffectUnknownTool})
	}
	if a.oversize != "" {
		return []events.Effect{{Kind: events.EffectOversize, By: call.Tool, Note: a.oversize}}
	}
	return a.effects
}

// An analysis gathers the effects of one call. For a shell command it is the
// [shell.Machine], and remembers what the command's earlier parts did.
type analysis struct {
	env   Env
	shell *shell.Shell
	paths *place.Map

	effects []events.Effect
	// times counts how often each effect was met.
	times    map[string]int
	oversize string

	// written is the content of the files that the call has written.
	written map[string]shell.Value
	// repos are the repositories that it has touched, by their roots.
	repos map[string]*repository
	// manifests are the names of the packages that each file lists.
	manifests map[string][]string
	temps     int
	// guessing is set while following text that may not be a shell command at all.
	guessing bool
}

// places is made on first use, since many calls name no file.
func (a *analysis) places() *place.Map {
	if a.paths == nil {
		marks := place.Landmarks{
			Home: a.env.Home, Workspace: a.env.Workspace, TempDirs: a.env.TempDirs,
			GuardHome: a.env.GuardHome, GuardPrograms: a.env.GuardPrograms,
		}
		if a.env.Recalled != nil {
			marks.Worktrees = a.env.Recalled.Worktrees
		}
		a.paths = place.New(marks, a.shell.Spend)
	}
	return a.paths
}

// withHome expands a leading "~", as the agents' tools and many programs do.
func (a *analysis) withHome(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return cmp.Or(a.env.Home, shell.Hole) + name[1:]
	}
	return name
}

const (
	// effectWork is what a new effect costs of the shell's allowance. It is set so
	// that a long loop is summed up before its effects outgrow an event.
	effectWork = 2 << 10
	// maxRepeats is how many equal requests are listed, each to count against the
	// budget. The bytes of any more are added to the last.
	maxRepeats = 50
)

// record puts e at position at among the effects, unless it is there already.
func (a *analysis) record(at int, e events.Effect) {
	for _, field := range []*string{&e.By, &e.Path, &e.From, &e.Target, &e.Note} {
		*field = shown(*field)
	}
	key := fmt.Sprint(e)
	if !a.shell.Spend(len(key)) {
		return
	}
	if a.times == nil {
		a.times = make(map[string]int)
	}
	a.times[key]++
	request := e.Kind == events.EffectFetch || e.Kind == events.EffectSend
	switch times := a.times[key]; {
	case times == 1, request && times <= maxRepeats:
		a.shell.Spend(effectWork)
		a.effects = slices.Insert(a.effects, at, e)
	case request:
		a.shell.Spend(len(a.effects))
		for i, earlier := range slices.Backward(a.effects) {
			if earlier.Kind == e.Kind && earlier.Host == e.Host && earlier.Channel == e.Channel {
				a.effects[i].Bytes += e.Bytes
				break
			}
		}
	case e.Kind != events.EffectWrite && times <= maxRepeats && a.wrote(e.Path):
		a.effects = slices.Insert(a.effects, at, e) // it may be another file by now
	}
}

// wrote reports whether the call has written file, or a folder that holds it.
func (a *analysis) wrote(file string) bool {
	return file != "" && a.shell.Spend(len(a.effects)) &&
		slices.ContainsFunc(a.effects, func(e events.Effect) bool { return e.Kind == events.EffectWrite && place.Under(file, e.Path) })
}

// shown returns text with its holes as a person would write them.
func shown(text string) string { return strings.ReplaceAll(text, shell.Hole, "…") }

// traits returns the traits that hold, of those given.
func traits(held ...events.Trait) []events.Trait {
	return slices.DeleteFunc(held, func(t events.Trait) bool { return t == "" })
}

// when returns trait if it holds, for [traits].
func when(holds bool, trait events.Trait) events.Trait {
	if holds {
		return trait
	}
	return ""
}
