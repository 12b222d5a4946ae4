package judge

import (
	"cmp"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// inheritedTaint is what a session that is new to the log may already have read.
func inheritedTaint(state *projections.State, in *Input, start *events.SessionStart) (taint events.Taint) {
	const lost = "whatever it read in a part of the log that was lost"
	switch start.Source {
	case events.SourceResume, events.SourceCompact:
		taint.Untrusted = "whatever it read before it was resumed, which this log never saw"
	case events.SourceFork:
		taint = forkTaint(state, in, start.Workspace)
	case events.SourceUnseen:
		// Usually the hooks were just installed. But its start may also be lost.
		if hasBlindSpot(state) {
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
func forkTaint(state *projections.State, in *Input, workspace string) (taint events.Taint) {
	for _, session := range slices.Backward(state.Sessions()) {
		if session.Agent != in.Agent || in.ForksInWorkspace && session.Workspace != workspace {
			continue
		}
		from := "what session " + session.ID + " read, as it may be a fork of that"
		if session.Untrusted.Active() {
			taint.Untrusted = from
		}
		if session.Sensitive.Active() {
			taint.Sensitive = from
		}
	}
	if taint.Untrusted == "" && hasBlindSpot(state) {
		taint.Untrusted = "whatever the session that it is a fork of read in a part of the log that was lost"
	}
	return taint
}

// hasBlindSpot reports whether there may be sessions that the log has lost.
func hasBlindSpot(state *projections.State) bool {
	return state.IsSuccessor() || slices.ContainsFunc(state.Gaps, func(gap projections.Gap) bool { return len(gap.Sessions) == 0 })
}
