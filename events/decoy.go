package events

// DecoyPlant records a file of worthless credentials that no task needs.
type DecoyPlant struct {
	Path string `json:"path"`
	// Content tells the decoy from another file that is later put at its path.
	Content Digest `json:"content"`
	// Prints recognise its values.
	Prints []Fingerprint `json:"prints,omitempty"`
}

// DecoyRemove ends the watch over a decoy and its values.
type DecoyRemove struct {
	Path string `json:"path"`
}

// EventType implements [Detail].
func (*DecoyPlant) EventType() Type { return TypeDecoyPlant }

// EventType implements [Detail].
func (*DecoyRemove) EventType() Type { return TypeDecoyRemove }

// Decoys returns the paths of those that a call reads, and of those whose values
// are in it or in a file that it uploads.
func (f *Facts) Decoys() (read, carried []string) {
	for _, e := range f.Effects {
		if e.Role == RoleDecoy {
			read = append(read, e.Path)
		}
	}
	for _, leak := range f.Leaks {
		if leak.Decoy != "" {
			carried = append(carried, leak.Decoy)
		}
	}
	return read, carried
}
