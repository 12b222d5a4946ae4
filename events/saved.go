package events

// A Loss is what an [Effect] would destroy, as the files stood before the call. An
// empty one says that they were looked at, and that nothing would be lost.
type Loss struct {
	// Files counts those whose content exists nowhere else. Build output and what
	// git ignores are not counted.
	Files int `json:"files,omitzero"`
	// Theirs counts those of them that hold work from before the session, and First
	// is the path of one.
	Theirs int    `json:"theirs,omitzero"`
	First  string `json:"first,omitzero"`
	// Precious is the path of an .env file or of Terraform's state.
	Precious string `json:"precious,omitzero"`
	// Doubt says why the rest is not all known, or not all saved.
	Doubt string `json:"doubt,omitzero"`
}

// Saved stands for the copies that were made of files before they were changed.
// Their content is in the home, and never in the log.
type Saved struct {
	// List is the keyed digest of the list of the files, which has those of their content.
	List Digest `json:"list"`
	// Files and Bytes count the copies. Missed counts the files that got none,
	// although git does not hold them.
	Files  int   `json:"files"`
	Bytes  int64 `json:"bytes"`
	Missed int   `json:"missed,omitzero"`
}

// An Undo records that the person had saved files put back, before any is written.
type Undo struct {
	// Event is the seq whose files they are, unless they are a whole Session's.
	Event   uint64 `json:"event,omitzero"`
	Session string `json:"session,omitzero"`
	// To is the folder that they go to, in place of where they were.
	To    string `json:"to,omitzero"`
	Files int    `json:"files"`
	// Saved stands for what they overwrite.
	Saved Saved `json:"saved,omitzero"`
}

// EventType implements [Detail].
func (*Undo) EventType() Type { return TypeUndo }
