package queue

import (
	"time"

	"github.com/fwlog/fwlog/events"
)

// A Dossier is an item as it is sent to a team's reviewers. It leaves out what changes
// with each attempt, so that an agent's retry asks them nothing new.
type Dossier struct {
	// Salt keeps its hash, which is in a leaf, from allowing guesses.
	Salt events.Digest `json:"salt"`
	Item Item          `json:"item"`
	// Cut and Effects are as much of the call's facts as showing the item takes.
	Cut     events.Blob     `json:"cut,omitzero"`
	Effects []events.Effect `json:"effects,omitempty"`
}

// Dossier returns the item for reviewers, whose approval covers the one action.
func (it *Item) Dossier(salt events.Digest) Dossier {
	d := Dossier{Salt: salt, Item: *it, Cut: it.facts.Cut}
	d.Item.Narrow()
	d.Item.Seq, d.Item.Attempts, d.Item.Expires, d.Item.Link = 0, 0, time.Time{}, ""
	for _, e := range it.facts.Effects {
		d.Effects = append(d.Effects, events.Effect{Kind: e.Kind, By: e.By})
	}
	return d
}

// Open returns the item that a reviewer is shown.
func (d *Dossier) Open() *Item {
	item := d.Item
	item.facts = events.Facts{Cut: d.Cut, Effects: d.Effects}
	return &item
}
