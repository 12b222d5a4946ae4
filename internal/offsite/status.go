package offsite

import (
	"cmp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// A Kind is a kind of follower, as the command line spells it.
type Kind string

// The kinds.
const (
	Remote  Kind = "remote"
	Witness Kind = "witness"
)

// An ID names one follower of a log. A witness's Name is its address.
type ID struct {
	Kind Kind
	Name string
}

// A Condition sums up a follower in a word.
type Condition string

// The conditions.
const (
	Current  Condition = "current"  // it holds, or has cosigned, every event
	Behind   Condition = "behind"   // the rest is on its way, or waits for the daemon
	Failing  Condition = "failing"  // the last try failed, and the daemon tries again
	Removing Condition = "removing" // it is yet to be shown its own removal
	Diverged Condition = "diverged" // it has seen another history
	Orphaned Condition = "orphaned" // the home copied to it, but this log does not say so
)

// Status is what a home knows of one follower, without asking it.
type Status struct {
	ID
	Condition Condition
	// Size counts the events that it held, or had cosigned, when it was last
	// Reached, and Pending those that it is still owed. A witness's time is by its
	// own clock.
	Size, Pending uint64
	Reached       time.Time
	// Error says why the last try failed, and is empty if it did not.
	Error string

	// URLs and WithholdDetails are a remote's, and Key is a witness's.
	URLs            []string
	WithholdDetails bool
	Key             string
	// LimitsUnknown is set for a remote whose stream this machine could not look at.
	// It acknowledged Size events, and may have dropped some since.
	LimitsUnknown bool
}

// Statuses describes several followers.
type Statuses []Status

// List describes the followers that are in force or yet to be shown their removal,
// and any orphaned remote: first the remotes, then the witnesses, each in order of
// name. It needs no daemon and no network. For a home whose log cannot be read,
// pass the zero state.
func List(dir home.Dir, state *projections.State) Statuses {
	var all Statuses
	for name, r := range state.Offsite.Remotes {
		if remote.Served(dir, r) {
			p := remote.SavedProgress(dir, r, state.Key())
			s := Status{ID: ID{Remote, name}, Size: p.Copied, Reached: p.Reached, Error: p.Error, URLs: r.URLs, WithholdDetails: r.WithholdDetails}
			s.LimitsUnknown = p.Copied > 0 && !p.Kept
			all = append(all, s.assess(state.Size, r.Removed, !r.Diverged.IsZero()))
		}
	}
	for _, r := range remote.Orphans(dir, state) {
		all = append(all, Status{ID: ID{Remote, r.Name}, Condition: Orphaned, URLs: r.URLs, WithholdDetails: r.WithholdDetails})
	}
	for url, w := range state.Offsite.Witnesses {
		if r := witness.Load(dir, state.Authority.Origin, w.WitnessAdd); !r.Settles(w.Removed) {
			s := Status{ID: ID{Witness, url}, Size: r.Cosignature.Size, Reached: r.Cosignature.Time, Error: cmp.Or(r.Diverged, r.Error), Key: w.Key}
			all = append(all, s.assess(state.Size, w.Removed, r.Diverged != ""))
		}
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return all
}

// owed returns how many events of a log of size a follower is to be shown.
// removed is the seq of its removal, or 0 while it is in force.
func owed(removed, size uint64) uint64 {
	if removed != 0 {
		return removed + 1
	}
	return size
}

// assess fills in what is pending, and the gravest condition that holds.
func (s Status) assess(logSize, removed uint64, diverged bool) Status {
	s.Pending = max(owed(removed, logSize), s.Size) - s.Size
	switch {
	case diverged:
		s.Condition = Diverged
	case removed != 0:
		s.Condition = Removing
	case s.Error != "":
		s.Condition = Failing
	case s.Pending > 0:
		s.Condition = Behind
	default:
		s.Condition = Current
	}
	return s
}

// Of returns the followers of one kind: those named, or with no names all.
func (all Statuses) Of(kind Kind, names ...string) Statuses {
	return slices.DeleteFunc(slices.Clone(all), func(s Status) bool {
		return s.Kind != kind || len(names) > 0 && !slices.Contains(names, s.Name)
	})
}

// Fault reports whether the follower shows that the log is not what it was. One
// that is merely out of reach is no fault.
func (s Status) Fault() bool { return s.Condition == Diverged || s.Condition == Orphaned }

// Describe says how the follower stands and what to do about it, in a phrase that
// may quote a server: whoever shows it must escape it.
func (s Status) Describe(now time.Time) string {
	holds, send, reached := "holds", "send", "reached"
	if s.Kind == Witness {
		holds, send, reached = "has cosigned", "cosign", "cosigned"
	}
	switch {
	case s.Condition == Diverged && s.Kind == Witness:
		return s.Error
	case s.Condition == Diverged:
		return "its copy is no prefix of this log, which was rolled back or rewritten, and nothing more is sent; see 'fwlog verify --remote'"
	case s.Condition == Orphaned:
		return "this home copied a log there, but the present log does not name it; run 'fwlog verify --remote', then restore, add or remove it"
	case s.Condition == Current && s.LimitsUnknown:
		return "acknowledged all " + term.Count(s.Size, "event") + "; an auditor's 'fwlog fleet verify' shows whether it keeps them"
	case s.Condition == Current:
		return holds + " all " + term.Count(s.Size, "event")
	}
	text := term.Count(s.Pending, "event") + " to " + send
	if s.Condition == Removing {
		text = "removed, with " + text + " first"
	}
	if !s.Reached.IsZero() {
		text += ", last " + reached + " " + term.Ago(s.Reached, now)
	}
	if s.Error != "" {
		text += ": " + s.Error
	}
	return text
}

// MarshalJSONTo writes the fields that scripts rely on, which differ by kind.
func (s Status) MarshalJSONTo(enc *jsontext.Encoder) error {
	if s.Kind == Witness {
		return json.MarshalEncode(enc, struct {
			URL      string    `json:"url"`
			Key      string    `json:"key"`
			State    Condition `json:"state"`
			Cosigned uint64    `json:"cosigned"`
			Pending  uint64    `json:"pending"`
			Reached  time.Time `json:"reached,omitzero"`
			Error    string    `json:"error,omitzero"`
		}{s.Name, s.Key, s.Condition, s.Size, s.Pending, s.Reached, s.Error})
	}
	return json.MarshalEncode(enc, struct {
		Name            string    `json:"name"`
		URLs            []string  `json:"urls"`
		WithholdDetails bool      `json:"withhold_details"`
		State           Condition `json:"state"`
		Pending         uint64    `json:"pending"`
		Copied          uint64    `json:"copied"`
		Reached         time.Time `json:"reached,omitzero"`
		Error           string    `json:"error,omitzero"`
		LimitsUnknown   bool      `json:"limits_unknown,omitzero"`
	}{s.Name, s.URLs, s.WithholdDetails, s.Condition, s.Pending, s.Size, s.Reached, s.Error, s.LimitsUnknown})
}
