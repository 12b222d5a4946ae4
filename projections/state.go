// Package projections folds a log's events into the state that decisions are
// made from: taint, budgets, counters, approvals, policy and vault bindings.
//
// The fold is pure. It does no I/O and reads no clock, so the same events give
// the same [State] in any program at any time, and whatever proves the log
// proves the state. Start from the zero State, or from a snapshot, and pass
// each event in order to [State.Apply].
package projections

import (
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// State is all that follows from the first Size events of a log. Its fields are
// for reading. Any number of goroutines may read it while none calls Apply.
type State struct {
	Size uint64 `json:"size"`
	// Keys are the verifier keys of this log's predecessors, and last its own.
	Keys []string `json:"keys,omitempty"`
	// Unknown is the first critical event of a type that this version does not
	// know. While there is one, the state is not fit to decide from.
	Unknown Cause `json:"unknown,omitzero"`
	Gaps    []Gap `json:"gaps,omitempty"`
	// Sealed is the latest seal.
	Sealed Cause `json:"sealed,omitzero"`

	// SetUp is the seq of the last event that set something up: any that does not
	// merely record the course of a session or of the log.
	SetUp uint64 `json:"set_up,omitzero"`

	Policy Policy `json:"policy,omitzero"`
	// RepoPolicies holds the text of each repository policy, by its hash.
	RepoPolicies map[events.Hash]string `json:"repo_policies,omitempty"`
	// LastRepoPolicy is the latest of them at each path.
	LastRepoPolicy map[string]events.Hash `json:"last_repo_policy,omitempty"`
	// Registries are those that the person's package managers use, and
	// RegistriesLearnt is the seq of the event that lists them, or 0.
	Registries       []events.Registry `json:"registries,omitempty"`
	RegistriesLearnt uint64            `json:"registries_learnt,omitzero"`

	Authority signer.Authority `json:"authority"`
	// Resets are the times that a forgotten passphrase was replaced.
	Resets []Cause `json:"resets,omitempty"`
	Queue  Queue   `json:"queue"`
	Pause  Span    `json:"pause,omitzero"`
	// Allowances are in the order in which they were given.
	Allowances []Allowance `json:"allowances,omitempty"`
	// Tasks holds the latest task of each workspace.
	Tasks map[string]*Task `json:"tasks,omitempty"`
	// Switch stops and resumes all sessions at once.
	Switch Switch `json:"switch,omitzero"`
	// EverStopped are the sessions that have been stopped by name.
	EverStopped []string `json:"ever_stopped,omitempty"`

	Marks   Marks   `json:"marks"`
	Vault   Vault   `json:"vault"`
	Offsite Offsite `json:"offsite"`
	Team    Team    `json:"team,omitzero"`
	Agents  Agents  `json:"agents"`
	// Pins holds the parts of each MCP server, by its name.
	Pins map[string][]Pin `json:"pins,omitempty"`
	// Inventories holds the start-up files of each folder that sessions have met.
	Inventories map[string]Inventory `json:"inventories,omitempty"`
	// PackageIndex is the index of malicious packages that is in force, if any.
	PackageIndex events.PackageIndex `json:"package_index,omitzero"`
	Decoys       Decoys              `json:"decoys,omitempty"`
	// Days holds the totals of each UTC day, written as 2006-01-02.
	Days map[string]*Totals `json:"days,omitempty"`

	sessions sessions
}

// A Cause is the event behind a piece of state.
type Cause struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
	What string    `json:"what,omitzero"`
}

func causedBy(ev *events.Event, what string) Cause { return Cause{ev.Seq, ev.Time, what} }

// IsZero reports whether there is no such event. Event 0 causes nothing.
func (c Cause) IsZero() bool { return c.Seq == 0 }

// Policy is the policy in force. The zero value is the built-in one.
type Policy struct {
	Seq  uint64      `json:"seq"`
	Hash events.Hash `json:"hash,omitzero"`
	Text string      `json:"text,omitzero"`
}

// Totals count tool calls by verdict, whether or not that was enforced.
type Totals struct {
	Calls  int   `json:"calls"`
	Asked  int   `json:"asked,omitzero"`
	Held   int   `json:"held,omitzero"`
	Denied int   `json:"denied,omitzero"`
	Sent   int64 `json:"sent,omitzero"` // bytes counted against budgets
}

func (t *Totals) count(verdict events.Verdict) {
	t.Calls++
	switch verdict {
	case events.Allow:
	case events.Ask:
		t.Asked++
	case events.Hold:
		t.Held++
	default:
		t.Denied++
	}
}

// Key returns the log's verifier key, or "" before event 0.
func (s *State) Key() string {
	if len(s.Keys) == 0 {
		return ""
	}
	return s.Keys[len(s.Keys)-1]
}

// IsSuccessor reports whether the log carries on from a damaged or lost one.
func (s *State) IsSuccessor() bool { return len(s.Keys) > 1 }

// Apply folds in the next event. It skips types that it does not know, and
// events that lack the approver's signature where they need it. Of an event
// whose detail is withheld it takes what the leaf says.
func (s *State) Apply(ev events.Event) {
	s.Size = ev.Seq + 1
	s.expire(ev.Time)
	if s.Authority.Admit(ev.Leaf) != nil {
		return
	}
	s.applyLeaf(&ev)
	s.applyTeam(&ev)
	s.applyDetail(&ev)
}

func (s *State) applyLeaf(ev *events.Event) {
	if ev.Session != "" {
		s.sessions.wake(ev)
	}
	switch {
	case ev.Genesis != nil && ev.Seq == 0:
		if before := ev.Genesis.Predecessor; before != nil {
			s.Keys = slices.Clone(before.Keys)
		}
		s.Keys = append(s.Keys, ev.Genesis.Key)
	case ev.Type == events.TypeDecision:
		s.day(ev.Time).count(ev.Verdict)
		s.sessions.wake(ev).Totals.count(ev.Verdict)
		put(&s.Agents.LastCall, ev.Agent, ev.Time)
	case ev.Type == events.TypeSeal:
		s.Sealed = causedBy(ev, "")
	case ev.Type == events.TypeGap && ev.Gap != nil:
		s.applyGap(ev)
	case ev.Type.Prunes():
		s.applyPrune(ev)
	case ev.Type == events.TypeErase:
		s.applyErase(ev)
	case ev.Type == events.TypeApproverEnrol, ev.Type == events.TypeApproverCarry:
		s.Vault.unconfirm() // nobody has signed the bindings so far
	case ev.Type == events.TypeApproverReset:
		s.applyReset(ev)
	case ev.Type == events.TypePasskeyRemove:
		s.voidLostPasskeys()
	case ev.Type == events.TypeAllowRemove && ev.Detail == nil:
		s.Allowances = nil // it may have been any of them
	case ev.Critical && !ev.Type.Known() && !ev.Type.IsExternal() && s.Unknown.IsZero():
		s.Unknown = causedBy(ev, string(ev.Type))
	}
}

func (s *State) applyDetail(ev *events.Event) {
	switch detail := ev.Detail.(type) {
	case *events.SessionStart:
		s.sessions.wake(ev).start(ev, detail)
		s.Agents.sawProcess(detail.Process, ev.Session)
		s.noteBare(ev, detail)
		if detail.Source != events.SourceUnseen {
			s.tell(s.sessions.wake(ev))
		}
	case *events.SessionEnd:
		s.sessions.retire(s.sessions.wake(ev))
	case *events.SandboxStart:
		s.sessions.wake(ev).startRun(detail)
	case *events.SandboxExit:
		s.sessions.endRun(ev)
	case *events.SandboxTraffic:
		s.applyTraffic(ev, detail)
	case *events.VaultUse:
		s.applySecretHost(ev, detail)
	case *events.ReviewRequest, *events.ReviewWithdraw, *events.Heartbeat: // all is in their leaves
	case *events.Prune, *events.Expiry, *events.Erase: // their leaves say it all
	case *events.SandboxBlocked: // hints, on which nothing is decided
	case *events.Prompt:
		s.applyPrompt(ev, detail)
	case *events.WorkspaceAdd:
		s.sessions.wake(ev).widen(detail.Dirs)
	case *events.WorkspaceScan:
		s.applyInventory(ev, events.Inventory(*detail))
	case *events.WorkspaceDrift:
		s.applyInventory(ev, events.Inventory(*detail))
	case *events.Decision:
		s.applyDecision(ev, detail)
	case *events.Result:
		s.applyResult(ev, detail)
	case *events.Withheld:
		s.Queue.withheld(ev, detail)
	case *events.Undelivered:
		s.applyUndelivered(ev, detail.Decision)
	case *events.TaskEvidence:
		s.applyEvidence(ev, detail)
	case *events.TaskAttest:
		s.applyAttest(ev, detail)
	case *events.TaskStop:
		s.applyStop(ev, detail)
	case *events.Undo:
		if detail.To == "" {
			s.outdate(ev, "files were put back")
		}
	case *events.MarkCarry:
		// With no time, it falls on every file that has its content.
		s.Marks.add(&events.Event{}, ev.Seq, []events.Mark{events.Mark(*detail)})
	case *events.RepoPolicy:
		put(&s.RepoPolicies, ev.Policy, detail.Text)
		put(&s.LastRepoPolicy, detail.Path, ev.Policy)
	case *events.SubagentStart:
		s.sessions.startSubagent(ev, detail.Parent)
	case *events.SubagentStop, *events.TurnEnd, *events.ConfigChange, *events.Notice,
		*events.Malformed, *events.SealDetail, *events.Snapshot, *events.VaultReveal, *events.KeyMove, *events.Custom:
	default:
		s.SetUp = ev.Seq
		s.applySetUp(ev)
	}
}

func (s *State) applySetUp(ev *events.Event) {
	switch detail := ev.Detail.(type) {
	case *events.Policy:
		s.Policy = Policy{ev.Seq, ev.Policy, detail.Text}
	case *events.Registries:
		s.Registries, s.RegistriesLearnt = detail.Registries, ev.Seq
	case *events.Approval:
		s.applyApproval(ev, detail)
	case *events.PasskeyApproval:
		s.applyPasskeyApproval(ev, detail)
	case *events.Rejection:
		s.noteAnswer(ev, detail.Action, Answer{Reason: detail.Reason})
		s.Queue.reject(ev, detail)
	case *events.Pins:
		s.applyPins(ev, detail)
	case *events.SessionClear:
		for _, session := range s.sessions.inSameRun(s.sessions.wake(ev)) {
			session.clear(detail.Through)
		}
	case *events.SessionStop:
		s.switchFor(ev).Stop = causedBy(ev, detail.Reason)
		if ev.Session != "" {
			s.EverStopped = with(s.EverStopped, ev.Session)
		}
	case *events.SessionResume:
		s.switchFor(ev).Resume = ev.Seq
	case *events.PackageIndex:
		s.PackageIndex = *detail
	case *events.Pause:
		s.Pause = Span{ev.Time, detail.Until}
	case *events.PauseEnd:
		s.Pause = Span{}
	case *events.TaskStart:
		s.startTask(ev, detail)
	case *events.TaskEnd:
		s.endTask(ev, detail)
	case *events.AllowAdd:
		s.Allowances = append(s.Allowances, Allowance{*detail, ev.Seq, ev.Time})
	case *events.AllowRemove:
		s.Allowances = slices.DeleteFunc(s.Allowances, func(a Allowance) bool { return a.Seq == detail.Added })
	default:
		s.Vault.apply(ev, s.Authority.Enrolled())
		s.Offsite.apply(ev)
		s.Decoys.apply(ev)
		s.Agents.apply(ev)
	}
}

func (s *State) day(t time.Time) *Totals {
	var buf [len(time.DateOnly)]byte
	date := t.UTC().AppendFormat(buf[:0], time.DateOnly)
	totals := s.Days[string(date)]
	if totals == nil {
		totals = new(Totals)
		put(&s.Days, string(date), totals)
	}
	return totals
}

// put sets a key in a map that may not have been made yet.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = make(map[K]V)
	}
	(*m)[key] = value
}

// with returns list with item in it once.
func with[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// newest returns the last n items of list.
func newest[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }
