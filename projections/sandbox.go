package projections

import (
	"slices"

	"github.com/fwlog/fwlog/events"
)

// RunOf returns the run of the sandbox that session is in, or else session itself.
// That holds the budgets and the kill switch: a program in a sandbox can begin a
// session whenever it likes, and must gain nothing by it.
func (s *State) RunOf(session *Session) *Session {
	if session == nil || session.Run == "" {
		return session
	}
	return s.Session(session.Run)
}

// runOf is [State.RunOf] for changing.
func (all *sessions) runOf(session *Session) *Session {
	if session.Run == "" {
		return session
	}
	return all.find(session.Run)
}

// inSameRun returns, for changing, session and all that share a sandbox with it.
func (all *sessions) inSameRun(session *Session) []*Session {
	run := all.runOf(session)
	together := []*Session{run}
	for _, id := range run.Kin {
		if _, in := events.SplitRun(id); in == run.ID {
			together = append(together, all.find(id))
		}
	}
	return together
}

// join makes a new session part of the run that its id names, with that run's taint.
func (all *sessions) join(session *Session) {
	_, id := events.SplitRun(session.ID)
	if id == "" {
		return
	}
	run := all.find(id)
	if run == nil {
		return
	}
	session.Run, session.Kin, run.Kin = run.ID, []string{run.ID}, append(run.Kin, session.ID)
	session.Untrusted, session.Sensitive = run.Untrusted, run.Sensitive
	session.SecretSources = slices.Clone(run.SecretSources)
}

func (s *Session) startRun(start *events.SandboxStart) {
	if s.Workspace == "" {
		s.Workspace, s.Home, s.GitRemote, s.Hosts = start.Workspace, start.Home, start.GitRemote, start.Hosts
		s.Errands, s.Process = start.Errands, start.Process
	}
}

// endRun ends the sessions inside too, since their agents are gone.
func (all *sessions) endRun(ev *events.Event) {
	run := all.wake(ev)
	run.Process = events.Process{}
	for _, session := range all.inSameRun(run) {
		all.retire(session)
	}
}

// isOpenRun picks the sessions that are always awake, where [State.OpenRuns] finds them.
func (s *Session) isOpenRun() bool {
	return s.Agent == events.SandboxAgent && s.Process.PID != 0 && !s.Ended
}

// OpenRuns returns the process of each run whose end the log lacks, by the run's id.
func (s *State) OpenRuns() map[string]events.Process {
	runs := map[string]events.Process{}
	for id, session := range s.sessions.awake {
		if session.isOpenRun() {
			runs[id] = session.Process
		}
	}
	return runs
}
