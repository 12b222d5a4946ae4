package health

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/sys/version"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/ledger"
)

const installBoth = "install both programs again, with 'go install ./cmd/...'"

func (e *exam) programs(ctx context.Context) []Finding {
	if e.ProgramErr != nil {
		return []Finding{failure(installBoth, "%v", e.ProgramErr)}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	out, err := exec.CommandContext(ctx, e.Program, "--version").Output()
	switch release := strings.TrimSpace(strings.TrimPrefix(string(out), "fwhook")); {
	case err != nil:
		return []Finding{failure(installBoth, "%s does not run: %v", e.Program, err)}
	case release != version.Release:
		return []Finding{warning(installBoth, "fwlog is %s, but %s is %s", version.Release, e.Program, release)}
	}
	return []Finding{passed("fwlog and fwhook %s in %s", version.Release, filepath.Dir(e.Program))}
}

func (e *exam) permissions(context.Context) (findings []Finding) {
	restrict := func(path string, forbidden fs.FileMode, chmod, fault string) {
		info, err := os.Stat(path)
		if err != nil || info.Mode()&forbidden == 0 {
			return
		}
		f := failure("run: "+term.Command("chmod", chmod, path), "%s (mode %04o) %s", path, info.Mode().Perm(), fault)
		f.Repair = func(context.Context) error { return os.Chmod(path, info.Mode()&^forbidden) }
		findings = append(findings, f)
	}
	private := []string{string(e.Home), e.Home.Keys()}
	keys, _ := os.ReadDir(e.Home.Keys()) // the log check reports a folder that cannot be read
	for _, key := range keys {
		private = append(private, filepath.Join(e.Home.Keys(), key.Name()))
	}
	for _, path := range private {
		restrict(path, 0o077, "go-rwx", "is open to other users")
	}

	trusted := []string{e.Program, filepath.Join(filepath.Dir(e.Program), "fwlog")}
	for _, s := range e.setups {
		trusted = append(trusted, s.Path)
	}
	for _, path := range slices.DeleteFunc(trusted, func(path string) bool { return !filepath.IsAbs(path) }) {
		restrict(path, 0o002, "o-w", "can be changed by any user")
	}
	if _, err := os.Stat(string(e.Home)); len(findings) == 0 && err == nil {
		return []Finding{passed("%s is private", e.Home)}
	}
	return findings
}

func (e *exam) log(ctx context.Context) []Finding {
	const inspect = "run 'fwlog verify' for the details, and 'fwlog remote restore' if there is a copy, 'fwlog log restore' if a backup, or else 'fwlog log recover' to carry on in a new log"
	result, err := audit.Home(ctx, e.Home, audit.Demands{OnlyNew: true})
	switch {
	case errors.Is(err, ledger.ErrNoLog):
		return []Finding{failure("run 'fwlog install', or restore the home if there was one", "there is no log in %s", e.Home)}
	case err != nil:
		return []Finding{failure(inspect, "%v", err)}
	case result.Fault != nil:
		return []Finding{failure(inspect, "%v", result.Fault)}
	case e.StateErr != nil:
		return []Finding{failure(inspect, "%v", e.StateErr)}
	}
	findings := []Finding{passed("%s verified", term.Count(result.Size-result.Pruned, "event"))}
	if result.Pruned > 0 {
		findings[0].Message += fmt.Sprintf("; the %s before them were pruned", term.Number(result.Pruned))
	}
	if trusted := result.DescribeTrusted(); trusted != "" {
		findings[0].Message += "; " + trusted + "; 'fwlog verify' reads them all"
	}
	if erasures := len(result.Erasures); erasures > 0 {
		findings[0].Message += "; 'fwlog verify' shows its " + term.Count(erasures, "erasure")
	}
	if !result.OK {
		findings[0] = failure("run 'fwlog verify' for the details", "%v", result.Err())
	}
	if result.Unwritten {
		findings = append(findings, warning("make room on the disk", audit.UnwrittenFact))
	}
	if !e.State.Unknown.IsZero() {
		findings = append(findings, failure("upgrade fwlog", "event %d is from a later version, so this one refuses to decide", e.State.Unknown.Seq))
	}
	if e.State.IsSuccessor() {
		findings = append(findings, warning("keep the new key, which 'fwlog key' prints", "it carries on from a damaged log"))
	}
	if n := len(e.State.Gaps); n > 0 {
		findings = append(findings, warning("run 'fwlog verify' to see when", "the log has %s, where events may be missing", term.Count(n, "gap")))
	}
	return findings
}

func (e *exam) policy(context.Context) (findings []Finding) {
	path := e.Home.Policy()
	standing := judge.PolicyStanding(path, e.State)
	inForce := standing.Text
	switch {
	case standing.Broken != nil:
		findings = append(findings, failure("correct it; 'fwlog policy check' tests it", "%s", standing.Warning()))
	case standing.Unapplied:
		findings = append(findings, failure("run 'fwlog policy apply', or undo the edit", "%s has an edit that is not applied", path))
	}
	team, err := new(policy.Resolver).Team(e.State)
	except := ""
	if err != nil {
		findings = append(findings, failure("upgrade fwlog, or tell the team's admin", "every call is blocked: %v", err))
	} else if team != nil {
		except = ", except by the team's rules"
	}
	if p, err := policy.Parse(inForce); err == nil && p.Shadow() && !team.Enforces() {
		findings = append(findings, warning(`remove mode = "shadow" from `+path, "shadow mode: calls are recorded, and none is stopped%s", except))
	}
	if e.State.Pause.Contains(e.Now) && !team.Enforces() {
		findings = append(findings, warning("wait, or see 'fwlog pause --help'", "paused until %s: no call is stopped%s", term.Time(e.State.Pause.Until, e.Now), except))
	}
	if _, stopped := e.State.OwnStop(nil); stopped {
		findings = append(findings, warning("run: fwlog session resume --all", "all sessions are stopped, so every call is refused"))
	}
	switch {
	case len(findings) > 0:
		return findings
	case inForce == "":
		return []Finding{passed("the built-in policy is in force")}
	}
	return []Finding{passed("%s is in force", path)}
}

func (e *exam) remotes(context.Context) []Finding {
	return e.followers(offsite.Remote, "run 'fwlog verify --remote' to see where the two part")
}

func (e *exam) witnesses(context.Context) []Finding {
	return e.followers(offsite.Witness, "find out who put back an older home; 'fwlog witness remove --force' accepts it")
}

func (e *exam) followers(kind offsite.Kind, fixFault string) (findings []Finding) {
	for _, s := range offsite.List(e.Home, e.State).Of(kind) {
		f := passed("%s: %s", s.Name, s.Describe(e.Now))
		switch {
		case s.Fault():
			f.Status, f.Fix = Fail, fixFault
		case s.Condition == offsite.Failing, kind == offsite.Witness && s.Error != "":
			f.Status, f.Fix = Warn, "run: "+term.Command("fwlog", string(kind), "sync")
		}
		findings = append(findings, f)
	}
	return findings
}
