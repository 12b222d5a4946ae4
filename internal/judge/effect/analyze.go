package effect

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/judge/stake"
)

// Examine returns what call would do, and the files that it is aimed at. It reads
// files, but changes none and runs no program.
func Examine(call Call, env Env) ([]events.Effect, []stake.Target) {
	if size := call.namesSize(); size > shell.MaxCommand {
		return []events.Effect{{Kind: events.EffectOversize, By: call.Tool, Note: fmt.Sprintf("its paths and addresses come to %d bytes", size)}}, nil
	}
	a := &analysis{env: env, aims: aims{line: call.Command}}
	a.shell = shell.New(a, call.Dir, len(call.Command))
	tool := &command{analysis: a, by: call.Tool, dir: call.Dir}
	switch call.Kind {
	case Shell:
		a.settleShown(a.shell.Eval(shell.Text(strings.ReplaceAll(call.Command, shell.Hole, "\uFFFD"))).Flow)
	case Read:
		for _, name := range call.Paths {
			// A search tool skips ignored folders, so it is not followed below the first level.
			name = strings.ReplaceAll(name, "**", "*")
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
		tool.callServer(call)
	case List, Bookkeeping:
	case Unknown:
		tool.emit(events.Effect{Kind: events.EffectUnknownTool})
	}
	return a.conclude(call.Tool), a.targets
}

// MayAdd reports whether dir can be added to a workspace.
func MayAdd(dir string, env Env) bool { return newLoader(dir, env).places().MayAdd(dir) }

func (a *analysis) conclude(tool string) []events.Effect {
	if a.oversize != "" {
		return []events.Effect{{Kind: events.EffectOversize, By: tool, Note: a.oversize}}
	}
	if a.missed != nil {
		return append(a.effects, Unseen(a.missed))
	}
	return a.effects
}

// Unseen returns the effect that stands for whatever err kept from being looked at.
func Unseen(err error) events.Effect {
	note := err.Error()
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		note = path.Base(failed.Path) + ": " + failed.Err.Error()
	}
	return events.Effect{Kind: events.EffectUnseen, Note: shown(note)}
}

// An analysis gathers the effects of one call. For a shell command it is the
// [shell.Machine], and remembers what the command's earlier parts did.
type analysis struct {
	env   Env
	shell *shell.Shell
	paths *place.Map
	aims

	effects []events.Effect
	// writes are the paths of the writes among them, and listed says how many of
	// those there were when each effect was last listed.
	writes   []string
	listed   map[string]int
	oversize string
	// missed is the first reason why a part of the call was not looked at.
	missed error
	// matches counts the files that its patterns have stood for.
	matches int

	// written is the content of the files that the call has written.
	written map[string]shell.Value
	// repos are the repositories that it has touched, by their roots.
	repos map[string]*repository
	// manifests are the names of the packages that each file lists.
	manifests map[string][]string
	// baselines are those names as they were before the call changed the file.
	baselines map[string][]string
	temps     int
	// switched is the cluster that it has made the current one, if any.
	switched kubeContext
	// masked are the variables that an enclosing 'fwlog run' fills from the vault.
	// It keeps their values out of what is printed.
	masked []string
	// loadedVariables is set once variables may have been set that its shell does not
	// know of, other than those of a Python environment and the vault's values.
	loadedVariables bool

	// running is the command at hand, after those that run it, and following are
	// the scripts that those are in.
	running   []shell.Command
	following []string
	// tasks are those that the outermost task has led to so far.
	tasks map[task]bool
	// kept is the flow of all that has gone into a file or a request, and handedOn is
	// set once a program has been given a credential.
	kept     *shell.Flow
	handedOn bool
	// elsewhere is set while following a command on another machine, and piped are
	// the files of this one that it gets as input.
	elsewhere bool
	piped     []string
	// guessing is set while following text that may not be a shell command at all.
	guessing bool
}

// Spend implements [place.Meter].
func (a *analysis) Spend(work int) bool { return a.shell.Spend(work) }

// Miss implements [place.Meter]. It ignores a nil error.
func (a *analysis) Miss(err error) { a.missed = cmp.Or(a.missed, err) }

// places is made on first use, since many calls name no file.
func (a *analysis) places() *place.Map {
	if a.paths == nil {
		marks := a.env.Landmarks()
		marks.Elsewhere = a.elsewhere
		if a.env.Recalled != nil {
			marks.Worktrees = a.env.Recalled.Worktrees
		}
		a.paths = place.New(marks, a)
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

// What things cost of the shell's allowance.
const (
	effectWork = 256     // a new effect
	parseWork  = 2 << 10 // a repository's settings, or a regular expression
)

// record puts e at position at among the effects, unless it is there already.
// Each request is listed, since each counts against the budgets.
func (a *analysis) record(at int, e events.Effect) {
	for _, field := range []*string{&e.By, &e.Path, &e.From, &e.Target, &e.Scope, &e.Act, &e.Note} {
		*field = shown(*field)
	}
	key := fmt.Sprint(e)
	if !a.shell.Spend(len(key)) {
		return
	}
	if a.listed == nil {
		a.listed = make(map[string]int)
	}
	writes, repeats := a.listed[key]
	switch {
	case !repeats, e.Kind == events.EffectFetch, e.Kind == events.EffectSend:
	case e.Kind == events.EffectWrite:
		a.writes = append(a.writes, e.Path)
		return
	case !a.wroteSince(writes, e.Path): // else it may be another file by now
		return
	}
	if e.Kind == events.EffectWrite {
		a.writes = append(a.writes, e.Path)
	}
	a.shell.Spend(effectWork)
	a.listed[key], a.effects = len(a.writes), slices.Insert(a.effects, at, e)
}

// wrote reports whether the call has written file, or a folder that holds it.
func (a *analysis) wrote(file string) bool { return a.wroteSince(0, file) }

func (a *analysis) wroteSince(writes int, file string) bool {
	return file != "" && a.shell.Spend(len(a.writes)-writes) &&
		slices.ContainsFunc(a.writes[writes:], func(written string) bool { return place.Under(file, written) })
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
