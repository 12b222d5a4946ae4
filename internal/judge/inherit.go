package judge

import (
	"cmp"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// inheritedTaint is what a session that is new to the log may already have read.
func inheritedTaint(state *projections.State, in *Input, start *events.SessionStart, parents []*projections.Session) (taint events.Taint) {
	const lost = "whatever it read in a part of the log that was lost"
	switch start.Source {
	case events.SourceResume, events.SourceCompact:
		taint.Untrusted = "whatever it read before it was resumed, which this log never saw"
	case events.SourceFork:
		taint = forkTaint(state, in, start.Workspace)
	case events.SourceUnseen:
		// Usually it is a subagent, or the hooks were just installed. But its start may also be lost.
		if taint = taintOf(state, parents, "a subagent"); hasBlindSpot(state) {
			taint.Untrusted = lost
		}
	default:
		return taint
	}
	if state.IsSuccessor() {
		taint.Sensitive = cmp.Or(taint.Sensitive, lost)
	}
	return taint
}

// forkTaint gathers the taint of every session that a fork may come from, since
// no agent names the one that it does.
func forkTaint(state *projections.State, in *Input, workspace string) events.Taint {
	origins := slices.DeleteFunc(state.Sessions(), func(session *projections.Session) bool {
		return session.Agent != in.Agent || in.ForksInWorkspace && session.Workspace != workspace
	})
	taint := taintOf(state, origins, "a fork")
	if taint.Untrusted == "" && hasBlindSpot(state) {
		taint.Untrusted = "whatever the session that it is a fork of read in a part of the log that was lost"
	}
	return taint
}

// taintOf gathers the taint of the sessions that a new one may descend from.
func taintOf(state *projections.State, origins []*projections.Session, descent string) (taint events.Taint) {
	for _, session := range slices.Backward(origins) {
		from := "what session " + session.ID + " read, as it may be " + descent + " of that"
		if session.Untrusted.Active() {
			taint.Untrusted = from
		} else if session.Untrusted.WasLifted() {
			taint.Excused = from
		}
		if session.Sensitive.Active() {
			taint.Sensitive = from
		} else if session.Sensitive.WasLifted() && !state.Team.Policy.Hash.IsZero() {
			taint.ExcusedSecret = from
		}
	}
	return taint
}

// possibleParents returns the sessions of which one that is new to the log may be a
// subagent: those of its workspace that have just started one, or, if the log was
// not told of that, all that were just active there.
func possibleParents(state *projections.State, in *Input, workspace string) []*projections.Session {
	if !in.UnlinkedSubagents || in.Kind == SessionStart || in.Kind == Prompt {
		return nil
	}
	var delegating, active []*projections.Session
	for _, session := range state.Sessions() {
		switch {
		case session.Agent != in.Agent || session.Workspace != workspace || !inSameSandbox(session.ID, in.Session):
		case in.Time.Sub(session.Delegated).Abs() < projections.Window:
			delegating = append(delegating, session)
		case in.Time.Sub(session.Last.Time).Abs() < projections.Window:
			active = append(active, session)
		}
	}
	if len(delegating) == 0 {
		return active
	}
	return delegating
}

// hasBlindSpot reports whether there may be sessions that the log has lost.
func hasBlindSpot(state *projections.State) bool {
	return state.IsSuccessor() || slices.ContainsFunc(state.Gaps, func(gap projections.Gap) bool { return len(gap.Sessions) == 0 })
}
