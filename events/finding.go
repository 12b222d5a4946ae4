package events

// A FindingKind says how a text could steer an agent without the person's knowledge.
type FindingKind string

// The kinds of finding. All but [FindingWording] are of something that a person does not see.
const (
	FindingInvisible  FindingKind = "invisible"
	FindingTerminal   FindingKind = "terminal"
	FindingHTML       FindingKind = "html"
	FindingLink       FindingKind = "link"
	FindingWording    FindingKind = "wording"
	FindingUnfinished FindingKind = "unfinished"
)

// A Finding sums up what was found of one kind in a result. It holds none of the text.
type Finding struct {
	Kind  FindingKind `json:"kind"`
	Count int         `json:"count"`
	// Instructs is set when some of it is wording aimed at an agent.
	Instructs bool `json:"instructs,omitzero"`
	// Removed is set when the model was given the result without it.
	Removed bool `json:"removed,omitzero"`
}
