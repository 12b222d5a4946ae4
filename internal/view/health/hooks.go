package health

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// patience is how long a program may take to answer.
const patience = 10 * time.Second

// A setup is a file that holds fwlog's hooks, or that the log says should.
type setup struct {
	install.Setup
	record *projections.Install
}

func (e *exam) findSetups() {
	for _, name := range agent.Names() {
		var found []setup
		for _, record := range e.State.Agents.Installs {
			if record.Agent == string(name) {
				t := install.Target{Agent: name, Scope: install.Scope(record.Scope), Path: record.Path}
				if !t.Abandoned() {
					found = append(found, setup{e.Site.Inspect(t, &record.Install), &record})
				}
			}
		}
		for _, t := range e.Site.Sources(name) {
			if slices.ContainsFunc(found, func(s setup) bool { return s.Path == t.Path }) {
				continue
			}
			if s := e.Site.Inspect(t, nil); s.Hook != nil || len(s.Problems) > 0 {
				found = append(found, setup{Setup: s})
			}
		}
		e.setups = append(e.setups, found...)
	}
}

// hooked returns the agents that have a setup.
func (e *exam) hooked() (names []agent.Name) {
	for _, s := range e.setups {
		names = append(names, s.Agent)
	}
	return slices.Compact(names)
}

// reinstall returns the repair for a setup that this very log installed. For any
// other, installing would pin a different log, which is the person's decision.
func (e *exam) reinstall(s setup) func(context.Context) error {
	pinsAnother := s.Hook != nil && s.Hook.Key != "" && !slices.Contains(e.State.Keys, s.Hook.Key)
	if s.record == nil || pinsAnother || e.ProgramErr != nil {
		return nil
	}
	return func(ctx context.Context) error { return e.Reinstall(ctx, s.Target) }
}

func (e *exam) hooks(context.Context) (findings []Finding) {
	for _, s := range e.setups {
		for _, problem := range s.Problems {
			f := failure(problem.Fix, "%s", problem.What).about(s.Agent)
			if problem.Reinstall {
				f.Repair = e.reinstall(s)
			}
			findings = append(findings, f)
		}
		switch {
		case len(s.Problems) > 0:
		case s.Scope != install.Managed && s.Hook.Home != "" && s.Hook.Home != string(e.Home):
			findings = append(findings, warning("run: "+term.Command("fwlog", "doctor", "--home", s.Hook.Home),
				"%s records in %s, not in the home that was checked", s.Path, s.Hook.Home).about(s.Agent))
		case s.Agent == agent.Cursor:
			findings = append(findings, passed("installed in %s (unverified: fwlog has not been run with Cursor)", s.Path).about(s.Agent))
		default:
			findings = append(findings, passed("installed in %s", s.Path).about(s.Agent))
		}
	}
	if len(e.setups) == 0 {
		// Clients such as Claude Desktop have no hooks, so for their users nothing is amiss.
		if len(e.Site.Present()) == 0 && slices.ContainsFunc(e.Site.ServerFiles(), install.ServerFile.HoldsWrapped) {
			return []Finding{warning("if you add one, run: fwlog install", "no agent that takes hooks is here, so only calls through the gateway are judged")}
		}
		return []Finding{failure("run: fwlog install", "no agent has fwlog's hooks")}
	}
	for _, name := range e.hooked() {
		for _, problem := range e.Site.Overlaps(name) {
			findings = append(findings, warning(problem.Fix, "%s", problem.What).about(name))
		}
	}
	for _, name := range e.Site.Present() {
		if !slices.Contains(e.hooked(), name) {
			fix := install.Target{Agent: name, Scope: install.User}.InstallCommand()
			findings = append(findings, warning("run: "+fix, "%s is on this machine, without fwlog's hooks", name.Title()).about(name))
		}
	}
	return findings
}

func (e *exam) switches(context.Context) (findings []Finding) {
	for _, name := range e.hooked() {
		for _, problem := range e.Site.Switches(name) {
			findings = append(findings, failure(problem.Fix, "%s", problem.What).about(name))
		}
	}
	if len(findings) == 0 && len(e.setups) > 0 {
		return []Finding{passed("no user, project or managed setting turns the hooks off")}
	}
	return findings
}

func (e *exam) probe(ctx context.Context) (findings []Finding) {
	for _, s := range e.setups {
		if s.Hook != nil {
			findings = append(findings, e.probeSetup(ctx, s).about(s.Agent))
		}
	}
	return findings
}

func (e *exam) probeSetup(ctx context.Context, s setup) Finding {
	again := "run: " + s.InstallCommand()
	if len(s.Lines) == 0 {
		if fault := e.foreignFault(*s.Hook); fault != "" {
			remove := term.Command("fwlog", "uninstall", "--agent", string(s.Agent), "--scope", string(s.Scope))
			return failure("run '"+remove+"' there, and keep such hooks out of shared commits",
				"the hooks in %s were installed elsewhere, and block every call here: %s", s.Path, fault)
		}
		return warning(again, "the commands in %s were not run, because this log did not install them", s.Path)
	}
	var origin string
	for _, line := range s.Lines {
		var complaint string
		if origin, complaint = runProbe(ctx, line, e.Site.Env); complaint == "" {
			continue
		}
		if _, err := exec.LookPath(s.Hook.Program); err != nil {
			f := failure(again, "the hook in %s runs %s, which is missing, so every call is blocked", s.Path, s.Hook.Program)
			f.Repair = e.reinstall(s)
			return f
		}
		return failure("put that right; or, to pin the present programs and log, "+again, "the hook in %s fails: %s", s.Path, complaint)
	}
	return passed("%s reached %s", term.Count(len(s.Lines), "command line"), origin)
}

// foreignFault says why a hook that came with a repository cannot work on this
// machine, as far as that shows without running it.
func (e *exam) foreignFault(hook install.Hook) string {
	// A relative path or a "~" may lead elsewhere when the agent runs it.
	if _, err := exec.LookPath(hook.Program); err != nil && filepath.IsAbs(hook.Program) {
		return "there is no program at " + hook.Program
	}
	switch {
	case hook.Key == "":
	case hook.Home == "" || hook.Home == string(e.Home):
		if !slices.Contains(e.State.Keys, hook.Key) {
			return "they pin a log that " + string(e.Home) + " does not hold"
		}
	case filepath.IsAbs(hook.Home):
		if unix.Access(hook.Home, unix.W_OK) != nil {
			return "they pin the home " + hook.Home + ", which is missing or is not yours"
		}
	}
	return ""
}

// runProbe runs a hook's command line as an agent would, on an event that the
// daemon answers and does not record.
func runProbe(ctx context.Context, line string, env []string) (origin, complaint string) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(`{"hook_event_name":"`+wire.ProbeEvent+`"}`), &stdout, &stderr
	cmd.Env, cmd.Dir, cmd.WaitDelay = env, os.TempDir(), time.Second
	err := cmd.Run()
	if origin, ok := strings.CutPrefix(strings.TrimSpace(stdout.String()), "fwlog ok "); ok && err == nil {
		return origin, ""
	}
	first, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
	return "", cmp.Or(strings.TrimPrefix(first, "fwlog blocked this call because it could not judge it: "), "it gave no answer")
}
