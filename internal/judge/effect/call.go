// Package effect works out what a tool call would do, without running anything.
package effect

import "slices"

// A Call is a tool call in terms that are the same for every agent.
type Call struct {
	Kind Kind
	// Tool is the agent's own name for the tool.
	Tool string
	// Dir is the absolute directory that the call runs in.
	Dir string
	// Input is the tool's whole input as the agent sent it, in JSON.
	Input []byte

	Command string   // Shell
	Paths   []string // Read and List, and the files that go with an MCP call; they may be relative to Dir
	Edits   []Edit   // Change
	URLs    []string // Fetch
	Query   string   // Search, and the question that goes with a Fetch
	Server  Server   // MCP
	Into    string   // the folder in which an MCP call saves what it gets
}

// namesSize is the length of all that has to be parsed in a call other than a command.
func (c Call) namesSize() (size int) {
	for _, name := range slices.Concat(c.Paths, c.URLs) {
		size += len(name)
	}
	for _, edit := range c.Edits {
		size += len(edit.Path) + len(edit.From)
	}
	return size + len(c.Into)
}

// A Kind is a family of tools.
type Kind int

// The kinds of call.
const (
	Unknown     Kind = iota
	Shell            // runs a command line
	Read             // shows the content of files, or searches it
	List             // shows only the names of files
	Change           // writes, edits or deletes files
	Fetch            // gets web pages
	Search           // searches the web
	MCP              // calls an MCP server
	Bookkeeping      // plans, tasks, questions and subagents
)

// An Edit is a change to one file.
type Edit struct {
	Path string
	// Old is the text that New replaces. It is empty when Whole is set.
	Old, New string
	// Whole is set when New becomes the file's entire content.
	Whole  bool
	Delete bool
	// From is the file's earlier path, when the edit moves it.
	From string
}

// UnnamedServer is the name of a server that the agent does not identify.
const UnnamedServer = "unnamed"

// A Server is the far end of an MCP call.
type Server struct {
	Name string
	Tool string
	// FromRepo is set when the repository configured the server.
	FromRepo bool
	// Writes is set when the server says that the tool changes something.
	Writes bool
	// Samples is set when it is the server that calls, to prompt the client's model.
	Samples bool
	// Declared is what the agent's own author says that the tool does. It takes the
	// place of guessing from the names.
	Declared Declaration
}

// A Declaration says what a tool does.
type Declaration int

// What a tool can be declared to do.
const (
	Undeclared Declaration = iota
	Reads
	Sends
	Destroys
)

// ReadResource is the tool's name in a call that reads one of a server's resources.
const ReadResource = "read_resource"
