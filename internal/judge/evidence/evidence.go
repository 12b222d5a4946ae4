// Package evidence tells whether a command line shows that a certain command succeeded.
//
// An agent reports one exit status for a whole line. That is the command's own only
// if the line ran just that command, in the right folder, and could not have
// succeeded without it. Whatever this package is unsure of does not count.
package evidence

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// A Command is one that a contract asks for. It runs in the workspace's root.
type Command struct {
	Text  string
	steps []step
}

// Parse reads a contract's command, and refuses one that could succeed although a part of it fails.
func Parse(text string) (Command, error) {
	steps, err := stepsOf(text, Place{Dir: "."})
	if err != nil {
		return Command{}, fmt.Errorf("this is no shell command: %w", err)
	}
	if len(steps) == 0 {
		return Command{}, errors.New("this runs nothing")
	}
	for _, s := range steps {
		if s.hidden != "" {
			return Command{}, fmt.Errorf("a failure of %q could pass, as %s; join commands with &&, put \"set -o pipefail &&\" before a pipe, or use a script", s, s.hidden)
		}
		if s.dir == "" {
			return Command{}, errors.New("give cd one folder, with no variable in it")
		}
	}
	return Command{text, steps}, nil
}

// A Place is where a line ran.
type Place struct {
	// Dir is the folder in which it began, Root the workspace's, and Home the user's.
	Dir, Root, Home string
	// Resolve follows the symlinks in a path, and RootOf returns the repository around a folder.
	Resolve, RootOf func(path string) string
}

// A Line is a command line that an agent ran.
type Line struct {
	steps []step
	at    Place
}

// ReadLine reads a line. One that cannot be read ran nothing.
func ReadLine(text string, at Place) Line {
	steps, _ := stepsOf(text, at)
	return Line{steps, at}
}

// A Run is a [Command] within a [Line].
type Run struct {
	// Doubt says why the line's success would not show the command's.
	Doubt string
	// Exposed is set when the command's failure would fail the line.
	Exposed bool
}

// Find returns the run of c in the line, if it has anything like one. The steps of
// the commands in all may stand beside it, whatever they do.
func (l Line) Find(c Command, all []Command) (run Run, found bool) {
	run.Exposed = true
	// Where a line runs a command twice, the later run is the one that tells.
	first, last := len(l.steps), 0
	for _, want := range slices.Backward(c.steps) {
		at := l.index(want, first)
		if at < 0 {
			return Run{Doubt: "only a part of the command ran"}, slices.ContainsFunc(l.steps, c.has)
		}
		got := l.steps[at]
		first, last = at, max(last, at)
		run.Doubt, run.Exposed = cmp.Or(run.Doubt, got.hidden), run.Exposed && got.hidden == ""
		switch {
		case got.dir == "":
			run.Doubt, run.Exposed = cmp.Or(run.Doubt, "fwlog cannot tell in which folder it ran"), false
		case !l.isIn(got, want):
			run.Doubt, run.Exposed = cmp.Or(run.Doubt, "it ran in another folder"), false
		case !got.is(want):
			run.Doubt = cmp.Or(run.Doubt, "it ran with other arguments or variables")
		}
	}
	for i, s := range l.steps {
		switch {
		case slices.ContainsFunc(all, func(c Command) bool { return c.has(s) }):
		case i < last && s.meddles:
			run.Doubt = cmp.Or(run.Doubt, "something before it may have changed what it does")
		case i > first && !s.changesNothing():
			run.Doubt = cmp.Or(run.Doubt, "something after it may have changed the workspace")
		}
	}
	return run, true
}

func (c Command) has(s step) bool { return slices.ContainsFunc(c.steps, s.is) }

// index returns the last step before end that is want in its folder, or else the last one like it, or -1.
func (l Line) index(want step, end int) int {
	like := -1
	for i := end - 1; i >= 0; i-- {
		if l.steps[i].is(want) && l.isIn(l.steps[i], want) {
			return i
		}
		if like < 0 && l.steps[i].resembles(want) {
			like = i
		}
	}
	return like
}

func (l Line) isIn(got, want step) bool {
	return got.dir != "" && l.at.Resolve(got.dir) == l.at.Resolve(join(l.at.Root, want.dir))
}

// harmlessFlags make a runner say more or less, or test harder. They are listed by
// runner, since -v has make and npm print their version and succeed.
var harmlessFlags = map[*lazyregexp.Regexp]*lazyregexp.Regexp{
	lazyregexp.New(`^go test\b`): lazyregexp.New(
		`^( -(v|json|race|cover|failfast|shuffle[= ]on|count[= ][1-9]\d*|timeout[= ]\w+))+$`),
	lazyregexp.New(`^((uv|poetry) run )?(python3? -m )?pytest\b`): lazyregexp.New(
		`^( (-[vqxs]+|-r[aA]|--(verbose|quiet|no-header|(tb|color|durations|maxfail)=\w+)))+$`),
	lazyregexp.New(`^cargo (test|build|check|clippy)\b`): lazyregexp.New(
		`^( (-v+|-q|--(verbose|quiet|locked|offline|no-fail-fast|color[= ](never|always))))+$`),
}

// harmlessVariable matches those that any program takes as a word on how to print.
var harmlessVariable = lazyregexp.New(`^(CI|NO_COLOR|FORCE_COLOR|TERM|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE|RUST_BACKTRACE)=\w*$`)

// is reports whether s does all that want does, and has nothing more that could make it pass.
func (s step) is(want step) bool {
	extra, found := s.beyond(want)
	return found && s.hasVariablesOf(want) && (len(extra) == 0 || s.takesAsHarmless(extra))
}

// hasVariablesOf reports whether s sets what want does, and only harmless variables besides.
func (s step) hasVariablesOf(want step) bool {
	variables := slices.DeleteFunc(slices.Clone(s.variables), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return harmlessVariable.MatchString(variable) && !slices.ContainsFunc(want.variables, func(v string) bool { return strings.HasPrefix(v, name+"=") })
	})
	return slices.Equal(variables, want.variables)
}

// takesAsHarmless reports whether extra words are harmless flags of the runner that s starts.
// The runner is s's own, so that a flag before its name is not taken for one of its.
func (s step) takesAsHarmless(extra []string) bool {
	line, added := strings.Join(s.words, " "), " "+strings.Join(extra, " ")
	for runner, flags := range harmlessFlags {
		if runner.MatchString(line) && flags.MatchString(added) {
			return true
		}
	}
	return false
}

// beyond returns the words of s that are not want's, if it has all of those in their order.
func (s step) beyond(want step) (extra []string, found bool) {
	rest := want.words
	for _, word := range s.words {
		if len(rest) > 0 && word == rest[0] {
			rest = rest[1:]
		} else {
			extra = append(extra, word)
		}
	}
	return extra, len(rest) == 0
}

// resembles reports whether s has the words of want, perhaps with others between them.
func (s step) resembles(want step) bool {
	if len(s.words) == 0 || len(want.words) == 0 || s.words[0] != want.words[0] {
		return s.is(want)
	}
	_, found := s.beyond(want)
	return found
}

var keepsFiles = lazyregexp.New(`^git( --no-pager)? (add|commit|diff|log|push|rev-parse|show|status)( |$)`)

// changesNothing reports whether s leaves the workspace's files as they are, so
// that their fingerprint after the line is the one that the command saw.
func (s step) changesNothing() bool {
	switch {
	case len(s.words) == 0 || s.writes || s.meddles:
		return false
	case s.words[0] == "git":
		return keepsFiles.MatchString(s.String()) && !strings.Contains(s.String(), " --output")
	}
	return among("cat date echo grep head ls printf pwd tail true wc", s.words[0]) || s.String() == "go vet ./..." ||
		s.words[0] == "tee" && !slices.ContainsFunc(s.words[1:], func(word string) bool { return word != "-a" && !isLog(word) })
}

// isLog reports whether a file is, by its name, none that a build reads.
func isLog(file string) bool {
	file = path.Clean(file)
	return among(".log .out", path.Ext(file)) || strings.HasPrefix(file, "/tmp/") || strings.HasPrefix(file, "/dev/")
}

func among(list, word string) bool { return slices.Contains(strings.Fields(list), word) }
