package events

// A PinKind is a part of an MCP server that is pinned.
type PinKind string

// The kinds of pin.
const (
	PinTool         PinKind = "tool"
	PinInstructions PinKind = "instructions"
	PinLaunch       PinKind = "launch" // the command that starts the server, or its address
)

// Pins records those parts of an MCP server that are new, or other than they
// last were.
type Pins struct {
	Server string `json:"server"`
	Parts  []Pin  `json:"parts"`
}

// A Pin identifies one part of a server.
type Pin struct {
	Kind PinKind `json:"kind"`
	// Name is that of a tool, or of the client whose launch command it is.
	Name string `json:"name,omitzero"`
	// Digest covers the whole definition. It is also the Content of its [Withheld].
	Digest Digest `json:"digest"`
	// Flagged is set when the definition has a finding, so that first sight does
	// not make it trusted.
	Flagged bool `json:"flagged,omitzero"`
	// Writes is set when a tool's annotations say that it changes something.
	Writes bool `json:"writes,omitzero"`
}

// EventType implements [Detail].
func (*Pins) EventType() Type { return TypePins }
