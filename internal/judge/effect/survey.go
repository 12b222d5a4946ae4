package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/inline"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// A Survey is what a command that a repository ships would do.
type Survey struct {
	Acts []Act
	// Scripts are the files of the workspace that it runs, or would if they were there.
	Scripts []string
	// The survey stays true while the files and folders in Read keep their content,
	// and the paths in Located lead to the same files.
	Read, Located []string
	// Doubts are what its code does beyond the acts.
	Doubts []Doubt

	origins map[actKey]Act
	// imports are the modules that have been met. So many of them have been followed, with so many bytes.
	imports      []string
	followed     int
	importedSize int64
	importing    bool
}

// A Doubt is something that a command does, of which the effects cannot be told.
type Doubt struct {
	// Script is as an [Act]'s, and Does continues a sentence about the command.
	Script, Does string
	// OfNetwork is set when the use of the network is what raises it.
	OfNetwork bool
}

// An Act is an effect with its circumstances.
type Act struct {
	events.Effect
	// Script is the file that holds the command, or "" if it is on the command line.
	Script string
	// Secret is a variable with a secret that goes into the command.
	Secret string
	// Imported is set when only a module shows it, in code that may never be called.
	Imported bool
}

// An actKey finds an effect again after its traits have been settled.
type actKey struct {
	kind           events.EffectKind
	by, path, host string
}

func keyOf(e events.Effect) actKey { return actKey{e.Kind, shown(e.By), shown(e.Path), e.Host} }

// SurveyCommand is [Examine] for a command line from a repository's settings. It
// follows the repository's scripts too, since a stranger may have written them.
func SurveyCommand(line, dir string, env Env) Survey {
	env.survey = &Survey{origins: map[actKey]Act{}}
	a := &analysis{env: env, aims: aims{line: line}}
	a.shell = shell.New(a, dir, len(line))
	a.settleShown(a.shell.Eval(shell.Text(strings.ReplaceAll(line, shell.Hole, "\uFFFD"))).Flow)

	survey := *env.survey
	for _, e := range a.conclude(byShell) {
		act := survey.origins[keyOf(e)]
		act.Effect = e
		survey.Acts = append(survey.Acts, act)
	}
	located, listed := a.places().Visited()
	survey.Located, survey.Read = located, slices.Concat(survey.Read, listed, survey.Scripts)
	return survey
}

// installedPackages are the folders that hold other people's code, not the repository's.
const installedPackages = "node_modules .venv venv"

// IsInstalled reports whether a folder of that name holds installed packages.
func IsInstalled(name string) bool { return listed(installedPackages, name) }

// surveys reports whether file is a script that a survey follows, and notes it.
func (a *analysis) surveys(file string) bool {
	survey, workspace := a.env.survey, a.env.Workspace
	if survey == nil || a.elsewhere || !place.Under(file, workspace) || slices.ContainsFunc(strings.Split(file[len(workspace):], "/"), IsInstalled) {
		return false
	}
	if !slices.Contains(survey.Scripts, file) {
		survey.Scripts = append(survey.Scripts, file)
	}
	return true
}

// noteOrigin keeps the circumstances of an effect, for a survey.
func (c *command) noteOrigin(e events.Effect) {
	survey := c.env.survey
	if survey == nil {
		return
	}
	act, met := survey.origins[keyOf(e)]
	act.Imported = survey.importing && (act.Imported || !met)
	if act.Script == "" && len(c.following) > 0 && (act.Imported || !survey.importing) {
		act.Script = c.following[len(c.following)-1]
	}
	if c.flow != nil && c.Origin(c.flow.Variable).Has(shell.Verbatim) {
		act.Secret = "$" + c.flow.Variable
	} else if c.flow.Has(shell.Verbatim) {
		act.Secret = "the environment"
	}
	survey.origins[keyOf(e)] = act
}

// doubt keeps what a survey cannot see through in the command's code, if there is anything.
func (c *command) doubt(d Doubt) {
	survey := c.env.survey
	if survey == nil || d.Does == "" {
		return
	}
	// Each module of an application may raise the same one.
	if !survey.importing || !slices.ContainsFunc(survey.Doubts, func(earlier Doubt) bool { return earlier.Does == d.Does }) {
		d.Script = c.file.Path
		survey.Doubts = append(survey.Doubts, d)
	}
}

const inOtherLanguage = "runs code in a language that the scan does not read"

// unexplained says what of a program may be a send or a download that is run, though its
// plain actions show neither.
func unexplained(language inline.Language, report inline.Report) Doubt {
	switch {
	case language == inline.Other, language == inline.Perl && report.Signs != 0:
		return Doubt{Does: inOtherLanguage}
	case report.Signs&(inline.Requests|inline.Connects) == 0, staysLocal(report):
	case report.Signs&inline.Spawns != 0:
		return Doubt{Does: "runs code that both uses the network and starts programs", OfNetwork: true}
	case !slices.ContainsFunc(report.Actions, func(action inline.Action) bool { return action.Verb == inline.Request }):
		return Doubt{Does: "runs code that uses the network, at an address that it does not spell out", OfNetwork: true}
	}
	return Doubt{}
}

// noteRead keeps the name of a file whose content counts, for a survey.
func (a *analysis) noteRead(file string) {
	if survey := a.env.survey; survey != nil {
		survey.Read = append(survey.Read, file)
	}
}
