package projections

import "github.com/fwlog/fwlog/events"

// Offsite lists who else holds the log or its heads.
type Offsite struct {
	Remotes   map[string]*Remote  `json:"remotes,omitempty"`   // by name
	Witnesses map[string]*Witness `json:"witnesses,omitempty"` // by URL
}

// A Remote is a NATS server or cluster that keeps a copy.
type Remote struct {
	events.RemoteAdd
	Added uint64 `json:"added"`
	// Removed is the seq of its removal, the last event that it is owed.
	Removed uint64 `json:"removed,omitzero"`
	// Diverged is set once its copy was found to be no prefix of this log.
	Diverged Cause `json:"diverged,omitzero"`
}

// A Witness cosigns heads.
type Witness struct {
	events.WitnessAdd
	Added uint64 `json:"added"`
	// Removed is the seq of its removal, the last event that it is owed.
	Removed uint64 `json:"removed,omitzero"`
}

func (o *Offsite) apply(ev *events.Event) {
	switch detail := ev.Detail.(type) {
	case *events.RemoteAdd:
		put(&o.Remotes, detail.Name, &Remote{RemoteAdd: *detail, Added: ev.Seq})
	case *events.RemoteRemove:
		if remote := o.Remotes[detail.Name]; remote != nil {
			remote.Removed = ev.Seq
		}
	case *events.RemoteDiverged:
		if remote := o.Remotes[detail.Name]; remote != nil {
			remote.Diverged = causedBy(ev, "")
		}
	case *events.WitnessAdd:
		put(&o.Witnesses, detail.URL, &Witness{WitnessAdd: *detail, Added: ev.Seq})
	case *events.WitnessRemove:
		if witness := o.Witnesses[detail.URL]; witness != nil {
			witness.Removed = ev.Seq
		}
	}
}
