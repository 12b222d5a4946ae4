package health

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/term"
)

func (e *exam) activity(context.Context) (findings []Finding) {
	for _, name := range e.hooked() {
		f := passed("no tool call yet")
		if last, called := e.State.Agents.LastCall[string(name)]; called {
			f = passed("last called %s", term.Ago(last, e.Now))
		}
		findings = append(findings, f.about(name))
	}
	return findings
}

// A transcript is Claude Code's own record of a session.
type transcript struct {
	session string
	written time.Time
}

// transcripts catches what no file shows, such as a run with --bare: Claude Code
// saved a session, and the hook never heard of it.
func (e *exam) transcripts(context.Context) []Finding {
	if !slices.ContainsFunc(e.setups, isRecordedClaude) {
		return nil
	}
	var seen int
	var missing []transcript
	for _, t := range e.transcriptsSinceInstall() {
		if seen++; e.State.Session(t.session) == nil {
			missing = append(missing, t)
		}
	}
	if len(missing) == 0 {
		return []Finding{passed("%s since the install, and none is missing from the log", term.Count(seen, "session")).about(agent.Claude)}
	}

	const shown = 5
	slices.SortFunc(missing, func(a, b transcript) int { return b.written.Compare(a.written) })
	var names []string
	for _, t := range missing[:min(len(missing), shown)] {
		names = append(names, t.session+" ("+term.Ago(t.written, e.Now)+")")
	}
	if len(missing) > shown {
		names = append(names, "...")
	}
	f := failure(
		"start Claude Code without --bare or --safe-mode, and run doctor in that project; to see what ran: "+
			term.Command("fwlog", "replay", "--transcripts", e.transcriptFolder()),
		"%s ran without the hooks: %s", term.Count(len(missing), "session"), strings.Join(names, ", "))
	// The past cannot be mended, so it must not fail the check for ever.
	if e.Now.Sub(missing[0].written) > 24*time.Hour {
		f.Status = Warn
	}
	return []Finding{f.about(agent.Claude)}
}

func isRecordedClaude(s setup) bool { return s.Agent == agent.Claude && s.record != nil }

func (e *exam) transcriptFolder() string {
	return filepath.Join(e.Site.Folder(agent.Claude), "projects")
}

func (e *exam) transcriptsSinceInstall() (found []transcript) {
	projects, _ := os.ReadDir(e.transcriptFolder()) // there is none before the first session
	for _, project := range projects {
		since, covered := e.hookedSince(project.Name())
		if !covered {
			continue
		}
		files, _ := os.ReadDir(filepath.Join(e.transcriptFolder(), project.Name()))
		for _, file := range files {
			session, ok := strings.CutSuffix(file.Name(), ".jsonl")
			if !ok || strings.HasPrefix(session, "agent-") { // a subagent's
				continue
			}
			if info, err := file.Info(); err == nil && info.Size() > 0 && info.ModTime().After(since) {
				found = append(found, transcript{session, info.ModTime()})
			}
		}
	}
	return found
}

// hookedSince says from when the hooks apply to a folder of transcripts, which
// Claude Code names after the project's path.
func (e *exam) hookedSince(folder string) (since time.Time, covered bool) {
	for _, s := range e.setups {
		applies := s.Scope == install.User || folder == effect.ClaudeProjectName(s.Project())
		if isRecordedClaude(s) && applies && (!covered || s.record.Since.Before(since)) {
			since, covered = s.record.Since, true
		}
	}
	return since, covered
}
