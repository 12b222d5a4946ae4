package projections

import (
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
)

// Decoys are those that are watched, in the order in which they were planted.
type Decoys []Decoy

// A Decoy is a planted file, and the latest call that touched it.
type Decoy struct {
	events.DecoyPlant
	Planted time.Time `json:"planted"`
	Touched Touch     `json:"touched,omitzero"`
}

// A Touch is a call that read a decoy, or used one of its values.
type Touch struct {
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	Agent   string    `json:"agent"`
	// Used is set when the call held a value, and did not only read one.
	Used bool `json:"used,omitzero"`
}

// At returns the decoy that was planted at path, or nil.
func (d Decoys) At(path string) *Decoy {
	if i := slices.IndexFunc(d, func(decoy Decoy) bool { return decoy.Path == path }); i >= 0 {
		return &d[i]
	}
	return nil
}

func (d *Decoys) apply(ev *events.Event) {
	switch detail := ev.Detail.(type) {
	case *events.DecoyPlant:
		// Planting takes no signature, so the values of an earlier decoy there stay watched.
		if earlier := d.At(detail.Path); earlier != nil {
			earlier.Content, earlier.Prints, earlier.Planted = detail.Content, slices.Concat(earlier.Prints, detail.Prints), ev.Time
		} else {
			*d = append(*d, Decoy{DecoyPlant: *detail, Planted: ev.Time})
		}
	case *events.DecoyRemove:
		*d = slices.DeleteFunc(*d, func(decoy Decoy) bool { return decoy.Path == detail.Path })
	}
}

func (d Decoys) touch(ev *events.Event, paths []string, used bool) {
	for _, path := range paths {
		if decoy := d.At(path); decoy != nil {
			decoy.Touched = Touch{ev.Seq, ev.Time, ev.Session, ev.Agent, used}
		}
	}
}
