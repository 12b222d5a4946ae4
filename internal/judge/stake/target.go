// Package stake finds out what a call would destroy, and saves it first.
//
// Package effect says which files a call is aimed at, as [Target]s. [Survey] looks
// at those files and at what git has of them. It copies what exists nowhere else,
// and returns the facts that the rule "discard-work" decides from.
package stake

import "github.com/fwlog/fwlog/events"

// An Act is what a command does to the files that it is aimed at.
type Act int

// The acts. Those from Restore on are git's, and their path is a working tree.
const (
	// Edit changes part of a file, and Replace puts something else in its place.
	Edit Act = iota
	Replace
	// Move takes a file away, while its content lives on elsewhere.
	Move
	// Risk may delete it. It is saved in case, and causes no question.
	Risk
	Delete

	// Restore overwrites tracked files, and Clean deletes untracked ones.
	Restore
	Clean
	// Commit puts changes into git.
	Commit
	// Stash sets changes aside, and Unstash brings them back.
	Stash
	Unstash
	// DropStash deletes one stash, and ClearStashes all.
	DropStash
	ClearStashes
)

// A Key finds the effect that a target belongs to.
type Key struct {
	Kind     events.EffectKind
	By, Path string
}

// KeyOf returns the key of e.
func KeyOf(e events.Effect) Key { return Key{e.Kind, e.By, e.Path} }

// A Target is the files that one command would change.
type Target struct {
	Effect Key
	Act    Act
	// Path is absolute, with symlinks followed.
	Path string
	// Doubt says why the command's files cannot be told.
	Doubt string

	// Recursive takes in all that a folder holds.
	Recursive bool
	// Name, if set, is a pattern for what is meant within Path: at any depth, unless Shallow.
	Name    string
	Shallow bool
	// From is a folder whose files are copied over those under Path. With Delete, it
	// is what From lacks that goes.
	From string
	// To is where a Move takes Path, if that is known.
	To string

	Git
}

// Git narrows a [Target] as git's options do.
type Git struct {
	// Paths are a pathspec from the root of the tree. With none, all files are meant.
	Paths []string
	// Unstaged spares what is staged, since files are restored from the index.
	Unstaged bool
	// Revision is the commit that they are restored from, if not the one checked out.
	Revision string
	// Tracked narrows a deletion to the files that git tracks.
	Tracked bool
	// Untracked and Ignored take in those files, and Folders whole folders of them.
	// Nested takes in other repositories too, and Except are rules for what stays.
	Untracked, Ignored, Folders, Nested bool
	Except                              string
	// Entry is the number of a stash.
	Entry int
}

// destroys reports whether the act leaves no trace of a file's content.
func (a Act) destroys() bool {
	return a == Delete || a == Restore || a == Clean || a == DropStash || a == ClearStashes
}
