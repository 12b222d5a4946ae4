package install

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// A Problem is something that keeps hooks from firing.
type Problem struct {
	What, Fix string
	// Reinstall is set when installing again is the whole fix.
	Reinstall bool
	// outdated is set when the file is still as an earlier fwlog left it.
	outdated bool
	// sandboxed is set when Gemini CLI's own sandbox is the cause.
	sandboxed bool
}

// A Setup is what one settings file holds of fwlog's.
type Setup struct {
	Target
	// Hook is what its hooks pin, or nil if it has none.
	Hook *Hook
	// Lines are the distinct command lines that run fwhook, and are safe to run.
	Lines    []string
	Problems []Problem
}

// Inspect reads t. If the log has a record of an install there, hooks that are
// missing or that run something else are a problem.
func (s Site) Inspect(t Target, record *events.Install) Setup {
	if t.Agent == agent.Codex && t.Scope == Managed {
		return inspectRequirements(t)
	}
	setup := Setup{Target: t}
	if record == nil && !holdsHook(t.Path) {
		return setup
	}
	file, _, err := loadSettings(t)
	if err != nil {
		setup.Problems = []Problem{unreadable(err)}
		return setup
	}
	entries := file.entries()
	for _, e := range entries {
		if e.hook != nil {
			setup.Hook = cmp.Or(setup.Hook, e.hook)
			if !slices.Contains(setup.Lines, e.Command) && t.vouchesFor(e.Command, record) {
				setup.Lines = append(setup.Lines, e.Command)
			}
		}
	}
	switch {
	case setup.Hook == nil && record != nil:
		setup.Problems = []Problem{t.reinstall("the hooks that were installed in %s are gone", t.Path)}
	case setup.Hook != nil:
		command, revision := setup.Hook.Command(t.Agent), Revision
		if record != nil {
			command, revision = cmp.Or(record.Command, command), record.Revision
		}
		setup.Problems = slices.Concat(t.incomplete(entries, command, revision), file.faults(t.Path))
		if t.Agent == agent.Codex {
			setup.Problems = append(setup.Problems, s.codexTrust(t, entries)...)
		}
	}
	return setup
}

// Overlaps says where the agent would run fwlog's hook twice for one event. Each
// call then counts twice, and the second run finds an approval already spent.
func (s Site) Overlaps(name agent.Name) (problems []Problem) {
	var setups []Setup
	for _, t := range s.inForce(name) {
		if setup := s.Inspect(t, nil); setup.Hook != nil {
			setups = append(setups, setup)
		}
	}
	for i := 1; i < len(setups); i++ {
		first, second := setups[i-1], setups[i]
		// These two run identical commands only once.
		if (name == agent.Claude || name == agent.Gemini) && *first.Hook == *second.Hook {
			continue
		}
		spare := second.Scope
		if spare == Managed {
			spare = first.Scope
		}
		problems = append(problems, Problem{
			What: fmt.Sprintf("%s runs the hooks in both %s and %s, so each call counts twice", name.Title(), first.Path, second.Path),
			Fix:  fmt.Sprintf("run: fwlog uninstall --agent %s --scope %s", name, spare),
		})
	}
	return problems
}

// vouchesFor reports whether line is the person's own. A project's file may have
// come with a clone, so there it must be just what the log says was installed.
func (t Target) vouchesFor(line string, record *events.Install) bool {
	if t.Project() == "" {
		return true
	}
	return record != nil && record.Command != "" && slices.ContainsFunc(layouts[t.Agent].events, func(event hookEvent) bool {
		return line == commandLine(t.Agent, record.Command, event.role)
	})
}

// incomplete names the events that no handler serves as install would have it.
func (t Target) incomplete(entries []entry, command string, revision int) (problems []Problem) {
	var missing, newer, altered []string
	for _, event := range layouts[t.Agent].events {
		ours := func(e entry) bool { return e.event == event.name && e.hook != nil }
		serves := func(e entry) bool { return ours(e) && e.serves(newHandler(t.Agent, command, event)) }
		switch {
		case slices.ContainsFunc(entries, serves):
		case slices.ContainsFunc(entries, ours):
			altered = append(altered, event.name)
		case event.since > revision:
			newer = append(newer, event.name)
		default:
			missing = append(missing, event.name)
		}
	}
	if len(missing) > 0 {
		problems = append(problems, t.reinstall("%s has no fwlog hook for %s", t.Path, list(missing)))
	}
	if len(newer) > 0 {
		problem := t.reinstall("%s was set up by an earlier fwlog, and has no hook for %s", t.Path, list(newer))
		problem.outdated = true
		problems = append(problems, problem)
	}
	if len(altered) > 0 {
		problems = append(problems, t.reinstall("in %s, the hook for %s is not as install wrote it, so it may not fire or block", t.Path, list(altered)))
	}
	return problems
}

// InstallCommand is the command line that sets up t.
func (t Target) InstallCommand() string {
	command := "fwlog install --agent " + string(t.Agent)
	switch t.Scope {
	case User:
		return command
	case Managed:
		return command + " --managed --print"
	default:
		return "cd " + term.Quote(t.Project()) + " && " + command + " --scope " + string(t.Scope)
	}
}

func (t Target) reinstall(format string, args ...any) Problem {
	return Problem{What: fmt.Sprintf(format, args...), Fix: "run: " + t.InstallCommand(), Reinstall: t.Scope != Managed}
}

func unreadable(err error) Problem { return Problem{What: err.Error(), Fix: "correct the file"} }

func list(names []string) string { return strings.Join(names, ", ") }
