package events

// A Selection is the part of a log that an export shows. The zero value is all
// of it.
type Selection struct {
	// From is the first event, and Before the one after the last. A zero Before
	// is the end of the log.
	From   uint64 `json:"from,omitzero"`
	Before uint64 `json:"before,omitzero"`
	// WithholdDetails shows leaves alone.
	WithholdDetails bool `json:"withhold_details,omitzero"`
	// Session, if set, is the only session whose details are shown. The leaves of
	// the others stay, and prove that none of its events is left out.
	Session string `json:"session,omitzero"`
}

// Overlaps reports whether s holds any of the events in [from, before).
func (s Selection) Overlaps(from, before uint64) bool {
	if s.Before != 0 {
		before = min(before, s.Before)
	}
	return max(from, s.From) < before
}

// ShowsDetail reports whether s holds the detail of an event. Policies go with
// any session, whose decisions cannot be understood without them.
func (s Selection) ShowsDetail(leaf *Leaf) bool {
	return !s.WithholdDetails && s.Overlaps(leaf.Seq, leaf.Seq+1) &&
		(s.Session == "" || leaf.Session == s.Session || leaf.Type == TypePolicy)
}
