package events

import "strings"

// IsExternal reports whether t is x.NAME, the kind of type that other programs append
// to a live log. No fwlog will define one. Such an event is read as a [Custom], and
// changes no state, even if its leaf says that it is critical.
func (t Type) IsExternal() bool { return strings.HasPrefix(string(t), "x.") }
