package events

// A ContentKind says what sort of content waits for a person.
type ContentKind string

// The kinds of content.
const (
	ContentTool ContentKind = "tool" // a part of what an MCP server offers
	ContentMail ContentKind = "mail"
	ContentFile ContentKind = "file"
)

// Withheld records content that is not trusted until a person accepts it. It
// waits in the queue as a hold of no session, with Content as the action, and the
// leaf names the session that met it.
type Withheld struct {
	Kind    ContentKind `json:"kind"`
	Content Digest      `json:"content"`
	// Name says which tool, message or file it is.
	Name string `json:"name"`
	// Findings say what is wrong with it.
	Findings []string `json:"findings,omitempty"`
}

// EventType implements [Detail].
func (*Withheld) EventType() Type { return TypeWithheld }
